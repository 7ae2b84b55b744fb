from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import comb
from scipy.stats import betabinom

from brimstone.alleles.evidence import (
    HALF_DIFFERENCES,
    WRONG_SIDE,
    site_levels,
    usual_correlation,
    weigh_windows,
)
from brimstone.alleles.patterns import Patterns
from brimstone.alleles.phasing import NO_BLOCK, phase_fragments
from brimstone.genotypes.mixtures import log_likelihood


def patterns_of(calls, block, side):
    """From sites by fragments, with -1 for no call."""
    site, fragment = np.nonzero(calls >= 0)
    firsts = np.searchsorted(site, np.arange(len(calls) + 1))
    columns = fragment.astype(np.int32), calls[site, fragment] == 1, np.int32(block), np.int8(side)
    return Patterns(np.arange(len(calls)) * 10, firsts, *columns, np.arange(2))


def slow_factors(calls, block, side, correlation):
    levels = np.array([row[row >= 0].mean() for row in calls])

    def chance(shift, rho):
        found = []
        for own in calls.T:
            mean, k, n = levels[own >= 0].mean(), (own == 1).sum(), (own >= 0).sum()
            level = np.clip(
                mean + np.clip(shift, -min(mean, 1 - mean), min(mean, 1 - mean)), 0.01, 0.99
            )
            found.append(
                betabinom.pmf(k, n, level * (1 / rho - 1), (1 - level) * (1 / rho - 1)) / comb(n, k)
            )
        return np.array(found)

    one = np.mean([chance(0, rho).prod() for rho in (correlation, 2 * correlation + 0.02)])
    two, by_allele = [], []
    for half, signs in product(HALF_DIFFERENCES, product((1, -1), repeat=2)):
        high, low = chance(half, correlation), chance(-half, correlation)
        is_high = np.where(
            block == NO_BLOCK, 0.5, 0.5 + np.array(signs)[block] * side * (0.5 - WRONG_SIDE)
        )
        two.append(np.prod((high + low) / 2))
        by_allele.append(np.prod(is_high * high + (1 - is_high) * low))
    return np.log([np.mean(two) / one, np.mean(by_allele) / one])


@pytest.mark.parametrize("seed", range(4))
def test_window_factors_are_those_of_the_model(seed):
    rng = np.random.default_rng(seed)
    block, side = rng.integers(-1, 2, 14), rng.choice([1, -1], 14)
    calls = np.where(rng.random((7, 14)) < 0.8, rng.random((7, 14)) < 0.5 + 0.1 * seed * side, -1)
    patterns = patterns_of(calls, block, side)
    found = weigh_windows(patterns, site_levels(patterns), np.array([[0, 7, -1], [1, 7, 3]]), 0.05)
    assert found[0] == pytest.approx(slow_factors(calls, block, side, 0.05))
    assert found[1] == pytest.approx(slow_factors(calls[[1, 2, 4, 5, 6]], block, side, 0.05))


@pytest.mark.parametrize("correlation", [0.02, 0.2])
def test_the_usual_correlation_is_measured(correlation):
    rng, shape = np.random.default_rng(1), 1 / correlation - 1
    own = np.repeat(rng.beta(0.7 * shape, 0.3 * shape, (100, 60)), 10, axis=0)
    patterns = patterns_of((rng.random(own.shape) < own).astype(int), [NO_BLOCK] * 60, [0] * 60)
    assert usual_correlation([patterns]) == pytest.approx(correlation, abs=0.015)


@pytest.mark.parametrize("false", [[], [0], [7, 8]], ids=["none", "the first", "two inside"])
def test_long_fragments_are_phased_despite_errors_and_false_variants(false):
    rng = np.random.default_rng(2)
    allele, phase = rng.choice([1, -1], 30), rng.choice([1, -1], (20, 1))
    shown = phase * allele * rng.choice([1, -1], (20, 30), p=[0.95, 0.05])
    shown[false] = rng.choice([1, -1], (len(false), 30))
    variant, fragment = np.indices(shown.shape).reshape(2, -1)
    block, side, first_variant = phase_fragments(variant, fragment, shown.ravel(), 31)
    assert len(set(block[:30])) == 1
    assert np.array_equal(side[:30], allele * phase[first_variant[block[0]]])
    assert (block[30], side[30]) == (NO_BLOCK, 0)


def slow_phasing(variants):
    """From each variant's sides by fragment. None if ever no block has most of the links."""
    block, votes, firsts, support = {}, Counter(), [], Counter()
    for variant, sides in variants.items():
        known = Counter(block[it] for it in sides if it in block)
        linked = max(known, key=known.get, default=NO_BLOCK)
        if known and 2 * known[linked] <= known.total():
            return None
        members = [it for it in sides if block.get(it) == linked]
        links = [sides[it] * np.sign(votes[it]) for it in members if votes[it]]
        chosen, phase = len(firsts), 1
        if len(links) >= 2 and abs(sum(links)) >= 0.6 * len(links):
            chosen, phase = linked, np.sign(sum(links))
        elif len(links) >= 2:
            support[linked] -= 1
            if support[linked] > 0:
                continue
            for it in members:
                del block[it], votes[it]
        firsts += [variant] * (chosen == len(firsts))
        support[chosen] += 1
        for it, side in sides.items():
            if block.setdefault(it, chosen) == chosen:
                votes[it] += phase * side
    return {it: (block[it], np.sign(vote)) for it, vote in votes.items() if vote}, firsts


def test_phasing_agrees_with_its_rules():
    rng, compared, split = np.random.default_rng(3), 0, 0
    for _ in range(200):
        starts, allele = rng.integers(-4, 10, 20), rng.choice([1, -1], 20)
        along = np.arange(10)[:, np.newaxis] - starts
        variant, fragment = np.argwhere((along >= 0) & (along < 5)).T.copy()
        shown = allele[fragment] * rng.choice([1, -1], 10)[variant]
        shown *= rng.choice([1, -1], shown.size, p=[0.88, 0.12])
        variants = {}
        for at, own, side in zip(variant, fragment, shown, strict=True):
            variants.setdefault(at, {})[own] = side
        if expected := slow_phasing(variants):
            block, side, firsts = phase_fragments(variant, fragment, shown, 20)
            phased = {it: (block[it], side[it]) for it in np.flatnonzero(block != NO_BLOCK)}
            assert (phased, firsts.tolist()) == expected
            compared, split = compared + 1, split + (firsts.size > 1)
    assert compared > split > 20


def test_variants_that_no_fragment_joins_are_blocks_of_their_own():
    block, side, first = phase_fragments(
        np.array([3, 3, 9, 9]), np.arange(4), np.array([1, -1, -1, 1]), 4
    )
    assert (block.tolist(), side.tolist(), first.tolist()) == ([0, 0, 1, 1], [1, -1, -1, 1], [3, 9])


def test_the_mixture_likelihood_sums_over_all_paths():
    emissions, cells = np.random.default_rng(1).random((5, 3)), np.array([4, 0, 2, 2, 1])
    moves = 0.8 * np.eye(3) + 0.2 / 3
    paths = np.array(list(product(range(3), repeat=5)))
    total = (
        np.sum(
            emissions[cells, paths].prod(axis=1) * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        )
        / 3
    )
    assert log_likelihood(emissions, cells, 0.2) == pytest.approx(np.log(total))
