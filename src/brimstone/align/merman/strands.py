"""The converted Watson and Crick strands, as what each position may read as.

They come in two forms, with the same positions. The exact one is a byte for each position, with a
bit for each base allowed there: a cytosine that may be methylated (a Y) has C and T, and an N has
none. The quick one is bit planes of 64 positions, made as needed from our own aligner's text.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.align.native.text import MARGIN, text_length, word_of
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import funnel_shift
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import C, G, N, T, reverse_complement

# Each Y doubles a seed's keys, so windows that are nearly all Y are masked.
MASK_WINDOW = 30
MOST_YS_IN_WINDOW = 20
# Of a word's 64 positions. A colour needs the base after it, and a CpG's Y the one after that.
PLANE_WIDTH = 62

_PIECE = 1 << 24
_ALLELES = np.array([1 << base for base in range(N)] + [0], np.uint8)


class Alphabet(NamedTuple):
    colours: bool  # reads show colours, not bases
    all_c: bool  # any cytosine may be methylated, not only that of a CpG


def write_strands(bases: UInt8s, all_c: bool, path: Path) -> None:
    length = text_length(bases.size)
    with path.open("wb") as file:
        file.truncate(length)
        for start in range(0, bases.size, _PIECE):
            end = min(start + _PIECE, bases.size)
            before, after = min(start, MASK_WINDOW), min(bases.size - end, MASK_WINDOW)
            piece = bases[start - before : end + after]
            for codes, lead, position in (
                (piece, before, MARGIN + start),
                (reverse_complement(piece), after, length - MARGIN - end),
            ):
                file.seek(position)
                file.write(_alleles(codes, all_c)[lead : lead + end - start].data)


@inner_kernel
def planes_at(text: Int64s, position: int, alphabet: Alphabet) -> tuple[int, int, int]:
    """The low and the high bit of each symbol from `position` on, with Y as T; and the Ys.

    An N or a masked base stands for some base here, so mismatches to it may be missed.
    """
    word = np.uint64(word_of(position))
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    pyrimidines = funnel_shift(text[word + two], text[word], position)
    g_or_t = funnel_shift(text[word + three], text[word + one], position)
    low, high, ys = pyrimidines, pyrimidines | g_or_t, pyrimidines & ~g_or_t
    if not alphabet.all_c:
        ys &= (g_or_t & ~pyrimidines) >> 1
    if alphabet.colours:
        return low ^ low >> 1, high ^ high >> 1, ys
    return low, high, ys


def _alleles(codes: UInt8s, all_c: bool) -> UInt8s:
    alleles = _ALLELES[codes]
    cytosine = codes == C
    alleles[cytosine] = 1 << T
    alleles[cytosine if all_c else cytosine & (np.roll(codes, -1) == G)] |= 1 << C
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
