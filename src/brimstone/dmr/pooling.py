"""Sums over samples at each site, taken a sample at a time so that cohorts of any size fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Floats, Int64s, UInt32s
from brimstone.core.errors import OptionError
from brimstone.counts.cohort import Cohort, Shard
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.axis import Axis, Runs, end_to_end
from brimstone.dmr.regions import by_group, directions
from brimstone.study.design import Design

POOLING_NOTE = (
    "Replicates were pooled, so a region may reflect one individual and not its group. "
    "The default method allows for variation between individuals."
)


class GroupSums:
    """Running sums of two quantities, at the sites that any sample so far covers."""

    def __init__(self, design: Design) -> None:
        self._groups = design.membership.argmax(axis=0)
        self.coordinate: Int64s = np.empty(0, np.int64)
        self.sums: Int64s = np.zeros((2, len(design.membership), 0), np.int64)  # by group and site

    def add(self, sample: int, coordinate: Int64s, *quantities: UInt32s | Bools) -> None:
        """Add one sample's quantities, each a single column."""
        rows = np.searchsorted(self.coordinate, coordinate)
        if (is_new := np.append(self.coordinate, -1)[rows] != coordinate).any():
            self.coordinate = np.insert(self.coordinate, rows[is_new], coordinate[is_new])
            self.sums = np.insert(self.sums, rows[is_new], 0, axis=2)
            rows += np.cumsum(is_new) - is_new
        for total, values in zip(self.sums[:, self._groups[sample]], quantities, strict=True):
            total[rows] += values[:, 0]


def each_sample(cohort: Cohort, shard: Shard) -> Iterator[list[SiteCounts]]:
    """A shard's partitions, loaded for one sample after another."""
    return (cohort.select([sample]).load_all(shard.partitions) for sample in cohort.samples)


class Pooled(NamedTuple):
    """Counts at the sites that both groups cover, in two rows: the control, then the case."""

    axis: Axis
    methylated: Int64s
    coverage: Int64s

    def regions(
        self, runs: Runs, sign: Floats, design: Design, context: str, **columns: Any
    ) -> pl.DataFrame:
        """The runs as a table, in the genome's order."""
        levels = runs.mean(self.methylated / self.coverage)
        depths = runs.mean(self.coverage) / design.membership.sum(axis=1)[:, None]
        table = self.axis.locate(
            runs,
            context,
            sites=runs.sites,
            difference=levels[1] - levels[0],
            **columns,
            direction=directions(sign),
            **by_group("level", design, levels),
            **by_group("depth", design, depths),
        )
        return table[np.argsort(runs.first, kind="stable")]

    def sites(self, design: Design, context: str, **columns: Any) -> pl.DataFrame:
        levels = self.methylated / self.coverage
        return self.axis.locate(
            Runs.of_single_sites(len(self.axis)),
            context,
            difference=levels[1] - levels[0],
            **columns,
            **by_group("level", design, levels),
            **by_group("coverage", design, self.coverage),
        )


def pool_groups(cohort: Cohort, design: Design, shard: Shard) -> Pooled:
    totals = GroupSums(design)
    for sample, parts in enumerate(each_sample(cohort, shard)):
        totals.add(sample, *end_to_end(parts))
    shared = totals.sums[1].all(axis=0)
    axis = Axis(shard.chroms, totals.coordinate[shared])
    return Pooled(axis, *totals.sums.compress(shared, axis=-1))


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
