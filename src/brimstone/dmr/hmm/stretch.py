"""Parts of the genome laid end to end on one axis, so that tiny contigs are handled in bulk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.methylome.sites import SiteCounts

# Each part starts this far after the last, which no memory or correlation survives.
_PART_SPACING = 1 << 40
_MOST_WINDOWS = 10_000
_LOCUS, _HALF_ENOUGH_LOCI = 10_000, 30  # bases; loci


class Runs(NamedTuple):
    """Runs of sites, from `first` up to but not including `stop`."""

    first: Int64s
    stop: Int64s

    def take(self, chosen: Bools | Int64s) -> "Runs":
        return Runs(self.first[chosen], self.stop[chosen])


@dataclass(frozen=True, eq=False)
class Stretch:
    """Sites that two or more samples cover. Matrices are sites by samples."""

    chroms: tuple[str, ...]  # of each part
    coordinate: Int64s
    owned: Bools  # False in the margins, which neighbouring stretches report
    coverage: Floats
    level: Floats  # 0 where there is no coverage

    @classmethod
    def join(cls, parts: Sequence[SiteCounts], owned: Sequence[Bools]) -> "Stretch":
        coverage = np.concatenate([part.coverage for part in parts])
        kept = np.count_nonzero(coverage, axis=1) >= 2
        methylated = np.concatenate([part.methylated for part in parts])[kept]
        coordinate = [part.position + number * _PART_SPACING for number, part in enumerate(parts)]
        return cls(
            tuple(part.chrom for part in parts),
            np.concatenate(coordinate)[kept],
            np.concatenate(owned)[kept],
            coverage[kept].astype(float),
            methylated / np.maximum(coverage[kept], 1).astype(float),
        )

    def __len__(self) -> int:
        return len(self.coordinate)

    def part(self, sites: slice) -> "Stretch":
        coverage, level = self.coverage[sites], self.level[sites]
        return Stretch(self.chroms, self.coordinate[sites], self.owned[sites], coverage, level)

    @cached_property
    def pooled(self) -> Floats:
        """Each site's level over all reads. It ignores the groups, so decoys share it."""
        return np.einsum("ij,ij->i", self.level, self.coverage) / self.reads

    @cached_property
    def reads(self) -> Floats:
        return self.coverage.sum(axis=1)

    @cached_property
    def spread(self) -> Floats:
        """The variance of one read, p(1 - p), kept off zero by Jeffreys' prior.

        Counts near 0 and 1 are skewed, so a shallow sample's stray reads would look too sure by
        the level of the deep ones. Weighing samples by the root of their depth undoes that.
        """
        root = np.sqrt(self.coverage)
        level = np.einsum("ij,ij->i", self.level, root) / root.sum(axis=1)
        level = (level * self.reads + 0.5) / (self.reads + 1)
        return level * (1 - level)

    @cached_property
    def deviation(self) -> Floats:
        """Levels about their site's mean, so that samples covering different sites compare."""
        return self.level - self.pooled[:, None]

    @cached_property
    def breadth(self) -> float:
        """From 0 to 1: how far the loci are enough to tell what is usual from what is local."""
        loci = len(np.unique(self.coordinate // _LOCUS))
        return loci / (loci + _HALF_ENOUGH_LOCI)

    def shifted(self, shifts: Floats) -> Floats:
        """The deviations less each sample's shift, which is on the logit scale."""
        return self.deviation - np.outer(self.spread, shifts)

    def windows(self, sites: int, max_gap: int) -> Runs:
        """Evenly spaced runs of so many sites: what regions are like when nobody chose them."""
        index = np.arange(len(self))
        opens = np.diff(self.coordinate, prepend=-max_gap - 1) > max_gap
        first = index[(index - np.maximum.accumulate(index * opens)) % sites == 0]
        runs = Runs(first, np.append(first[1:], len(self)))
        # Short ones count too, or a panel of amplicons would have none.
        full = np.flatnonzero(4 * (runs.stop - runs.first) > sites)
        return runs.take(full[:: len(full) // _MOST_WINDOWS + 1])

    def mean_level(self, runs: Runs) -> Floats:
        totals = np.append(0, np.cumsum(self.pooled))
        return (totals[runs.stop] - totals[runs.first]) / np.maximum(runs.stop - runs.first, 1)

    def locate(self, runs: Runs, site_width: int) -> pl.DataFrame:
        """The chrom, start and end of runs of sites."""
        part, start = np.divmod(self.coordinate[runs.first], _PART_SPACING)
        end = self.coordinate[runs.stop - 1] % _PART_SPACING + site_width
        chrom = pl.Series(self.chroms, dtype=pl.String).gather(part)
        return pl.DataFrame({"chrom": chrom, "start": start, "end": end})

    def first_site_from(self, part: Int64s, position: Int64s) -> Int64s:
        position = np.minimum(position, _PART_SPACING - 1)
        return np.searchsorted(self.coordinate, part * _PART_SPACING + position)
