"""TAPS and 5-base reads, from FASTQ to counts."""

import pysam
import pytest

import brimstone
from brimstone.call.pipeline import summary_path
from brimstone.call.summary import CallSummary
from brimstone.core.errors import InputError


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return brimstone.simulate_genome(
        tmp_path_factory.mktemp("taps") / "g.fa", 150_000, repeats=True
    )


@pytest.fixture
def align(genome, tmp_path):
    def run(name="reads", told=None, **options):
        made = brimstone.simulate_reads(
            genome, tmp_path / name, threads=1, **{"fragments": 4000} | options
        )
        output = tmp_path / f"{name}.bam"
        brimstone.align_reads(genome, *made.fastqs, output=output, threads=1, **told or {})
        return output, made

    return run


def records(bam):
    with pysam.AlignmentFile(bam) as file:
        return list(file)


def call(genome, bam):
    output = brimstone.call_methylation(genome, bam, output=bam.with_suffix(".cov"), threads=1)
    return CallSummary.read(summary_path(output))


@pytest.mark.parametrize("strands", ["originals", "copies", "all"])
def test_taps_is_recognised_in_any_orientation(genome, align, strands):
    bam, _ = align(chemistry="taps", strands=strands, cpg_level=0.3, conversion=1)
    summary, mapped = call(genome, bam), records(bam)
    assert summary.chemistry == "taps"
    assert summary.levels["CG"].level == pytest.approx(0.3, abs=0.02)
    assert sum(it.mapping_quality >= 20 for it in mapped) > 0.9 * 8000
    calls = "".join(it.get_tag("XM") for it in mapped)
    assert calls.count("Z") / calls.upper().count("Z") == pytest.approx(0.3, abs=0.02)


def test_placement_does_not_depend_on_methylation(align):
    options = {"chemistry": "taps", "conversion": 1, "false_conversion": 0, "qualities": "perfect"}
    options |= {"told": {"chemistry": "taps"}, "single": True, "read_length": 50}
    options |= {"substitutions": 0, "indels": 0}
    none, full = (
        [
            (
                it.query_name,
                it.reference_name,
                it.reference_start,
                it.cigarstring,
                it.mapping_quality,
            )
            for it in records(align(f"level{level}", cpg_level=level, **options)[0])
        ]
        for level in (0, 1)
    )
    assert none == full


def test_four_letters_tell_apart_copies_that_differ_by_c_and_t(genome, tmp_path):
    with pysam.FastxFile(genome) as fasta:
        bases = next(fasta).sequence.upper().replace("N", "")[:20_000]
    unit = bases[5000:5200]
    (tmp_path / "g.fa").write_text(f">a\n{bases}\n>b\n{unit.replace('CA', 'TA')}\n")
    (tmp_path / "r.fq").write_text(f"@r\n{unit[50:150].replace('CG', 'TG')}\n+\n{'I' * 100}\n")
    paths, output = (tmp_path / "g.fa", tmp_path / "r.fq"), tmp_path / "r.bam"
    (read,) = records(brimstone.align_reads(*paths, output=output, chemistry="taps", threads=1))
    assert (read.reference_name, read.reference_start) == ("a", 5050)
    assert read.mapping_quality > 20


def test_five_base_umis_are_clipped_and_find_duplicates(genome, align):
    bam, _ = align(chemistry="5-base", duplicates=0.3, insert=110, cpg_level=1)
    summary, mapped = call(genome, bam), [it for it in records(bam) if it.mapping_quality >= 20]
    assert (summary.chemistry, summary.deduplication) == ("5-base", "position and UMI")
    assert summary.duplicate_rate == pytest.approx(0.3, abs=0.02)
    assert summary.levels["CG"].level == pytest.approx(0.95, abs=0.01)
    assert {len(it.get_tag("RX")) for it in mapped} == {15}
    assert max(it.query_alignment_length for it in mapped) == 92


def test_the_wrong_chemistry_is_refused(align):
    with pytest.raises(InputError, match="not TAPS reads"):
        align(told={"chemistry": "taps"}, fragments=500)


def test_untreated_dna_is_not_taken_for_taps(genome, align):
    with pytest.raises(InputError, match="looks unconverted"):
        call(genome, align(conversion=0)[0])
