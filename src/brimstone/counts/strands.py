"""Pools the two strands of each CpG, also where a table doesn't say which strand a row is on.

Rows at consecutive positions must alternate between the C and the G of CpGs. So a run of even
length pairs up from its start, while a run of odd length could be CGC or GCG and is left alone.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from brimstone.core.arrays import Bools, Int32s, Int64s
from brimstone.counts.batches import LONGEST_RUN, SiteBatch, in_batches
from brimstone.counts.sites import UNKNOWN_STRAND, SiteBlock, is_new
from brimstone.genome.contexts import BOTTOM, CG, POOLED
from brimstone.genome.loci import (
    is_among,
    position_of,
)

# In a table of merged CpGs only errors lie 1 bp apart. One by strands has 5% to 50% of such rows.
MOST_NEIGHBOURS_IF_MERGED = 0.005
# Of runs of two or more cytosines, 15% to 30% have odd length; of CpG cytosines, under 5%.
_MOST_ODD_RUNS_IF_CPGS = 0.12
# Of a well-covered table of CHGs, 40% to 50% of rows lie 2 bp apart; of CpG islands, 14%.
_MOST_TWO_APART_IF_CPGS = 0.27
_RUNS_TO_JUDGE = 200
_BATCH_ROWS = 1 << 18


def run_lengths(position: Int64s) -> Int64s:
    """The length of each run of consecutive positions."""
    starts = np.flatnonzero(is_new(position - np.arange(position.size)))
    return np.append(starts[1:], position.size) - starts


def neighbour_share(position: Int64s) -> float:
    """The share of sorted positions that come right after another."""
    return np.count_nonzero(np.diff(position) == 1) / max(position.size, 1)


def could_be_cpgs(position: Int64s) -> bool:
    """False if sorted positions are spaced as the cytosines of other contexts are."""
    two_apart = np.count_nonzero(np.diff(position) == 2)
    if two_apart > max(_RUNS_TO_JUDGE / 2, _MOST_TWO_APART_IF_CPGS * position.size):
        return False
    lengths = run_lengths(position)
    lengths = lengths[lengths > 1]
    return lengths.size < _RUNS_TO_JUDGE or bool(np.mean(lengths % 2) <= _MOST_ODD_RUNS_IF_CPGS)


def find_gs(position: Int64s, known_cs: Int64s) -> Bools:
    """Which of the sorted, distinct CpG cytosines of unknown strand can be told to be a G."""
    is_c = is_among(position, known_cs)
    is_g = is_among(position - 1, known_cs) & ~is_c
    undecided = np.flatnonzero(~is_c & ~is_g)
    lengths = run_lengths(position[undecided])
    place_in_run = np.arange(undecided.size) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    pairs_up = np.repeat((lengths % 2 == 0) & (lengths <= LONGEST_RUN), lengths)
    is_g[undecided] = pairs_up & (place_in_run % 2 == 1)
    return is_g


def cpg_starts(block: SiteBlock) -> Int64s:
    """Each site's position, moved from the G to the C where it is the bottom strand of a CpG."""
    is_cpg = block.context == CG
    has_base_before = position_of(block.position) > 0
    start = block.position - (is_cpg & (block.strand == BOTTOM) & has_base_before)
    if (unknown := is_cpg & (block.strand == UNKNOWN_STRAND)).any():
        start[unknown] -= find_gs(block.position[unknown], np.empty(0, np.int64))
    return start


def merge_strands(blocks: Iterable[SiteBlock]) -> Iterator[SiteBlock]:
    """One row for each CpG, at its C. Other contexts stay as they are."""
    for batch in in_batches(blocks, _BATCH_ROWS):
        yield from SiteBatch(batch.contigs, pool_cpgs(batch.sites)).blocks()


def pool_cpgs(sites: SiteBlock) -> SiteBlock:
    start = cpg_starts(sites)
    first = np.flatnonzero(is_new(start))
    context = sites.context[first]
    return sites._replace(
        position=start[first],
        strand=np.where(context == CG, POOLED, sites.strand[first]).astype(np.int8),
        context=context,
        methylated=np.add.reduceat(sites.methylated, first, dtype=np.uint32),
        unmethylated=np.add.reduceat(sites.unmethylated, first, dtype=np.uint32),
    )


def narrowed(position: Int64s | Int32s) -> Int64s | Int32s:
    """Positions in 32 bits if they fit, which take half the room and sort twice as fast."""
    fits = position.max(initial=0) <= np.iinfo(np.int32).max
    return position.astype(np.int32, copy=False) if fits else position


def union(positions: Iterable[Int64s | Int32s]) -> Int64s:
    """The distinct positions of several arrays, sorted."""
    held: list[Int64s | Int32s] = [np.empty(0, np.int32)]
    size = 0
    for position in positions:
        held.append(narrowed(position))
        if (size := size + position.size) > max(4 * held[0].size, 1 << 20):
            held, size = [_distinct(held)], 0
    return _distinct(held).astype(np.int64)


def _distinct(positions: list[Int64s | Int32s]) -> Int64s | Int32s:
    every: Int64s = np.concat(positions)
    every.sort()
    return every[is_new(every)]
