"""Writes a Parquet file from a stream of frames, in bounded memory."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from brimstone.core.files import scratch_folder


def write_parquet(
    frames: Iterable[pl.DataFrame],
    path: Path,
    schema: pl.Schema,
    group_rows: int,
    metadata: Callable[[], dict[str, str]],
) -> None:
    """Write frames in turn. `metadata` is called after the last, so it may describe them all."""
    # Polars can't append, so all frames but the last wait on disk and are then copied in one go.
    with scratch_folder(path.parent) as folder:
        parts: list[pl.LazyFrame] = []
        last = pl.DataFrame(schema=schema)
        for frame in frames:
            if last.height:
                part = folder / f"{len(parts)}.parquet"
                last.write_parquet(part, compression="lz4", statistics=False)
                parts.append(pl.scan_parquet(part, glob=False, hive_partitioning=False))
            last = frame
        pl.concat([*parts, last.lazy()]).sink_parquet(
            path, compression_level=1, row_group_size=group_rows, metadata=metadata()
        )
