"""Learns which of a basecaller's calls to keep, so that levels come out unbiased.

Callers are seldom as sure of one state as of the other. One threshold on confidence then drops more
of one, which bends every level in between. So there are two: a call is unmodified below one
probability and modified from another on. They are chosen from how the probabilities of each true
state are distributed, which the other reads of the same CpG reveal (see the methods page).
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s, UInt8s

_BYTES, _MIDDLE = 256, 128
_DROPPED = 0.1  # of each state's calls, where their errors can't be learnt
_LEAST_SIGNAL, _HALF_TRUSTED = 8, 20  # standard errors by which the reads of one CpG agree
_MOST_DROPPED = 0.18  # of either state's calls
_SUREST = 0.25  # of each state's calls, which are taken to be right
_LEVELS = np.linspace(0, 1, 11)[:, np.newaxis, np.newaxis]
_COST_OF_DROPPING = 0.02  # Dropping a tenth of the calls is as bad as a bias of 0.014.


class Thresholds(NamedTuple):
    low: int  # bytes of ML: unmodified below this one,
    high: int  # and modified from this one on
    evidence: str
    errors: tuple[float, float] | None = None  # among the kept calls of each true state


def learn_thresholds(sites: Int64s, probabilities: UInt8s) -> Thresholds:
    """From each call's CpG, and its chance of being modified as a byte."""
    states = _distributions(sites, probabilities)
    if states is None:
        low, high = _even_thresholds(np.bincount(probabilities, minlength=_BYTES))
        evidence = f"these drop up to a tenth of each state, in {probabilities.size:,} CpG calls"
        return Thresholds(low, high, evidence)
    # By true state, low threshold and high threshold.
    as_unmodified, as_modified = states[:, :, np.newaxis], 1 - states[:, np.newaxis, :]
    kept = np.maximum(as_unmodified + as_modified, 1e-9)
    levels = _mixed(as_modified) / _mixed(kept)
    cost = ((levels - _LEVELS) ** 2).mean(axis=0) + _COST_OF_DROPPING * (1 - kept.mean(axis=0)) ** 2
    cost[np.tril_indices_from(cost, -1)] = cost[kept.min(axis=0) < 1 - _MOST_DROPPED] = np.inf
    best = np.argwhere(cost == cost.min())
    low, high = best[len(best) // 2].tolist()
    errors = float(levels[0, low, high]), float(1 - levels[-1, low, high])
    evidence = f"these bias levels least, in {probabilities.size:,} CpG calls"
    return Thresholds(low, high, evidence, (round(errors[0], 4), round(errors[1], 4)))


def _mixed(by_state: Floats) -> Floats:
    return (1 - _LEVELS) * by_state[0] + _LEVELS * by_state[1]


def _distributions(sites: Int64s, probabilities: UInt8s) -> Floats | None:
    """For unmodified and for modified cytosines, the share of calls below each byte.

    A call is likelier to be of a modified cytosine where the other reads' calls are. So the
    covariance of its probability with theirs has the shape of the two distributions' difference.
    Its scale follows from taking each state's surest calls to be right.
    """
    _, site, depths = np.unique(sites, return_inverse=True, return_counts=True)
    shared = depths[site] > 1
    site, probabilities = site[shared], probabilities[shared]
    modified = probabilities >= _MIDDLE
    if modified.all() or not modified.any():
        return None
    centred = modified - modified.mean()
    others = (np.bincount(site, centred)[site] - centred) / (depths[site] - 1)
    others -= others.mean()
    signal = (centred * others).sum() / max(np.linalg.norm(centred * others), 1e-9)
    if signal <= _LEAST_SIGNAL:
        return None
    counts = np.bincount(probabilities, minlength=_BYTES)
    below = np.append(0, counts.cumsum()) / counts.sum()
    difference = np.append(0, np.bincount(probabilities, others, _BYTES).cumsum())
    sure_below = np.searchsorted(below, _SUREST * below[_MIDDLE])
    sure_from = np.searchsorted(below, 1 - _SUREST * (1 - below[_MIDDLE]), "right") - 1
    if max(difference[sure_below], difference[sure_from]) >= 0:
        return None
    unmodified = below + difference * (1 - below[sure_from]) / difference[sure_from]
    modified_below = below - difference * below[sure_below] / difference[sure_below]
    unmodified[sure_from:], modified_below[: sure_below + 1] = 1, 0
    learnt = np.maximum.accumulate(np.clip([unmodified, modified_below], 0, 1), axis=1)
    as_called = np.clip([below / below[_MIDDLE], 1 - (1 - below) / (1 - below[_MIDDLE])], 0, 1)
    return learnt + (as_called - learnt) / (1 + (signal / _HALF_TRUSTED) ** 2)


def _even_thresholds(counts: Int64s) -> tuple[int, int]:
    """Those that drop the same share of both states, so that levels stay as they are."""
    outwards = counts[_MIDDLE - 1 :: -1], counts[_MIDDLE:]
    low, high = (np.append(0, it.cumsum()) / max(it.sum(), 1) for it in outwards)
    low, high = low[low <= _DROPPED, np.newaxis], high[high <= _DROPPED]
    merit = np.minimum(low, high) - 10 * np.abs(low - high)
    below, above = np.unravel_index(merit.argmax(), merit.shape)
    return _MIDDLE - int(below), _MIDDLE + int(above)
