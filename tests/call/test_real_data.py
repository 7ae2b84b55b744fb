import gzip
import shutil
from collections import Counter

import numpy as np
import pysam
import pytest


@pytest.fixture
def fasta(real_data, tmp_path):
    return lambda name: shutil.copy(real_data / name, tmp_path)


@pytest.mark.parametrize("bam", ["dragen-pe-unsort-xg-xm", "dragen-se-unsort-xg"])
def test_dragens_reports_are_reproduced(real_data, fasta, call_files, bam):
    folder = real_data / "alignments"
    with gzip.open(folder / f"{bam[:9]}.CX_report.txt.gz", "rt") as report:
        rows = [line.split("\t") for line in report]
    expected = {(row[0], int(row[1]) - 1): (int(row[3]), int(row[4])) for row in rows}
    reference = fasta("alignments/toy-reference.fa.gz")
    result = call_files(reference, folder / f"{bam}.bam", contexts="all", no_filters=True)
    assert result.counts == expected


@pytest.mark.parametrize("bam", ["bsmap-pe-unsort-zs", "bwameth-pe-unsort-yd", "bwameth-se-unsort"])
def test_other_aligners_strands_are_read(real_data, fasta, call_files, bam):
    reference = fasta("alignments/toy-reference.fa.gz")
    levels = call_files(reference, real_data / "alignments" / f"{bam}.bam").summary.levels
    assert levels["CHH"].total > 1000
    assert levels["CHH"].level < 0.05 < 0.5 < levels["CG"].level


def test_bismarks_totals_and_m_bias_are_reproduced(real_data, fasta, call_files):
    folder = real_data / "alignments"
    reference = fasta("alignments/mm10.tiny.fa.gz")
    summary = call_files(reference, folder / "mm10.bismark.bam", no_filters=True).summary
    totals = [(it.methylated, it.unmethylated) for it in summary.levels.values()]
    # Beside an indel Bismark takes the context from the read, or none. That touches eight calls.
    assert totals == [(245, 133), (51, 1762 + 3), (114 + 1, 6258 + 2)]
    lines = (folder / "mm10.M-bias.txt").read_text().splitlines()
    expected = [tuple(map(int, line.split("\t")[1:3])) for line in lines if line[:1].isdigit()]
    curves = [it for it in summary.bias if it.origin == "read 1 start" and it.lane]
    ours = [pair for it in curves for pair in zip(it.methylated, it.unmethylated, strict=True)]
    assert len(ours) == len(expected)
    assert np.abs(np.subtract(ours, expected)).sum() <= 10


def test_bismarks_own_calls_are_reproduced(real_data, fasta, call_files):
    bam = real_data / "colon" / "CRC3.bismark.bam"
    result = call_files(fasta("colon/reference.fa"), bam, no_filters=True, overlap="both")
    with pysam.FastxFile(str(real_data / "colon" / "reference.fa")) as file:
        bases = next(file).sequence
    calls, disputed = Counter(), set()
    with pysam.AlignmentFile(str(bam)) as file:
        for read in file:
            letters, top = read.get_tag("XM"), read.get_tag("XG") == "CT"
            for query, at in read.get_aligned_pairs(matches_only=True):
                if letters[query] != "." and bases.startswith("CG", at - (not top)):
                    calls[at, letters[query] in "zxhu"] += 1
                    if letters[query] not in "zZ":
                        disputed.add(at)
    expected = {("19", at): (calls[at, False], calls[at, True]) for at, _ in calls}
    assert len(expected) > 5000 > 100 * len(disputed)
    assert result.counts == expected
