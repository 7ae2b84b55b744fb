"""One region, drawn as in BSmooth's figures: curves and points above, sites and genes beneath."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from brimstone.core.arrays import Floats, Int64s
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.plots.colours import FAINT, HIGHLIGHT, INK, MUTED, legend_of
from brimstone.plots.style import add_axes, new_figure, shorten, styled, top_for
from brimstone.smooth.settings import SmoothSettings
from brimstone.study.view import Region, StudyView, longest_transcripts, overlapping, regions_of

WIDTH, LEVELS_HEIGHT, STACKED_HEIGHT, TRACK_HEIGHT = 9.0, 2.4, 1.6, 0.2  # inches
LEFT, RIGHT, TOP, BOTTOM = 0.7, 1.55, 0.35, 0.45
# Past these, points are pooled within groups, and then along the genome.
MOST_SAMPLES_WITH_POINTS, MOST_POINTS_ACROSS = 12, 600
MOST_GENE_ROWS = 4
CURVE_POINTS = 300
KERNEL_WIDTHS = (4, 9)  # the least and the most, in points
BORROWED_READS = 12
BSMOOTH_MARGIN = 200_000


def running_mean(counts: SiteCounts, window: Region) -> tuple[Floats, Floats]:
    """Evenly spaced positions, and each sample's level there; NaN where it has no site near.

    The kernel suits the span on show: BSmooth's window of 70 sites would hide a short region.
    """
    step = (window.end - window.start) / CURVE_POINTS
    point = ((counts.position - window.start) / step).astype(int)
    occupied, firsts = np.unique(point, return_index=True)
    both = np.add.reduceat(np.stack([counts.methylated, counts.coverage]), firsts, 1, dtype=float)
    distance = np.abs(np.arange(CURVE_POINTS)[:, None] - occupied)
    width = np.clip(np.median(np.diff(occupied, prepend=-1)) * 1.5, *KERNEL_WIDTHS)
    near, far = ((1 + (distance / it) ** 2 / 3) ** -3 @ both for it in (width, 5 * width))
    # Where reads are few, the level of a wider window takes over.
    level = (near[0] + BORROWED_READS * far[0] / (far[1] + 1e-300)) / (near[1] + BORROWED_READS)
    is_near = (distance <= max(CURVE_POINTS / 12, 150 / step)) @ both[1] > 0
    is_near[: occupied[0]] = is_near[occupied[-1] + 1 :] = False
    x = window.start + (np.arange(CURVE_POINTS) + 0.5) * step
    return x, np.where(is_near, level, np.nan)


def bsmooth_curves(view: StudyView, window: Region) -> tuple[Floats, Floats]:
    """As `running_mean`, by BSmooth. Its windows reach beyond the plot, so more sites are read."""
    from brimstone.smooth.curve import fit_curve  # Deferred, since it loads Numba.

    of_run, names = view.bsmooth or {}, {it.name for it in fields(SmoothSettings)}
    settings = SmoothSettings(**{name: of_run[name] for name in names & set(of_run)})
    margin = BSMOOTH_MARGIN + 3 * settings.half_width
    _, position, methylated, coverage = view.load(window.widened(margin))
    shown = position[(position >= window.start) & (position < window.end)]
    shown = shown[:: len(shown) // (4 * CURVE_POINTS) + 1]
    samples = zip(methylated.T, coverage.T, strict=True)
    levels = [fit_curve(position, *counts, settings).levels(shown) for counts in samples]
    return shown.astype(float) + 1, np.column_stack(levels)


class Panel(NamedTuple):
    """One context's counts in a window, and each sample's curve through them."""

    view: StudyView
    counts: SiteCounts
    x: Floats  # counted from 1
    curves: Floats

    @classmethod
    def of(cls, view: StudyView, window: Region) -> "Panel":
        if not len((counts := view.load(window)).position):
            return cls(view, counts, np.zeros(0), np.zeros((0, len(view.samples))))
        if view.bsmooth is None:
            return cls(view, counts, *running_mean(counts, window))
        return cls(view, counts, *bsmooth_curves(view, window))

    def table(self) -> pl.DataFrame:
        """A row for each site and sample with reads."""
        chrom, position, methylated, coverage = self.counts
        site, column = np.nonzero(coverage)
        curve = [np.interp(position + 1, self.x, it) if len(it) else it for it in self.curves.T]
        samples = pl.Series(self.view.samples).gather(column)
        return pl.DataFrame({"start": position[site]}).select(
            pl.repeat(chrom, pl.len(), dtype=pl.String).alias("chrom"),
            "start",
            context=pl.repeat(self.view.cohort.context, pl.len(), dtype=pl.String),
            sample=samples,
            group=samples.replace_strict(dict(self.view.groups), return_dtype=pl.String),
            methylated=methylated[site, column],
            coverage=coverage[site, column],
            curve=np.array(curve)[column, site],
        )


@styled
def draw_region(panels: Sequence[Panel], region: Region, window: Region) -> Figure:
    """The contexts stand above each other. The sites beneath are those of the first."""
    view = panels[0].view
    genes = [] if view.genes is None else _gene_rows(overlapping(view.genes, window), window)
    tracks_height = TRACK_HEIGHT * (1 + 1.6 * len(genes)) + 0.05
    each = LEVELS_HEIGHT if len(panels) == 1 else STACKED_HEIGHT
    height = BOTTOM + tracks_height + each * len(panels) + TOP
    figure = new_figure(WIDTH, height, fit=False)
    for number, panel in enumerate(panels, 1):
        axes = add_axes(
            figure, LEFT, height - TOP - each * number, WIDTH - LEFT - RIGHT, each - 0.1
        )
        _draw_levels(axes, panel, region, window, is_first=number == 1)
        axes.set_ylabel("Methylation" if len(panels) == 1 else f"m{panel.view.cohort.context}")
    figure.axes[0].set_title(str(region))
    tracks = add_axes(figure, LEFT, BOTTOM, WIDTH - LEFT - RIGHT, tracks_height)
    _draw_tracks(tracks, view.site_name, panels[0].counts.position + 1, genes, window)
    for axes in figure.axes:  # Positions count from 1, as in a genome browser.
        axes.set_xlim(window.start + 0.5, window.end + 0.5)
    return figure


def _draw_levels(axes: Axes, panel: Panel, region: Region, window: Region, is_first: bool) -> None:
    view, counts, x, curves = panel
    key: list[Any] = []
    if len(x):
        groups = _draw_curves(axes, view, x, curves)
        key += [*(groups if is_first else ()), *_draw_points(axes, view, counts)]
    else:
        axes.text(0.5, 0.5, "No reads here", ha="center", transform=axes.transAxes)
    top = 1.0 if view.cohort.context == "CG" else top_for(2 * np.nan_to_num(curves).max(initial=0))
    axes.set(xticks=[], ylim=(-0.05 * top, 1.05 * top), yticks=[0, top / 2, top])
    axes.spines["bottom"].set_visible(False)
    axes.spines["left"].set_bounds(0, top)
    key += _shade(axes, view, region, window)
    axes.legend(handles=key, loc="upper left", bbox_to_anchor=(1.005, 1), fontsize=8)


def _shade(axes: Axes, view: StudyView, region: Region, window: Region) -> list[Rectangle]:
    """Shade the DMRs in the window, and in grey the rows in the region that missed the cut."""
    shades = {}
    if view.dmrs is not None:
        weak, dmrs = overlapping(view.dmrs, region), significant(overlapping(view.dmrs, window))
        shades = dict.fromkeys(regions_of(weak), (f"q > {SIGNIFICANCE}", FAINT))
        shades |= dict.fromkeys(regions_of(dmrs), ("DMR", HIGHLIGHT))
    if region not in shades and region != window:
        edges = [region.start + 0.5, region.end + 0.5]
        axes.vlines(edges, 0, 1, color=MUTED, lw=0.7, ls=":", transform=axes.get_xaxis_transform())
    key = {
        label: axes.axvspan(start + 0.5, end + 0.5, color=colour, lw=0.8, zorder=0, label=label)
        for (_, start, end), (label, colour) in shades.items()
    }
    return list(key.values())


def _draw_curves(axes: Axes, view: StudyView, x: Floats, level: Floats) -> list[Line2D]:
    crowded = level.shape[1] > MOST_SAMPLES_WITH_POINTS
    key = []
    for label, (colour, columns) in legend_of(view).items():
        curves = [np.column_stack([x, level[:, column]]) for column in columns]
        width, alpha = (0.5, 0.25) if crowded else (1.4, 0.9)
        lines = LineCollection(curves, colors=colour, linewidths=width, alpha=alpha, zorder=3)
        axes.add_collection(lines, autolim=False)
        if crowded:
            mean = np.ma.masked_invalid(level[:, columns]).mean(axis=1)
            axes.plot(x, mean, color=colour, lw=2.2, zorder=4)
        key.append(Line2D([], [], color=colour, lw=2, label=shorten(label, 18)))
    return key


def _draw_points(axes: Axes, view: StudyView, counts: SiteCounts) -> list[Line2D]:
    """Raw levels, with areas in proportion to depth."""
    starts = np.arange(0, len(counts.position), -(-len(counts.position) // MOST_POINTS_ACROSS))
    x = np.add.reduceat(counts.position + 1, starts) / np.diff(starts, append=len(counts.position))
    both = np.add.reduceat(np.stack([counts.methylated, counts.coverage]), starts, 1, dtype=float)
    pooled = both.shape[2] > MOST_SAMPLES_WITH_POINTS
    by_colour = [
        (colour, both[:, :, columns].sum(axis=2, keepdims=True) if pooled else both[:, :, columns])
        for colour, columns in legend_of(view).values()
    ]
    depths = np.concatenate([coverage[coverage > 0] for _, (_, coverage) in by_colour])
    usual = float(f"{np.quantile(depths, 0.75):.1g}")

    def area(depth: Any) -> Any:
        return np.clip(14 * depth / usual, 1, 50)

    for colour, (methylated, coverage) in by_colour:
        site, column = np.nonzero(coverage)
        depth = coverage[site, column]
        level = methylated[site, column] / depth
        axes.scatter(x[site], level, s=area(depth), color=colour, alpha=0.3, lw=0, zorder=2)
    unit = " pooled" if pooled or len(starts) < len(counts.position) else ""
    return [
        Line2D(
            [], [], ls="", marker="o", ms=area(depth) ** 0.5, mew=0, color=MUTED,
            label=f"{depth:,.0f} read{'s' * (depth != 1)}{unit}",
        )
        for depth in (max(usual // 2, 1), usual * 2)
    ]  # fmt: skip


def _gene_rows(genes: pl.DataFrame, window: Region) -> list[list[dict[str, Any]]]:
    """Each gene's longest transcript, in as few rows as leave room for the names."""
    room = (window.end - window.start) / 8
    rows: list[list[dict[str, Any]]] = []
    for gene in longest_transcripts(genes).sort("start", "gene").iter_rows(named=True):
        row = next((row for row in rows if row[-1]["end"] + room < gene["start"]), None)
        if row is not None:
            row.append(gene)
        elif len(rows) < MOST_GENE_ROWS:
            rows.append([gene])
    return rows


