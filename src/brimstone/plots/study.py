"""Figures of a whole study: how the samples relate, and what the DMRs are like."""

from collections.abc import Collection
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    PercentFormatter,
    StrMethodFormatter,
)

from brimstone.core.arrays import Floats
from brimstone.core.wording import bases
from brimstone.plots.style import (
    FAINT,
    INK,
    LEVEL_COLOURS,
    MUTED,
    PALETTE,
    add_axes,
    legend_of,
    new_figure,
    shorten,
    styled,
)
from brimstone.qc.similarity import Components
from brimstone.qc.survey import DEPTHS, LEVEL_BINS, Survey
from brimstone.study.view import StudyView

LOSS, GAIN = PALETTE[:2]
MOST_NAMED_POINTS, MOST_NAMED_CELLS, MOST_NUMBERED_CELLS = 16, 30, 8
MOST_CONTIGS, MOST_MARKS = 30, 2000


@styled
def draw_components(view: StudyView, components: Components, flagged: Collection[str]) -> Figure:
    """In a crowd, only the flagged samples are named."""
    figure = new_figure(5.2, 4.2, fit=False)
    axes = add_axes(figure, 0.7, 0.5, 4.35, 3.2)
    for (label, (colour, columns)), shape in zip(legend_of(view).items(), cycle("os^DvP*")):
        x, y = components.scores[columns].T
        axes.plot(x, y, shape, color=colour, ms=7, mec="white", mew=0.6, label=shorten(label))
        x, y = components.scores[[it for it in columns if view.samples[it] in flagged]].T
        axes.plot(x, y, shape, color=colour, ms=7, mec=INK, zorder=3)
    # One scale for both axes, so that a weak second component looks weak.
    low, high = components.scores.min(axis=0), components.scores.max(axis=0)
    middle, half = (low + high) / 2, (high - low).max() * np.array([0.75, 0.57])
    first, second = components.explained
    axes.set(xlim=(middle[0] - half[0], middle[0] + half[0]), xlabel=f"PC1 ({first:.0%})")
    axes.set(ylim=(middle[1] - half[1], middle[1] + half[1]), ylabel=f"PC2 ({second:.0%})")
    axes.locator_params(nbins=4)
    named = [
        (y, x, shorten(name, 16))
        for name, (x, y) in zip(view.samples, components.scores, strict=True)
        if name in flagged or len(view.samples) <= MOST_NAMED_POINTS
    ]
    _name_points(axes, named[:MOST_NAMED_POINTS], middle[0], half)
    _legend_above(figure, axes)
    return figure


def _name_points(
    axes: Axes, points: list[tuple[float, float, str]], middle: float, half: Floats
) -> None:
    """Names go on the side of the centre, and move down a line while they would collide."""
    across, line = 0.5 * half[0], 0.1 * half[1]
    placed: list[tuple[float, float]] = []
    for y, x, name in sorted(points, reverse=True):
        side, at = (1 if x < middle else -1), y
        for other_x, other_y in placed:
            if abs(other_x - x) < across and other_y - at < line:
                at = other_y - line
        placed.append((x, at))
        beside = x + side * 0.07 * half[0]
        axes.text(beside, at, name, ha="left" if side > 0 else "right", va="center", size=8)
        axes.plot([x, beside], [y, at], color=MUTED, lw=0.4, zorder=1)


def _legend_above(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    columns = max(int(figure.get_figwidth() * 12 / (max(map(len, labels), default=0) + 7)), 1)
    figure.legend(handles, labels, loc="upper center", ncols=columns, fontsize=8)


@styled
def draw_correlations(view: StudyView, correlation: Floats) -> Figure:
    order = [column for _, columns in legend_of(view).values() for column in columns]
    shown = correlation[np.ix_(order, order)]
    np.fill_diagonal(shown, np.nan)  # Its ones would use up the colour scale.
    figure = new_figure(5.2, 4.2, fit=False)
    named = len(order) <= MOST_NAMED_CELLS
    names = [shorten(view.samples[column], 16) for column in order] if named else []
    margin = 0.25 + 0.065 * max(map(len, names), default=2)  # inches
    side = 4.1 - margin
    axes = add_axes(figure, margin, margin, side, side)
    colours = colormaps[LEVEL_COLOURS].with_extremes(bad=FAINT)
    # Differences of a few thousandths mean nothing, and shouldn't fill the scale.
    lowest = min(np.nanmin(shown), np.nanmax(shown) - 0.03)
    image = axes.imshow(shown, colours, vmin=lowest, interpolation="none")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, pad=9, labelsize=8 if len(order) <= 16 else 6)
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    if len(order) <= MOST_NUMBERED_CELLS:
        for row, column in np.argwhere(np.isfinite(shown)):
            value = shown[row, column]
            ink = INK if value > (lowest + np.nanmax(shown)) / 2 else "white"
            axes.text(column, row, f"{value:.2f}", color=ink, size=8, ha="center", va="center")
    start, edge = -0.5, len(order) * 0.02
    for colour, columns in legend_of(view).values():
        span, below, beside = [start, start + len(columns)], len(order) - 0.5 + edge, -0.5 - edge
        for x, y in (span, [below] * 2), ([beside] * 2, span):
            axes.plot(x, y, color=colour, lw=4, solid_capstyle="butt", clip_on=False)
        start += len(columns)
    axes.set(xlim=(-0.5, start), ylim=(start, -0.5))
    bar = figure.colorbar(image, add_axes(figure, 4.25, 2.2, 0.1, 1.8), label="Pearson's r")
    bar.outline.set_visible(False)
    return figure


