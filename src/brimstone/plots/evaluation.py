"""The figures of `evaluate` and `annotate`. Each draws the tables that its command writes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from brimstone.core.files import StrPath, atomic_output, check_output
from brimstone.core.progress import say
from brimstone.formats.tables import write_table
from brimstone.plots.colours import FAINT, MUTED, PALETTE, colours_for
from brimstone.plots.style import new_figure, save_figure, styled

Tables = Mapping[str, pl.DataFrame]

_PANEL_WIDTH, _PANEL_HEIGHT = 3.2, 2.8
_MOST_COMPARISONS, _MOST_BARS = 12, 18
_MAPQ_BAND = 5
_OVERLAP_TITLES = {
    "touched": "Any overlap",
    "overlap_50": "50% reciprocal overlap",
    "overlap_90": "90% reciprocal overlap",
    "overlap_99": "99% reciprocal overlap",
}
_BY_DEPTH = {
    "tpr": "true-positive rate of mCs",
    "fdr": "false-discovery rate of mCs",
    "rmse": "RMS error of levels",
}
_DEFINITION_TITLES = {"mean_difference": "By mean difference", "welch": "By Welch's test"}


@styled
def plot_evaluation(tables: Tables) -> Figure:
    """Tables of one kind of evaluation, with a `tool` column. Each tool gets a line."""
    name = next(name for name in _EVALUATIONS if name in tables)
    colours = colours_for(tables["summary"]["tool"])
    figure = _EVALUATIONS[name](tables, colours)
    handles = [figure.axes[0].plot([], [], color=colour)[0] for colour in colours.values()]
    figure.legend(handles, list(colours), loc="outside lower center", ncols=4)
    return figure


@styled
def plot_annotation(tables: Tables) -> Figure:
    """A row for each comparison and a panel for each table, with its random baseline in grey."""
    named = pl.concat(it.select("^(comparison|context)$") for it in tables.values())
    labels = named.unique(maintain_order=True).to_dicts() or [{}]
    figure, rows = _grid(len(labels[:_MOST_COMPARISONS]), len(tables))
    for panels, label in zip(rows, labels, strict=False):
        for axes, (name, table) in zip(panels, tables.items(), strict=True):
            _ANNOTATIONS[name](axes, table.filter(**label) if label else table)
            if label:
                axes.set_title(
                    f"{', '.join(label.values())}\n{axes.get_title('left') or axes.get_title()}"
                )
    return figure


def write_with_figure(
    main: pl.DataFrame,
    tables: Tables,
    figure: Figure | None,
    output: Path,
    inputs: Sequence[StrPath],
) -> None:
    """Write OUT.tsv, and beside it OUT.NAME.tsv for each table and OUT.png."""
    stem = Path(output.name.removesuffix(".gz")).stem
    with atomic_output(output) as unfinished:
        write_table(main, unfinished)
        for name, table in tables.items():
            write_table(table, unfinished.with_name(f"{stem}.{name}.tsv"))
        if figure:
            save_figure(figure, unfinished.with_name(f"{stem}.png"))
        made = sorted(
            check_output(output.with_name(it.name), inputs) for it in unfinished.parent.iterdir()
        )
    say(f"Wrote {', '.join(map(str, made))}")


def _grid(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = new_figure(_PANEL_WIDTH * columns + 0.4, _PANEL_HEIGHT * rows + 0.3)
    return figure, figure.subplots(rows, columns, squeeze=False)


def _lines(
    axes: Axes, table: pl.DataFrame, x: str, y: str, colours: dict[str, str], marker: str = ""
) -> None:
    for (tool,), own in table.group_by("tool", maintain_order=True):
        axes.plot(own[x], own[y], color=colours[str(tool)], marker=marker, markersize=3)


def _plain_ticks(axis: Axis) -> None:
    """A logarithmic axis would label its ticks in mathematical text, which our style turns off."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _placements(tables: Tables, colours: dict[str, str]) -> Figure:
    figure, ((trade, calibration),) = _grid(1, 2)
    table = tables["mapq"]
    _lines(trade, table, "error_at_least", "right_at_least", colours, "o")
    trade.set_xscale("symlog", linthresh=1e-5)
    trade.set(
        title="As the MAPQ limit falls",
        xlabel="Wrong, of the reads kept",
        ylabel="Right, of all reads",
    )
    trade.set_xlim(0, 0.2)
    _plain_ticks(trade.xaxis)
    # Bands with no wrong read have no observed value.
    bands = (
        table.group_by("tool", band=pl.col("mapq") // _MAPQ_BAND, maintain_order=True)
        .agg(
            mapq=pl.col("mapq").dot("reads") / pl.sum("reads"),
            observed=-10 * (pl.sum("wrong") / pl.sum("reads")).log10(),
        )
        .filter(pl.col("observed").is_finite())
    )
    calibration.axline((0, 0), slope=1, color=FAINT)
    _lines(calibration, bands, "mapq", "observed", colours, "o")
    calibration.set(
        title="MAPQ against errors",
        xlabel="MAPQ",
        ylabel="Observed, on the same scale",
        xlim=(0, 61),
        ylim=(0, 61),
    )
    return figure


def _levels(tables: Tables, colours: dict[str, str]) -> Figure:
    contexts = tables["depths"]["context"].unique(maintain_order=True)
    figure, rows = _grid(contexts.len(), len(_BY_DEPTH) + 1)
    for context, (*panels, spread) in zip(contexts, rows, strict=True):
        depths, errors = (tables[name].filter(context=context) for name in ("depths", "errors"))
        for axes, (column, title) in zip(panels, _BY_DEPTH.items(), strict=True):
            _lines(axes, depths, "least_depth", column, colours, "o")
            axes.set(title=f"{context}: {title}", xlabel="Least depth")
            axes.set_ylim(bottom=0)
        _lines(spread, errors, "error", "share", colours)
        spread.set(title=f"{context}: share of covered sites", xlabel="Estimate minus truth")
        spread.set_yscale("log")
        _plain_ticks(spread.yaxis)
    return figure


def _dmrs(tables: Tables, colours: dict[str, str]) -> Figure:
    figure, panels = _grid(2, 2)
    true_dmrs = max(tables["summary"]["true_dmrs"])
    # Far down a long list, calls only hit by chance.
    ranks = tables["ranks"].filter(pl.col("calls") <= max(3 * true_dmrs, 100))
    for axes, (column, title) in zip(panels.flat, _OVERLAP_TITLES.items(), strict=True):
        _lines(axes, ranks, "calls", column, colours)
        axes.set(title=title, xlabel="Calls, best first", ylabel="True DMRs recovered")
        axes.set_ylim(0, max(true_dmrs, 1) * 1.03)
    return figure


def _roc(tables: Tables, colours: dict[str, str]) -> Figure:
    figure, (panels,) = _grid(1, 2)
    curves = tables["roc"].with_columns(false=1 - pl.col("specificity"))
    for axes, (definition, title) in zip(panels, _DEFINITION_TITLES.items(), strict=True):
        axes.axvline(0.05, color=FAINT)
        _lines(axes, curves.filter(definition=definition), "false", "sensitivity", colours)
        axes.set(title=title, xlabel="1 - specificity", ylabel="Sensitivity", ylim=(0, 1.02))
    return figure


def _against_random(
    axes: Axes, names: pl.Series, seen: pl.Series, random: pl.Series, qvalue: pl.Series
) -> None:
    rows = np.arange(names.len())
    has_random = random.is_not_null().any()
    bars = axes.barh(rows - 0.2 * has_random, seen.fill_nan(0), 0.4, label="DMRs")
    axes.bar_label(bars, ["*" if it else "" for it in qvalue <= 0.05], padding=2)
    if has_random:
        axes.barh(rows + 0.2, random, 0.4, color=MUTED, label="Matched places")
        if not axes.figure.legends:
            axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower left", ncols=2)
    axes.set_yticks(rows, [it if len(it) <= 24 else f"{it[:8]}…{it[-15:]}" for it in names])
    axes.invert_yaxis()
    axes.margins(x=0.08)


def _features(axes: Axes, table: pl.DataFrame) -> None:
    _against_random(axes, *table.head(_MOST_BARS)["class", "share", "random", "qvalue"])
    marks = " (* q ≤ 0.05)" * bool((table["qvalue"] <= 0.05).any())
    axes.set(title="Where the DMRs lie", xlabel=f"Share of DMRs{marks}")


def _gene_sets(axes: Axes, table: pl.DataFrame) -> None:
    best = table.head(_MOST_BARS // 2).with_columns(pl.col("with_dmr").cast(pl.Float64))
    _against_random(axes, *best["set", "with_dmr", "expected", "qvalue"])
    marks = " (* q ≤ 0.05)" * bool((best["qvalue"] <= 0.05).any())
    axes.set(title="The leading gene sets", xlabel=f"Genes with a DMR{marks}")


def _tss_odds(axes: Axes, table: pl.DataFrame) -> None:
    band = table["top"], table["random_low"], table["random_high"]
    axes.plot(table["top"], table["log2_odds_ratio"], "o-", markersize=3, label="DMRs")
    axes.fill_between(*band, color=FAINT, label="At random (95%)")
    _by_top(axes, "DMRs near changed genes' TSSs", "log2 odds ratio")


def _by_top(axes: Axes, title: str, measure: str) -> None:
    axes.set(title=title, xlabel="Top DMRs", ylabel=measure, xscale="log")
    _plain_ticks(axes.xaxis)
    axes.legend()


def _agreement(what: str) -> Callable[[Axes, pl.DataFrame], None]:
    def draw(axes: Axes, table: pl.DataFrame) -> None:
        axes.plot(
            table["top"], table["with_dmr"], "o-", color=PALETTE[0], markersize=3, label="DMRs"
        )
        axes.plot(
            table["top"], table["random"], "o--", color=MUTED, markersize=3, label="At random"
        )
        _by_top(axes, f"{what} with a DMR", what)

    return draw


_EVALUATIONS = {"mapq": _placements, "depths": _levels, "ranks": _dmrs, "roc": _roc}
_ANNOTATIONS = {
    "features": _features,
    "gene_sets": _gene_sets,
    "tss_odds": _tss_odds,
    "expression": _agreement("Changed genes"),
    "peaks": _agreement("Differential peaks"),
}
