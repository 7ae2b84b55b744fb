"""Writes a Parquet file from a stream of frames, in bounded memory."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from brimstone.core.files import scratch_folder

_GROUP_ROWS = 1 << 16
_PART_BYTES = 1 << 25
_RUN_QUERY = "import sys, polars; polars.LazyFrame.deserialize(sys.stdin.buffer).collect()"


def scan_file(*paths: Path) -> pl.LazyFrame:
    """Scan a Parquet file, or its parts, whatever characters their paths have."""
    return pl.scan_parquet([it.absolute() for it in paths], glob=False, hive_partitioning=False)


def write_parquet(
    frames: Iterable[pl.DataFrame],
    path: Path,
    schema: pl.Schema,
    metadata: Callable[[], dict[str, str]],
) -> None:
    """Write frames in turn. `metadata` is called after the last, so it may describe them all."""
    # Polars can't append, so a large file waits on disk in parts, which are then copied in one go.
    with scratch_folder(path.parent) as folder:
        parts: list[Path] = []
        held, size = [pl.DataFrame(schema=schema)], 0.0

        def spill() -> None:
            parts.append(folder / f"{len(parts)}.parquet")
            pl.concat(held).write_parquet(
                parts[-1], compression="lz4", statistics=False, row_group_size=_GROUP_ROWS
            )
            held.clear()

        for frame in frames:
            if size > _PART_BYTES:
                spill()
                size = 0
            held.append(frame)
            size += frame.estimated_size()
        if parts:
            spill()
        rows = scan_file(*parts) if parts else pl.concat(held).lazy()
        query = rows.sink_parquet(
            path.absolute(),
            compression_level=1,
            row_group_size=_GROUP_ROWS,
            metadata=metadata(),
            lazy=True,
        )
        if parts:
            _run_on_one_thread(query, path)
        else:
            query.collect()


def _run_on_one_thread(query: pl.LazyFrame, path: Path) -> None:
    """Polars reads ahead by 15 MB for each of its threads, whose number a process can't lower."""
    child = subprocess.run(
        [sys.executable, "-P", "-c", _RUN_QUERY],
        input=query.serialize(),
        env=os.environ | {"POLARS_MAX_THREADS": "1"},
        capture_output=True,
        check=False,
    )
    if child.returncode:
        complaint = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(f"{path.name} could not be written ({complaint or 'the writer was killed'})")
