"""Writes a Parquet file from a stream of frames, in bounded memory."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from brimstone.core.files import scratch_folder

_GROUP_ROWS = 1 << 16
_PART_BYTES = 1 << 25


def scan_file(path: Path) -> pl.LazyFrame:
    """Scan one Parquet file, whatever characters its path has."""
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


def write_parquet(
    frames: Iterable[pl.DataFrame],
    path: Path,
    schema: pl.Schema,
    metadata: Callable[[], dict[str, str]],
) -> None:
    """Write frames in turn. `metadata` is called after the last, so it may describe them all."""
    # Polars can't append, so a large file waits on disk in parts, which are then copied in one go.
    with scratch_folder(path.parent) as folder:
        parts: list[pl.LazyFrame] = []
        held, size = [pl.DataFrame(schema=schema)], 0.0
        for frame in frames:
            if size > _PART_BYTES:
                part = folder / f"{len(parts)}.parquet"
                pl.concat(held).write_parquet(part, compression="lz4", statistics=False)
                parts.append(scan_file(part))
                held, size = [], 0
            held.append(frame)
            size += frame.estimated_size()
        pl.concat([*parts, pl.concat(held).lazy()]).sink_parquet(
            path, compression_level=1, row_group_size=_GROUP_ROWS, metadata=metadata()
        )
