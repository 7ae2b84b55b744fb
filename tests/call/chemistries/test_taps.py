import random

import pytest

from brimstone.core.errors import InputError
from tests.call.made_up import Read, is_cpg, library, random_bases

DRAGEN = "@PG\tID:dragen\tCL:dragen --methylation-conversion illumina\n"


def taps_pairs(bases, fragments, level, swapped=0, contig="chr1", seed=0, tags=False):
    """Untagged pairs, and the true calls. In a share of them read 2 is the original strand."""
    chance, reads, truth = random.Random(seed), [], {}
    for number in range(fragments):
        start, top = chance.randrange(len(bases) - 160), chance.random() < 0.5
        molecule = list(bases[start : start + 160])
        for at in (it for it in range(start, start + 160) if is_cpg(bases, it, top)):
            methylated = chance.random() < level
            truth.setdefault((contig, at), [0, 0])[not methylated] += 1
            if methylated:
                molecule[at - start] = "T" if top else "A"
        flags = (99, 147) if top != (chance.random() < swapped) else (163, 83)
        for flag, at, mate in zip(flags, (0, 80), (80, 0), strict=True):
            own = {"XG": "Z:CT" if top else "Z:GA", "XR": "Z:CT" if flag & 64 else "Z:GA"}
            sequence = "".join(molecule[at : at + 80])
            place = {"contig": contig, "mate": (contig, start + mate), "tags": own if tags else {}}
            reads.append(Read(f"{contig}f{number}", start + at, sequence, flag, **place))
    return reads, {site: tuple(calls) for site, calls in truth.items()}


@pytest.mark.parametrize(("swapped", "flags"), [(0, "directional"), (1, "pbat")])
def test_either_orientation_gives_the_true_calls(call, bases, swapped, flags):
    reads, truth = taps_pairs(bases, 1500, 0.6, swapped)
    result = call(reads, duplicates="keep")
    assert result.counts == truth
    assert (result.summary.chemistry, result.summary.profile["flags"]["value"]) == ("taps", flags)


def test_a_non_directional_library_keeps_its_unmethylated_fragments(call, bases):
    reads, truth = taps_pairs(bases, 1500, 0.15, 0.5)
    result = call(reads, duplicates="keep", chemistry="taps")
    assert result.summary.reads == {"counted": 3000}
    assert result.summary.levels["CG"].methylated == sum(it[0] for it in truth.values())
    assert result.summary.levels["CG"].level == pytest.approx(0.15, abs=0.01)


def test_dragens_five_base_tags_are_not_read_as_bisulfite(call, bases):
    reads, truth = taps_pairs(bases, 1000, 0.8, tags=True)
    result = call(reads, header=DRAGEN, duplicates="keep")
    assert (result.counts, result.summary.chemistry) == (truth, "5-base")


def test_a_variant_that_imitates_methylation_is_left_out(call, bases):
    at = bases.index("CG", 500)
    reads, _ = taps_pairs(f"{bases[:at]}T{bases[at + 1 : 1000]}", 200, 0.3)
    assert call(reads, variant_filter=False).at(at)[1] == 0
    assert call(reads).at(at) is None


@pytest.mark.parametrize("methylated", ["lambda", "pUC19"])
def test_controls_give_conversion_and_false_positives(call, bases, methylated):
    genome = {"chr1": bases, "lambda": random_bases(3000, 1), "pUC19": random_bases(3000, 2)}
    other = "pUC19" if methylated == "lambda" else "lambda"
    levels = {"chr1": 0, methylated: 0.95, other: 0.02}
    reads = [
        it for name in genome for it in taps_pairs(genome[name], 500, levels[name], 0, name)[0]
    ]
    summary = call(reads, genome).summary
    assert (summary.conversion_source, summary.false_positives_source) == (methylated, other)
    assert summary.conversion == pytest.approx(0.95, abs=0.01)
    assert summary.false_positives == pytest.approx(0.02, abs=0.007)
    assert summary.conversion_warning is None


def test_untreated_dna_is_refused_though_it_has_variants_at_cpgs(call, bases):
    chance = random.Random(1)
    donor = "".join(it + chance.choice(["CG"] * 18 + ["TG", "CA"]) for it in bases.split("CG"))
    reads, _ = taps_pairs(donor[: len(bases)], 1500, 0)
    with pytest.raises(InputError, match="looks unconverted"):
        call(reads)
    warnings = call(taps_pairs(bases, 500, 0)[0], chemistry="taps").summary.warnings
    assert any("untreated" in it for it in warnings)


def test_a_chemistry_that_the_reads_contradict_is_refused(call, bases):
    with pytest.raises(InputError, match=r"not bisulfite reads.*as in TAPS"):
        call(taps_pairs(bases, 300, 0.7)[0], chemistry="bisulfite")
    with pytest.raises(InputError, match=r"not 5-base reads.*as in bisulfite"):
        call(library(bases, 300), chemistry="5-base")
