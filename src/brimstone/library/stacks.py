"""Measures stacks, which are fragments with the same ends, and tells copies from molecules in them.

PCR copies of a molecule agree at every cytosine, but for errors. Separate molecules differ at some
CpGs, and each has marks of its own: the odd cytosine outside CpGs that conversion missed.
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s, UInt8s

# Starts this close may be one primer's, after a spacer. Further ones show what chance gives.
_RAGGED, _NEARBY = 8, 72
_MOST_CHANCE = 0.1  # of the others in a stack that stands out
_MOST_PAIRS = 4096
NEITHER = 2  # the state of a call that is neither methylated nor unmethylated

# Errors between C and T are taken to be this much likelier than those that show as A or G, and
# these rates are added for the polymerase, which makes mostly transitions.
_ERROR_MARGIN, _CPG_ERRORS, _MARK_ERRORS = 1.5, 0.003, 0.002
_STRAY_PAIRS = 0.05  # Any library may have a few true stacks, as on repeats.
_MOST_MARKS = 3  # A molecule with more escaped conversion, and resembles all others that did.
_MARK_RATES = (0.001, 0.04)  # Fewer may be variants, and more are true methylation.
_COPIES_DIFFER_AT_MOST = 0.3  # as often as other pairs do
_LEAST_SHARED, _FEWEST_SHARING_PAIRS, _FEWEST_SHARING_STACKS = 0.08, 5, 3


class Stacks(NamedTuple):
    """An entry for each fragment."""

    key: Int64s
    size: Int64s
    by_chance: Floats  # how many others would share its start, were starts random

    @property
    def stacked(self) -> Bools:
        return (self.size > 1) & (self.by_chance < _MOST_CHANCE * (self.size - 1))

    @property
    def scattered(self) -> Bools:
        """Those among others with ends of their own, as shearing leaves them."""
        return ~self.stacked & (self.by_chance > 0)

    def pairs(self, names: Int64s) -> Int64s:
        """Some disjoint pairs of stacked fragments, as rows of two, chosen by their names."""
        chosen = np.flatnonzero(self.stacked)
        chosen = chosen[np.lexsort((names[chosen], self.key[chosen]))]
        keys = self.key[chosen]
        rank = np.arange(keys.size) - np.searchsorted(keys, keys)
        seconds = np.flatnonzero(rank % 2)
        seconds = seconds[:: -(-seconds.size // _MOST_PAIRS) or 1]
        return np.column_stack([chosen[seconds - 1], chosen[seconds]])


def find_stacks(starts: Int64s, ends: Int64s) -> Stacks:
    """`starts` puts each strand and direction on an axis of its own. `ends` hashes both ends."""
    _, stack, sizes = np.unique(ends, return_inverse=True, return_counts=True)
    distinct, start, counts = np.unique(starts, return_inverse=True, return_counts=True)
    before = np.append(0, counts.cumsum())
    far_left, left, right, far_right = (
        before[np.searchsorted(distinct, distinct + it)]
        for it in (-_NEARBY, -_RAGGED, _RAGGED + 1, _NEARBY + 1)
    )
    by_chance = (left - far_left + far_right - right) / (2 * (_NEARBY - _RAGGED))
    return Stacks(ends, sizes[stack], by_chance[start])


class PairedCalls(NamedTuple):
    """The cytosines at which both fragments of a pair have a call of high quality."""

    pair: Int64s
    is_cpg: Bools
    states: UInt8s  # a row of two for each


class Likeness(NamedTuple):
    """How alike the fragments of stacks are. Odds are natural logarithms."""

    pairs: int  # that have a CpG in common
    differing: int  # at one or more
    odds: float  # that stacks hold separate molecules; 0 if no more differ than copies would
    identical_stacks: int  # whose fragments agree on a pattern that chance would seldom repeat
    copies: float  # the reads of a typical read's molecule; 1 unless there is proof of more


def compare_pairs(stacks: Stacks, pairs: Int64s, calls: PairedCalls) -> Likeness:
    def count(chosen: Bools) -> Int64s:
        return np.bincount(calls.pair[chosen], minlength=len(pairs))

    key, size, by_chance = (column[pairs[:, 0]] for column in stacks)
    first, second = calls.states.T
    valid, agree = (first != NEITHER) & (second != NEITHER), first == second
    at_cpg, elsewhere = valid & calls.is_cpg, valid & ~calls.is_cpg
    error_rate = _ERROR_MARGIN * np.sum(~valid & ~agree) / max(valid.size, 1)
    coincidence = by_chance / (size - 1)

    cpgs, differs = count(at_cpg), count(at_cpg & ~agree) > 0
    by_error = np.minimum((error_rate + _CPG_ERRORS) * cpgs, 1)
    expected = np.sum((by_error + coincidence + _STRAY_PAIRS)[cpgs > 0])
    odds = _odds_of_excess(differs.sum(), expected)

    mark = int(2 * first[elsewhere].sum() < elsewhere.sum())  # the rarer state, in any chemistry
    sites = count(elsewhere)
    shared, single = count(elsewhere & agree & (first == mark)), count(elsewhere & ~agree)
    converted = shared + single <= _MOST_MARKS
    sites, shared, single = sites * converted, shared * converted, single * converted
    if single.sum() > 4 * shared.sum():
        odds = max(odds, _odds_of_excess(single.sum(), (error_rate + _MARK_ERRORS) * sites.sum()))

    methylated = count(at_cpg & (first == 1))
    mixed = (methylated > 0) & (methylated < cpgs)
    identical = ~differs & (single == 0) & (mixed | (shared > 0))

    # Variants and true methylation are shared too, but only copies then agree at their CpGs.
    marks, sharing = 2 * shared + single, (shared > 0) & (cpgs > 0)
    others = (single > 0) & (cpgs > 0)
    usual = differs[others].sum() / max(others.sum(), 1)
    allowed = by_error[sharing].sum() + _COPIES_DIFFER_AT_MOST * usual * sharing.sum()
    marks_are_linked = (
        2 * shared.sum() >= _LEAST_SHARED * marks.sum()
        and differs[sharing].sum() <= allowed + 2 * np.sqrt(allowed)
        and np.sum(sharing & identical & mixed) >= max(_FEWEST_SHARING_PAIRS, 0.1 * sharing.sum())
        and np.unique(key[sharing]).size >= _FEWEST_SHARING_STACKS
    )
    # A handful of molecules has too few marks for that, but then each stack is of one.
    distinct = np.unique(key[identical]).size
    all_alike = not odds and distinct >= _FEWEST_SHARING_STACKS and shared.sum() > single.sum()
    mark_rate = marks.sum() / max(2 * sites.sum(), 1)
    has_copies = (marks_are_linked or all_alike) and _MARK_RATES[0] <= mark_rate <= _MARK_RATES[1]
    copies = 1 + 2 * shared @ (size - 1) / marks.sum() if has_copies else 1.0
    return Likeness(int(np.sum(cpgs > 0)), int(differs.sum()), odds, distinct, float(copies))


def _odds_of_excess(seen: float, most_expected: float) -> float:
    """Poisson's likelihood ratio, where the count is at least twice what errors could give."""
    if seen <= 2 * most_expected:
        return 0.0
    return float(seen * np.log(seen / most_expected) - (seen - most_expected))
