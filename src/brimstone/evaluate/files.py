"""Writes what `evaluate` finds: OUT.tsv, and beside it OUT.NAME.tsv and OUT.png."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from brimstone.core.files import StrPath, check_output
from brimstone.core.progress import say
from brimstone.evaluate.scores import Evaluation
from brimstone.plots.evaluation import plot_evaluation, write_with_figure


def write_evaluation(
    score: Callable[[StrPath], Evaluation],
    results: Sequence[StrPath],
    output: StrPath,
    other_inputs: Sequence[StrPath] = (),
) -> pl.DataFrame:
    """Score the result of each of several tools, side by side. Returns a row for each."""
    inputs = [*results, *other_inputs]
    check_output(output, inputs)
    names = [Path(result).name for result in results]
    tools = names if len(set(names)) == len(names) else map(str, results)
    parts: dict[str, list[pl.DataFrame]] = {}
    for tool, result in zip(tools, results, strict=True):
        figures, tables = score(result)
        say("\n  ".join([tool, *(f"{name}: {_shown(value)}" for name, value in figures.items())]))
        for name, table in {"summary": pl.DataFrame([figures]), **tables}.items():
            parts.setdefault(name, []).append(table.select(pl.lit(tool).alias("tool"), pl.all()))
    joined = {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in parts.items()}
    figure = plot_evaluation(joined)
    summary = joined.pop("summary")
    write_with_figure(summary, joined, figure, Path(output), inputs)
    return summary


def _shown(value: float | None) -> str:
    if value is None:
        return "NA"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
