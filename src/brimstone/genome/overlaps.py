"""Pairs up the intervals of two tables that overlap, in time that grows with the pairs found."""

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.genome.loci import to_loci


def as_loci(*tables: pl.DataFrame) -> list[tuple[Int64s, Int64s]]:
    """Each table's starts and ends as loci, with contigs numbered alike."""
    contigs = pl.Enum(pl.concat([table["chrom"] for table in tables]).unique().sort())
    numbers = (table["chrom"].cast(contigs).to_physical().to_numpy() for table in tables)
    return [
        (to_loci(contig, table["start"].to_numpy()), to_loci(contig, table["end"].to_numpy()))
        for table, contig in zip(tables, numbers, strict=True)
    ]


def overlapping_pairs(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """The row numbers `left` and `right` of each overlapping pair, and the `bases` they share."""
    (left_start, left_end), (right_start, right_end) = as_loci(left, right)
    # Of two intervals that overlap, one starts inside the other.
    left_outer, right_inner = _points_within(right_start, left_start, left_end)
    right_outer, left_inner = _points_within(left_start, right_start + 1, right_end)
    lefts, rights = np.append(left_outer, left_inner), np.append(right_inner, right_outer)
    ends = np.minimum(left_end[lefts], right_end[rights])
    bases = ends - np.maximum(left_start[lefts], right_start[rights])
    pairs = pl.DataFrame({"left": lefts, "right": rights, "bases": bases})
    return pairs.filter(pl.col("bases") > 0).sort("left", "right")


def holding_pairs(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """The overlapping pairs in which the right interval holds the whole of the left one."""
    pairs = overlapping_pairs(left, right)
    return pairs.filter(pairs["bases"] == (left["end"] - left["start"]).gather(pairs["left"]))


def first_hits(pairs: pl.DataFrame, rights: int, lefts: int) -> Int64s:
    """For each of the `rights` the first left row that it pairs with, or `lefts` if none."""
    first = np.full(rights, lefts)
    np.minimum.at(first, pairs["right"].to_numpy(), pairs["left"].to_numpy())
    return first


def _points_within(points: Int64s, start: Int64s, end: Int64s) -> tuple[Int64s, Int64s]:
    """The numbers of each range, and of each point that lies in it."""
    order = np.argsort(points)
    first, after = np.searchsorted(points[order], [start, end])
    counts = np.maximum(after - first, 0)
    nth = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(np.arange(start.size), counts), order[np.repeat(first, counts) + nth]
