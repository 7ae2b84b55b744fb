"""Sums a cohort's counts over regions."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import OptionError
from brimstone.core.wording import listed
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.counts.stored_file import Ranges
from brimstone.genome.loci import to_loci
from brimstone.genome.overlaps import overlapping_pairs

_PLACE = ["chrom", "start", "end"]


class RegionCounts(NamedTuple):
    """A CpG is in a region if its C is."""

    sites: Int64s  # that any sample covers
    methylated: Int64s  # regions by samples
    coverage: Int64s


def region_levels(
    cohort: Cohort, regions: pl.DataFrame, workers: Workers, depths: bool = False
) -> pl.DataFrame:
    """Each region's place, and each sample's methylated calls over all its calls there.

    With `depths`, also the region's `sites`, and each sample's mean reads at them.
    """
    sites, methylated, coverage = sum_regions(cohort, regions, workers)
    levels = methylated / np.where(coverage, coverage, np.nan)
    columns = list(zip(cohort.samples, levels.T, strict=True))
    if depths:
        names = [f"{sample}.depth" for sample in cohort.samples]
        columns += [("sites", sites), *zip(names, coverage.T / np.maximum(sites, 1), strict=True)]
    if clashes := set(cohort.samples) & {
        *_PLACE,
        *(name for name, _ in columns[len(cohort.samples) :]),
    }:
        raise OptionError(f"{listed(sorted(clashes))} names a column already. Rename the sample.")
    return regions.select(_PLACE).hstack([pl.Series(*it, nan_to_null=True) for it in columns])


def sum_regions(cohort: Cohort, regions: pl.DataFrame, workers: Workers) -> RegionCounts:
    """Only the windows that hold a region are read."""
    windows = cohort.windows()
    calls = np.zeros((2, regions.height, len(cohort.samples)), np.int64)
    total = RegionCounts(np.zeros(regions.height, np.int64), *calls)
    tasks = pieces_by_window(regions, windows) if windows else []
    parts = workers.track("Summing regions", partial(_sum_pieces, cohort), tasks)
    for (_, pieces), part in zip(tasks, parts, strict=True):
        for sums, own in zip(total, part, strict=True):
            np.add.at(sums, pieces["region"].to_numpy(), own)
    return total


def pieces_by_window(
    regions: pl.DataFrame, windows: list[Ranges]
) -> list[tuple[Ranges, pl.DataFrame]]:
    """The windows that hold regions, each with their `region`, `start`, `end` and its `part`."""
    ranges = pl.concat(
        pl.DataFrame(dict(zip(_PLACE, it, strict=True))).with_columns(
            window=at, part=pl.int_range(pl.len())
        )
        for at, it in enumerate(windows)
    )
    pairs = overlapping_pairs(regions, ranges)
    pieces = regions[pairs["left"]].select(
        "start", "end", *ranges[pairs["right"]]["window", "part"], region=pairs["left"]
    )
    return [(windows[it["window"][0]], it) for it in pieces.partition_by("window")]


def _sum_pieces(cohort: Cohort, task: tuple[Ranges, pl.DataFrame]) -> RegionCounts:
    ranges, pieces = task
    locus, columns = cohort.load_columns(ranges)
    part = pieces["part"].to_numpy()
    first, stop = (locus.searchsorted(to_loci(part, pieces[it].to_numpy())) for it in _PLACE[1:])
    before = (np.cumulative_sum(it, axis=1, dtype=np.int64, include_initial=True) for it in columns)
    return RegionCounts(stop - first, *np.stack([it[:, stop] - it[:, first] for it in before], -1))
