"""Each region's difference against the evidence for it, in a panel for each comparison."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brimstone.core.errors import OptionError
from brimstone.core.wording import listed
from brimstone.dmr.regions import SIGNIFICANCE
from brimstone.plots.colours import MUTED, PALETTE
from brimstone.plots.heatmap import genes_of
from brimstone.plots.style import add_axes, name_points, new_figure, shorten, styled

MEASURES = {"qvalue": "\N{MINUS SIGN}log10 q", "pvalue": "\N{MINUS SIGN}log10 p", "score": "Score"}
_PANELS = ("comparison", "context")
_CLASSES = {"not significant": "#b8bdc4", "lower": PALETTE[0], "higher": PALETTE[1]}
_MOST_VECTOR_POINTS, _ACROSS = 5000, 3
_WIDTH, _HEIGHT = 4.4, 4.0  # of a panel, in inches


def volcano_table(
    regions: pl.DataFrame, by: str | None, genes: pl.DataFrame | None
) -> tuple[pl.DataFrame, str]:
    """The points, with their `height` and `class`, and the measure that gave the heights."""
    present = [name for name in MEASURES if name in regions.columns]
    if "difference" not in regions.columns or not present:
        raise OptionError("A volcano needs a table with differences, and q-values or scores.")
    if (by := by or present[0]) not in present:
        raise OptionError(f"The table has no column {by} for --by. It has {listed(present)}.")
    value = pl.col(by).cast(pl.Float64)
    # A q-value that was rounded to 0 stands with the lowest of the others.
    floor = value.filter(value > 0).min().fill_null(1e-300)
    height = value if by == "score" else -pl.max_horizontal(value, floor).log10()
    passes = pl.col("qvalue") <= SIGNIFICANCE if "qvalue" in present else pl.lit(True)
    direction = pl.when(pl.col("difference") > 0).then(pl.lit("higher")).otherwise(pl.lit("lower"))
    table = (
        regions.with_columns(gene=genes_of(regions, genes))
        .drop_nulls(["difference", by])
        .select(
            *("chrom", "start", "end", "gene", "difference", by),
            height.alias("height"),
            pl.when(passes).then(direction).otherwise(pl.lit("not significant")).alias("class"),
            *(name for name in _PANELS if name in regions.columns),
        )
    )
    if table.is_empty():
        raise OptionError("The table has no region to draw.")
    return table, by


@styled
def draw_volcano(table: pl.DataFrame, by: str, label: int) -> Figure:
    keys = [name for name in _PANELS if name in table.columns]
    panels = table.partition_by(keys, as_dict=True) if keys else {(): table}
    across = min(len(panels), _ACROSS)
    height = _HEIGHT * -(-len(panels) // across)
    figure = new_figure(_WIDTH * across + 0.1, height, fit=False)
    for at, (key, points) in enumerate(panels.items()):
        row, column = divmod(at, across)
        bottom = height - _HEIGHT * (row + 1) + 0.5
        axes = add_axes(figure, 0.65 + _WIDTH * column, bottom, _WIDTH - 0.75, _HEIGHT - 1.1)
        axes.set_title(shorten(", ".join(map(str, key)), 44), pad=22)
        axes.set(xlabel="Difference in methylation", ylabel=MEASURES[by])
        _draw_panel(axes, points, by, label)
    return figure


def _draw_panel(axes: Axes, points: pl.DataFrame, by: str, label: int) -> None:
    size = float(np.clip(400 / np.sqrt(points.height), 4, 18))
    for name, colour in _CLASSES.items():
        if (own := points.filter(pl.col("class") == name)).height:
            axes.scatter(
                own["difference"], own["height"], size, colour, lw=0, alpha=0.7,
                label=f"{own.height:,} {name}", rasterized=points.height > _MOST_VECTOR_POINTS,
            )  # fmt: skip
    if by == "qvalue":
        axes.axhline(-np.log10(SIGNIFICANCE), color=MUTED, lw=0.7, ls="--")
    widest = 1.15 * np.abs(points["difference"].to_numpy()).max(initial=0.01)
    axes.locator_params(nbins=6)
    axes.set(xlim=(-widest, widest), ylim=(min(axes.get_ylim()[0], 0), 1.06 * axes.get_ylim()[1]))
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(-0.04, 0.99),
        ncols=3,
        fontsize=7.5,
        columnspacing=0.6,
        handletextpad=0,
    )
    passed = points.filter(pl.col("class") != "not significant").drop_nulls("gene")
    best = passed.sort("height", descending=True, maintain_order=True)
    named = best.unique("gene", keep="first", maintain_order=True).head(label)
    name_points(
        axes, named["difference", "height"].to_numpy(), [shorten(it, 16) for it in named["gene"]]
    )
