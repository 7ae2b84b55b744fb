"""Sums over samples at each site, taken a few samples at a time so that cohorts of any size fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.errors import OptionError
from brimstone.dmr.regions import Spans, by_group, directions, located
from brimstone.genome.contexts import site_width
from brimstone.methylome.cohort import Cohort, Partition
from brimstone.methylome.sites import SiteCounts
from brimstone.study.design import Design

_SAMPLES_AT_ONCE = 8

POOLING_NOTE = (
    "Replicates were pooled, so a region may reflect one individual and not its group. "
    "The default method allows for variation between individuals."
)


def load_batches(cohort: Cohort, partition: Partition) -> Iterator[tuple[slice, SiteCounts]]:
    """A partition's counts in batches of samples, each with its place among the cohort's."""
    for first in range(0, len(cohort.samples), _SAMPLES_AT_ONCE):
        batch = slice(first, first + _SAMPLES_AT_ONCE)
        yield batch, cohort.select(cohort.samples[batch]).load(*partition)


class GroupSums:
    """Running sums, by quantity, group and site, over the sites of all batches so far."""

    def __init__(self, quantities: int, members: Bools) -> None:
        self.members = members  # groups by samples
        self.position: Int64s = np.empty(0, np.int64)
        self.sums: Int64s = np.zeros((quantities, len(members), 0), np.int64)

    def add(self, batch: slice, position: Int64s, *quantities: Any) -> None:
        """Add arrays of sites by samples."""
        rows = self._admit(position)
        for sums, values in zip(self.sums, quantities, strict=True):
            for group, members in enumerate(self.members[:, batch]):
                if members.any():
                    sums[group, rows] += sum(values[:, members].T, np.zeros(1, np.int64))

    def _admit(self, position: Int64s) -> Int64s:
        """Make room for new sites, and say where each of `position` now is."""
        merged = np.sort(np.concatenate([self.position, position]), kind="stable")
        merged = merged[np.diff(merged, prepend=-1) > 0]
        sums = np.zeros((*self.sums.shape[:2], len(merged)), np.int64)
        sums[..., np.searchsorted(merged, self.position)] = self.sums
        self.position, self.sums = merged, sums
        return np.searchsorted(merged, position)


def membership(design: Design) -> Bools:
    """Groups by samples, the control first. Under a continuous variable all form one group."""
    groups = [design.members(level) for level in design.levels]
    return np.array(groups or [np.ones(len(design.samples), bool)])


class Pooled(NamedTuple):
    """Counts at the sites that both groups cover, in two rows: the control, then the case."""

    chrom: str
    position: Int64s
    methylated: Int64s
    coverage: Int64s

    def regions(
        self, spans: Spans, sign: Floats, design: Design, context: str, **columns: Any
    ) -> pl.DataFrame:
        levels = spans.mean(self.methylated / self.coverage)
        depths = spans.mean(self.coverage) / membership(design).sum(axis=1)[:, None]
        return spans.table(
            self.chrom,
            self.position,
            context,
            difference=levels[1] - levels[0],
            **columns,
            direction=directions(sign),
            **by_group("level", design.levels, levels),
            **by_group("depth", design.levels, depths),
        )

    def sites(self, design: Design, context: str, **columns: Any) -> pl.DataFrame:
        levels = self.methylated / self.coverage
        columns = {
            "difference": levels[1] - levels[0],
            **columns,
            **by_group("level", design.levels, levels),
            **by_group("coverage", design.levels, self.coverage),
        }
        return located(self.chrom, self.position, self.position + site_width(context), columns)


def pool_groups(cohort: Cohort, design: Design, partition: Partition) -> Pooled:
    totals = GroupSums(2, membership(design))
    for batch, counts in load_batches(cohort, partition):
        totals.add(batch, counts.position, counts.methylated, counts.coverage)
    shared = totals.sums[1].all(axis=0)
    methylated, coverage = totals.sums.compress(shared, axis=-1)
    return Pooled(partition.chrom, totals.position[shared], methylated, coverage)


def check_poolable(method: str, design: Design) -> None:
    """Refuse what is lost when each group's counts are added up."""
    if design.variable or design.paired or design.covariates:
        raise OptionError(
            f"--method {method} pools each group, so it can't use pairs, covariates or a variable. "
            "Use --method brimstone or --method bsmooth, which can."
        )
    if design.case is None:
        raise OptionError(
            f"--method {method} compares two groups, and the sheet has {len(design.levels)}. "
            "Choose two with --contrast, or test all with --method brimstone or --method bsmooth."
        )
