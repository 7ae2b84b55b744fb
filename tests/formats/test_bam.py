import gzip
import os
import random
import subprocess
import sys

import pysam
import pytest

from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.formats.bam import sort as bam_sort
from brimstone.formats.bam.read import open_bam, read_header
from brimstone.formats.bam.sort import sort_alignments
from brimstone.genome.loci import CONTIG_SHIFT
from tests.call.made_up import Read, library, random_bases, write_alignments, write_bgzf

GENOME = {"chr1": random_bases(3000)}


@pytest.fixture(scope="module")
def bam(tmp_path_factory):
    path = tmp_path_factory.mktemp("bam") / "reads.bam"
    return write_alignments(path, GENOME, library(GENOME["chr1"], 600))


def loci(path, blocks=2):
    chunks = open_bam(path).records(Workers(2), blocks, lambda _: None)
    return [locus for records in chunks for locus in records.locus.tolist()]


@pytest.mark.parametrize("block_size", [37, 5000])
def test_blocks_may_cut_records_and_the_header_anywhere(bam, tmp_path, block_size):
    path = write_bgzf(tmp_path / "cut.bam", gzip.decompress(bam.read_bytes()), block_size)
    with pysam.AlignmentFile(str(bam)) as file:
        expected = [(read.reference_id << CONTIG_SHIFT) + read.reference_start for read in file]
    assert loci(path) == loci(bam) == expected


def cut_in_half(data):
    return data[: len(data) // 2]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_in_half, "cut short: it lacks the mark"),
        (lambda data: data[:-28], "cut short: it lacks the mark"),
        (lambda data: data[:40], "truncated"),
        (lambda data: cut_in_half(data) + data[-28:], r"byte [\d,]+: the BAM is truncated"),
        (lambda data: data[:2000] + b"xx" + data[2002:], "compressed data are damaged"),
    ],
)
def test_a_damaged_file_is_refused(bam, tmp_path, damage, message):
    (path := tmp_path / "bad.bam").write_bytes(damage(bam.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_header(path)
        loci(path)


def test_a_file_that_stops_inside_a_record_names_it(bam, tmp_path):
    path = write_bgzf(tmp_path / "bad.bam", gzip.decompress(bam.read_bytes())[:-5])
    with pytest.raises(InputError, match="record 1,200: the BAM is truncated"):
        loci(path)


@pytest.mark.parametrize("text", ["@r\nACGT\n+\nIIII\n", "chr1\t5\t6\t0\t1\t1\n", ">chr1\nACGT\n"])
def test_other_kinds_of_file_are_refused(tmp_path, text):
    (path := tmp_path / "reads.bam").write_text(text)
    with pytest.raises(InputError, match=r"not alignments|can't be read as SAM"):
        read_header(path)


def test_sorting_joins_lanes_keeps_ties_in_order_and_indexes(tmp_path):
    lanes = [
        write_alignments(
            tmp_path / f"{lane}.bam",
            GENOME,
            [Read(f"{lane}{n}", start, "ACGT") for n, start in enumerate([90, 5, 5])],
            ordered=False,
            header=f"@RG\tID:{lane}\n",
        )
        for lane in "ba"
    ]
    with pysam.AlignmentFile(str(sort_alignments(lanes, tmp_path / "all.bam", threads=2))) as file:
        assert [read.query_name for read in file.fetch("chr1", 0, 20)] == ["b1", "b2", "a1", "a2"]
        assert [group["ID"] for group in file.header.to_dict()["RG"]] == ["b", "a"]


@pytest.mark.parametrize(
    ("run_bytes", "piece_bytes"),
    [(20_000, 2000), (20_000, 60_000), (200_000, 2000), (1 << 30, 2000)],
)
def test_sorting_in_runs_is_a_stable_sort(tmp_path, monkeypatch, run_bytes, piece_bytes):
    monkeypatch.setattr(bam_sort, "_SHORTEST_RUN", run_bytes)
    monkeypatch.setattr(bam_sort, "_BLOCKS_AT_ONCE", 1)
    monkeypatch.setattr(bam_sort, "_PIECE_MEMORY", piece_bytes)
    chance, genome = random.Random(0), GENOME | {"chr2": "ACGT" * 30}
    places = [("chr1", 7), ("*", -1), *((name, at) for name in genome for at in range(0, 90, 9))]
    reads = [
        Read(f"r{n}", start, "ACGT" * 5, 4 * (contig == "*"), contig=contig)
        for n, (contig, start) in enumerate(chance.choices(places, k=5000))
    ]
    unsorted = write_alignments(tmp_path / "in.bam", genome, reads, ordered=False)
    expected = write_alignments(tmp_path / "expected.bam", genome, reads)
    output = sort_alignments([unsorted], tmp_path / "out.bam", threads=2, memory=0)
    assert gzip.decompress(output.read_bytes()) == gzip.decompress(expected.read_bytes())


def test_a_bam_with_no_records_is_sorted(tmp_path):
    empty = write_alignments(tmp_path / "in.bam", GENOME, [])
    assert loci(sort_alignments([empty], tmp_path / "out.bam", threads=2)) == []


def test_very_long_contigs_get_a_csi_index(tmp_path):
    path = tmp_path / "long.bam"
    header = pysam.AlignmentHeader.from_references(["chr1"], [700_000_000])
    with pysam.AlignmentFile(str(path), "wb", header=header) as file:
        file.write(pysam.AlignedSegment.fromstring(Read("a", 600_000_000, "ACGT").sam(), header))
    output = sort_alignments([path], tmp_path / "sorted.bam", threads=1)
    assert output.with_suffix(".bam.csi").exists()
    with pysam.AlignmentFile(str(output)) as file:
        assert file.count("chr1", 600_000_000, 600_000_001) == 1
    assert loci(output) == [600_000_000]


def test_fuzzed_records_are_refused_or_read_as_htslib_reads_them(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "tests.formats.fuzz_bam", tmp_path, "150"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    refused, compared = map(int, result.stdout.split())
    assert refused > 20 < compared
