from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from brimstone.call.input import windows
from brimstone.call.pipeline import call_methylation, summary_path
from brimstone.call.summary import CallSummary
from tests.call.made_up import random_bases, write_alignments, write_fasta


class Result(NamedTuple):
    counts: dict  # (contig, 0-based position) -> (methylated, unmethylated)
    summary: CallSummary
    output: Path

    def at(self, position):
        return self.counts.get(("chr1", position))

    @property
    def depths(self):
        return {sum(pair) for pair in self.counts.values()}


@pytest.fixture(scope="session")
def bases():
    return random_bases(20_000)


@pytest.fixture
def call_files(tmp_path):
    numbers = count()

    def run(fasta, alignments, threads=2, **options):
        output = tmp_path / f"counts{next(numbers)}.cov"
        call_methylation(fasta, alignments, output=output, threads=threads, **options)
        rows = (line.split("\t") for line in output.read_text().splitlines())
        counts = {(row[0], int(row[1]) - 1): (int(row[4]), int(row[5])) for row in rows}
        return Result(counts, CallSummary.read(summary_path(output)), output)

    return run


@pytest.fixture
def call(tmp_path, bases, call_files):
    """Calls reads, which lie on `bases` unless another genome is given."""

    def run(reads, genome=None, header="", **options):
        genome = genome or {"chr1": bases}
        bam = write_alignments(tmp_path / "reads.bam", genome, reads, header=header)
        return call_files(write_fasta(tmp_path / "genome.fa", genome), bam, **options)

    return run


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a small file meet many cuts, and piles."""

    def shrink(records, pile):
        monkeypatch.setattr(windows, "WINDOW_RECORDS", records)
        monkeypatch.setattr(windows, "PILE_RECORDS", pile)

    return shrink
