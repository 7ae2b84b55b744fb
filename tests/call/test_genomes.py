import pytest

from brimstone.call.pipeline import check_alignments
from brimstone.call.settings import CallSettings
from brimstone.core.errors import InputError
from brimstone.genome.reference import load_reference
from tests.call.made_up import library, random_bases, single, write_alignments, write_fasta


@pytest.fixture(scope="module")
def genome(bases):
    return {"chr1": bases[:5000], "chr2": random_bases(3000, 1)}


@pytest.fixture(scope="module")
def bam(tmp_path_factory, genome):
    reads = library(genome["chr1"], 300) + library(genome["chr2"], 30, 1, contig="chr2")
    return write_alignments(tmp_path_factory.mktemp("genomes") / "reads.bam", genome, reads)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: it | {"chr2": it["chr2"] + "A"}, "another genome build: chr2 has 3,000"),
        (lambda it: it | {"chr2": it["chr2"][1:]}, "another genome build: on chr2"),
        (lambda it: {name: bases[::-1] for name, bases in it.items()}, "another genome build"),
        (lambda it: {"scaffold": it["chr1"]}, "none of its contigs"),
    ],
)
def test_another_build_is_refused(tmp_path, genome, bam, call_files, change, message):
    with pytest.raises(InputError, match=message):
        call_files(write_fasta(tmp_path / "other.fa", change(genome)), bam)
    assert not list(tmp_path.glob("counts*"))


def test_part_of_the_genome_works_and_says_what_it_skipped(tmp_path, genome, bam, call_files):
    whole = call_files(write_fasta(tmp_path / "whole.fa", genome), bam, duplicates="keep")
    part = write_fasta(tmp_path / "part.fa", {"1": genome["chr1"][:4000]})
    result = call_files(part, bam, duplicates="keep")
    inside = {
        ("1", at): it for (name, at), it in whole.counts.items() if name == "chr1" and at < 3999
    }
    assert {site: it for site, it in result.counts.items() if site[1] < 3999} == inside
    assert result.summary.skipped_contigs["chr2"] == 60
    assert "on 2 contigs" in result.summary.warnings[0]


def test_lanes_of_different_genomes_are_refused(tmp_path, genome, bam):
    other = write_alignments(tmp_path / "other.sam", {"chr1": genome["chr1"]}, [])
    reference = load_reference(write_fasta(tmp_path / "genome.fa", genome))
    check_alignments(reference, [other], CallSettings())
    with pytest.raises(InputError, match="other contigs"):
        check_alignments(reference, [bam, other], CallSettings())


def test_many_small_contigs_share_batches(call):
    genome = {f"s{n}": random_bases(60, n, cpg_every=6) for n in range(500)}
    reads = [single(bases, name, 0, 60, contig=name) for name, bases in genome.items()]
    assert len(call(reads, genome).counts) == sum(it.count("CG") for it in genome.values())