@styled
def draw_distributions(view: StudyView, survey: Survey) -> Figure:
    """Each sample's depths and levels."""
    figure = new_figure(10.4, 3.1, fit=False)
    depths, levels = (add_axes(figure, left, 0.5, 4.3, 2.2) for left in (0.7, 5.85))
    reached = survey.share_at_depth()
    shares = survey.at_level / np.maximum(survey.at_level.sum(axis=0), 1)
    middles = (np.arange(LEVEL_BINS) + 0.5) / LEVEL_BINS
    width, alpha = (1.4, 0.8) if len(view.samples) <= MOST_NAMED_POINTS else (0.7, 0.45)
    deepest = max(int((reached.max(axis=1) > 0.005).sum()) + 1, 10)
    for label, (colour, columns) in legend_of(view).items():
        look: dict[str, Any] = {"color": colour, "lw": width, "alpha": alpha}
        depths.plot(DEPTHS[:deepest], reached[:deepest, columns], **look)[0].set_label(
            shorten(label)
        )
        levels.plot(middles, shares[:, columns], **look)
    depths.set(xscale="log", xlim=(1, None), ylim=(0, 1.02), xlabel="Depth, at least")
    depths.xaxis.set_major_locator(LogLocator(subs=(1, 3) if DEPTHS[:deepest][-1] < 5000 else (1,)))
    depths.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    depths.xaxis.set_minor_locator(NullLocator())
    levels.set(xlim=(0, 1), ylim=(0, None), xlabel="Methylation")
    for axes in depths, levels:
        axes.set_ylabel(f"Share of {view.site_name}")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend_above(figure, depths)
    return figure


@styled
def draw_sizes_and_effects(regions: pl.DataFrame) -> Figure:
    figure = new_figure(10.4, 2.7, fit=False)
    sizes, effects = (add_axes(figure, left, 0.5, 4.3, 2.1) for left in (0.7, 5.85))
    length = np.log10((regions["end"] - regions["start"]).to_numpy())
    difference = regions["difference"].to_numpy()
    low, high = np.floor(length.min()), np.floor(length.max()) + 1
    for axes, values, edges in (
        (sizes, length, np.linspace(low, high, 25)),
        (effects, difference, np.linspace(-1, 1, 41)),
    ):
        lost, every = (np.histogram(part, edges)[0] for part in (values[difference < 0], values))
        axes.stairs(lost, edges, fill=True, color=LOSS, label="Lower")
        axes.stairs(every, edges, baseline=lost, fill=True, color=GAIN, label="Higher")
        axes.set(ylabel="DMRs", xlim=edges[[0, -1]])
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    sizes.set(xlabel="Length", xticks=np.arange(low, high + 1))
    sizes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: bases(10**power)))
    effects.set(xlabel="Difference in methylation", xticks=[-1, -0.5, 0, 0.5, 1])
    sizes.legend(fontsize=8)
    return figure


@styled
def draw_places(regions: pl.DataFrame, view: StudyView) -> Figure:
    """The best regions on the contigs that hold most: gains above each line, and losses below."""
    fullest = regions.group_by("chrom", maintain_order=True).len()
    chosen = set(fullest.sort("len", descending=True, maintain_order=True)["chrom"][:MOST_CONTIGS])
    contigs = [chrom for chrom in view.cohort.contigs if chrom in chosen]
    height = 0.6 + max(0.24 * len(contigs), 0.5)
    figure = new_figure(10.4, height, fit=False)
    names = [shorten(chrom) for chrom in contigs]
    left = max(0.7, 0.2 + 0.075 * max(map(len, names)))
    axes = add_axes(figure, left, 0.5, 10.15 - left, height - 0.55)
    axes.hlines(range(len(contigs)), 0, [view.cohort.extent(it) for it in contigs], MUTED, lw=0.8)
    marks = regions.filter(pl.col("chrom").is_in(contigs)).head(MOST_MARKS)
    row = marks["chrom"].replace_strict(contigs, range(len(contigs))).to_numpy()
    middle = ((marks["start"] + marks["end"]) / 2).to_numpy()
    lost = marks["difference"].to_numpy() < 0
    for which, colour, tick in (lost, LOSS, 3), (~lost, GAIN, 2):  # Matplotlib's down and up ticks
        axes.plot(middle[which], row[which], ls="", marker=tick, ms=7, mew=1.1, color=colour)
    axes.set_yticks(range(len(contigs)), names, size=8)
    axes.set(ylim=(len(contigs) - 0.4, -0.6), xlim=(0, None), xlabel="Position")
    axes.spines["left"].set_visible(False)
    axes.tick_params("y", length=0)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda position, _: bases(position)))
    return figure
