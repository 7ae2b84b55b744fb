"""BSmooth's regions: runs of sites beyond a cutoff, the paper's filters, and their columns."""

from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.axis import Runs, after_gaps
from brimstone.dmr.bsmooth.levels import Smoothed
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.bsmooth.statistic import Statistics
from brimstone.dmr.regions import by_group, directions
from brimstone.study.design import Design


class Regions(NamedTuple):
    runs: Runs
    width: Int64s  # from the first site to the last, inclusive, as in bsseq
    area: Floats
    difference: Floats


def find_regions(
    coordinate: Int64s,
    statistics: Statistics,
    cutoffs: tuple[float, float],
    settings: BSmoothSettings,
) -> Regions:
    label = (statistics.value >= cutoffs[1]).astype(np.int8) - (statistics.value <= cutoffs[0])
    breaks = (np.diff(label) != 0) | after_gaps(coordinate, settings.max_gap)[1:]
    beyond = label != 0
    first = np.flatnonzero(beyond & np.r_[True, breaks])
    runs = Runs(first, np.flatnonzero(beyond & np.r_[breaks, True]) + 1)
    width = coordinate[runs.stop - 1] - coordinate[first] + 1
    difference = _largest(runs.mean(statistics.effects))
    kept = (
        (runs.sites >= settings.min_sites)
        & (width >= settings.min_width)
        & (width / runs.sites <= settings.max_spacing)
        & (np.abs(difference) >= settings.min_difference)
    )
    runs = runs.take(kept)
    return Regions(runs, width[kept], runs.sum(statistics.value), difference[kept])


def describe_regions(
    regions: Regions, context: str, smoothed: Smoothed, statistics: Statistics, design: Design
) -> pl.DataFrame:
    runs = regions.runs
    table = smoothed.axis.locate(
        runs,
        context,
        sites=runs.sites,
        difference=regions.difference,
        score=np.abs(regions.area),
        direction=directions(regions.difference),
        **by_group("level", design, runs.mean(_group_levels(smoothed, design))),
        **by_group("depth", design, runs.mean(smoothed.depths)),
        area_stat=regions.area,
        max_stat=runs.max(statistics.value),
        tstat_sd=runs.mean(statistics.error),
        width=regions.width,
        invdensity=regions.width / runs.sites,
    )
    return table if len(statistics.effects) == 1 else table.drop("tstat_sd")


def describe_sites(
    context: str, smoothed: Smoothed, statistics: Statistics, design: Design
) -> pl.DataFrame:
    """A row for each site, on the contigs where any could be tested."""
    if len(statistics.effects) == 1:
        tests = {
            "tstat": statistics.uncorrected,
            "tstat_corrected": statistics.value,
            "tstat_sd": statistics.error,
        }
    else:
        tests = {"fstat": statistics.value}
    table = smoothed.axis.locate(
        Runs.of_single_sites(len(smoothed.axis)),
        context,
        difference=_largest(statistics.effects),
        **tests,
        **by_group("level", design, _group_levels(smoothed, design)),
        **by_group("depth", design, smoothed.depths),
    )
    return table.filter(pl.col(next(iter(tests))).is_not_null().any().over("chrom"))


def _largest(effects: Floats) -> Floats:
    """Of each column's differences from the control, the one furthest from zero."""
    return np.take_along_axis(effects, np.abs(effects).argmax(axis=0)[None], axis=0)[0]


def _group_levels(smoothed: Smoothed, design: Design) -> Floats:
    """Groups by sites: the mean of the samples that have a level."""
    means = np.empty(smoothed.depths.shape)
    for sites, levels in smoothed.levels():
        for mean, members in zip(means, design.membership, strict=True):
            own = levels[members]
            known = ~np.isnan(own)
            with np.errstate(invalid="ignore"):
                mean[sites] = own.sum(axis=0, dtype=float, where=known) / known.sum(axis=0)
    return means
