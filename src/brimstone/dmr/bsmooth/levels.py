"""A shard's smoothed levels, at the sites that pass the coverage filter.

Smoothing takes all sites of one sample, and a test all samples at one site. So the levels pass
through a file, and memory doesn't grow with the samples.
"""

import pickle
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from brimstone.core.arrays import Float32s
from brimstone.core.files import atomic_output
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Axis, end_to_end
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.pooling import GroupSums, each_sample
from brimstone.smooth.curve import fit_curve
from brimstone.study.design import Design

_CELLS_AT_ONCE = 4_000_000  # a cell is one site in one sample


class Smoothed(NamedTuple):
    """A file from `smooth_shard`: these coordinates and depths, then each sample's levels."""

    axis: Axis
    depths: Float32s  # groups by sites: the mean coverage of a sample
    samples: int
    path: Path
    levels_start: int  # in bytes

    @classmethod
    def open(cls, path: Path, shard: Shard, samples: int) -> "Smoothed":
        with path.open("rb") as stream:
            axis = Axis(shard.chroms, np.load(stream))
            return cls(axis, np.load(stream), samples, path, stream.tell())

    def levels(self) -> Iterator[tuple[slice, Float32s]]:
        """Some sites at a time, as samples by sites. NaN where a sample has no reads nearby."""
        sites, step = len(self.axis), _CELLS_AT_ONCE // self.samples
        with self.path.open("rb") as stream:
            for first in range(0, sites, step):
                levels = np.empty((self.samples, min(step, sites - first)), np.float32)
                for sample, row in enumerate(levels):
                    stream.seek(self.levels_start + (sample * sites + first) * levels.itemsize)
                    stream.readinto(row.data)
                yield slice(first, first + step), levels


def smooth_shard(
    cohort: Cohort, design: Design, settings: BSmoothSettings, shard: Shard, path: Path
) -> None:
    """Smooth each sample over all of its sites, and only then filter them, as the paper does."""
    with TemporaryFile(dir=path.parent) as curves:
        axis, depths = _fit_and_filter(cohort, design, settings, shard, curves)
        positions = [axis.position(sites) for sites in axis.parts()]
        curves.seek(0)
        with atomic_output(path) as unfinished, unfinished.open("wb") as stream:
            np.save(stream, axis.coordinate)
            np.save(stream, depths)
            for _ in cohort.samples:
                for curve, position in zip(pickle.load(curves), positions, strict=True):
                    stream.write(curve.levels(position).astype(np.float32).data)


def _fit_and_filter(
    cohort: Cohort, design: Design, settings: BSmoothSettings, shard: Shard, curves: IO[bytes]
) -> tuple[Axis, Float32s]:
    """Write each sample's curves, and return the sites to keep with each group's depth there."""
    totals = GroupSums(design)
    for sample, parts in enumerate(each_sample(cohort, shard)):
        columns = ((it.position, it.methylated[:, 0], it.coverage[:, 0]) for it in parts)
        pickle.dump([fit_curve(*counts, settings) for counts in columns], curves)
        coordinate, _, coverage = end_to_end(parts)
        totals.add(sample, coordinate, coverage, coverage >= settings.min_coverage)
    reads, deep_samples = totals.sums
    sizes = design.membership.sum(axis=1)[:, None]
    kept = (deep_samples >= np.minimum(sizes, settings.min_samples)).all(axis=0)
    return Axis(shard.chroms, totals.coordinate[kept]), (reads[:, kept] / sizes).astype(np.float32)
