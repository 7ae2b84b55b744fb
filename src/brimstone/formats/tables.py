"""Writes result tables, tab-separated with a header."""

from collections.abc import Iterable

import polars as pl
from xopen import xopen

from brimstone.core.files import StrPath, atomic_output

_ROWS_AT_ONCE = 200_000
# A lone sign is a strand, and no spreadsheet runs it.
_FORMULA = r"^([=@\t\r]|[+-].)"


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    names = pl.Series(frame.columns, dtype=pl.String).str.replace(_FORMULA, "'$1")
    guarded = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    return guarded.rename(dict(zip(frame.columns, names, strict=True)))


def without_guards(cells: pl.DataFrame) -> pl.DataFrame:
    """Undo `as_text`, except in a column's name that another column has already."""
    guarded = _FORMULA.replace("^", "^'")
    names = pl.Series(cells.columns, dtype=pl.String).str.replace(guarded, "$1")
    plain = {old: new for old, new in zip(cells.columns, names, strict=True) if new not in cells}
    return cells.with_columns(pl.col(pl.String).str.replace(guarded, "$1")).rename(plain)


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: StrPath) -> None:
    """Write a table, or its parts in turn, with six significant digits and NA for no value."""
    parts = [table] if isinstance(table, pl.DataFrame) else table
    rounded = pl.col(pl.Float32, pl.Float64).fill_nan(None).round_sig_figs(6)
    with atomic_output(path) as unfinished, xopen(unfinished, "wb", threads=0) as stream:
        slices = (
            part.slice(start, _ROWS_AT_ONCE)
            for part in parts
            for start in range(0, max(part.height, 1), _ROWS_AT_ONCE)
        )
        for number, part in enumerate(slices):
            # Given the stream, Polars would write to its descriptor and so skip the compression.
            text = as_text(part.with_columns(rounded)).write_csv(
                separator="\t", null_value="NA", include_header=number == 0
            )
            stream.write(text.encode())
