"""A shard's levels and coverage, as the default method sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.dmr.axis import Axis, Runs, after_gaps

_MOST_WINDOWS = 10_000
_LOCUS, _HALF_ENOUGH_LOCI = 10_000, 30  # bases; loci


@dataclass(frozen=True, eq=False)
class Stretch(Axis):
    """Sites that two or more samples cover. Matrices are sites by samples."""

    owned: Bools  # False in the margins, which neighbouring stretches report
    coverage: Floats
    level: Floats  # 0 where there is no coverage
    too_deep: int = 0  # owned sites that were left out of some sample, for this reason or the next
    contradictory: int = 0

    def take(self, sites: slice | Int64s) -> "Stretch":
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

    def windows(self, sites: int, max_gap: int) -> Runs:
        """Evenly spaced runs of so many sites: what regions are like when nobody chose them."""
        index = np.arange(len(self))
        opens = after_gaps(self.coordinate, max_gap)
        first = index[(index - np.maximum.accumulate(index * opens)) % sites == 0]
        runs = Runs(first, np.append(first[1:], len(self)))
        # Short ones count too, or a panel of amplicons would have none.
        full = np.flatnonzero(4 * runs.sites > sites)
        return runs.take(full[:: len(full) // _MOST_WINDOWS + 1])

    def mean_level(self, runs: Runs) -> Floats:
        totals = self._summed_levels
        return (totals[runs.stop] - totals[runs.first]) / np.maximum(runs.sites, 1)

    @cached_property
    def _summed_levels(self) -> Floats:
        return np.append(0, np.cumsum(self.pooled))
