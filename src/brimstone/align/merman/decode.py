"""Decodes aligned colours to the likeliest bases, by Viterbi, and gives each base a quality."""

import numpy as np

from brimstone.align.merman.search import ANCHOR, CLIPPED, STEP, Queries, draw
from brimstone.align.merman.strands import ALLELE_SHIFT
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.kernels import kernel, lean_kernel
from brimstone.genome.bases import COMPLEMENT
from brimstone.reads.batch import LONGEST_READ

VARIANT_COST = 30  # the Phred-scaled rate of variants
HIGHEST_QUALITY = 93

ROUNDED_QUALITY = np.minimum((np.arange(256) + 5) // 10 * 10, 30).astype(np.uint8)

# Whole costs are scaled past any sum of random draws, which so decide only between equals.
# A fixed preference for C or T would bias methylation.
_COST_SHIFT = 42


@kernel
def decode_reads(
    strands: UInt8s,
    reads: Queries,
    qualities: UInt8s,
    chosen: Int64s,
    hits: Int64s,
    offsets: Int64s,
    bases_out: UInt8s,
    qualities_out: UInt8s,
) -> None:
    """Write the bases of the `chosen` reads, as sequenced, at their `offsets`.

    The two outer bases rest on one colour each and are dropped.
    """
    alleles = np.empty(LONGEST_READ + 1, np.uint8)
    path = np.empty(LONGEST_READ + 1, np.uint8)
    totals = np.empty((LONGEST_READ + 1, 4), np.int64)
    sources = np.empty((LONGEST_READ + 1, 4), np.uint8)
    for read in chosen:
        start, end = reads.starts[read], reads.ends[read] - hits[read, CLIPPED]
        colours, quality, step = reads.symbols[start:end], qualities[start:end], hits[read, STEP]
        for base in range(colours.size + 1):
            alleles[base] = strands[hits[read, ANCHOR] + step * base] >> ALLELE_SHIFT
        decode(colours, quality, alleles, reads.tickets[read], totals, sources, path)
        for base in range(1, colours.size):
            support = 0
            for side in (base - 1, base):
                agrees = path[side] ^ path[side + 1] == colours[side]
                support += ROUNDED_QUALITY[quality[side]] * (1 if agrees else -1)
            at = offsets[read] + base - 1
            bases_out[at] = path[base] if step > 0 else COMPLEMENT[path[base]]
            qualities_out[at] = min(max(support, 0), HIGHEST_QUALITY)


@lean_kernel
def decode(
    colours: UInt8s,
    qualities: UInt8s,
    alleles: UInt8s,
    ticket: int,
    totals: Int64s,
    sources: UInt8s,
    path: UInt8s,
) -> None:
    """Fill `path` with the bases that overrule the least in colours and in the reference."""
    for at in range(colours.size + 1):
        for base in range(4):
            best = 0
            for before in range(4 if at else 0):
                overruled = before ^ base != colours[at - 1]
                total = totals[at - 1, before] + (overruled * qualities[at - 1] << _COST_SHIFT)
                if before == 0 or total < best:
                    best, sources[at, base] = total, before
            variant = 0 if alleles[at] >> base & 1 else VARIANT_COST << _COST_SHIFT
            totals[at, base] = best + variant + draw(ticket, 4 * at + base)
    path[colours.size] = totals[colours.size].argmin()
    for at in range(colours.size, 0, -1):
        path[at - 1] = sources[at, path[at]]
