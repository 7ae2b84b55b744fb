"""Turns loci into the first columns of a table, and holds tables' parts until they are written."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import polars as pl
from isal import igzip

from brimstone.core.arrays import Int8s, Int64s, UInt8s
from brimstone.genome.contexts import EVERY_CONTEXT, TOP
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK

Part = TypeVar("Part")


def locate(locus: Int64s, strand: Int8s, context: UInt8s, names: pl.Series) -> pl.DataFrame:
    """The columns chrom, start (0-based), strand and context."""
    return pl.DataFrame(
        {
            "chrom": names.gather(locus >> CONTIG_SHIFT),
            "start": locus & POSITION_MASK,
            "strand": spell(strand == TOP, "-+"),
            "context": spell(context, EVERY_CONTEXT),
        }
    )


def spell(codes: np.ndarray, words: str | tuple[str, ...]) -> pl.Series:
    return pl.Series(list(words), dtype=pl.String).gather(codes.astype(np.uint32))


class Spool(Generic[Part]):
    """A list kept in a scratch file."""

    def __init__(self, path: Path) -> None:
        self._path, self._parts = path, 0
        path.write_bytes(b"")

    def append(self, part: Part) -> None:
        with self._path.open("ab") as stream:
            stream.write(igzip.compress(pickle.dumps(part), compresslevel=1))
        self._parts += 1

    def __iter__(self) -> Iterator[Part]:
        with igzip.open(self._path) as stream:
            for _ in range(self._parts):
                yield pickle.load(stream)
