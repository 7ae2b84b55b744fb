"""Turns scores into q-values, by the number of false regions expected above each score."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s

_TAIL_REGIONS = 10  # the best decoy regions, from which the tail's slope is learnt
_TAIL_PRIOR_REGIONS = 10
# Bayes factors exceed x under the null with a chance of at most 1 / x, so a log Bayes factor's
# tail falls by e for each unit. Decoys may show that it falls more slowly, never faster.
_LEAST_TAIL_SCALE = 1.0
_DOUBT = 0.4
_LEAST_KEPT = 1.0  # Decoys' lower -log p values can't matter, and are most of them.


class DecoyScores(NamedTuple):
    """What one family of decoys found."""

    scores: Floats
    trials: float  # the decoys that searched each site, or the tests that they made

    @classmethod
    def of_tests(cls, pvalues: Floats) -> "DecoyScores":
        scores = surprise(pvalues[np.isfinite(pvalues)])
        return cls(scores[scores > _LEAST_KEPT].astype(np.float32), len(scores))


def join_tests(parts: Iterable[Sequence[DecoyScores]]) -> list[DecoyScores]:
    """Each family's tests, from parts that have one entry for each family."""
    return [
        DecoyScores(np.concatenate([it.scores for it in family]), sum(it.trials for it in family))
        for family in zip(*parts, strict=True)
    ]


def surprise(pvalues: Floats) -> Floats:
    return -np.log(pvalues.clip(min=1e-300))


def calibrated(pvalues: Floats, families: Sequence[DecoyScores]) -> Floats:
    """Each p-value, or the share of a family's tests that did as well, if that is larger."""
    shares = (false_by_decoys(surprise(pvalues), *it) for it in families if it.trials)
    return np.max([pvalues, *shares], axis=0).clip(max=1)


def false_by_decoys(scores: Floats, null: Floats, decoys: float) -> Floats:
    """Count the decoys' regions above each score. Where they run out, an exponential takes over."""
    null = np.sort(null)
    counted = len(null) - np.searchsorted(null, scores)
    # A region at score 0 stands in for those that a small study's decoys happened not to give.
    tail = np.sort(np.append(null[-_TAIL_REGIONS:], 0))[-_TAIL_REGIONS:]
    known = len(tail) - 1 + _TAIL_PRIOR_REGIONS
    spread = max((tail - tail[0]).sum() + _TAIL_PRIOR_REGIONS, known * _LEAST_TAIL_SCALE)
    # Averaged over the doubt about its scale, the exponential becomes this heavier tail.
    modelled = len(tail) * (1 + np.maximum(scores - tail[0], 0) / spread) ** -known
    return np.maximum(counted, modelled) / decoys


def with_doubt(false: Floats, decoys: int) -> Floats:
    """Raised by a part of its standard error, which matters where a design has few decoys."""
    return false * (1 + _DOUBT / np.sqrt(decoys * (1 + false)))


def false_by_bound(scores: Floats, tests: float) -> Floats:
    """Markov's bound for so many Bayes factors. It needs no decoys, but trusts the noise model."""
    return tests * np.exp(-scores.clip(min=0))


def region_qvalues(scores: Floats, false: Floats) -> Floats:
    """The least false discovery rate of a list that holds each region, with two precautions.

    The count of false regions is raised by up to two thirds of one, and at most tripled, so that
    short lists and studies with nothing to find are safe too. And a list of sure regions is not
    padded with doubtful ones: its last tenth may have four times its rate.
    """
    listed = len(scores) - np.searchsorted(np.sort(scores), scores)
    rate = np.maximum(with_margin(false) / listed, local_rates(scores, false) / 4)
    return _least_from_here(rate, np.argsort(scores))


def with_margin(false: Floats) -> Floats:
    return false * (1 + 2 / (1 + 3 * false))


def local_rates(scores: Floats, false: Floats) -> Floats:
    """The share of false regions in the last tenth of the list that ends at each region."""
    listed = len(scores) - np.searchsorted(np.sort(scores), scores)
    last = np.maximum(listed // 10, np.minimum(listed, 10))
    return (false - np.append(0, np.sort(false))[listed - last]) / last


def benjamini_hochberg(pvalues: Floats, tests: Int64s | None = None) -> Floats:
    """Q-values. Each p-value may stand for a number of `tests`."""
    order = np.argsort(pvalues)
    listed = np.empty(len(pvalues))
    listed[order] = np.cumsum(np.ones(len(pvalues)) if tests is None else tests[order])
    return _least_from_here(pvalues * listed.max(initial=0) / np.maximum(listed, 1), order[::-1])


def _least_from_here(rate: Floats, worst_first: Int64s) -> Floats:
    least = np.empty_like(rate)
    least[worst_first] = np.minimum.accumulate(rate[worst_first])
    return least.clip(max=1)
