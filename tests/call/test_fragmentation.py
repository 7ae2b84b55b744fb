"""Fixed ends or PCR copies: libraries made to order, as alignments."""

import random
import re
from itertools import pairwise

import pytest

from brimstone.call.pipeline import call_sample
from brimstone.call.settings import CallSettings
from brimstone.genome.reference import load_reference
from tests.call.made_up import (
    COMPLEMENT,
    is_cpg,
    library,
    random_bases,
    single,
    write_alignments,
    write_fasta,
)


def molecule(bases, start, end, top, chance, level=0.5, missed=0.01, unmethylated=()):
    """One converted strand, in forward letters."""
    before, after = "CT" if top else "GA"

    def stays(at):
        return chance.random() < (level if is_cpg(bases, at, top) else missed)

    return "".join(
        after if base == before and (at in unmethylated or not stays(at)) else base
        for at, base in enumerate(bases[start:end], start)
    )


def stacks(bases, spans, molecules, copies=1, **options):
    chance, reads = random.Random(1), []
    for start, end in spans:
        for _ in range(molecules):
            letters = molecule(bases, start, end, True, chance, **options)
            for _ in range(copies):
                reads.append(single(bases, f"r{len(reads)}", start, end).but(bases=letters))
    return reads


PANEL = [(at, at + 120) for at in range(100, 19_000, 500)]


def digest(site, fragments=60):
    """A genome that has a site, with CpGs in and beside it, only every 70 to 110 bases."""
    chance, cut, word = random.Random(2), site.index("^"), site.replace("^", "")
    genome, starts = "", []
    for number in range(fragments + 2):
        filler = random_bases(chance.randint(70, 110), number).replace(word, "A" * len(word))
        genome += f"GA{filler}A{chance.choice(['CG', 'AC'])}"
        starts.append(len(genome))
        genome += word
    return genome, [(a + cut, b + len(word) - cut) for a, b in pairwise(starts[:-1])]


@pytest.mark.parametrize("site", ["C^CGG", "T^CGA", "^GATC", "C^CCGGG", "AT^CGAT", "A^CGT"])
@pytest.mark.parametrize("clip", [0, 3, 20])
def test_any_digest_keeps_its_depth_and_no_filled_in_cytosine(call, site, clip):
    bases, spans = digest(site)
    overhang, chance, reads = len(site) - 1 - 2 * site.index("^"), random.Random(1), []
    for start, end in spans:
        for top in (True, False) * 3:
            filled = range(end - overhang, end) if top else range(start, start + overhang)
            left, right = (start + clip, end) if top else (start, end - clip)
            letters = molecule(bases, left, right, top, chance, 1, 0, filled)
            reads.append(single(bases, f"r{len(reads)}", left, right, top).but(bases=letters))
    result = call(reads, {"chr1": bases})
    assert (result.summary.protocol, result.summary.deduplication) == ("rrbs", "none")
    assert {unmethylated for _, unmethylated in result.counts.values()} == {0}
    assert result.summary.calls["counted"] > 15 * len(spans)


def test_diversity_bases_are_no_calls(call):
    bases, spans = digest("C^CGG")
    chance, reads = random.Random(1), []
    for start, end in spans:
        for added in range(4):
            letters = "T" * added + molecule(bases, start, end - 20, True, chance, 1, 0)
            reads.append(
                single(bases, f"r{len(reads)}", start - added, end - 20).but(bases=letters)
            )
    result = call(reads, {"chr1": bases})
    assert "MspI, with diversity bases" in result.summary.profile["fragmentation"]["evidence"]
    assert {unmethylated for _, unmethylated in result.counts.values()} == {0}
    assert all(result.at(start) == (4, 0) for start, _ in spans)


def test_a_site_that_a_variant_made_is_filled_in_too(call):
    bases, spans = digest("C^CGG")
    spans = spans[::2]
    reads = stacks(bases, spans, 3, level=1, unmethylated={end - 2 for _, end in spans})
    end = spans[5][1]
    assert call(reads, {"chr1": f"{bases[:end]}T{bases[end + 1 :]}"}).at(end - 2) is None


def slow_own_dna(strand, start, end):
    """The part of a fragment of a strand that MspI's sites leave, along that strand."""
    sites = [it.start() for it in re.finditer("(?=CCGG)", strand)]
    flush = sum(a != b for a, b in zip(strand[end - 3 : end + 1], "CCGG", strict=True)) <= 1
    first = max([start, *(it + 1 for it in sites if start < it + 1 <= start + 6)])
    last = min([end - 2 * flush, *(it + 1 for it in sites if end - 9 <= it < end - 1)])
    return range(first, last)


