"""One of a sample's count files as a store, and the ranges in which such files are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.counts.batches import grouped
from brimstone.counts.sites import SiteBlock
from brimstone.counts.store import Store
from brimstone.genome.reference import LONGEST_CONTIG


class Partition(NamedTuple):
    chrom: str
    start: int
    end: int


class Ranges(NamedTuple):
    """Partitions by columns. Sites that are read from them have keys that number the range."""

    chroms: Sequence[str]
    start: Int64s
    end: Int64s

    @classmethod
    def of(cls, partitions: Sequence[Partition]) -> "Ranges":
        chroms, *edges = zip(*partitions, strict=True)
        return cls(chroms, *np.clip(edges, 0, LONGEST_CONTIG))

    def widened(self, before: int, after: int) -> "Ranges":
        return Ranges(self.chroms, self.start - before, self.end + after)


@dataclass(frozen=True)
class StoredFile:
    """A store seen in one context. Its methods take and give the cohort's names of contigs."""

    sample: str
    source: Path  # as the user knows it
    store: Store
    context: int
    own_names: dict[str, str] = field(default_factory=dict)  # where the store's differ
    lacks_strands: bool = False

    def totals(self) -> pl.DataFrame:
        """For each contig: chrom, sites, methylated, coverage and sample."""
        sites, methylated, coverage = self.store.totals[:, self.context].T
        chrom = pl.Series(list(self.store.contigs), dtype=pl.String)
        chrom = chrom.replace({own: name for name, own in self.own_names.items()})
        columns = {"chrom": chrom, "sites": sites, "methylated": methylated, "coverage": coverage}
        return pl.DataFrame(columns).with_columns(sample=pl.lit(self.sample))

    def has_sites(self) -> bool:
        return bool(self.store.totals[:, self.context].any())

    def read(self, ranges: Ranges, any_context: bool = False) -> SiteBlock:
        context = None if any_context else self.context
        return self.store.read(self._numbers(ranges.chroms), ranges.start, ranges.end, context)

    def rows(self, chroms: Sequence[str]) -> Int64s:
        return self._look_up(self.store.rows, chroms)

    def ends(self, chroms: Sequence[str]) -> Int64s:
        return self._look_up(self.store.ends, chroms)

    def cuts(self, chrom: str, rows: int) -> list[int]:
        (number,) = self._numbers([chrom])
        return self.store.cuts(number, rows) if number >= 0 else []

    def _look_up(self, by_contig: Int64s, chroms: Sequence[str]) -> Int64s:
        numbers, values = self._numbers(chroms), np.zeros(len(chroms), np.int64)
        values[numbers >= 0] = by_contig[numbers[numbers >= 0]]
        return values

    def _numbers(self, chroms: Sequence[str]) -> Int64s:
        """The store's number for each contig, or -1."""
        own = map(self.own_names.get, chroms, chroms)
        return np.array([self.store.contigs.get(name, -1) for name in own], np.int64)


def common_windows(files: Sequence[StoredFile], chrom: str, rows: int) -> list[Partition]:
    """Ranges that cover a contig, each with about so many rows of the file that has most."""
    cuts = max((file.cuts(chrom, rows) for file in files), key=len)
    return [Partition(chrom, *ends) for ends in pairwise([0, *cuts, LONGEST_CONTIG])]


def in_windows(files: Sequence[StoredFile], contigs: Sequence[str], rows: int) -> list[Ranges]:
    """All of some contigs, about so many rows at a time: a part of one, or many small ones."""
    windows: list[tuple[Partition, int]] = []
    sizes = np.max([file.rows(contigs) for file in files], axis=0).tolist()
    for chrom, size in zip(contigs, sizes, strict=True):
        if size > rows:
            windows += ((window, size) for window in common_windows(files, chrom, rows))
        else:
            windows.append((Partition(chrom, 0, LONGEST_CONTIG), size))
    return list(map(Ranges.of, grouped(windows, rows)))
