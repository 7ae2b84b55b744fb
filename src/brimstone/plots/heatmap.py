"""Regions by samples, clustered or in order, with genes beside and the sheet's columns above."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.cluster import hierarchy

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.wording import counted
from brimstone.genome.overlaps import overlapping_pairs
from brimstone.plots.colours import LEVEL_COLOURS, MUTED, legend_of
from brimstone.plots.columns import SheetColumn, headers_of, sheet_column
from brimstone.plots.style import add_axes, new_figure, shorten, styled, top_for
from brimstone.study.view import StudyView, regions_of

ORDERS = ("clustered", "groups")
MOST_NAMED_REGIONS, MOST_NAMED_SAMPLES, MOST_LABELS = 100, 60, 12
_STRIP_SCALES = ("Greens", "Purples", "Reds", "Greys", "YlOrBr")
_TREE, _STRIP, _LETTER = 0.6, 0.16, 0.065  # inches


class Ordering(NamedTuple):
    order: Int64s
    tree: Floats | None = None  # SciPy's linkage


class HeatMap(NamedTuple):
    regions: pl.DataFrame  # with `gene`
    levels: Floats  # regions by samples; NaN where a sample has no reads
    rows: Ordering
    columns: Ordering

    def table(self, view: StudyView) -> pl.DataFrame:
        """In the order drawn."""
        levels = self.levels[self.rows.order]
        samples = [pl.Series(view.samples[at], levels[:, at]) for at in self.columns.order]
        return self.regions[self.rows.order].with_columns(samples)


def arrange(view: StudyView, dmrs: pl.DataFrame, levels: Floats, order: str) -> HeatMap:
    regions = dmrs.select("chrom", "start", "end", gene=genes_of(dmrs, view.genes))
    known = np.ma.masked_invalid(levels)
    # Regions go by their pattern among the samples, whatever their mean; a gap counts as the mean.
    centred = (known - known.mean(axis=1, keepdims=True)).filled(0)
    if order == "clustered":
        return HeatMap(regions, levels, _clustered(centred), _clustered(centred.T))
    groups = [members for _, members in legend_of(view).values()]
    change = centred[:, groups[-1]].mean(axis=1) - centred[:, groups[0]].mean(axis=1)
    return HeatMap(
        regions, levels, Ordering(change.argsort(kind="stable")), Ordering(np.concat(groups))
    )


def genes_of(regions: pl.DataFrame, genes: pl.DataFrame | None) -> pl.Series:
    """The gene that each region lies in, or else the nearest that the table names."""
    names = pl.repeat(None, regions.height, dtype=pl.String, eager=True)
    if genes is not None:
        pairs = overlapping_pairs(regions, genes).unique("left", keep="first")
        return names.scatter(pairs["left"], genes["gene"].gather(pairs["right"]))
    named = [regions[it].cast(pl.String) for it in ("feature_gene", "gene") if it in regions]
    return pl.select(pl.coalesce(*named, names)).to_series()


def _clustered(points: Floats) -> Ordering:
    if len(points) < 2:
        return Ordering(np.arange(len(points)))
    tree = hierarchy.linkage(points, "ward")
    return Ordering(hierarchy.leaves_list(tree).astype(np.int64), tree)


def strips_of(view: StudyView, names: Sequence[str]) -> list[SheetColumn]:
    """The groups and the named columns; by default, those that put the samples in a few classes."""
    chosen = names or headers_of(view)
    scales = (_STRIP_SCALES[at % len(_STRIP_SCALES)] for at in range(len(chosen)))
    columns = [sheet_column(view, name, scale) for name, scale in zip(chosen, scales, strict=True)]
    if not names:
        most = min(MOST_LABELS, len(view.samples) - 1)
        columns = [it for it in columns if it.is_scale or 1 < len(it.key) <= most]
        columns = columns[: len(_STRIP_SCALES)]
    return [sheet_column(view, "group"), *(it for it in columns if it.name != "group")]


@styled
def draw_heatmap(view: StudyView, heat: HeatMap, strips: Sequence[SheetColumn]) -> Figure:
    rows, columns = heat.rows.order, heat.columns.order
    labels = _labels(heat.regions[rows]) if len(rows) <= MOST_NAMED_REGIONS else []
    names = [shorten(view.samples[at]) for at in columns if len(columns) <= MOST_NAMED_SAMPLES]
    keys = [strip for strip in strips if len(strip.key) <= MOST_LABELS]

    # In inches, with room for the longest labels.
    wide = float(np.clip(0.3 * len(columns), 1.6, 6.5))
    tall = float(np.clip(0.16 * len(rows), 1, 10 if labels else 6))
    left, above = 0.3 + _TREE * (heat.rows.tree is not None), _STRIP * len(strips) + 0.05
    right = 0.2 + _LETTER * max(len(it) for it in (*labels, *(shorten(it.name) for it in strips)))
    top = 0.15 + above + _TREE * (heat.columns.tree is not None)
    bottom = 0.25 + 1.1 * _LETTER * max(map(len, names), default=2)
    height = max(top + tall + bottom, 1.7 + sum(0.3 + 0.19 * len(it.key) for it in keys))
    figure, base = new_figure(left + wide + right + 1.5, height, fit=False), height - top - tall

    axes = _bare(add_axes(figure, left, base, wide, tall))
    highest = 1.0 if view.cohort.context == "CG" else top_for(np.nan_to_num(heat.levels).max())
    colours = colormaps[LEVEL_COLOURS].with_extremes(bad="white")
    shown = heat.levels[np.ix_(rows, columns)]
    image = axes.imshow(shown, colours, vmin=0, vmax=highest, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(labels)), labels, size=7 if len(labels) <= 60 else 6)
    axes.set_xticks(range(len(names)), names, rotation=90, size=8 if len(names) <= 30 else 6)
    unnamed = {"region": (labels, rows), "sample": (names, columns)}
    axes.set_xlabel(
        ", ".join(counted(len(all_), it) for it, (own, all_) in unnamed.items() if not own)
    )

    bands = _bare(add_axes(figure, left, base + tall + 0.05, wide, above - 0.05))
    cells = [[to_rgb(strip.colours[at]) for at in columns] for strip in strips]
    bands.imshow(cells, aspect="auto", interpolation="none")
    bands.set_yticks(range(len(strips)), [shorten(it.name) for it in strips], size=8)
    if heat.rows.tree is not None:
        _draw_tree(add_axes(figure, left - _TREE - 0.03, base, _TREE, tall), heat.rows, True)
    if heat.columns.tree is not None:
        place = left, base + tall + above + 0.03, wide, _TREE
        _draw_tree(add_axes(figure, *place), heat.columns, False)

    edge, y = left + wide + right, height - 1.3
    scale = add_axes(figure, edge + 0.12, y, 0.12, 1.1)
    bar = figure.colorbar(image, scale, label="Methylation", ticks=[0, highest / 2, highest])
    bar.outline.set_visible(False)
    for strip in keys:
        key = [Patch(color=colour, label=shorten(it, 16)) for it, colour in strip.key.items()]
        anchor = edge / figure.get_figwidth(), (y - 0.1) / height
        figure.legend(
            handles=key,
            title=shorten(strip.name, 16),
            loc="upper left",
            bbox_to_anchor=anchor,
            alignment="left",
            fontsize=8,
            handlelength=1,
        )
        y -= 0.3 + 0.19 * len(key)
    return figure


def _labels(regions: pl.DataFrame) -> list[str]:
    return [
        f"{shorten(str(place), 32)}  {shorten(gene or '', 16)}".strip()
        for place, gene in zip(regions_of(regions), regions["gene"], strict=True)
    ]


def _bare(axes: Axes) -> Axes:
    axes.spines[:].set_visible(False)
    axes.set(xticks=[], yticks=[])
    axes.yaxis.tick_right()
    axes.tick_params(length=0)
    return axes


def _draw_tree(axes: Axes, ordering: Ordering, is_sideways: bool) -> None:
    """SciPy's own drawing recurses, and thousands of regions can be too deep for that."""
    assert ordering.tree is not None
    nodes, forks = [(float(place), 0.0) for place in np.argsort(ordering.order)], []
    for one, other, height, _ in ordering.tree:
        first, second = nodes[int(one)], nodes[int(other)]
        forks.append([first, (first[0], height), (second[0], height), second])
        nodes.append(((first[0] + second[0]) / 2, height))
    lines = np.array(forks)[..., :: -1 if is_sideways else 1]
    _bare(axes).add_collection(LineCollection(list(lines), colors=MUTED, linewidths=0.6))
    along, up = (-0.5, len(ordering.order) - 0.5), (0, 1.03 * nodes[-1][1] or 1)
    axes.set(
        **({"xlim": up[::-1], "ylim": along[::-1]} if is_sideways else {"xlim": along, "ylim": up})
    )