def _draw_tracks(
    axes: Axes,
    site_name: str,
    position: Int64s,
    genes: Sequence[Sequence[dict[str, Any]]],
    window: Region,
) -> None:
    axes.set(ylim=(1.2 + 1.6 * len(genes), 0), yticks=[], xlabel=f"Position on {window.chrom}")
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    rug = position[:: -(-len(position) // 2000) or 1]
    axes.vlines(rug, 0.2, 0.85, color=INK, lw=min(0.6, 150 / (len(rug) + 1)))
    beside = axes.get_yaxis_transform()
    axes.text(-0.01, 0.55, site_name, ha="right", va="center", size=8, transform=beside)
    for number, row in enumerate(genes):
        y = 1.5 + 1.6 * number
        for gene in row:
            axes.plot([gene["start"] + 0.5, gene["end"] + 0.5], [y, y], color=MUTED, lw=1)
            exons = zip(gene["exon_starts"], gene["exon_ends"], strict=True)
            boxes = [(start + 0.5, end - start) for start, end in exons]
            axes.broken_barh(boxes, (y - 0.25, 0.5), color=MUTED, lw=0.5)
            name = {"+": "{} →", "-": "← {}"}.get(gene["strand"], "{}").format(gene["gene"])
            middle = (max(gene["start"], window.start) + min(gene["end"], window.end)) / 2
            axes.text(middle, y + 0.35, name, ha="center", va="top", size=8, style="italic")
