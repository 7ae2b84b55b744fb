"""Finds the positions in reads and fragments whose calls are biased, to mask them."""

import numpy as np

from brimstone.call.fragment_calls import FAR
from brimstone.call.input.sample import Sample
from brimstone.call.sinks.mbias import CALLS, UNIT, BiasTables
from brimstone.call.summary import FRAGMENT_START, ORIGINS
from brimstone.core.arrays import Bools, Floats, Int64s

TOLERANCE = 0.02  # a smaller bias is not worth the calls that a mask would cost
_LEAST_SHIFT = 2.5e-4  # Nor is one in so few calls that it moves the mean level by less.
_LEAST_Z = 5.0  # Thousands of stretches are tested, again and again.
_LEAST_Z_IN_TAIL, _TAIL_STEP = 2.0, 3
_REACH = 64  # A longer mask may take no more than half of the calls.
_WIDEST_BUMP = 8
_HANDICAP = 0.9
_READ_STARTS = (ORIGINS.index("read 1 start"), ORIGINS.index("read 2 start"))
# Calls of one read are alike, so a wide stretch holds less information than their number suggests.
_EXTRA_VARIANCE_A_BASE = 0.05
_CROWDED = 4


def given_masks(sample: Sample) -> Bools:
    masks = np.arange(FAR + 1) < np.array(sample.settings.given_masks)[:, np.newaxis]
    return np.tile(masks, (len(sample.read_groups.names), 1, 1))


def widen_masks(
    masks: Bools, tables: BiasTables, least_shift: float = _LEAST_SHIFT
) -> Bools | None:
    """The masks with the most clearly biased stretch added, or None if the counted calls are flat.

    One fault shows from several origins, so the rest must be judged again once it is masked.
    """
    groups = [slice(group, group + 1) for group in range(len(masks))]
    cycles, best_z, best = tables.longest_read, _LEAST_Z, None
    for chosen in [slice(None), *groups] if len(groups) > 1 else groups:
        pooled = tables.by_group[chosen, ..., CALLS:].sum(axis=0) / [1, UNIT, UNIT**2]
        pooled[_at_enzyme_sites(pooled[..., 0])] = 0
        for origin, context in np.ndindex(pooled.shape[:2]):
            curve = pooled[origin, context]
            starts, ends = _stretches(curve[:, 0], cycles if origin in _READ_STARTS else 0)
            calls = pooled[FRAGMENT_START, context, :, 0].sum()
            z = _bias_scores(curve, starts, ends, least_shift * calls)
            # In a near tie, fragments go before reads, and ends before bumps.
            merit = np.abs(z) * _HANDICAP ** (int(origin < FRAGMENT_START) + (starts > 0))
            if merit[at := merit.argmax()] > best_z:
                end = ends[at] if starts[at] else _end_of_tail(curve, ends[at], np.sign(z[at]))
                best_z, best = merit[at], (chosen, origin, slice(starts[at], end))
    if best is None:
        return None
    widened = masks.copy()
    widened[best] = True
    return widened


def _at_enzyme_sites(calls: Floats) -> Bools:
    """Positions so rich in calls that an enzyme chose them, whose loci are a class apart."""
    near = calls[..., :_REACH]
    usual = near.sum(axis=-1) / np.maximum(np.count_nonzero(near, axis=-1), 1)
    crowded = calls > _CROWDED * usual[..., np.newaxis]
    # A fragment's last base also gathers overhangs, so go by the starts of the reads.
    crowded[FRAGMENT_START:] &= crowded[list(_READ_STARTS)].any(axis=0)
    return crowded


def _end_of_tail(curve: Floats, end: int, sign: float) -> int:
    """Follow a bias as it fades. Beside a certain one, weaker evidence is enough."""
    widths = np.arange(1, _TAIL_STEP + 1)
    while end < _reach(curve[:, 0]):
        rest = np.where(np.arange(FAR + 1)[:, np.newaxis] >= end, curve, 0)
        z = sign * _bias_scores(rest, np.full(_TAIL_STEP, end), end + widths, 0)
        if z.max() < _LEAST_Z_IN_TAIL:
            break
        end += widths[z.argmax()]
    return end


def _reach(calls: Floats) -> int:
    middle = np.searchsorted(calls[:FAR].cumsum(), calls[:FAR].sum() / 2)
    return int(np.clip(middle, _REACH, FAR - _TAIL_STEP))


def _stretches(calls: Floats, cycles: int) -> tuple[Int64s, Int64s]:
    """Runs that start at the origin, and then short bumps in so many cycles of the sequencer."""
    starts, widths = np.mgrid[1 : max(cycles, 1), 1 : _WIDEST_BUMP + 1].reshape(2, -1)
    from_origin = np.arange(1, _reach(calls) + 1)
    ends = np.concatenate([from_origin, np.minimum(starts + widths, FAR)])
    return np.concatenate([np.zeros_like(from_origin), starts]), ends


def _bias_scores(curve: Floats, starts: Int64s, ends: Int64s, least_sum: float) -> Floats:
    """How many standard errors each stretch lies from the plateau, or 0 if it is within tolerance.

    It must differ from both the nearer and the further half of the other calls. Else it may be
    the sound part, and they the odd one. Its calls' bias must add up to `least_sum`.
    """
    running = np.cumsum(np.vstack([np.zeros(3), curve]), axis=0)
    all_calls, _, all_squares = running[-1]
    middle = np.searchsorted(running[:, 0], all_calls / 2)
    inside, residuals, squares = (running[ends] - running[starts]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.maximum(squares / inside, all_squares / all_calls)
        variance *= 1 + _EXTRA_VARIANCE_A_BASE * (ends - starts)
        scores = []
        for first, last in ((0, middle), (middle, FAR + 1)):
            shared = running[np.clip(ends, first, last)] - running[np.clip(starts, first, last)]
            others, other_residuals, _ = (running[last] - running[first] - shared).T
            bias = residuals / inside - other_residuals / others
            z = bias / np.sqrt(variance * (1 / inside + 1 / others))
            least_bias = np.maximum(TOLERANCE, least_sum / inside)
            scores.append(np.where((np.abs(bias) >= least_bias) & (others >= 1), z, 0))
    near, far = scores
    return np.where(near * far > 0, np.sign(near) * np.minimum(np.abs(near), np.abs(far)), 0)
