"""Decides what to do about biased ends: mask them or, where they are long, correct them.

End repair fills in a fragment's 3' end with unmethylated cytosines. In cell-free DNA that reaches
over half of the fragment, and masks would take most of the data. So the share of filled-in calls is
fitted by distance from the end, and that many unmethylated calls are taken off the counts.
"""

from dataclasses import replace

import numpy as np

from brimstone.call.fragment_calls import FAR
from brimstone.call.profiling.masks import given_masks, widen_masks
from brimstone.call.profiling.sampled import Sampled
from brimstone.call.sinks.mbias import CALLS, UNIT, BiasTables, MBias
from brimstone.call.site_counts import FILLED_UNIT, METHYLATED
from brimstone.call.summary import FRAGMENT_END, FRAGMENT_START, ORIGINS
from brimstone.core.arrays import Floats, UInt8s
from brimstone.genome.contexts import CG
from brimstone.library.kinds import SHOTGUN
from brimstone.library.profile import GIVEN, LibraryProfile

_MOST_WIDENINGS, _FITTING_ROUNDS = 40, 3
_MOST_MASKED = 1 / 3  # of the calls
_SHORT_MASK = 20
_FEWEST_CALLS = 3000  # With fewer, a bias that moves the level by 0.01 may go unseen.
_MOST_FILLED = 0.4  # Calls that are filled in more often add more noise than they tell.
# Between the nearer and the further half of the calls. Their mean is off by over half as much.
_LEAST_RISE, _LEAST_RISE_Z = 0.008, 4.5
_BINS, _FLAT_WITHIN, _FLAT_Z = 20, 0.003, 2
_READ_START, _READ_END = ORIGINS.index("read 1 start"), ORIGINS.index("read 1 end")


