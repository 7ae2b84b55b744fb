"""Finds the cytosines of the reference that some reads cover."""

from functools import cache
from typing import NamedTuple

import numpy as np

from brimstone.call.fragment_calls import Fragments, Sites, Table
from brimstone.call.input.windows import END
from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import C, G, N
from brimstone.genome.contexts import BOTTOM, GCH, NO_CYTOSINE, TOP
from brimstone.genome.cytosines import CONTEXT_AFTER_C, CONTEXT_BEFORE_G
from brimstone.genome.loci import CONTIG_SHIFT


class Coverage(NamedTuple):
    """The cytosines under some reads, and the range of them under each block."""

    readers: Int64s  # the reads' rows
    sites: Sites
    first_site: Int64s
    end_site: Int64s


@cache
def _contexts_of_five(with_gpc: bool) -> UInt8s:
    """The context at the middle of five bases, indexed by their codes at three bits each."""
    far_left, left, base, right, far_right = np.minimum(np.indices((8,) * 5).reshape(5, -1), 4)
    contexts = [CONTEXT_AFTER_C[right, far_right], CONTEXT_BEFORE_G[left, far_left]]
    context = np.select([base == C, base == G], contexts, NO_CYTOSINE).astype(np.uint8)
    if with_gpc:
        context[(left == G) & (base == C) & (right != G) & (right != N)] = GCH
        context[(right == C) & (base == G) & (left != C) & (left != N)] = GCH
    return context


def find_covered(fragments: Fragments, chosen: Bools, contexts: tuple[int, ...]) -> Coverage:
    blocks, bases, shifts = fragments.reads.blocks, fragments.genome, fragments.shifts
    readers = np.flatnonzero(chosen)
    order, starts = np.empty((2, blocks.size), np.int64)
    count, room = _list_blocks(fragments.rows, blocks, readers, order, starts)
    order = order[np.argsort(starts[:count], kind="stable")]
    loci, fives = np.empty(room, np.int64), np.empty(room, np.int16)
    first, end = np.zeros((2, blocks.size), np.int64)
    count = _scan(blocks, order, bases, shifts, _fives_in(contexts), loci, fives, first, end)
    strand = np.where(fives[:count] >> 6 & 7 == C, TOP, BOTTOM).astype(np.int8)
    sites = Sites(loci[:count].copy(), strand, _contexts_of_five(GCH in contexts)[fives[:count]])
    return Coverage(readers, sites, first, end)


@cache
def _fives_in(contexts: tuple[int, ...]) -> Bools:
    return np.isin(_contexts_of_five(GCH in contexts), contexts)


@lean_kernel
def _list_blocks(
    rows: Table, blocks: Table, readers: Int64s, order: Int64s, starts: Int64s
) -> tuple[int, int]:
    """The number of the readers' blocks, and more than the number of bases that they cover."""
    count, bases, first, last = 0, 0, END, 0
    for row in readers:
        for index in range(rows[row]["first_block"], rows[row]["end_block"]):
            start, length = blocks[index]["locus"], blocks[index]["length"]
            order[count], starts[count] = index, start
            count, bases = count + 1, bases + length
            first, last = min(first, start), max(last, start + length)
    return count, min(bases, max(last - first, 0)) + 1


@lean_kernel
def _scan(
    blocks: Table,
    order: Int64s,
    bases: UInt8s,
    shifts: Int64s,
    wanted: Bools,
    loci: Int64s,
    fives: np.ndarray,
    first_site: Int64s,
    end_site: Int64s,
) -> int:
    """Walk the blocks from left to right, looking at each covered base of the reference once."""
    count = first = scanned = five = 0
    for index in order:
        start = blocks[index]["locus"]
        end, shift = start + blocks[index]["length"], shifts[start >> CONTIG_SHIFT]
        if start >= scanned:
            scanned = start
            for base in bases[start + shift - 2 : start + shift + 2]:
                five = (five << 3 | base) & 0x7FFF
        for base in bases[scanned + shift + 2 : end + shift + 2]:
            five = (five << 3 | base) & 0x7FFF
            loci[count], fives[count] = scanned, five
            count += wanted[five]
            scanned += 1
        while first < count and loci[first] < start:
            first += 1
        last = count
        while last > first and loci[last - 1] >= end:
            last -= 1
        first_site[index], end_site[index] = first, last
    return count
