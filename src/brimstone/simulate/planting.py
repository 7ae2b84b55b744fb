"""Plants the differences between two groups, and the regions that vary within them."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from brimstone.core.arrays import Bools, Float32s, Int64s
from brimstone.core.errors import OptionError
from brimstone.simulate.settings import GroupSettings
from brimstone.simulate.sites import Sites

ALTERED_SHARE = 0.1  # of the sites, in the independent model
BLOCK_LENGTH, BLOCK_LOSS = (50_000, 300_000), (0.15, 0.3)
_MARGIN = 0.02  # a shifted level stays so far from 0 and 1
_MOST_TRIES = 20_000  # for one region


class Spans(NamedTuple):
    """Regions as half-open ranges of site numbers."""

    first: Int64s
    after: Int64s

    def rows(self) -> list[slice]:
        return list(map(slice, self.first.tolist(), self.after.tolist()))


def choose_spans(
    sites: Sites,
    count: int,
    lengths: tuple[int, int],
    least_sites: int,
    free: Bools,
    rng: Generator,
) -> Spans:
    """Regions on `free` sites, which they and their nearest neighbours then cease to be.

    Each runs from a random site to the first that takes it past a length drawn from a logarithmic
    scale, and is drawn again if that doubles the length (Saito et al. 2014).
    """
    offset = sites.offset
    chosen: list[tuple[int, int]] = []
    tries = 0
    while len(chosen) < count and tries < _MOST_TRIES:
        tries += 1
        length = round(np.exp(rng.uniform(*np.log(lengths))))
        first = int(rng.integers(offset.size))
        after = int(np.searchsorted(offset, offset[first] + length, "right")) + 1
        if (
            first + least_sites <= after <= offset.size
            and offset[after - 1] - offset[first] < 2 * length
            and np.ptp(sites.contigs.number_at(offset[[first, after - 1]])) == 0
            and free[first:after].all()
        ):
            free[max(first - 1, 0) : after + 1] = False
            chosen.append((first, after))
            tries = 0
    if len(chosen) < count:
        raise OptionError(
            f"There is room for only {len(chosen):,} of {count:,} regions of {lengths[0]:,} to "
            f"{lengths[1]:,} bases with {least_sites} sites or more. Ask for fewer, or give a "
            "longer genome."
        )
    return Spans(*np.array(sorted(chosen), np.int64).reshape(-1, 2).T)


def plant_dmrs(
    sites: Sites,
    control: Float32s,
    case: Float32s,
    free: Bools,
    settings: GroupSettings,
    rng: Generator,
) -> Spans:
    """Change the two groups' levels in place."""
    if settings.dmr_kind == "independent":
        return _alter_single_sites(sites, case, rng)
    spans = choose_spans(sites, settings.dmrs, settings.dmr_length, settings.dmr_sites, free, rng)
    for rows in spans.rows():
        up = rng.random() < 0.5
        if settings.dmr_kind == "extreme":
            case[rows] = up
            continue
        higher, lower = (case, control) if up else (control, case)
        shift = rng.uniform(*settings.difference) * _taper(sites.offset[rows], settings.taper)
        # One group keeps the old level, and the other moves to where there is room.
        if lower[rows].mean() < 0.5:
            lower[rows] = np.minimum(lower[rows], 1 - _MARGIN - shift).clip(0)
        else:
            lower[rows] = np.maximum(lower[rows] - shift, _MARGIN)
        higher[rows] = np.minimum(lower[rows] + shift, 1)
    return spans


def plant_blocks(sites: Sites, case: Float32s, count: int, rng: Generator) -> Spans:
    """Long regions in which the cases lose a share of their methylation. DMRs may lie in them."""
    spans = choose_spans(sites, count, BLOCK_LENGTH, 1, np.ones(len(case), np.bool_), rng)
    for rows in spans.rows():
        case[rows] *= 1 - rng.uniform(*BLOCK_LOSS)
    return spans


def describe(sites: Sites, spans: Spans, control: Float32s, case: Float32s) -> pl.DataFrame:
    """The true regions: chrom, start, end, difference (case minus control) and sites."""
    running = np.cumsum(np.append(0, (case - control).mean(axis=1)), dtype=np.float64)
    count = spans.after - spans.first
    regions = sites.contigs.intervals(
        sites.offset[spans.first], sites.offset[spans.after - 1] + sites.width
    )
    return regions.with_columns(
        difference=(running[spans.after] - running[spans.first]) / count, sites=count
    )


def _taper(offset: Int64s, share: float) -> Float32s:
    """1 in a region's middle, falling towards its edges over `share` of its length."""
    to_edge = np.minimum(offset - offset[0], offset[-1] - offset) + 1
    fade = max(share * (offset[-1] - offset[0]) / 2, 1)
    return np.minimum(to_edge / fade, 1).astype(np.float32)[:, np.newaxis]


def _alter_single_sites(sites: Sites, case: Float32s, rng: Generator) -> Spans:
    """Set random sites to 0 or 1. A DMR is a run of two or more that moved the same way."""
    up = rng.random(len(case)) < 0.5
    can_move = np.flatnonzero((case != up[:, np.newaxis]).any(axis=1))
    altered = rng.permutation(can_move)[: round(ALTERED_SHARE * len(case))]
    case[altered] = up[altered, np.newaxis]
    direction = np.zeros(len(case), np.int64)
    direction[altered] = np.where(up[altered], 1, -1)
    label = direction * (1 + sites.contigs.number_at(sites.offset))
    bounds = np.flatnonzero(np.diff(label, prepend=0, append=0))
    first, after = bounds[:-1], bounds[1:]
    runs = (label[first] != 0) & (after - first >= 2)
    return Spans(first[runs], after[runs])
