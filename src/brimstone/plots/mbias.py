"""M-bias: methylation by distance from the ends of reads and fragments, with the masks in force."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from brimstone.call.summary import ORIGINS, BiasCurve, CallSummary
from brimstone.core.arrays import Floats
from brimstone.genome.contig_names import natural_order
from brimstone.plots.style import FAINT, add_axes, colours_for, new_figure, shorten, styled

SPLITS = ("context", "lane", "length")
MASK_COLOUR = "#f3d35b"
FEWEST_CALLS = 20  # at a position; fewer would draw only noise
WIDTH, ROW_HEIGHT, LEFT, GAP, TOP = 10.4, 2.2, 0.65, 0.32, 0.3  # inches


def bias_levels(summary: CallSummary, origin: str, by: str = "context") -> dict[str, Floats]:
    """Levels by distance from an end, for each context, or at CpGs for each lane or read length."""
    sums: dict[str, Floats] = {}
    curves = [curve for curve in summary.bias if curve.origin == origin]
    longest = max((len(curve.methylated) for curve in curves), default=0)
    for curve in curves:
        if label := _label(curve, by):
            calls = sums.setdefault(label, np.zeros((2, longest)))
            calls[:, : len(curve.methylated)] += [curve.methylated, curve.unmethylated]
    levels = {}
    for label, calls in sums.items():
        total = calls.sum(axis=0)
        if (enough := np.flatnonzero(total >= FEWEST_CALLS)).size:
            level = calls[0] / np.where(total >= FEWEST_CALLS, total, np.nan)
            levels[label] = level[: enough[-1] + 1]
    return levels


def _label(curve: BiasCurve, by: str) -> str | None:
    if by == "context":
        return curve.context if curve.lane is not None else None
    if curve.context != "CG":
        return None
    if by == "lane":
        return curve.lane
    return (curve.read_lengths and "{} to {} bases".format(*curve.read_lengths)) or None


@styled
def draw_mbias(summaries: Mapping[str, CallSummary], by: str = "context") -> Figure:
    """A row for each sample. The ends of reads get a panel only where they are masked."""
    levels = {
        (name, origin): bias_levels(summary, origin, by)
        for name, summary in summaries.items()
        for origin in ORIGINS
    }
    masked = {mask.origin for summary in summaries.values() for mask in summary.masks}
    origins = [
        origin
        for origin in ORIGINS
        if (origin in masked or origin not in ("read 1 end", "read 2 end"))
        and any(levels[name, origin] for name in summaries)
    ] or [ORIGINS[0]]
    colours = colours_for(sorted((it for own in levels.values() for it in own), key=natural_order))
    height = TOP + ROW_HEIGHT * len(summaries)
    figure = new_figure(WIDTH, height, fit=False)
    step = (WIDTH - LEFT) / len(origins)
    for row, (name, summary) in enumerate(summaries.items()):
        bottom = height - TOP - ROW_HEIGHT * (row + 1) + 0.45
        for column, origin in enumerate(origins):
            axes = add_axes(figure, LEFT + step * column, bottom, step - GAP, ROW_HEIGHT - 0.7)
            _draw_panel(axes, summary, origin, levels[name, origin], colours)
            if column == 0:
                axes.set(yticks=[0, 0.5, 1], ylabel="Methylation", title=name)
    key: list[Any] = [
        Line2D([], [], color=it, label=shorten(label)) for label, it in colours.items()
    ]
    if masked & set(origins):
        key.append(Rectangle((0, 0), 1, 1, fc=MASK_COLOUR, label="Masked"))
    figure.legend(handles=key, loc="upper right", ncols=min(len(key), 6) or 1, fontsize=8)
    return figure


def _draw_panel(
    axes: Axes,
    summary: CallSummary,
    origin: str,
    levels: dict[str, Floats],
    colours: dict[str, str],
) -> None:
    for label, level in levels.items():
        axes.plot(np.arange(len(level)) + 1, level, color=colours[label], lw=1.1)
    for start, end in {(it.start, it.end) for it in summary.masks if it.origin == origin}:
        axes.axvspan(start + 0.5, end + 0.5, color=MASK_COLOUR, lw=1.5, zorder=0)
    if not levels:
        axes.text(0.5, 0.5, "Too few calls", ha="center", transform=axes.transAxes)
    longest = max(map(len, levels.values()), default=100)
    limits = (-0.03 * longest, longest + 1)
    axes.set(ylim=(-0.03, 1.03), yticks=[], xlabel=f"Bases from {origin}")
    axes.set_xlim(limits[::-1] if origin.endswith("end") else limits)
    axes.spines["left"].set_visible(False)
    axes.hlines([0, 0.5, 1], *limits, color=FAINT, lw=0.7, zorder=0)
    axes.locator_params("x", nbins=4, integer=True)
