"""A partition's smoothed levels, at the sites that pass the coverage filter."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Float32s, Int64s
from brimstone.core.files import atomic_output
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.pooling import GroupSums, load_batches, membership
from brimstone.methylome.cohort import Cohort, Partition
from brimstone.smooth.curve import fit_curve
from brimstone.study.design import Design


class Smoothed(NamedTuple):
    position: Int64s
    levels: Float32s  # samples by sites; NaN where a sample has no reads nearby
    depths: Float32s  # groups by sites: the mean coverage of a sample

    def save(self, path: Path) -> None:
        with atomic_output(path) as unfinished, unfinished.open("wb") as stream:
            for array in self:
                np.save(stream, array)

    @classmethod
    def load(cls, path: Path) -> "Smoothed":
        with path.open("rb") as stream:
            return cls(*(np.load(stream) for _ in cls._fields))


def smooth_partition(
    cohort: Cohort, design: Design, settings: BSmoothSettings, partition: Partition
) -> Smoothed:
    """Smooth each sample over all of its sites, and only then filter them, as the paper does."""
    members = membership(design)
    sizes = members.sum(axis=1)[:, None]
    totals = GroupSums(2, members)
    curves = []
    for batch, counts in load_batches(cohort, partition):
        deep_enough = counts.coverage >= settings.min_coverage
        totals.add(batch, counts.position, counts.coverage, deep_enough)
        for methylated, coverage in zip(counts.methylated.T, counts.coverage.T, strict=True):
            curves.append(fit_curve(counts.position, methylated, coverage, settings))
    reads, deep_samples = totals.sums
    kept = (deep_samples >= np.minimum(sizes, settings.min_samples)).all(axis=0)
    position = totals.position[kept]
    levels = np.empty((len(curves), len(position)), np.float32)
    for row, curve in zip(levels, curves, strict=True):
        row[:] = curve.levels(position)
    return Smoothed(position, levels, (reads[:, kept] / sizes).astype(np.float32))
