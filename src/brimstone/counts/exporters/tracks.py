"""Writes bigWig tracks of methylation and depth for genome browsers."""

import errno
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from brimstone.core.files import StrPath, atomic_output
from brimstone.core.progress import warn
from brimstone.counts.batches import in_batches
from brimstone.counts.exporters.text_formats import END, PERCENT
from brimstone.counts.sites import SiteBlock, context_codes, keep_contexts
from brimstone.counts.store import Store, as_frame, open_store
from brimstone.counts.strands import merge_strands
from brimstone.genome.reference import Reference

MOST_CONTIGS = 65_535  # pybigtools counts them in 16 bits, and wraps past that
_BATCH_ROWS = 1 << 16
_MAGIC = bytes.fromhex("26fc8f88")  # written last, at both ends of a bigWig


def write_tracks(
    store: StrPath,
    level_path: StrPath,
    depth_path: StrPath,
    *,
    reference: Reference | None = None,
    context: str = "CG",
) -> None:
    """Write a store's percent methylation and depth in one context, a CpG's strands pooled."""
    opened, codes = open_store(store), context_codes([context])
    lengths = contig_lengths(opened, reference)
    if len(lengths) > MOST_CONTIGS:
        warn(f"The tracks of {Path(store).name} show only the longest {MOST_CONTIGS:,} contigs.")
        lengths = dict(Counter(lengths).most_common(MOST_CONTIGS))
    depth = pl.col("methylated") + pl.col("unmethylated")
    for path, value in ((level_path, PERCENT), (depth_path, depth)):
        blocks = (keep_contexts(it, codes) for it in opened.blocks() if it.chrom in lengths)
        with atomic_output(path) as unfinished:
            write_bigwig(merge_strands(blocks), unfinished, lengths, value)


def contig_lengths(store: Store, reference: Reference | None) -> dict[str, int]:
    """Lengths from the reference or the store, or else just enough to hold the last site."""
    known = dict(zip(reference.names, reference.lengths, strict=True)) if reference else {}
    return {
        name: int(known.get(name) or store.lengths[number] or store.ends[number])
        for name, number in store.contigs.items()
    }


def write_bigwig(
    blocks: Iterable[SiteBlock], path: Path, lengths: dict[str, int], value: pl.Expr
) -> None:
    """Write a value for each site."""
    import pybigtools

    failures: list[BaseException] = []

    def batches() -> Iterator[Iterable[tuple[str, int, int, float]]]:
        try:
            for batch in in_batches(blocks, _BATCH_ROWS):
                rows = as_frame(batch).select("chrom", "start", END, value.cast(pl.Float64))
                yield zip(*(column.to_list() for column in rows), strict=True)
        except BaseException as error:  # pybigtools would print it and finish the file.
            failures.append(error)

    # pybigtools leaves a broken file if it gets no interval, but takes one of no bases.
    lengths, intervals = lengths or {"none": 1}, chain.from_iterable(batches())
    first = next(intervals, (next(iter(lengths)), 0, 0, 0.0))
    try:
        pybigtools.open(str(path), "w").write(lengths, chain([first], intervals))
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Some failed writes end so.
            _check_whole(path)
        raise
    if failures:
        raise failures[0]
    _check_whole(path)


def _check_whole(path: Path) -> None:
    """pybigtools only prints a failure to write the file, or its own temporary ones."""
    with path.open("rb") as stream:
        start = stream.read(len(_MAGIC))
        stream.seek(max(path.stat().st_size - len(_MAGIC), 0))
        if not start == stream.read() == _MAGIC:
            places = f"beside it or in {tempfile.gettempdir()}"
            raise OSError(
                errno.ENOSPC, f"{path.name} was cut short, likely for want of space {places}"
            )
