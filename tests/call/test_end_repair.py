"""End bias that is too long to mask, and the slow twin of its measure."""

import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from brimstone.call.sinks.end_repair import EndRepair
from brimstone.call.site_counts import COLUMNS, FILLED, FILLED_UNIT, UNMETHYLATED, Counts
from tests.call.made_up import is_cpg, molecules, random_bases

LEVELS = (0.1, 0.5, 0.9)


@pytest.fixture(scope="module")
def genome():
    return random_bases(60_000, 3, cpg_every=8)


def jagged(filled_in):
    def retained(molecule, at):
        is_real = molecule.before_end(at) >= filled_in(molecule.luck)
        return LEVELS[at // 2000 % 3] * (is_real and molecule.context(at) == "CG")

    return retained


def levels_by_region(result):
    sums = np.zeros((len(LEVELS), 2))
    for (_, at), pair in result.counts.items():
        sums[at // 2000 % 3] += pair
    return sums[:, 0] / sums.sum(axis=1)


@pytest.mark.parametrize(
    ("filled_in", "paired", "kept"),
    [
        (lambda luck: 90 * luck, True, 0.55),
        (lambda luck: 135 * luck, True, 0.4),
        (lambda luck: -25 * math.log(luck), True, 0.7),
        (lambda luck: 120 * (luck < 0.08), True, 0.9),
        (lambda luck: 110 * luck, False, 0.55),
    ],
)
def test_long_end_repair_leaves_no_bias_and_most_real_calls(call, genome, filled_in, paired, kept):
    reads = molecules(
        genome, 9000, jagged(filled_in), 1, (140, 190), 100 if paired else 150, paired
    )
    result = call(reads, {"chr1": genome})
    assert levels_by_region(result) == pytest.approx(LEVELS, abs=0.01)
    assert 1 - result.summary.masked_share > kept
    assert result.summary.calls["counted"] == sum(map(sum, result.counts.values()))


def test_a_methylated_start_is_not_taken_for_the_sound_part(call, genome):
    def retained(molecule, at):
        return (molecule.context(at) == "CG") * (0.9 if molecule.before_end(at) >= 90 else 0.6)

    summary = call(molecules(genome, 9000, retained), {"chr1": genome}).summary
    assert summary.levels["CG"].level == pytest.approx(0.6, abs=0.01)
    assert "end repair" not in summary.calls


def test_long_fragments_of_methylated_regions_are_no_bias(call):
    genome = {"chr1": random_bases(600_000, 4, cpg_every=8)}

    def at_level(level):
        return lambda molecule, at: level * (molecule.context(at) == "CG")

    reads = molecules(genome["chr1"][:200_000], 1000, at_level(0.2), 1, (100, 160), paired=True)
    reads += [
        it
        for it in molecules(genome["chr1"], 3000, at_level(0.8), 2, (130, 200), paired=True)
        if min(it.start, it.mate[1]) > 200_000
    ]
    assert "end repair" not in call(reads, genome).summary.calls


def test_what_a_site_cannot_give_is_owed_by_the_next():
    chance = np.random.default_rng(0)
    reads = np.zeros((500, len(COLUMNS)), np.uint32)
    reads[:, UNMETHYLATED], reads[:, FILLED] = chance.poisson(1, 500), chance.integers(0, 450, 500)
    contexts, owed, expected = chance.integers(0, 3, 500).astype(np.uint8), defaultdict(float), []
    for context, (unmethylated, filled) in zip(
        contexts, reads[:, [UNMETHYLATED, FILLED]].tolist(), strict=True
    ):
        due = owed[context] + filled / FILLED_UNIT
        taken = min(math.floor(due + 0.5), unmethylated)
        owed[context] = min(due - taken, 8)
        expected.append(unmethylated - taken)
    counts, correction = (
        Counts(np.arange(500), contexts, contexts, reads, np.empty((500, 0))),
        EndRepair(),
    )
    for part in (slice(123), slice(123, None)):
        correction.take_off(counts.subset(part))
    assert reads[:, UNMETHYLATED].tolist() == expected


def slow_bias(reads, bases):
    """CpG calls by origin, distance and state, for pairs with no gaps or clips."""
    fragments, calls = defaultdict(list), Counter()
    for read in reads:
        fragments[read.name] += [read.start, read.start + len(read.bases) - 1]
    for read in reads:
        top, mate = read.tags["XG"] == "Z:CT", 2 if read.flag & 0x80 else 1
        ends = sorted(fragments[read.name], reverse=not top)
        for index, base in enumerate(read.bases):
            if is_cpg(bases, at := read.start + index, top):
                cycle = len(read.bases) - 1 - index if read.flag & 0x10 else index
                for origin, distance in (
                    (f"read {mate} start", cycle),
                    (f"read {mate} end", len(read.bases) - 1 - cycle),
                    ("fragment start", abs(at - ends[0])),
                    ("fragment end", abs(at - ends[-1])),
                ):
                    calls[origin, distance, base in "CG"] += 1
    return calls


def test_the_curves_of_bias_agree_with_their_definition(call, genome):
    reads = molecules(genome, 400, jagged(lambda luck: 30 * luck), 1, (40, 200), 70, paired=True)
    summary = call(reads, {"chr1": genome}, duplicates="keep").summary
    found = Counter()
    for curve in summary.bias:
        if curve.context == "CG" and curve.lane:
            for state, calls in ((True, curve.methylated), (False, curve.unmethylated)):
                found.update({(curve.origin, at, state): n for at, n in enumerate(calls) if n})
    assert found == {key: n for key, n in slow_bias(reads, genome).items() if key[1] < 70}
