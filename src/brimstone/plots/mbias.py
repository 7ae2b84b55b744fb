"""M-bias: methylation by distance from the ends of reads and fragments, with the masks in force."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from brimstone.call.summary import ORIGINS, CallSummary
from brimstone.core.arrays import Floats
from brimstone.genome.contig_names import natural_order
from brimstone.plots.colours import FAINT, colours_for
from brimstone.plots.style import add_axes, new_figure, shorten, styled
from brimstone.qc.mbias import bias_levels, shown_origins

MASK_COLOUR = "#f3d35b"
WIDTH, ROW_HEIGHT, LEFT, GAP, TOP = 10.4, 2.2, 0.65, 0.32, 0.3  # inches


def mbias_table(summaries: Mapping[str, CallSummary], by: str) -> pl.DataFrame:
    rows = [
        (name, origin, label, at + 1, level, any(it.start <= at < it.end for it in masks))
        for name, summary in summaries.items()
        for origin in shown_origins(summaries.values(), by)
        for masks in [[mask for mask in summary.masks if mask.origin == origin]]
        for label, levels in bias_levels(summary, origin, by).items()
        for at, level in enumerate(levels.tolist())
    ]
    return pl.DataFrame(rows, ["sample", "origin", by, "distance", "level", "masked"], orient="row")


@styled
def draw_mbias(summaries: Mapping[str, CallSummary], by: str = "context") -> Figure:
    """A row for each sample. The ends of reads get a panel only where they are masked."""
    levels = {
        (name, origin): bias_levels(summary, origin, by)
        for name, summary in summaries.items()
        for origin in ORIGINS
    }
    masked = {mask.origin for summary in summaries.values() for mask in summary.masks}
    origins = shown_origins(summaries.values(), by) or [ORIGINS[0]]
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
