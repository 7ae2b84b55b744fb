"""A shard's partitions laid end to end on one axis, so that tiny contigs are handled in bulk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brimstone.core.arrays import Bools, Floats, Int64s, UInt32s
from brimstone.counts.sites import SiteCounts
from brimstone.genome.contexts import site_width
from brimstone.genome.loci import (
    POSITION_MASK,
    by_contig,
    contig_of,
    on_each_contig,
    position_of,
    to_loci,
)
from brimstone.genome.reference import LONGEST_CONTIG


class Runs(NamedTuple):
    """Runs of sites, from `first` up to but not including `stop`."""

    first: Int64s
    stop: Int64s

    @classmethod
    def of_single_sites(cls, sites: int) -> "Runs":
        return cls(np.arange(sites), np.arange(1, sites + 1))

    @property
    def sites(self) -> Int64s:
        return self.stop - self.first

    def take(self, chosen: Bools | Int64s) -> "Runs":
        return Runs(self.first[chosen], self.stop[chosen])

    def sum(self, values: NDArray[Any]) -> Floats:
        return self._reduce(np.add, values)

    def mean(self, values: NDArray[Any]) -> Floats:
        return self.sum(values) / self.sites

    def max(self, values: NDArray[Any]) -> Floats:
        return self._reduce(np.maximum, values)

    def _reduce(self, operation: np.ufunc, values: NDArray[Any]) -> Floats:
        """One value for each run, none of which is empty. Sites lie along the last axis."""
        offsets = np.cumsum(self.sites) - self.sites
        rows = np.arange(self.sites.sum()) + np.repeat(self.first - offsets, self.sites)
        return operation.reduceat(values[..., rows], offsets, axis=-1, dtype=float)


@dataclass(frozen=True, eq=False)
class Axis:
    """Sites in order, on one or more parts of the genome."""

    chroms: tuple[str, ...]  # of each part
    coordinate: Int64s  # loci, in which each part is a contig

    def __len__(self) -> int:
        return len(self.coordinate)

    def position(self, sites: slice | Int64s) -> Int64s:
        """Where some sites are on their own contigs."""
        return position_of(self.coordinate[sites])

    def first_site_from(self, part: Int64s, position: Int64s) -> Int64s:
        return np.searchsorted(self.coordinate, to_loci(part, position))

    def parts(self) -> list[slice]:
        """The sites of each part, which may have none."""
        starts = on_each_contig(np.zeros(len(self.chroms) + 1, np.int64))
        edges = np.searchsorted(self.coordinate, starts).tolist()
        return list(map(slice, edges, edges[1:]))

    def clusters(self, gap: int) -> Iterator[slice]:
        """The runs of sites in which no step is longer than `gap`."""
        firsts = np.flatnonzero(after_gaps(self.coordinate, gap)).tolist()
        return map(slice, firsts, [*firsts[1:], len(self)])

    def locate(self, runs: Runs, context: str, /, **columns: Any) -> pl.DataFrame:
        """The chrom, start and end of runs of sites, with further columns."""
        part = contig_of(self.coordinate[runs.first])
        places = {
            "chrom": pl.Series(self.chroms, dtype=pl.String).gather(part),
            "start": self.position(runs.first),
            "end": self.position(runs.stop - 1) + site_width(context),
        }
        return pl.DataFrame(places | columns, nan_to_null=True)


def end_to_end(parts: Sequence[SiteCounts]) -> tuple[Int64s, UInt32s, UInt32s]:
    """The coordinates of the parts' sites, with their methylated reads and their coverage."""
    _, positions, methylated, coverage = zip(*parts, strict=True)
    sizes = np.array(list(map(len, positions)))
    loci = by_contig(np.arange(len(parts)), sizes, np.concatenate(positions))
    return loci, np.concatenate(methylated), np.concatenate(coverage)


def after_gaps(coordinate: Int64s, gap: int) -> Bools:
    """Which sites lie more than `gap` bases after the one before, or are the first of a part."""
    return np.diff(coordinate, prepend=-POSITION_MASK) > min(gap, LONGEST_CONTIG)