def test_the_fill_in_agrees_with_its_definition(call, monkeypatch):
    monkeypatch.setattr("brimstone.call.profiling.fragmentation.USUAL_SITES", "C^CGG")
    chance = random.Random(1)
    bases = "".join(chance.choices(["CCGG", "CG", *"ACGT" * 3], k=6000))
    other, reads, expected = bases[::-1].translate(COMPLEMENT), [], set()
    for start in range(10, len(bases) - 100, 60):
        top, end = chance.random() < 0.5, start + chance.randint(30, 50)
        reads.append(single(bases, f"r{start}", start, end, top))
        if top:
            own = list(slow_own_dna(bases, start, end))
        else:
            flipped = slow_own_dna(other, len(bases) - end, len(bases) - start)
            own = [len(bases) - 1 - at for at in flipped]
        expected |= {("chr1", at) for at in own if is_cpg(bases, at, top)}
    assert set(call(reads, {"chr1": bases}, protocol="rrbs").counts) == expected


def test_a_double_digest_names_both_enzymes(call):
    (one, spans), (other, more) = digest("C^CGG"), digest("^GATC", 30)
    spans += [(start + len(one), end + len(one)) for start, end in more]
    result = call(stacks(one + other, spans, 2), {"chr1": one + other}, mask_r1=(1, 0))
    assert result.summary.library["library"] == "RRBS (MspI and DpnII)"
    assert result.summary.calls["RRBS fill-in"] >= 2 * len(spans) - 4


@pytest.mark.parametrize(("depth", "level"), [(2, 0.5), (8, 0.5), (8, 0), (8, 1), (100, 0.5)])
def test_amplicons_at_any_depth_and_level(call, bases, depth, level):
    result = call(stacks(bases, PANEL, depth, level=level))
    assert (result.summary.library["library"], result.depths) == ("amplicons", {depth})
    assert not any("duplicate" in it for it in result.summary.warnings)


@pytest.mark.parametrize("missed", [0, 0.01])
def test_copies_of_few_molecules_are_no_amplicons(call, bases, missed):
    result = call(stacks(bases, PANEL, 1, copies=50, missed=missed))
    assert (result.summary.protocol, result.depths) == ("shotgun", {1})
    assert any("98% of the reads are PCR copies" in it for it in result.summary.warnings)


def test_amplicons_of_few_molecules_are_thinned(call, bases):
    reads = stacks(bases, PANEL, 4, copies=25)
    summary = call(reads).summary
    assert (summary.protocol, summary.deduplication) == ("amplicon", "thinning")
    assert summary.reads["counted"] == pytest.approx(4 * len(PANEL), rel=0.4)
    assert call(reads, duplicates="keep").depths == {100}


def test_so_is_a_digest_of_a_handful_of_molecules(call):
    bases, spans = digest("C^CGG")
    summary = call(stacks(bases, spans[:10], 1, copies=50, missed=0.005), {"chr1": bases}).summary
    assert (summary.protocol, summary.deduplication) == ("rrbs", "thinning")
    assert summary.reads["counted"] < 25


def test_methylation_outside_cpgs_and_variants_are_no_sign_of_copies(call, bases):
    reads = stacks(bases, PANEL, 40, missed=0.002)
    for start, end in PANEL:  # A variant makes a methylated CpG in each amplicon.
        at = re.search("C[AT]", bases[start:end]).start()
        for number, read in enumerate(reads):
            if read.start == start:
                reads[number] = read.but(bases=f"{read.bases[:at]}CG{read.bases[at + 2 :]}")
    assert call(reads).summary.reads == {"counted": len(reads)}


def test_a_deep_shotgun_library_is_said_to_be_saturated(call, bases):
    spans = [(start, start + 40) for start in random.Random(1).choices(range(1000), k=5000)]
    summary = call(stacks(bases, spans, 1)).summary
    assert summary.protocol == "shotgun"
    assert any("share their ends by chance" in it for it in summary.warnings)


@pytest.mark.parametrize(("width", "name"), [(300, "capture panel"), (4000, "whole genome")])
def test_a_capture_panel_is_named(call, width, name):
    bases, chance = random_bases(200_000), random.Random(1)
    starts = [4000 * chance.randrange(49) + chance.randrange(width) for _ in range(1500)]
    summary = call(stacks(bases, [(it, it + 60) for it in starts], 1), {"chr1": bases}).summary
    assert (summary.protocol, summary.library["library"]) == ("shotgun", name)


def test_too_few_calls_take_the_studys_masks(tmp_path, bases):
    fasta = write_fasta(tmp_path / "g.fa", genome := {"chr1": bases})

    def masks(fragments):
        bam = write_alignments(tmp_path / "r.bam", genome, library(bases, fragments))
        study = {"masked_ends": [0, 0, 0, 0, 0, 9]}
        called = call_sample(
            load_reference(fasta), [bam], tmp_path / "r.cov", CallSettings(), 1, study
        )
        return [(it.origin, it.end) for it in called.masks]

    assert (masks(30), masks(600)) == ([("fragment end", 9)], [])


def test_a_given_protocol_wins_with_a_warning(call, bases):
    result = call(stacks(bases, PANEL, 8), protocol="shotgun")
    assert result.depths == {1}
    assert any("but the fragments look amplicon" in it for it in result.summary.warnings)


def test_the_colon_study_is_a_capture_panel(real_data, call_files):
    folder = real_data / "colon"
    summary = call_files(folder / "reference.fa", folder / "NORM2.bismark.bam").summary
    assert summary.library["library"] == "capture panel"
