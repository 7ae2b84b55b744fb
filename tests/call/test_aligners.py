"""Each aligner's tags and MAPQ."""

import numpy as np
import pytest

from brimstone.call.decode.reads import decode_reads
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import open_bam
from tests.call.made_up import library, single, write_alignments, write_fasta

BISMARK = "@PG\tID:Bismark\tVN:v0.24.2\n"


def is_top(read):
    return read.tags["XG"] == "Z:CT"


def as_bs_seeker(read, bases):
    """Both mates have the flag of their strand, and XG is the genome under the read."""
    top, second = is_top(read), bool(read.flag & 0x80)
    around = bases[read.start - 2 : read.start + len(read.bases) + 2]
    tags = {
        "XO": f"Z:{'+' if top else '-'}FR",
        "XG": f"Z:{around[:2]}_{around[2:-2]}_{around[-2:]}",
    }
    return read.but(flag=((115, 179), (67, 131))[top][second], tags=tags, mapq=255)


def test_bs_seekers_pairs_count_as_bismarks(call, bases):
    reads = library(bases, 1500, repaired=9)
    result, expected = call([as_bs_seeker(it, bases) for it in reads]), call(reads)
    assert (result.counts, result.summary.masks) == (expected.counts, expected.summary.masks)
    assert result.summary.profile["strand_tags"]["value"]


@pytest.mark.parametrize(
    ("tag", "top", "bottom"),
    [("YZ", "A:+", "A:-"), ("XB", "A:C", "A:G"), ("ZB", "Z:CT", "Z:GA"), ("XO", "Z:+RC", "Z:-RC")],
)
def test_other_tags_give_the_strand_of_a_read_that_shows_none(call, tag, top, bottom):
    genome = {"chr1": "TTATTATTACGTTATTATTA"}
    for value, position in ((top, 9), (bottom, 10)):
        read = single(genome["chr1"], "a", 0, 20, tags={tag: value})
        assert call([read], genome).counts == {("chr1", position): (1, 0)}


@pytest.mark.parametrize("values", [("Z:GA", "Z:CT"), ("Z:CT", "Z:CT"), ("Z:GAT", "Z:CTA")])
def test_a_tag_that_the_reads_contradict_or_that_only_starts_alike_is_ignored(call, bases, values):
    reads = library(bases, 200)
    result = call([it.but(tags={"XG": values[not is_top(it)], "XR": "Z:CT"}) for it in reads])
    assert result.counts == call(reads).counts
    assert any("Ignored" in it for it in result.summary.notes) == (len(values[0]) == 4)


@pytest.mark.parametrize(
    ("header", "top", "options", "lost"),
    [
        (BISMARK, 40, {}, 0),
        ("", 42, {}, 0),
        (BISMARK, 42, {"min_mapq": 10}, 2),
        ("@PG\tID:bwa-meth\tCL:bwameth.py bismark/a.fq\n", 60, {}, 2),
    ],
)
def test_mapq_is_cut_unless_it_is_bismarks(call, bases, header, top, options, lost):
    reads = [single(bases, f"r{n}", 100 + n, 200, mapq=q) for n, q in enumerate((top, 8, 0))]
    summary = call(reads, header=header, **options).summary
    assert summary.reads.get("low MAPQ", 0) == lost
    assert summary.settings["min_mapq"] == summary.profile["min_mapq"]["value"] == 5 * lost


def test_each_file_of_a_sample_gets_its_own_aligners_cut(tmp_path, bases, call_files):
    bams = []
    for program, lows in ("Bismark", 2), ("brimstone", 3):
        mapqs = [40] + [3] * lows
        reads = [
            single(bases, f"{program}{n}", 100 * lows + n, 400, mapq=q) for n, q in enumerate(mapqs)
        ]
        header = f"@PG\tID:{program}\n"
        bams.append(
            write_alignments(tmp_path / f"{program}.bam", {"chr1": bases}, reads, header=header)
        )
    summary = call_files(write_fasta(tmp_path / "g.fa", {"chr1": bases}), bams).summary
    assert summary.reads["low MAPQ"] == 3
    assert "Bismark.bam" in summary.profile["min_mapq"]["evidence"]


@pytest.mark.parametrize("top", [True, False])
def test_our_tag_of_clips_acts_as_soft_clips_do(call, bases, top):
    soft = single(bases, "a", 100, 200, top).but(start=107, cigar="7S90M3S")
    hard = soft.but(bases=soft.bases[7:97], cigar="90M", tags=soft.tags | {"XC": "B:S,7,3"})
    options = {"contexts": "all", "mask_r1": (20, 0)}
    assert call([hard], **options).counts == call([soft], **options).counts
    assert call([soft, hard.but(name="b")]).summary.reads["duplicate"] == 1


def test_a_umi_of_300_letters_is_tallied_as_the_longest(tmp_path, bases):
    read = single(bases, "a", 100, 200)
    read = read.but(tags=read.tags | {"RX": "Z:" + "ACG" * 100})
    bam = open_bam(write_alignments(tmp_path / "a.bam", {"chr1": bases}, [read]))
    parts = list(bam.records(Workers(1), 1, lambda _: None))
    rows = decode_reads(parts, np.array([len(bases)]), [bam], True).rows
    assert rows["umi_size"].tolist() == [255]
