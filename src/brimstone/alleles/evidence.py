"""Weighs windows of CpGs: do the fragments form two patterns, and do those follow the alleles?

The fragment is the unit. Its calls are beta-binomial about the mean of its CpGs' levels, or about a
level above or below that. docs/methods/genotypes.md has the model.
"""

from collections.abc import Iterable

import numpy as np

from brimstone.alleles.patterns import Patterns
from brimstone.alleles.phasing import NO_BLOCK
from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import inner_kernel, kernel

HALF_DIFFERENCES = np.array([0.15, 0.25, 0.35, 0.45])
WRONG_SIDE = 0.02  # the chance that a fragment was given to the other allele
LEAST_LEVEL = 0.01
NO_CPG = -1
_LEAST_MEAN = 0.12  # Nearer to 0 or 1, two equal shares of the fragments can hardly differ.
_MOST_CORRELATION = 0.25  # A panel of imprinted loci must not take them for the usual.
_NEIGHBOURS, _POOLED = 10, 5


def site_levels(patterns: Patterns) -> Floats:
    methylated = np.add.reduceat(patterns.methylated, patterns.firsts[:-1], dtype=np.float64)
    return methylated / np.diff(patterns.firsts)


def usual_correlation(parts: Iterable[Patterns]) -> float:
    """Between a fragment's calls at nearby CpGs: the median along the genome."""
    found = [np.empty(0)]
    for patterns in parts:
        site = np.repeat(np.arange(patterns.loci.size), np.diff(patterns.firsts))
        level = site_levels(patterns)[site]
        keys, unit = np.unique(site // _NEIGHBOURS << 32 | patterns.fragment, return_inverse=True)
        seen, most = (
            np.bincount(
                (keys >> 32) // _POOLED, np.bincount(unit, it) ** 2 - np.bincount(unit, it**2)
            )
            for it in (patterns.methylated - level, np.sqrt(level * (1 - level)))
        )
        found.append(seen[most > 1] / most[most > 1])
    ratios = np.concatenate(found)
    return float(np.clip(np.median(ratios), 0, _MOST_CORRELATION)) if ratios.size else 0.0


@kernel
def weigh_windows(
    patterns: Patterns, levels: Floats, windows: Int64s, correlation: float
) -> Floats:
    """Log Bayes factors against one pattern: for two, and for two that follow the alleles.

    A window is its first CpG, the one after its last, and one to leave out. NaN is for untested.
    """
    sums = np.zeros((patterns.block.size, 3))  # by fragment: methylated, calls and expected
    present = np.empty(patterns.block.size, np.int64)
    phases = np.zeros((patterns.block.size, 2))  # by block, of which there are no more
    factors = np.full((len(windows), 2), np.nan)
    for number, (first, after, left_out) in enumerate(windows):
        count, methylated = 0, 0
        for site in range(first, after):
            for call in range(
                patterns.firsts[site], patterns.firsts[site + 1] * (site != left_out)
            ):
                own = patterns.fragment[call]
                if sums[own, 1] == 0:
                    present[count], count = own, count + 1
                sums[own, 0] += patterns.methylated[call]
                sums[own, 1] += 1
                sums[own, 2] += levels[site]
                methylated += patterns.methylated[call]
        mean = methylated / (patterns.firsts[after] - patterns.firsts[first])
        if _LEAST_MEAN <= mean <= 1 - _LEAST_MEAN:
            factors[number] = _weigh(patterns, sums, present[:count], correlation, phases)
        for own in present[:count]:
            sums[own] = 0
    return factors


@kernel
def _weigh(
    patterns: Patterns, sums: Floats, present: Int64s, correlation: float, phases: Floats
) -> tuple[float, float]:
    block, side = patterns.block, patterns.side
    # Stretches differ in how alike a fragment's calls are, so one pattern may also be lumpier.
    usual = lumpy = 0.0
    for own in present:
        usual += np.log(_chance(sums[own], 0.0, correlation))
        lumpy += np.log(_chance(sums[own], 0.0, 2 * correlation + 0.02))
    two, by_allele = -np.inf, -np.inf
    for half in HALF_DIFFERENCES:
        mixed = sorted_out = 0.0
        for own in present:
            high = _chance(sums[own], half, correlation)
            low = _chance(sums[own], -half, correlation)
            mixed += np.log((high + low) / 2)
            if block[own] != NO_BLOCK:
                lean = side[own] * (1 - 2 * WRONG_SIDE) * (high - low) / (high + low)
                phases[block[own], 0] += np.log1p(lean)
                phases[block[own], 1] += np.log1p(-lean)
        for own in present:
            if block[own] != NO_BLOCK:  # Either allele of a block may be the methylated one.
                either = phases[block[own]]
                sorted_out += np.logaddexp(either[0], either[1]) - np.log(2)
                either[:] = 0
        two, by_allele = np.logaddexp(two, mixed), np.logaddexp(by_allele, mixed + sorted_out)
    one = np.logaddexp(usual, lumpy) + np.log(HALF_DIFFERENCES.size / 2)
    return two - one, by_allele - one


@inner_kernel
def _chance(sums: Floats, shift: float, correlation: float) -> float:
    """Of a fragment's calls, in their order, at its expected level plus `shift`."""
    methylated, calls, mean = int(sums[0]), int(sums[1]), sums[2] / sums[1]
    room = min(mean, 1 - mean)
    level = min(max(mean + min(max(shift, -room), room), LEAST_LEVEL), 1 - LEAST_LEVEL)
    step, chance, total = correlation / (1 - correlation), 1.0, 1.0
    for seen in range(calls):
        chance *= (
            level + seen * step if seen < methylated else 1 - level + (seen - methylated) * step
        )
        total *= 1 + seen * step
    return chance / total
