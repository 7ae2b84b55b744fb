"""The counts around each region, made small enough for the page to draw them all.

A plot has three parts: the region and its two flanks. Where it has more sites than `bins` in each
part could show, those of a bin are pooled. Bins never cross the region's edges.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Partition
from brimstone.counts.region_levels import pieces_by_window
from brimstone.counts.stored_file import Ranges
from brimstone.plots.flank import default_flank
from brimstone.report.packing import pack_integers

BINS = (96, 48, 32, 24, 16, 12, 8)  # each divides the first, so coarser plots come from finer
PLOTS_AT_ONCE = 64  # in one piece of the page, which the browser unpacks when it needs one
_FEWEST_BYTES = 0.7  # for one sample at one point, with the sparse plots that have fewer points


@dataclass(frozen=True)
class Points:
    """Sorted by plot and then by position."""

    plot: Int64s
    position: Int64s  # the mean, where sites are pooled
    sites: Int64s
    counts: Int64s  # points by samples by (coverage, methylated)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        """Empties `parts`, to spare memory."""
        joined = cls(*map(np.concat, zip(*(vars(it).values() for it in parts), strict=True)))
        parts.clear()
        return joined[np.argsort(joined.plot, kind="stable")]

    def __getitem__(self, chosen: slice | np.ndarray) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def pooled(self, edges: Int64s, bins: int) -> Self:
        """`edges` has each plot's start, its region's start and end, and its end."""
        if not len(self.plot):
            return self
        own = edges[self.plot]
        part = (self.position[:, None] >= own[:, 1:3]).sum(axis=1)
        start, end = (np.take_along_axis(own, (part + it)[:, None], 1)[:, 0] for it in (0, 1))
        bin_of = part * bins + (self.position - start) * bins // (end - start)
        is_sparse = np.bincount(self.plot, self.sites)[self.plot] <= 3 * bins
        is_new = (np.diff(self.plot, prepend=-1) != 0) | (np.diff(bin_of, prepend=-1) != 0)
        firsts = np.flatnonzero(is_new | is_sparse)
        moment, sites, counts = (
            np.add.reduceat(it, firsts)
            for it in (self.position * self.sites, self.sites, self.counts)
        )
        return type(self)(self.plot[firsts], moment // sites, sites, counts)


@dataclass(frozen=True)
class Plots:
    """Of the first rows of one table."""

    edges: Int64s
    points: Points
    needed: int  # how many come before all that are only nice to have

    def pieces(self, bins: int) -> Iterator["Piece"]:
        for first in range(0, len(self.edges), PLOTS_AT_ONCE):
            edges = self.edges[first : first + PLOTS_AT_ONCE]
            start, end = self.points.plot.searchsorted([first, first + len(edges)])
            own = self.points[start:end].pooled(self.edges, bins)
            is_first = np.diff(own.plot, prepend=-1) != 0
            before = np.where(is_first, self.edges[own.plot, 0], np.roll(own.position, 1))
            flanks = edges[:, 3] - edges[:, 2]
            header = len(edges), flanks, np.bincount(own.plot - first, minlength=len(edges))
            text = pack_integers(*header, own.position - before, own.sites, own.counts.T)
            yield Piece(first >= self.needed, first, first + len(edges), text)


class Piece(NamedTuple):
    is_spare: bool
    first: int
    after: int
    text: str


def finest_bins(cells: int, room: int) -> int:
    """The most bins that could fit, for so many plots times samples."""
    return next((it for it in BINS if 3 * it * cells * _FEWEST_BYTES <= room), BINS[-1])


def most_plots(samples: int, room: int) -> int:
    return int(room / (3 * BINS[-1] * samples * _FEWEST_BYTES))


def read_plots(
    cohort: Cohort, regions: pl.DataFrame, count: int, bins: int, workers: Workers
) -> tuple[Plots, Floats]:
    """The plots of the first `count` regions, and each sample's level in all (NaN if no reads)."""
    start, end = (regions[name].cast(pl.Int64).to_numpy() for name in ("start", "end"))
    flank = default_flank(end - start) * (np.arange(len(start)) < count)
    edges = np.column_stack([np.maximum(start - flank, 0), start, end, end + flank])
    spans, windows = regions.select("chrom", start=edges[:, 0], end=edges[:, 3]), cohort.windows()

    def read(task: tuple[Ranges, pl.DataFrame]) -> Points:
        ranges, pieces = task[0], task[1].sort("part", "start")
        partitions = [
            Partition(ranges.chroms[at], max(first, ranges.start[at]), min(last, ranges.end[at]))
            for at, first, last in pieces["part", "start", "end"].iter_rows()
        ]
        loaded = cohort.load_all(partitions)
        position, coverage, methylated = (
            np.concat([getattr(it, name) for it in loaded], dtype=np.int64)
            for name in ("position", "coverage", "methylated")
        )
        plot = np.repeat(
            pieces["region"].to_numpy().astype(np.int64), [len(it.position) for it in loaded]
        )
        counts = np.stack([coverage, methylated], axis=2)
        return Points(plot, position, np.ones_like(plot), counts).pooled(edges, bins)

    tasks = pieces_by_window(spans, windows) if windows else []
    totals = np.zeros((len(edges), len(cohort.samples), 2), np.int64)
    none = np.zeros(0, np.int64)
    kept = [Points(none, none, none, totals[:0].astype(np.uint32))]
    for points in workers.track("Reading the regions", read, tasks):
        inside = points[
            (points.position >= start[points.plot]) & (points.position < end[points.plot])
        ]
        firsts = np.flatnonzero(np.diff(inside.plot, prepend=-1))
        np.add.at(totals, inside.plot[firsts], np.add.reduceat(inside.counts, firsts))
        points = points[points.plot < count]
        kept.append(replace(points, counts=points.counts.clip(max=2**32 - 1).astype(np.uint32)))
    levels = totals[..., 1] / np.where(totals[..., 0] > 0, totals[..., 0], np.nan)
    return Plots(edges[:count], Points.join(kept), count), levels


def fit_plots(tables: Sequence[Plots], finest: int, room: int) -> list[list[Piece]]:
    """Each table's pieces: as fine as lets in all that are needed, and then as many as fit."""
    for bins in [it for it in BINS if finest % it == 0]:
        pieces = [(piece, at) for at, plots in enumerate(tables) for piece in plots.pieces(bins)]
        if sum(len(piece.text) for piece, _ in pieces if not piece.is_spare) <= room:
            break
    kept: list[list[Piece]] = [[] for _ in tables]
    for piece, at in sorted(pieces):
        if (room := room - len(piece.text)) >= 0:
            kept[at].append(piece)
    return kept