def find_end_bias(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    if not sampled.sample.settings.finds_masks:
        return profile.decide("masks", profile.masks, GIVEN)
    if profile.fragmentation != SHOTGUN:
        reason = "a position is a locus here, so bias can't be told from biology"
        return profile.decide("masks", profile.masks, reason)
    before = _measure(sampled, profile)
    masked, after = _mask(sampled, profile, before, _MOST_MASKED)
    is_short = masked.masks[..., _SHORT_MASK:].sum(axis=-1, keepdims=True) == 0
    # A long mask at the start may have taken the only sound part. A short one stays.
    hides_start = not is_short[:, [_READ_START, FRAGMENT_START]].all()
    if _lost(before, after) > _MOST_MASKED or hides_start or _rises(after):
        trimmed = replace(profile, masks=masked.masks & is_short | given_masks(sampled.sample))
        if _rises(tables := _measure(sampled, trimmed)):
            masked, after = _correct(sampled, trimmed, tables)
        masked, after = _mask(sampled, masked, after, 1)
    evidence = f"positions with a clear bias hold {_lost(before, after):.1%} of CpG calls"
    masked = _mask_as_study(masked, int(_curve(before, FRAGMENT_END)[:, CALLS].sum()))
    return masked.decide("masks", masked.masks, evidence)


def _mask_as_study(profile: LibraryProfile, calls: int) -> LibraryProfile:
    """A library with too few calls to show its bias also masks the ends that the others do."""
    lengths = profile.masks.all(axis=0).cumprod(axis=-1).sum(axis=-1).tolist()
    profile = profile.decide(
        "masked_ends", lengths, f"judged by {calls:,} CpG calls", clear=calls >= _FEWEST_CALLS
    )
    ends = np.arange(FAR + 1) < np.array(profile.masked_ends)[:, np.newaxis]
    return replace(profile, masks=profile.masks | ends)


def _measure(sampled: Sampled, profile: LibraryProfile) -> BiasTables:
    sampled.feed(profile, bias := MBias(sampled.sample))
    return bias.tables


def _mask(
    sampled: Sampled, profile: LibraryProfile, tables: BiasTables, most: float
) -> tuple[LibraryProfile, BiasTables]:
    """Mask one stretch after another, until none is biased or over `most` of the calls are lost."""
    first = tables
    for _ in range(_MOST_WIDENINGS):
        if _lost(first, tables) > most or (masks := widen_masks(profile.masks, tables)) is None:
            break
        profile = replace(profile, masks=masks)
        tables = _measure(sampled, profile)
    return profile, tables


def _correct(
    sampled: Sampled, profile: LibraryProfile, tables: BiasTables
) -> tuple[LibraryProfile, BiasTables]:
    """Fit the share of filled-in calls, and mask where it is highest.

    A residual is measured against other calls that are biased too, so the fit takes some rounds.
    """
    origin, _ = _ends(tables)
    calls = _curve(tables, origin)[:, CALLS]
    may_mask = calls.cumsum() <= _MOST_MASKED * calls.sum()
    shares, masks = np.zeros((len(ORIGINS), FAR + 1), np.uint8), profile.masks.copy()
    for number in range(_FITTING_ROUNDS):
        shares[origin] = _refit(_curve(tables, origin), shares[origin])
        if number == 0:
            worst = np.flatnonzero(may_mask & (shares[origin] > _MOST_FILLED * FILLED_UNIT))
            masks[:, origin, : worst.max(initial=-1) + 1] = True
        profile = replace(profile, masks=masks, end_repair=shares.copy())
        tables = _measure(sampled, profile)
    reach = np.flatnonzero(shares[origin]).max(initial=-1) + 1
    evidence = f"methylation falls over the last {reach} bases before the {ORIGINS[origin]}"
    return profile.decide("end_repair", profile.end_repair, evidence), tables


def _refit(curve: Floats, filled: UInt8s) -> UInt8s:
    """The share of calls that are filled in at each distance, given residuals under `filled`."""
    curve, real = curve[:FAR], 1 - filled[:FAR] / FILLED_UNIT
    calls, residuals, squares = curve[:, CALLS:].T
    raw = curve[calls > 0, :CALLS]
    level = raw[:, METHYLATED].sum() / (raw.sum(axis=1) @ real[calls > 0])
    bins = np.minimum((calls.cumsum() - calls / 2) * _BINS // calls.sum(), _BINS - 1).astype(int)
    sums = [calls, calls * real * level + residuals, calls * np.arange(FAR)]
    binned = np.array([np.bincount(bins, it) for it in sums])
    sizes, methylated, distances = binned[:, binned[0] > 0]
    plateau = _start_of_plateau(sizes, methylated, squares.sum() / calls.sum())
    top = methylated[plateau:].sum() / sizes[plateau:].sum()
    shares = np.append(1 - methylated[:plateau] / sizes[:plateau] / top, 0)
    fitted = np.interp(np.arange(FAR + 1), (distances / sizes)[: plateau + 1], shares)
    return np.rint(fitted * FILLED_UNIT).clip(0, FILLED_UNIT - 1).astype(np.uint8)


def _start_of_plateau(calls: Floats, methylated: Floats, variance: float) -> int:
    """The first bin from which no further bins are clearly higher than the nearer ones."""
    for first in range(calls.size - 2):
        near, near_sum = calls[first:-1].cumsum(), methylated[first:-1].cumsum()
        far, far_sum = calls[first:].sum() - near, methylated[first:].sum() - near_sum
        error = np.sqrt(variance * (1 / near + 1 / far))
        if np.all(far_sum / far - near_sum / near <= np.maximum(_FLAT_Z * error, _FLAT_WITHIN)):
            return first
    return max(calls.size - 2, 0)


def _rises(tables: BiasTables) -> bool:
    """Whether levels rise away from the 3' end. If they do from both, long fragments differ."""
    (rise, error), (other_rise, _) = (_rise(_curve(tables, it)) for it in _ends(tables))
    return rise - max(other_rise, 0) > max(_LEAST_RISE, _LEAST_RISE_Z * error)


def _rise(curve: Floats) -> tuple[float, float]:
    """The mean residual of the further half of the calls less that of the nearer, and its error."""
    sums = curve[:FAR, CALLS:]
    is_near = sums[:, 0].cumsum() <= sums[:, 0].sum() / 2
    near, far = sums[is_near].sum(axis=0), sums[~is_near].sum(axis=0)
    if not (near[0] and far[0]):
        return 0, 0
    return far[1] / far[0] - near[1] / near[0], np.sqrt(
        far[2] / far[0] ** 2 + near[2] / near[0] ** 2
    )


def _ends(tables: BiasTables) -> tuple[int, int]:
    """The origins nearest to the 3' and the 5' end. Single reads may not show the fragment's."""
    calls = _curve(tables, FRAGMENT_END)[:, CALLS]
    is_seen = calls[:FAR].sum() >= calls[FAR]
    return (FRAGMENT_END, FRAGMENT_START) if is_seen else (_READ_END, _READ_START)


def _curve(tables: BiasTables, origin: int) -> Floats:
    return tables.by_group[:, origin, CG].sum(axis=0) / [1, 1, 1, UNIT, UNIT**2]


def _lost(before: BiasTables, after: BiasTables) -> float:
    had, has = (_curve(it, FRAGMENT_END)[:, CALLS].sum() for it in (before, after))
    return 1 - has / had if had else 0
