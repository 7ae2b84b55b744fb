"""One bounded pass over a study's counts, for the figures and checks that compare samples.

A small study is read whole. Of a large one, evenly spread stretches are read.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Float32s, Floats, Int64s
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Partition
from brimstone.counts.sites import SiteCounts
from brimstone.genome.contig_names import is_chloroplast, is_mitochondrion, sex_chromosome
from brimstone.study.view import StudyView

MOST_CELLS, CELLS_PER_STRETCH = 50_000_000, 500_000  # sites times samples
MOST_CONTIGS = 500
# Other contexts are denser and less methylated, so a tile needs more of them.
TILE_SITES = {"CG": 10, "CHG": 20, "CHH": 50, "GCH": 20}
TILE_GAP = 1000
FEWEST_TILE_CALLS = 10
DEPTHS = np.unique(np.rint(np.geomspace(1, 1e6, 121))).astype(np.int64)
LEVEL_BINS, LEVEL_DEPTH = 10, 5


@dataclass(frozen=True)
class Tiles:
    """Levels in runs of neighbouring sites, which are far less noisy than single sites."""

    place: Int64s  # rises along the genome, and leaps between contigs
    level: Float32s  # tiles by samples; NaN where a sample has too few calls
    calls: Float32s

    def sampling_variance(self) -> Float32s:
        mean = np.nanmean(self.level, axis=1, keepdims=True).clip(0.01, 0.99)
        return mean * (1 - mean) / np.where(np.isnan(self.level), np.nan, self.calls)

    def most_variable(self, count: int) -> "Tiles":
        """Those that vary most beyond sampling noise, still in the genome's order."""
        excess = np.nanvar(self.level, axis=1) - np.nanmean(self.sampling_variance(), axis=1)
        chosen = np.sort(np.argsort(-excess, kind="stable")[:count])
        return Tiles(self.place[chosen], self.level[chosen], self.calls[chosen])


class Survey(NamedTuple):
    tiles: Tiles  # without sex chromosomes and organelles, which would hide all else
    sites: int  # how many were read
    at_depth: Int64s  # sites with at least each of DEPTHS, depths by samples
    at_level: Int64s  # sites of LEVEL_DEPTH or more, bins by samples

    def share_of_covered(self) -> Floats:
        """`at_depth` as shares of each sample's own sites."""
        return self.at_depth / np.maximum(self.at_depth[0], 1)


def survey_study(view: StudyView, workers: Workers) -> Survey:
    read = partial(_survey_stretch, view)
    parts = list(workers.track("Comparing samples", read, _spread_stretches(view)))
    tiles = Tiles(
        np.concat([part.tiles.place + (number << 32) for number, part in enumerate(parts)]),
        np.concat([part.tiles.level for part in parts]),
        np.concat([part.tiles.calls for part in parts]),
    )
    _, sites, at_depth, at_level = zip(*parts, strict=True)
    return Survey(tiles, sum(sites), np.sum(at_depth, axis=0), np.sum(at_level, axis=0))


def _spread_stretches(view: StudyView) -> list[Partition]:
    largest = (
        view.cohort.contig_totals()
        .group_by("chrom", maintain_order=True)
        .agg(pl.max("sites"))
        .filter(pl.col("sites").rank("ordinal", descending=True) <= MOST_CONTIGS)
    )
    if largest.is_empty():  # The report must still say where the reads went.
        return [Partition("", 0, 0)]
    rows = CELLS_PER_STRETCH // len(view.samples)
    stretches = [part for chrom in largest["chrom"] for part in view.cohort.stretches(chrom, rows)]
    step = max(int(largest["sites"].sum()) * len(view.samples) / MOST_CELLS, 1)
    return [stretches[int(at)] for at in np.arange(0, len(stretches), step)]


def _survey_stretch(view: StudyView, stretch: Partition) -> Survey:
    counts = view.load(stretch)
    depth_bin = np.searchsorted(DEPTHS, counts.coverage, "right")
    at_depth = _count_by_sample(depth_bin, len(DEPTHS) + 1)[::-1].cumsum(axis=0)[::-1][1:]
    level = counts.methylated / np.maximum(counts.coverage, 1)
    level_bin = np.minimum(level * LEVEL_BINS, LEVEL_BINS - 1).astype(int) + 1
    at_level = _count_by_sample(level_bin * (counts.coverage >= LEVEL_DEPTH), LEVEL_BINS + 1)[1:]
    chrom, contigs = counts.chrom, view.cohort.contigs
    unusual = sex_chromosome(chrom) or is_chloroplast(chrom, contigs) or is_mitochondrion(chrom)
    if unusual and len(contigs) > 1:
        counts = SiteCounts(chrom, counts.position[:0], counts.methylated[:0], counts.coverage[:0])
    return Survey(tile_sites(counts, view.cohort.context), len(level), at_depth, at_level)


def _count_by_sample(bins: Int64s, bin_count: int) -> Int64s:
    samples = bins.shape[1]
    cells = (bins * samples + np.arange(samples)).ravel()
    return np.bincount(cells, minlength=bin_count * samples).reshape(bin_count, samples)


def tile_sites(counts: SiteCounts, context: str) -> Tiles:
    """The tiles that at least half of the samples cover."""
    index = np.arange(len(counts.position))
    after_gap = np.diff(counts.position, prepend=-2 * TILE_GAP) > TILE_GAP
    into_run = index - np.maximum.accumulate(index * after_gap)
    starts = np.flatnonzero(into_run % TILE_SITES[context] == 0)
    methylated, coverage = counts.methylated.astype(np.float32), counts.coverage.astype(np.float32)
    # Samples cover different sites of a tile, so each is measured against those sites' means.
    expected = coverage * (methylated.sum(axis=1) / np.maximum(coverage.sum(axis=1), 1))[:, None]
    methylated, expected, calls = (
        np.add.reduceat(array, starts) for array in (methylated, expected, coverage)
    )
    mean = (methylated.sum(axis=1) / np.maximum(calls.sum(axis=1), 1))[:, None]
    covered = calls >= FEWEST_TILE_CALLS
    level = (mean + (methylated - expected) / np.where(covered, calls, np.nan)).clip(0, 1)
    kept = 2 * covered.sum(axis=1) >= covered.shape[1]
    return Tiles(counts.position[starts][kept], level[kept], calls[kept])
