import gzip
import os
import random
import subprocess
import sys

import pysam
import pytest

from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.formats.bam import cram
from brimstone.formats.bam import sort as bam_sort
from brimstone.formats.bam.inflate import inflate, read_blocks
from brimstone.formats.bam.read import open_bam, read_header
from brimstone.formats.bam.records import find_records
from brimstone.formats.bam.sort import sort_records
from brimstone.formats.bam.write import compress_records, write_bam
from brimstone.genome.loci import CONTIG_SHIFT
from tests.call.made_up import Read, library, random_bases, single, write_alignments, write_bgzf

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


def test_records_listed_while_inflating_are_those_found_afterwards(tmp_path):
    reads = [single(GENOME["chr1"], f"r{start}", start, start + 150) for start in range(1000)]
    bam = write_alignments(tmp_path / "reads.bam", GENOME, reads)
    with bam.open("rb") as stream:
        _header, *runs = read_blocks(stream, bam, 1)
    assert len(runs) > 2
    for blocks in runs:
        data, listed = inflate(bam, blocks, contigs=1)
        found = find_records(data, 1)[0]
        assert [it.tolist() for it in listed] == [it.tolist() for it in found]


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


def sorted_runs(path, folder, memory=1 << 30):
    bam, workers = open_bam(path), Workers(2)
    return sort_records(bam, bam.records(workers, 1, lambda _: None), folder, workers, memory)


def write_sorted(runs, output):
    stream = (compress_records(it, indexed=True) for it in runs.records(Workers(2)))
    write_bam(output, runs.header, stream, indexed=True)
    return output


@pytest.mark.parametrize(
    ("memory", "piece_bytes"), [(0, 2000), (0, 60_000), (200_000, 2000), (1 << 30, 2000)]
)
def test_sorting_in_runs_is_a_stable_sort(tmp_path, monkeypatch, memory, piece_bytes):
    monkeypatch.setattr(bam_sort, "_SHORTEST_RUN", 20_000)
    monkeypatch.setattr(bam_sort, "_ROUND_BYTES", 5000)
    monkeypatch.setattr(bam_sort, "_PIECE_BYTES", piece_bytes)
    chance, genome = random.Random(0), GENOME | {"chr2": "ACGT" * 30}
    places = [("chr1", 7), ("*", -1), *((name, at) for name in genome for at in range(0, 90, 9))]
    reads = [
        Read(f"r{n}", start, "ACGT" * 5, 4 * (contig == "*"), contig=contig)
        for n, (contig, start) in enumerate(chance.choices(places, k=5000))
    ]
    unsorted = write_alignments(tmp_path / "in.bam", genome, reads, ordered=False)
    expected = write_alignments(tmp_path / "expected.bam", genome, reads)
    runs = sorted_runs(unsorted, tmp_path / "runs", memory)
    assert runs.memory <= memory
    output = write_sorted(runs, tmp_path / "out.bam")
    assert gzip.decompress(output.read_bytes()) == gzip.decompress(expected.read_bytes())
    for start in 7, 8, (1 << CONTIG_SHIFT) + 18:
        later = [at for it in runs.records(Workers(1), start) for at in it.locus.tolist()]
        assert later == [at for at in loci(expected) if not 0 <= at < start]


def test_a_bam_with_no_records_is_sorted(tmp_path):
    runs = sorted_runs(write_alignments(tmp_path / "in.bam", GENOME, []), tmp_path / "runs")
    with pysam.AlignmentFile(str(write_sorted(runs, tmp_path / "out.bam"))) as file:
        assert file.count("chr1") == 0


def scattered_reads(path, length, count):
    """Reads around the edges of an index's bins, some with long gaps, and some unmapped."""
    chance = random.Random(length)
    header = pysam.AlignmentHeader.from_references(["a", "empty", "b"], [length, 99, length])
    with pysam.AlignmentFile(str(path), "wb", header=header) as file:
        for number in range(count):
            edge = chance.randrange(1, 8) << chance.choice([14, 17, 20, 23, 26])
            start = min(edge, length - 300_000) + chance.randrange(-40, 40) * chance.choice([1, 99])
            gap, contig = chance.choice([1, 1, 1, 200_000]), chance.choice("aabb*")
            read = Read(f"r{number}", start, "ACGT" * 5, cigar=f"10M{gap}N10M", contig=contig)
            if contig == "*" or chance.random() < 0.1:
                read = Read(
                    read.name, -1 if contig == "*" else start, "ACGT", 4, cigar="*", contig=contig
                )
            file.write(pysam.AlignedSegment.fromstring(read.sam(), header))
    return path


@pytest.mark.parametrize(("length", "suffix"), [(1 << 29, ".bai"), (2**31 - 1, ".csi")])
def test_the_index_finds_what_htslibs_own_does(tmp_path, monkeypatch, length, suffix):
    monkeypatch.setattr(bam_sort, "_BATCH_BYTES", 100_000)
    runs = sorted_runs(scattered_reads(tmp_path / "in.bam", length, 6000), tmp_path / "runs")
    bam = write_sorted(runs, tmp_path / "out.bam")
    pysam.index("-c", str(bam), str(tmp_path / "theirs.csi"))
    ours, theirs = (
        pysam.AlignmentFile(str(bam), index_filename=str(index))
        for index in (f"{bam}{suffix}", tmp_path / "theirs.csi")
    )
    assert ours.get_index_statistics() == theirs.get_index_statistics()
    assert ours.nocoordinate == theirs.nocoordinate > 0
    chance, found = random.Random(0), 0
    for _ in range(300):
        start = (chance.randrange(1, 9) << chance.choice([14, 17, 20, 26])) + chance.randint(-9, 9)
        region = chance.choice(["a", "b"]), start, start + chance.choice([1, 5000])
        names = [[read.query_name for read in it.fetch(*region)] for it in (ours, theirs)]
        assert names[0] == names[1]
        found += len(names[0])
    assert found > 3000


def test_a_cram_is_read_from_any_locus_on(tmp_path, monkeypatch):
    monkeypatch.setattr(cram, "_FORMAT", f"{cram._FORMAT},seqs_per_slice=40")
    runs = sorted_runs(scattered_reads(tmp_path / "in.bam", 1 << 29, 6000), tmp_path / "runs")
    expected = loci(write_sorted(runs, tmp_path / "out.bam"))
    cram.write_cram(path := tmp_path / "out.cram", runs.header, runs.records(Workers(1)), 1)
    assert path.with_suffix(".cram.crai").exists()
    opened = cram.SortedCram.open(read_header(path), None)
    for start in 0, expected[1000], expected[4000] + 1:
        found = [at for it in opened.records(Workers(1), start) for at in it.locus.tolist()]
        assert found == expected[-len(found) :]
        assert 0 <= len(found) - sum(not 0 <= at < start for at in expected) <= 80
    path.write_bytes(cut_in_half(path.read_bytes()))
    with pytest.raises(InputError, match="can't be read as SAM, BAM or CRAM"):
        list(opened.records(Workers(1)))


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
