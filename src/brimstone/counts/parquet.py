"""Reads Parquet files, and writes one from a stream of frames."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

_GROUP_ROWS = 1 << 16


def scan_file(path: Path) -> pl.LazyFrame:
    """Scan a Parquet file, whatever characters its path has."""
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def write_parquet(
    frames: Iterable[pl.DataFrame],
    path: Path,
    schema: pl.Schema,
    metadata: Callable[[], dict[str, str]],
) -> None:
    """Write frames in turn. `metadata` is called after the last, so it may describe them all."""
    from pyarrow.parquet import ParquetWriter

    columns = pl.DataFrame(schema=schema).to_arrow().schema
    repeating = [name for name in schema if name not in ("start", "end")]
    with (
        path.open("wb") as stream,
        ParquetWriter(stream, columns, compression="zstd", use_dictionary=repeating) as writer,
    ):
        for frame in frames:
            writer.write_table(frame.to_arrow(), _GROUP_ROWS)
        writer.add_key_value_metadata(metadata())
