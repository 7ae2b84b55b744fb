"""Mean methylation along and around features, such as genes or transposons."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.wording import bases, counted
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Partition
from brimstone.plots.colours import FAINT, MUTED, legend_of
from brimstone.plots.style import new_figure, shorten, styled
from brimstone.study.view import StudyView

ANCHORS = ("body", "start", "centre", "end")
BINS = 20  # in each flank, and along the feature
CELLS_PER_STRETCH = 2_000_000


class Profile(NamedTuple):
    view: StudyView  # of one context
    kind: str  # of the features
    levels: Floats  # the mean level of the covered sites, bins by samples
    features: int  # that have any sites


def bin_edges(features: pl.DataFrame, anchor: str, flank: int) -> Int64s:
    """Features by edges, from upstream to downstream, so falling on the minus strand."""
    start, end = (features[column].to_numpy()[:, None] for column in ("start", "end"))
    minus = (features["strand"] == "-").fill_null(False).to_numpy()[:, None]
    first, last = np.where(minus, end, start), np.where(minus, start, end)
    steps = np.linspace(0, 1, BINS + 1)
    outward = np.where(minus, -flank, flank) * steps
    if anchor == "body":
        middle = first + (last - first) * steps
    else:
        middle = {"start": first, "centre": (first + last) / 2, "end": last}[anchor]
    upstream, downstream = middle[:, :1] - outward[:, :0:-1], middle[:, -1:] + outward[:, 1:]
    return np.rint(np.hstack([upstream, middle, downstream])).astype(np.int64)


def mean_profiles(
    view: StudyView, features: pl.DataFrame, anchor: str, flank: int, workers: Workers
) -> tuple[Floats, int]:
    """The mean level of the covered sites, bins by samples, and how many features have any."""
    edges = bin_edges(features, anchor, flank)
    first, last = edges.min(axis=1), edges.max(axis=1)
    rows_on = dict(features.with_row_index().group_by("chrom").agg("index").iter_rows())

    def add_up(stretch: Partition) -> tuple[Floats | float, Int64s]:
        rows = np.array(rows_on[stretch.chrom])
        rows = rows[(last[rows] > stretch.start) & (first[rows] < stretch.end)]
        if not len(rows):
            return 0.0, rows
        counts = view.load(stretch)
        level = counts.methylated / np.maximum(counts.coverage, 1)
        both = np.stack([level, counts.coverage > 0], axis=1)
        sums = np.cumulative_sum(both, axis=0, include_initial=True)
        at = np.searchsorted(counts.position, edges[rows]).T
        bins = [np.abs(sums[after] - sums[before]).sum(axis=0) for before, after in pairwise(at)]
        return np.array(bins), rows[at[0] != at[-1]]

    cohort, size = view.cohort, CELLS_PER_STRETCH // len(view.samples)
    stretches = [
        it for chrom in cohort.contigs if chrom in rows_on for it in cohort.stretches(chrom, size)
    ]
    total = np.zeros((edges.shape[1] - 1, 2, len(view.samples)))
    has_sites = np.zeros(len(edges), bool)
    for sums, rows in workers.track("Averaging over features", add_up, stretches):
        total += sums
        has_sites[rows] = True
    return total[:, 0] / np.where(total[:, 1] > 0, total[:, 1], np.nan), int(has_sites.sum())


def profile_table(profiles: Sequence[Profile], anchor: str) -> pl.DataFrame:
    parts = np.repeat(["upstream", *["body"] * (anchor == "body"), "downstream"], BINS)
    return pl.concat(
        pl.DataFrame({"part": parts, "bin": np.arange(len(parts)) + 1, "level": level}).select(
            pl.lit(kind).alias("features"),
            pl.lit(view.cohort.context).alias("context"),
            pl.lit(name).alias("sample"),
            pl.lit(view.groups[name], pl.String).alias("group"),
            pl.all(),
        )
        for view, kind, levels, _ in profiles
        for name, level in zip(view.samples, levels.T, strict=True)
    )


@styled
def draw_profiles(grid: Sequence[Sequence[Profile]], anchor: str, flank: int) -> Figure:
    """A row for each context, and a column for each kind of feature."""
    rows, columns = len(grid), len(grid[0])
    figure = new_figure(3.5 + 3 * columns, 1.4 + 2 * rows)
    panels = figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)
    for row, profiles in zip(panels, grid, strict=True):
        for axes, profile in zip(row, profiles, strict=True):
            _draw_panel(axes, profile, anchor, flank)
        row[0].set(ylim=(0, None), ylabel=f"Mean level of {profiles[0].view.site_name}")
    for axes, profile in zip(panels[0], grid[0], strict=True):
        axes.set_title(counted(profile.features, profile.kind))
    panels[0, -1].legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure


def _draw_panel(axes: Axes, profile: Profile, anchor: str, flank: int) -> None:
    levels = profile.levels
    x = np.arange(len(levels)) + 0.5
    for label, (colour, columns) in legend_of(profile.view).items():
        axes.plot(x, levels[:, columns], color=colour, lw=0.7, alpha=0.4)
        mean = np.ma.masked_invalid(levels[:, columns]).mean(axis=1)
        axes.plot(x, mean, color=colour, lw=2, label=shorten(label))
    landmarks = ["start", "end"] if anchor == "body" else [anchor]
    labels = [f"\N{MINUS SIGN}{bases(flank)}", *landmarks, f"+{bases(flank)}"]
    axes.set_xticks(range(0, len(levels) + 1, BINS), labels)
    if anchor == "body":
        axes.axvspan(BINS, 2 * BINS, color=FAINT, alpha=0.6, lw=0, zorder=0)
    else:
        axes.axvline(BINS, color=MUTED, lw=0.7, ls=":")
    axes.set_xlim(0, len(levels))
