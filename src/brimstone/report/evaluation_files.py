"""Writes what `evaluate` and `annotate` find: OUT.tsv, and beside it OUT.NAME.tsv and OUT.png."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from brimstone.annotate.pipeline import AnnotationSettings, annotate_dmrs
from brimstone.core.files import StrPath, atomic_output, check_output
from brimstone.core.progress import say
from brimstone.evaluate.scores import Evaluation
from brimstone.formats.tables import write_table
from brimstone.plots.evaluation import Tables, plot_annotation, plot_evaluation
from brimstone.plots.style import save_figure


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
    _write_all(summary, joined, figure, Path(output), inputs)
    return summary


def write_annotation(dmrs: StrPath, output: StrPath, **options: Any) -> pl.DataFrame:
    """Annotate a table of DMRs. The options are the fields of `AnnotationSettings`."""
    inputs = [dmrs, *AnnotationSettings(**options).input_files()]
    check_output(output, inputs)
    annotated, tables = annotate_dmrs(dmrs, **options)
    _write_all(annotated, tables, plot_annotation(tables) if tables else None, Path(output), inputs)
    return annotated


def _write_all(
    main: pl.DataFrame,
    tables: Tables,
    figure: Figure | None,
    output: Path,
    inputs: Sequence[StrPath],
) -> None:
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


def _shown(value: float | None) -> str:
    if value is None:
        return "NA"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
