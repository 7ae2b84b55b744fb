from functools import partial

import pytest

from brimstone.genome import contig_names as names


def test_names_match_across_sources():
    found = names.match_contigs(
        ["1", "MT", "chrX", "2", "lost"], ["chr1", "chrM", "X", "chr2", "Chr2"]
    )
    assert found == {"1": "chr1", "MT": "chrM", "chrX": "X"}


def test_natural_order():
    assert sorted(["chr10", "chrX", "2"], key=names.natural_order) == ["2", "chr10", "chrX"]


@pytest.mark.parametrize(
    ("test", "yes", "no"),
    [
        (names.is_unmethylated_control, "Lambda phage_lambda NC_001416.1 chrLambda", "pUC19 chr1"),
        (names.is_methylated_control, "pUC19 plasmid_puc19c", "lambda chr19"),
        (partial(names.is_spike_in, contigs=()), "phage_T4 phage_Xp12 phiX174", "T4 chr2L L"),
        (partial(names.is_chloroplast, contigs=()), "ChrC chrC Pt chloroplast", "C chrC1 Mt"),
        (names.is_mitochondrion, "chrM MT Mito", "chrX Pt"),
        (names.sex_chromosome, "X chrY chrY_random NC_000023.11", "chrXI XV chr1 NC_000022.11"),
    ],
)
def test_kinds_of_contig(test, yes, no):
    assert all(map(test, yes.split()))
    assert not any(map(test, no.split()))


@pytest.mark.parametrize(
    ("genome", "controls"),
    [
        ("Chr1 Chr5 ChrC ChrM chrL", "ChrC chrL"),
        ("chr1L chr1S chr9_10L chrM scaffold_4", ""),
        ("ChrA ChrB ChrC ChrK ChrL lambda Pt", "lambda Pt"),
        ("chrI chrXLIX chrL chrXCIX chrC", ""),
        ("chrI chrX chrXVI chrL", "chrL"),
    ],
)
def test_chromosomes_in_a_series_are_no_controls(genome, controls):
    contigs = genome.split()
    assert [it for it in contigs if names.is_control(it, contigs)] == controls.split()
