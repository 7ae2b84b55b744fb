import pytest

from brimstone.core.errors import InputError
from tests.call.made_up import Read, library, random_bases, single, write_alignments, write_fasta


def unconverted(bases, name, start, **fields):
    return Read(name, start, bases[start : start + 100], **fields)


def control_reads(bases, contig, methylated):
    """Nineteen converted reads, and one that escaped."""
    reads = [
        single(bases, f"c{n}", 100, 200, True, lambda _: methylated, contig=contig)
        for n in range(19)
    ]
    return [*reads, unconverted(bases, "escaped", 100, contig=contig)]


@pytest.mark.parametrize(
    ("contig", "methylated"), [("phage_lambda", False), ("pUC19", True), ("ChrC", False)]
)
def test_a_control_gives_the_conversion_rate(call, bases, contig, methylated):
    genome = {contig: random_bases(500, 9), "chr1": bases}
    reads = library(bases, 100)
    summary = call(
        reads + control_reads(genome[contig], contig, methylated), genome, duplicates="keep"
    ).summary
    assert (summary.conversion, summary.conversion_source) == (pytest.approx(0.95), contig)
    assert summary.controls[contig]["CG"].level == pytest.approx(1 if methylated else 0.05)
    assert summary.levels == call(reads, duplicates="keep").summary.levels


def test_lettered_chromosomes_are_no_controls(call):
    genome = {f"chr{letter}": random_bases(600, at) for at, letter in enumerate("BCKL")}
    reads = [it for name in genome for it in library(genome[name], 40, name, contig=name)]
    summary = call(reads, genome).summary
    assert (summary.conversion, summary.controls) == (1, {})


def test_controls_from_their_own_fasta_are_measured_but_not_written(tmp_path, bases, call_files):
    genome, controls = {"chr1": bases}, {"lambda": random_bases(500, 9)}
    reads = library(bases, 100) + control_reads(controls["lambda"], "lambda", False)
    bam = write_alignments(tmp_path / "reads.bam", genome | controls, reads)
    fasta, spikes = write_fasta(tmp_path / "g.fa", genome), write_fasta(tmp_path / "c.fa", controls)
    (tmp_path / "panel.bed").write_text("chr1\t0\t9000\n")
    result = call_files(
        fasta, bam, controls=spikes, targets=tmp_path / "panel.bed", duplicates="keep"
    )
    assert result.summary.conversion == pytest.approx(0.95)
    assert {contig for contig, _ in result.counts} == {"chr1"}
    assert result.summary.calls["counted"] == sum(map(sum, result.counts.values()))


def test_reads_that_escaped_conversion_show_and_can_be_filtered(call, bases):
    good = library(bases, 200)
    reads = good + [unconverted(bases, f"u{n}", 500 * n) for n in range(20)]
    summary = call(reads, conversion_filter=False).summary
    assert 0.85 < summary.conversion < 0.95
    assert summary.conversion_source == "non-CpG sites"
    assert summary.warnings == [summary.conversion_warning]
    assert "Conversion is only" in summary.conversion_warning
    for options in ({}, {"max_unconverted": 2}):
        result = call(reads, **options)
        assert (result.counts, result.summary.reads["unconverted"]) == (call(good).counts, 20)
        assert "Conversion failed in whole molecules" in result.summary.warnings[0]


@pytest.mark.parametrize("options", [{}, {"max_unconverted": 2}])
def test_unconverted_reads_are_refused(call, bases, tmp_path, options):
    with pytest.raises(InputError, match=r"not bisulfite reads.*looks unconverted"):
        call([unconverted(bases, f"u{n}", 100 * n) for n in range(120)], **options)
    assert not list(tmp_path.glob("counts*"))
