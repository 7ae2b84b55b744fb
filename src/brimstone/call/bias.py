"""Measures methylation by distance from the ends of reads and fragments, and masks what is biased.

The raw curves are BSmooth's M-bias. Masks are judged on residuals instead: each counted call less
the level of the other calls at its cytosine. A position that merely happens to lie on an unusual
locus, as in a small panel, then shows no bias.
"""

import numpy as np

from brimstone.call.counts import METHYLATED, UNMETHYLATED, Counts
from brimstone.call.evidence import FAR, FRAGMENT_END, FRAGMENT_START, distances
from brimstone.call.fates import KEPT, OFF_TARGET
from brimstone.call.reads import Table
from brimstone.call.summary import ORIGINS
from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import C, T
from brimstone.genome.contexts import CG, CONTEXT_NAMES

# After the raw METHYLATED and UNMETHYLATED: the counted calls, their residuals and the squares.
_CALLS, _RESIDUALS, _SQUARES = 2, 3, 4
_UNIT = 4096  # Residuals are whole numbers, so that their sums don't depend on order.
SHORTEST_IN_CLASS = np.array([0, *range(31, 152, 10), 201, 251, 301])
_LENGTH_CLASS = np.searchsorted(SHORTEST_IN_CLASS, np.arange(FAR + 1), "right") - 1

TOLERANCE = 0.02  # a smaller bias is not worth the calls that a mask would cost
_LEAST_SHIFT = 2.5e-4  # Nor is one in so few calls that it moves the mean level by less.
_LEAST_Z = 5.0  # Thousands of stretches are tested, again and again.
_LEAST_Z_IN_TAIL, _TAIL_STEP = 2.0, 3
_REACH = 64
_WIDEST_BUMP = 8
_HANDICAP = 0.9
_READ_STARTS = (ORIGINS.index("read 1 start"), ORIGINS.index("read 2 start"))
# Calls of one read are alike, so a wide stretch holds less information than their number suggests.
_EXTRA_VARIANCE_A_BASE = 0.05
_CROWDED = 4


class BiasTables:
    def __init__(self, lanes: int) -> None:
        shape = (lanes, len(ORIGINS), len(CONTEXT_NAMES), FAR + 1, _SQUARES + 1)
        self.by_lane = np.zeros(shape, np.int64)
        # Raw CpG calls, by length class, mate, cycle and state.
        self.by_length = np.zeros((SHORTEST_IN_CLASS.size, 2, FAR + 1, 2), np.int64)

    def __iadd__(self, other: "BiasTables") -> "BiasTables":
        self.by_lane += other.by_lane
        self.by_length += other.by_length
        return self

    @property
    def longest_read(self) -> int:
        """As far as the calls show."""
        seen = self.by_lane[:, :FRAGMENT_START].any(axis=(0, 1, 2, 4))
        return int(np.flatnonzero(seen).max(initial=-1)) + 1

    def add_calls(self, rows: Table, calls: Table, counts: Counts, min_quality: int) -> None:
        levels = counts.levels()
        usual = levels[:, METHYLATED] / np.maximum(levels.sum(axis=1), 1)
        _add_calls(rows, calls, counts, usual, min_quality, self.by_lane, self.by_length)


def widen_masks(masks: Bools, tables: BiasTables) -> Bools | None:
    """The masks with the most clearly biased stretch added, or None if the counted calls are flat.

    One fault shows from several origins, so the rest must be judged again once it is masked.
    """
    lanes = [slice(lane, lane + 1) for lane in range(len(masks))]
    cycles, best_z, best = tables.longest_read, _LEAST_Z, None
    for chosen in [slice(None), *lanes] if len(lanes) > 1 else lanes:
        pooled = tables.by_lane[chosen, ..., _CALLS:].sum(axis=0) / [1, _UNIT, _UNIT**2]
        pooled[_at_enzyme_sites(pooled[..., 0])] = 0
        for origin, context in np.ndindex(pooled.shape[:2]):
            curve = pooled[origin, context]
            starts, ends = _stretches(cycles if origin in _READ_STARTS else 0)
            z = _bias_scores(curve, starts, ends, pooled[FRAGMENT_START, context, :, 0].sum())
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
    while end < _REACH:
        rest = np.where(np.arange(FAR + 1)[:, np.newaxis] >= end, curve, 0)
        z = sign * _bias_scores(rest, np.full(_TAIL_STEP, end), end + widths, 0)
        if z.max() < _LEAST_Z_IN_TAIL:
            break
        end += widths[z.argmax()]
    return end


def _stretches(cycles: int) -> tuple[Int64s, Int64s]:
    """Runs that start at the origin, and then short bumps in so many cycles of the sequencer."""
    starts, widths = np.mgrid[1 : max(cycles, 1), 1 : _WIDEST_BUMP + 1].reshape(2, -1)
    from_origin = np.arange(1, _REACH + 1)
    ends = np.concatenate([from_origin, np.minimum(starts + widths, FAR)])
    return np.concatenate([np.zeros_like(from_origin), starts]), ends


def _bias_scores(curve: Floats, starts: Int64s, ends: Int64s, mean_of: float) -> Floats:
    """How many standard errors each stretch lies from the plateau, or 0 if it is within tolerance.

    It must differ from both the nearer and the further half of the other calls. Else it may be
    the sound part, and they the odd one. It must also shift a mean of `mean_of` calls.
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
            least_bias = np.maximum(TOLERANCE, _LEAST_SHIFT * mean_of / inside)
            scores.append(np.where((np.abs(bias) >= least_bias) & (others >= 1), z, 0))
    near, far = scores
    return np.where(near * far > 0, np.sign(near) * np.minimum(np.abs(near), np.abs(far)), 0)


@lean_kernel
def _add_calls(
    rows: Table,
    calls: Table,
    counts: Counts,
    usual: Floats,
    min_quality: int,
    by_lane: Int64s,
    by_length: Int64s,
) -> None:
    for call in calls:
        read, site, methylated = rows[call["read"]], call["site"], call["base"] == C
        if not (call["own"] and (methylated or call["base"] == T) and read["fate"] == KEPT):
            continue
        if call["quality"] < min_quality or call["fate"] == OFF_TARGET:
            continue
        context, counted, residual = counts.context[site], call["fate"] == KEPT, 0
        if counted:
            # The usual level stands in as one more call, so that a lone call has a residual.
            others = counts.reads[site, METHYLATED] - methylated + usual[context]
            depth = counts.reads[site, METHYLATED] + counts.reads[site, UNMETHYLATED]
            residual = int(np.rint((methylated - others / depth) * _UNIT))
        state, mate = METHYLATED if methylated else UNMETHYLATED, np.int64(read["second"])
        origins = (2 * mate, 2 * mate + 1, FRAGMENT_START, FRAGMENT_END)
        away = distances(read, call["query"], counts.locus[site])
        for index in range(len(origins)):
            cell = by_lane[read["lane"], origins[index], context, away[index]]
            cell[state] += 1
            cell[_CALLS] += counted
            cell[_RESIDUALS] += residual
            cell[_SQUARES] += residual * residual
        if context == CG:
            length_class = _LENGTH_CLASS[read["end_aligned"] - read["first_aligned"]]
            by_length[length_class, mate, away[0], state] += 1
