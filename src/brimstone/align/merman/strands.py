"""The converted Watson and Crick strands, end to end, as what each position may read as.

A position is one byte. Its high four bits are the set of bases allowed there, so a cytosine that
may be methylated (a Y) has both C and T. Its low four bits are the set of symbols that a read may
show there: the same bases, or the colours that can join this position to the next.
"""

import numpy as np

from brimstone.core.arrays import UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import C, G, N, T, reverse_complement

ALLELE_SHIFT = 4
SYMBOL_BITS = 15
Y = 1 << C | 1 << T

# Each Y doubles a seed's keys, so windows that are nearly all Y are masked.
MASK_WINDOW = 30
MOST_YS_IN_WINDOW = 20

_PIECE = 1 << 24

# NEXT_BASES[colour, set of bases] is the set that the colour leads to; no call leads to none.
NEXT_BASES = np.array(
    [
        [sum(1 << (base ^ colour) for base in range(4) if bases >> base & 1) for bases in range(16)]
        for colour in range(4)
    ]
    + [[0] * 16],
    np.uint8,
)
_COLOURS_BETWEEN = sum(
    (NEXT_BASES[colour, :, None] & np.arange(16) > 0) << colour for colour in range(4)
)
_ALLELES = np.array([1 << base for base in range(N)] + [0], np.uint8)


def write_strands(bases: UInt8s, colours: bool, all_c: bool, strands: UInt8s) -> None:
    """Fill `strands`, which is twice as long as `bases`."""
    colours_between = np.asarray(_COLOURS_BETWEEN, np.uint8)
    for start in range(0, bases.size, _PIECE):
        end = min(start + _PIECE, bases.size)
        before, after = min(start, MASK_WINDOW), min(bases.size - end, MASK_WINDOW)
        piece = bases[start - before : end + after]
        for codes, lead, first in (
            (piece, before, start),
            (reverse_complement(piece), after, strands.size - end),
        ):
            alleles = _alleles(codes, all_c)
            symbols = colours_between[alleles, np.roll(alleles, -1)] if colours else alleles
            packed = alleles << ALLELE_SHIFT | symbols
            strands[first : first + end - start] = packed[lead : lead + end - start]


def _alleles(codes: UInt8s, all_c: bool) -> UInt8s:
    alleles = _ALLELES[codes]
    cytosine = codes == C
    alleles[cytosine] = 1 << T
    alleles[cytosine if all_c else cytosine & (np.roll(codes, -1) == G)] = Y
    if all_c:
        _mask_crowded_windows(cytosine.view(np.uint8), alleles)
    return alleles


@lean_kernel
def _mask_crowded_windows(is_y: UInt8s, alleles: UInt8s) -> None:
    ys = 0
    for last in range(is_y.size):
        ys += is_y[last]
        if last >= MASK_WINDOW:
            ys -= is_y[last - MASK_WINDOW]
        if ys > MOST_YS_IN_WINDOW:
            alleles[max(last + 1 - MASK_WINDOW, 0) : last + 1] = 0
