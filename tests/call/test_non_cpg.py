"""Escaped molecules, real methylation outside CpGs, NOMe-seq, and what the controls say."""

import pytest

from tests.call.made_up import molecules, random_bases, write_alignments, write_fasta
from tests.call.slow_caller import context_of


def mammal(molecule, at):
    return 0.3 if molecule.context(at) == "CG" else 0.004


def neuron(molecule, at):
    """Half of the cells methylate CA, and in places most of it."""
    if molecule.around(at)[2] == "A" and int(molecule.luck * 1000) % 2:
        return 0.6 if at % 5000 < 1000 else 0.12
    return mammal(molecule, at)


def plant(molecule, at):
    """Transposons, a few with most of their CHH methylated, between bare genes."""
    if at % 4000 >= 1500:
        return 0.004
    return {"CG": 0.9, "CHG": 0.7, "CHH": 0.8 if at % 4000 < 400 else 0.15}[molecule.context(at)]


def escaping(tissue, share, part=1):
    def retained(molecule, at):
        escaped = molecule.luck < share and molecule.before_end(at) < 100 * part
        return 0.99 if escaped else tissue(molecule, at)

    return retained


def levels(result):
    return [calls.level for calls in result.summary.levels.values()]


@pytest.mark.parametrize("tissue", [mammal, neuron, plant])
@pytest.mark.parametrize("count", [400, 3000])
def test_real_methylation_is_kept(call, bases, tissue, count):
    summary = call(molecules(bases, count, tissue)).summary
    assert "unconverted" not in summary.reads
    assert summary.chemistry == "bisulfite"


@pytest.mark.parametrize(
    ("tissue", "share", "part"),
    [(mammal, 0.1, 1), (mammal, 0.5, 1), (mammal, 0.1, 0.7), (neuron, 0.1, 1), (plant, 0.1, 1)],
)
def test_escaped_molecules_are_left_out(call, bases, tissue, share, part):
    reads = molecules(bases, 3000, escaping(tissue, share, part))
    sound = molecules(bases, 3000, escaping(lambda *_: 0, share, part))
    keep = {it.name for it in sound if it.bases.count("G" if it.flag else "C") == 0}
    result, truth = (
        call(it, duplicates="keep") for it in (reads, [it for it in reads if it.name in keep])
    )
    assert levels(result) == pytest.approx(levels(truth), abs=0.006)
    assert result.summary.profile["unconverted"]["value"] is True


def test_both_mates_of_an_escaped_molecule_go(call, bases):
    reads = molecules(
        bases, 1000, escaping(mammal, 0.1, 3), sizes=(150, 300), length=50, paired=True
    )
    summary = call(reads, contexts="all").summary
    assert summary.reads["unconverted"] % 2 == 0
    assert summary.levels["CHH"].level < 0.008


def test_nome_seq_leaves_out_what_its_enzyme_marks(call, bases):
    def marked(molecule, at):
        return 0.4 if molecule.around(at)[0] == "G" else mammal(molecule, at)

    reads = molecules(bases, 1500, marked)
    result = call(reads, contexts="all")
    assert (result.summary.chemistry, result.summary.warnings) == ("nome", [])
    assert result.summary.conversion == pytest.approx(0.996, abs=0.002)
    everything = call(reads, contexts="all", chemistry="bisulfite").counts

    def is_endogenous(position):
        top = bases[position] == "C"
        before = bases[position - 1] if top else "TGCA"["ACGT".index(bases[position + 1])]
        return before in ("AT" if context_of(bases, position, top) == "CG" else "ACT")

    assert result.counts == {it: everything[it] for it in everything if is_endogenous(it[1])}
    assert result.summary.breadth["1"] > 0.97


@pytest.fixture
def spiked(call, bases):
    def run(tissue, **controls):
        genome = {"chr1": bases} | {it: random_bases(2000, it) for it in controls}
        reads = molecules(bases, 1000, tissue)
        for name, retained in controls.items():
            reads += molecules(genome[name], 200, retained, name, contig=name)
        return call(reads, genome).summary

    return run


def converted(*_):
    return 0.002


@pytest.mark.parametrize("tissue", [mammal, neuron, plant])
def test_a_good_control_clears_real_methylation(spiked, tissue):
    summary = spiked(tissue, phage_lambda=converted)
    assert (summary.conversion_source, summary.warnings) == ("phage_lambda", [])
    assert summary.control_reads["phage_lambda"] > 180


def test_a_good_control_silences_neither_the_genome_nor_another_control(spiked):
    poor = spiked(lambda *it: max(mammal(*it), 0.05), phage_lambda=converted)
    assert (poor.conversion, poor.conversion_source) == (
        pytest.approx(0.95, abs=0.005),
        "non-CpG sites",
    )
    assert "looks good on phage_lambda" in poor.warnings[1]
    leaf = spiked(plant, phage_lambda=converted, chloroplast=lambda *_: 0.05)
    assert (leaf.conversion_source, len(leaf.warnings)) == ("chloroplast", 2)


def test_a_lambda_with_methylated_cpgs_is_no_failed_conversion(spiked):
    summary = spiked(mammal, phage_lambda=lambda it, at: 0.95 * (it.context(at) == "CG"))
    assert (summary.conversion, summary.warnings) == (1, [])


@pytest.mark.parametrize(("level", "warns"), [(0.96, False), (0.7, True)])
def test_a_methylated_control_that_reads_low_warns(spiked, level, warns):
    summary = spiked(mammal, pUC19=lambda it, at: level * (it.context(at) == "CG"))
    assert ["Over-conversion" in it and "pUC19" in it for it in summary.warnings] == [True] * warns


@pytest.mark.parametrize("words", ["--controls a.fa b.fa", "--controls a.fa --controls b.fa"])
def test_every_file_of_controls_counts(brimstone, tmp_path, bases, words):
    genome = {"chr1": bases, "lambda": random_bases(500, 1), "pUC19": random_bases(500, 2)}
    reads = [it for name in genome for it in molecules(genome[name], 30, mammal, name, contig=name)]
    write_alignments(tmp_path / "r.bam", genome, reads)
    for file, name in zip("gab", genome, strict=True):
        write_fasta(tmp_path / f"{file}.fa", {name: genome[name]})
    said = brimstone("call", "g.fa", "r.bam", *words.split(), "-o", "c.cov", cwd=tmp_path).stderr
    assert "Methylated in lambda" in said
    assert "Methylated in pUC19" in said
