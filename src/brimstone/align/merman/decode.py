"""Decodes aligned colours to the likeliest bases, by Viterbi, and gives each base a quality."""

import numpy as np

from brimstone.align.merman.hits import COST_OF_QUALITY, QUALITY_STEP, Queries, draw_lot
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.kernels import inner_kernel, kernel, lean_kernel
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import COMPLEMENT, N

VARIANT_COST = 30  # the Phred-scaled rate of variants

# Whole costs are scaled past any sum of lots, which so decide only between equals.
# A fixed preference for C or T would bias methylation.
_COST_SHIFT = 42


@kernel
def decode_reads(
    strands: UInt8s,
    reads: Queries,
    qualities: UInt8s,
    chosen: Int64s,
    anchors: Int64s,
    steps: Int64s,
    decoded: ReadBatch,
) -> None:
    """Fill in the bases and qualities of the `chosen` reads of `decoded`, as sequenced.

    The two outer bases rest on one colour each and are dropped.
    """
    alleles = np.empty(LONGEST_READ + 1, np.uint8)
    path = np.empty(LONGEST_READ + 1, np.uint8)
    totals = np.empty((LONGEST_READ + 1, 4), np.int64)
    for read in chosen:
        start, first = reads.starts[read], decoded.offsets[read]
        end = start + decoded.offsets[read + 1] - first + 1
        colours, quality, step = reads.symbols[start:end], qualities[start:end], steps[read]
        for base in range(colours.size + 1):
            alleles[base] = strands[anchors[read] + step * base]
        decode(colours, quality, alleles, reads.tickets[read], totals, path)
        for base in range(1, colours.size):
            support = 0
            for side in (base - 1, base):
                agrees = path[side] ^ path[side + 1] == colours[side]
                support += COST_OF_QUALITY[quality[side]] * (1 if agrees else -1)
            decoded.bases[first + base - 1] = path[base] if step > 0 else COMPLEMENT[path[base]]
            decoded.qualities[first + base - 1] = max(support, 0) * QUALITY_STEP


@lean_kernel
def decode(
    colours: UInt8s, qualities: UInt8s, alleles: UInt8s, ticket: int, totals: Int64s, path: UInt8s
) -> None:
    """Fill `path` with the bases that overrule the least in colours and in the reference."""
    for base in range(4):
        totals[0, base] = _cost_of_base(base, alleles, 0, ticket)
    for at in range(1, colours.size + 1):
        colour, before = colours[at - 1], totals[at - 1]
        # A base follows from the one that its colour implies, or from any at the colour's cost.
        overruling = _least(before) + (np.int64(qualities[at - 1]) << _COST_SHIFT)
        for base in range(4):
            arriving = overruling if colour == N else min(overruling, before[base ^ colour])
            totals[at, base] = arriving + _cost_of_base(base, alleles, at, ticket)
    path[colours.size] = totals[colours.size].argmin()
    for at in range(colours.size, 0, -1):
        colour, before = colours[at - 1], totals[at - 1]
        overruling = _least(before) + (np.int64(qualities[at - 1]) << _COST_SHIFT)
        agrees = colour != N and before[path[at] ^ colour] <= overruling
        path[at - 1] = path[at] ^ colour if agrees else before.argmin()


@inner_kernel
def _cost_of_base(base: int, alleles: UInt8s, at: int, ticket: int) -> int:
    variant = 0 if alleles[at] >> base & 1 else VARIANT_COST << _COST_SHIFT
    return variant + draw_lot(ticket, 4 * at + base)


@inner_kernel
def _least(totals: Int64s) -> int:
    return min(totals[0], totals[1], totals[2], totals[3])
