"""Many regions in one picture: a heat map of DMRs, and mean profiles around features."""

from itertools import pairwise

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.wording import counted
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Partition
from brimstone.plots.style import (
    FAINT,
    LEVEL_COLOURS,
    MUTED,
    add_axes,
    legend_of,
    new_figure,
    shorten,
    styled,
)
from brimstone.study.view import Region, StudyView

MOST_NAMED_REGIONS, MOST_NAMED_SAMPLES = 40, 50
ANCHORS = ("body", "start", "centre", "end")
BINS = 20  # in each flank, and along the feature
CELLS_PER_STRETCH = 2_000_000


def region_levels(view: StudyView, regions: list[Region], workers: Workers) -> Floats:
    """Methylated reads over all reads, regions by samples; NaN where a sample has none."""

    def level(region: Region) -> Floats:
        counts = view.load(region)
        coverage = counts.coverage.sum(axis=0)
        return counts.methylated.sum(axis=0) / np.where(coverage > 0, coverage, np.nan)

    return np.array(list(workers.map(level, regions)))


@styled
def draw_heatmap(view: StudyView, regions: list[Region], levels: Floats) -> Figure:
    """Samples stand in their groups, and regions are ordered by the last group minus the first."""
    groups = list(legend_of(view).values())
    samples = [column for _, members in groups for column in members]
    known = np.ma.masked_invalid(levels)
    change = known[:, groups[-1][1]].mean(axis=1) - known[:, groups[0][1]].mean(axis=1)
    order = np.argsort(change.filled(0), kind="stable")
    places = [shorten(str(regions[at]), 32) for at in order if len(order) <= MOST_NAMED_REGIONS]
    names = [shorten(view.samples[at]) for at in samples if len(samples) <= MOST_NAMED_SAMPLES]

    # In inches, with room for the longest labels.
    left = 0.4 + 0.065 * max(map(len, names), default=2)
    bottom = 0.2 + 0.06 * max(map(len, places), default=2)
    wide, tall = min(0.4 * len(order), 8.3 - left), np.clip(0.2 * len(samples), 1.2, 5)
    size = left + wide + 2.1, bottom + tall + 0.1
    figure = new_figure(*size, fit=False)
    axes = add_axes(figure, left, bottom, wide, tall)
    colours = colormaps[LEVEL_COLOURS].with_extremes(bad="white")
    shown = levels[order][:, samples].T
    image = axes.imshow(shown, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.set_xticks(range(len(places)), places, rotation=90, size=7)
    axes.set_yticks(range(len(names)), names, size=8 if len(names) <= 25 else 6)
    axes.set(xlabel="" if places else counted(len(order), "region"))
    axes.set(ylabel="" if names else counted(len(samples), "sample"))
    top, beside = -0.5, axes.get_yaxis_transform()
    for label, (colour, members) in legend_of(view).items():
        strip = Rectangle((1 + 0.03 / wide, top), 0.1 / wide, len(members), fc=colour, ec="white")
        axes.add_artist(strip).set(transform=beside, clip_on=False)
        middle = top + len(members) / 2
        axes.text(1 + 0.18 / wide, middle, shorten(label, 16), transform=beside, va="center")
        top += len(members)
    scale = add_axes(figure, size[0] - 0.7, bottom + tall - 1.15, 0.1, 1.1)
    figure.colorbar(image, scale, label="Methylation", ticks=[0, 0.5, 1]).outline.set_visible(False)
    return figure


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


@styled
def draw_profiles(view: StudyView, profiles: Floats, anchor: str, flank: int, title: str) -> Figure:
    figure = new_figure(6.5, 3.4)
    axes = figure.subplots()
    x = np.arange(len(profiles)) + 0.5
    for label, (colour, columns) in legend_of(view).items():
        axes.plot(x, profiles[:, columns], color=colour, lw=0.7, alpha=0.4)
        mean = np.ma.masked_invalid(profiles[:, columns]).mean(axis=1)
        axes.plot(x, mean, color=colour, lw=2, label=shorten(label))
    landmarks = ["start", "end"] if anchor == "body" else [anchor]
    distance = f"{flank / 1000:g} kb" if flank >= 1000 else f"{flank} bp"
    labels = [f"\N{MINUS SIGN}{distance}", *landmarks, f"+{distance}"]
    axes.set_xticks(range(0, len(profiles) + 1, BINS), labels)
    if anchor == "body":
        axes.axvspan(BINS, 2 * BINS, color=FAINT, alpha=0.6, lw=0, zorder=0)
    else:
        axes.axvline(BINS, color=MUTED, lw=0.7, ls=":")
    axes.set(xlim=(0, len(profiles)), ylabel=f"Mean methylation of {view.site_name}", title=title)
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure
