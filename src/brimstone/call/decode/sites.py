"""Finds the cytosines of the reference that some reads cover."""

from functools import cache
from typing import NamedTuple

import numpy as np

from brimstone.call.fragment_calls import Fragments, Sites, Table
from brimstone.call.input.windows import END
from brimstone.core.arrays import Bools, Int32s, Int64s, UInt8s
from brimstone.core.intrinsics import popcount, trailing_zeros, word_at
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES, bytes_equal
from brimstone.genome.bases import C, G, N
from brimstone.genome.contexts import BOTTOM, CG, GCH, NO_CYTOSINE, TOP
from brimstone.genome.cytosines import CONTEXT_AFTER_C, CONTEXT_BEFORE_G
from brimstone.genome.loci import CONTIG_SHIFT


class Coverage(NamedTuple):
    """The cytosines under some reads, and the range of them under each block."""

    readers: Int64s  # the reads' rows
    sites: Sites
    first_site: Int32s
    end_site: Int32s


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
    room += VECTOR_BYTES
    sites = Sites(np.empty(room, np.int64), np.empty(room, np.int8), np.empty(room, np.uint8))
    coverage = Coverage(readers, sites, *np.zeros((2, blocks.size), np.int32))
    ranks = np.empty((room // VECTOR_BYTES + 2, 2), np.int64)
    count = _scan(
        blocks, order, bases, shifts, _wanted(contexts), contexts == (CG,), ranks, coverage
    )
    return coverage._replace(sites=Sites._make(column[:count].copy() for column in sites))


@cache
def _wanted(contexts: tuple[int, ...]) -> UInt8s:
    of_five = _contexts_of_five(GCH in contexts)
    return np.where(np.isin(of_five, contexts), of_five, np.uint8(NO_CYTOSINE))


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
    wanted: UInt8s,
    only_cpgs: bool,
    ranks: Int64s,
    coverage: Coverage,
) -> int:
    """Walk the blocks from left to right, looking at each covered base of the reference once.

    A covered stretch is scanned by vectors from its `origin`. For each, `ranks` holds the number of
    sites before it and a bit for each site in it, so a block's range of sites needs no search.
    """
    count = origin = scanned = covered = ranks[0, 0] = 0
    for index in order:
        start = blocks[index]["locus"]
        end, shift = start + blocks[index]["length"], shifts[start >> CONTIG_SHIFT]
        if start > covered:
            count = ranks[0, 0] = _sites_before(ranks, covered - origin)
            origin = scanned = start
        covered = max(covered, end)
        while scanned < covered:
            candidates = _cytosines(bases, scanned + shift, only_cpgs)
            marks = _add_sites(bases, scanned, shift, candidates, wanted, coverage.sites, count)
            vector, count = (scanned - origin) // VECTOR_BYTES, count + popcount(marks)
            ranks[vector, 1], ranks[vector + 1, 0] = marks, count
            scanned += VECTOR_BYTES
        coverage.first_site[index] = _sites_before(ranks, start - origin)
        coverage.end_site[index] = _sites_before(ranks, end - origin)
    return _sites_before(ranks, covered - origin)


@inner_kernel
def _sites_before(ranks: Int64s, distance: int) -> int:
    vector, bit = divmod(np.uint64(distance), np.uint64(VECTOR_BYTES))
    return ranks[vector, 0] + popcount(ranks[vector, 1] & (1 << np.int64(bit)) - 1)


@inner_kernel
def _cytosines(bases: UInt8s, offset: int, only_cpgs: bool) -> int:
    """A bit for each base of a vector that is a C on either strand."""
    top, bottom = bytes_equal(bases, offset, C), bytes_equal(bases, offset, G)
    if only_cpgs:
        return top & bytes_equal(bases, offset + 1, G) | bottom & bytes_equal(bases, offset - 1, C)
    return top | bottom


@inner_kernel
def _add_sites(
    bases: UInt8s, first: int, shift: int, candidates: int, wanted: UInt8s, sites: Sites, count: int
) -> int:
    """List those of a vector's candidates that are in a wanted context, and return their bits."""
    marks = 0
    while candidates:
        bit, five = trailing_zeros(candidates), 0
        candidates &= candidates - 1
        around = word_at(bases, first + shift + bit - 2)
        for step in range(5):
            five = five << 3 | around >> 8 * step & 7
        site, context = np.uint64(count), wanted[five]
        sites.locus[site], sites.context[site] = first + bit, context
        sites.strand[site] = TOP if five >> 6 & 7 == C else BOTTOM
        count += context != NO_CYTOSINE
        marks |= np.int64(context != NO_CYTOSINE) << bit
    return marks
