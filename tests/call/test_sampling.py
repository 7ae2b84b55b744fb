"""The first pass on files that it can't take whole."""

import gzip

import numpy as np
import pytest

from brimstone.call.input import sources
from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.formats.bam import seek
from brimstone.formats.bam.read import open_bam
from tests.call.made_up import library, random_bases, write_alignments, write_bgzf, write_fasta


@pytest.fixture(scope="module")
def files(tmp_path_factory, bases):
    """The same records, in blocks that start with a record and in blocks that cut them."""
    folder, genome = (
        tmp_path_factory.mktemp("sampling"),
        {"chr0": random_bases(9000, 1), "chr1": bases},
    )
    reads = library(genome["chr0"], 1500, 1, contig="chr0") + library(bases, 4000, repaired=9)
    whole = write_alignments(folder / "whole.bam", genome, reads)
    cut = write_bgzf(folder / "cut.bam", gzip.decompress(whole.read_bytes()), 1777)
    return write_fasta(folder / "genome.fa", genome), whole, cut, genome, reads


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(seek, "_STEP", 3000)


@pytest.mark.parametrize("file", [1, 2])
def test_a_bam_is_read_from_any_locus_with_no_index(files, file):
    bam = seek.SortedBam(open_bam(files[file]))

    def loci(start):
        return np.concatenate([it.locus for it in bam.records(Workers(1), start)])

    every = loci(0)
    for start in every[::1500].tolist():
        found = loci(start)
        assert found[found >= start].tolist() == every[every >= start].tolist()
        assert np.sum(found < start) < 1000
    assert np.isin(bam.landmarks(), every).all()


def test_the_sample_spans_the_genome_and_ignores_compression(files, call_files, monkeypatch):
    monkeypatch.setattr(sources, "SAMPLE_BASES", 600_000)
    whole, cut = (call_files(files[0], bam) for bam in files[1:3])
    assert [(it.origin, it.end) for it in whole.summary.masks] == [("fragment end", 9)]
    assert (whole.counts, whole.summary.profile) == (cut.counts, cut.summary.profile)
    assert "of 2," in whole.summary.profile["strands"]["evidence"]


def test_a_large_file_that_only_claims_to_be_sorted(files, call_files, tmp_path, monkeypatch):
    fasta, whole, _, genome, reads = files
    monkeypatch.setattr(seek, "_SMALL_FILE", 0)
    shuffled = write_alignments(tmp_path / "a.bam", genome, reads, ordered=False)
    assert call_files(fasta, shuffled).counts == call_files(fasta, whole).counts
    nearly = sorted(reads, key=lambda it: (it.contig, it.start))
    nearly[5000], nearly[5050] = nearly[5050], nearly[5000]
    with pytest.raises(InputError, match="says that it is sorted"):
        call_files(fasta, write_alignments(tmp_path / "b.bam", genome, nearly, ordered=False))
