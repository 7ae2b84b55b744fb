"""BSmooth's regions: runs of sites beyond a cutoff, the paper's filters, and their columns."""

from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Float32s, Floats, Int64s
from brimstone.dmr.bsmooth.levels import Smoothed
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.bsmooth.statistic import Statistics
from brimstone.dmr.pooling import membership
from brimstone.dmr.regions import Spans, by_group, directions, located
from brimstone.genome.contexts import site_width
from brimstone.study.design import Design


class Runs(NamedTuple):
    spans: Spans
    width: Int64s  # from the first site to the last, inclusive, as in bsseq
    area: Floats
    difference: Floats


def find_runs(
    position: Int64s,
    statistics: Statistics,
    cutoffs: tuple[float, float],
    settings: BSmoothSettings,
) -> Runs:
    label = (statistics.value >= cutoffs[1]).astype(np.int8) - (statistics.value <= cutoffs[0])
    breaks = (np.diff(label) != 0) | (np.diff(position) > settings.max_gap)
    beyond = label != 0
    first = np.flatnonzero(beyond & np.r_[True, breaks])
    stop = np.flatnonzero(beyond & np.r_[breaks, True]) + 1
    sites, width = stop - first, position[stop - 1] - position[first] + 1
    difference = _largest(Spans(first, stop).mean(statistics.effects))
    kept = (
        (sites >= settings.min_sites)
        & (width >= settings.min_width)
        & (width / sites <= settings.max_spacing)
        & (np.abs(difference) >= settings.min_difference)
    )
    spans = Spans(first[kept], stop[kept])
    return Runs(spans, width[kept], spans.sum(statistics.value), difference[kept])


def describe_runs(
    runs: Runs, chrom: str, context: str, smoothed: Smoothed, statistics: Statistics, design: Design
) -> pl.DataFrame:
    spans = runs.spans
    table = spans.table(
        chrom,
        smoothed.position,
        context,
        difference=runs.difference,
        score=np.abs(runs.area),
        direction=directions(runs.difference),
        **_group_columns(
            design,
            spans.mean(_group_levels(smoothed.levels, design)),
            spans.mean(smoothed.depths),
        ),
        area_stat=runs.area,
        max_stat=spans.max(statistics.value),
        tstat_sd=spans.mean(statistics.error),
        width=runs.width,
        invdensity=runs.width / spans.sites,
    )
    return table if len(statistics.effects) == 1 else table.drop("tstat_sd")


def describe_sites(
    chrom: str, context: str, smoothed: Smoothed, statistics: Statistics, design: Design
) -> pl.DataFrame:
    if len(statistics.effects) == 1:
        tests = {
            "tstat": statistics.uncorrected,
            "tstat_corrected": statistics.value,
            "tstat_sd": statistics.error,
        }
    else:
        tests = {"fstat": statistics.value}
    columns = {
        "difference": _largest(statistics.effects),
        **tests,
        **_group_columns(design, _group_levels(smoothed.levels, design), smoothed.depths),
    }
    return located(chrom, smoothed.position, smoothed.position + site_width(context), columns)


def _largest(effects: Floats) -> Floats:
    """Of each column's differences from the control, the one furthest from zero."""
    return np.take_along_axis(effects, np.abs(effects).argmax(axis=0)[None], axis=0)[0]


def _group_levels(levels: Float32s, design: Design) -> Floats:
    """Groups by sites: the mean of the samples that have a level."""
    members = membership(design)
    sums, known = np.zeros((2, len(members), levels.shape[1]))
    for group, sample in zip(members.argmax(axis=0), levels, strict=True):
        present = ~np.isnan(sample)
        sums[group] += np.where(present, sample, 0)
        known[group] += present
    return sums / np.where(known, known, np.nan)


def _group_columns(design: Design, levels: Floats, depths: Floats | Float32s) -> dict[str, Floats]:
    if not design.levels:
        return {"level": levels[0], "depth": depths[0].astype(float)}
    return by_group("level", design.levels, levels) | by_group("depth", design.levels, depths)
