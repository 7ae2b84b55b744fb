"""Sorts a table's rows by their `key` in bounded memory, whatever their order."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.counts.parquet import scan_file

RUN_ROWS = 1 << 20
_MARKS_PER_RUN = 256


class Run(NamedTuple):
    """Sorted rows, with the key of every `step`th one."""

    rows: pl.LazyFrame
    marks: Int64s
    step: int
    last_key: int


def sort_into_runs(frames: Iterable[pl.DataFrame], folder: Path) -> list[Run]:
    """Sort the rows in runs. All but the last run wait on disk."""
    runs: list[Run] = []
    held: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        if rows >= RUN_ROWS:
            runs.append(_make_run(held, folder / f"{len(runs)}.parquet"))
            held, rows = [], 0
        held.append(frame)
        rows += frame.height
    return [*runs, _make_run(held, None)] if rows else runs


def _make_run(frames: list[pl.DataFrame], file: Path | None) -> Run:
    rows = _sorted(pl.concat(frames))
    step = max(RUN_ROWS // _MARKS_PER_RUN, 1)
    marks, last_key = rows["key"].gather_every(step).to_numpy(), rows["key"][-1]
    if file is None:
        return Run(rows.lazy(), marks, step, last_key)
    rows.write_parquet(file, compression="lz4", statistics=False, row_group_size=1 << 15)
    return Run(scan_file(file), marks, step, last_key)


def merge_runs(runs: list[Run]) -> Iterator[pl.DataFrame]:
    """All rows in order, about a run's worth at a time. Rows of one key stay together, in order."""
    if not runs:
        return
    marks = np.sort(np.concat([run.marks for run in runs]))
    cuts = np.unique(marks[::_MARKS_PER_RUN]).tolist()
    ends = [*cuts[1:], max(run.last_key for run in runs) + 1]
    for start, end in zip(cuts, ends, strict=True):
        reached = [run for run in runs if run.marks[0] < end and run.last_key >= start]
        yield _sorted(pl.concat([_between(run, start, end) for run in reached]))


def _between(run: Run, start: int, end: int) -> pl.DataFrame:
    first, last = np.searchsorted(run.marks, [start, end]).tolist()
    first = max(first - 1, 0)
    rows = run.rows.slice(first * run.step, (last - first) * run.step).collect()
    low, high = rows["key"].search_sorted(pl.Series([start, end]), "left")
    return rows.slice(low, high - low)


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    return rows if rows["key"].is_sorted() else rows.sort("key", maintain_order=True)
