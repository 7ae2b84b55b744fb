"""The text that reads are aligned to: the reference, then its reverse complement, as bit planes.

With both strands in it, every read is aligned in one way: turned so that bisulfite shows as T for
C, and left to right. Each 64 bases take two words. The first has a bit for each pyrimidine, and
the second for each G or T. An N becomes an arbitrary base, and is in no seed.
"""

from pathlib import Path

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import funnel_shift
from brimstone.core.kernels import inner_kernel
from brimstone.genome.bases import N

WORD = 64
# Arbitrary bases around each strand, enough for a read and its mate to hang over its end.
MARGIN = 128 * WORD
_PIECE = 1 << 22


def text_length(reference_bases: int) -> int:
    """Reference offset `i` lies at `MARGIN + i`, and its complement as far from the text's end."""
    return 2 * (-(-reference_bases // WORD) * WORD + 2 * MARGIN)


def write_text(bases: UInt8s, path: Path) -> None:
    length = text_length(len(bases))
    arbitrary = (np.random.PCG64(0).random_raw(min(_PIECE, length) // 8).view(np.uint8)) & 3
    with path.open("wb") as file:
        for start in range(0, length // 2, _PIECE):
            piece = arbitrary[: min(_PIECE, length // 2 - start)].copy()
            known = bases[max(start - MARGIN, 0) : start + len(piece) - MARGIN]
            np.copyto(piece[max(MARGIN - start, 0) :][: len(known)], known, where=known != N)
            for position, strand in (start, piece), (length - start - len(piece), 3 - piece[::-1]):
                planes = [np.packbits(strand & bit, bitorder="little") for bit in (1, 2)]
                file.seek(position // 4)
                file.write(np.column_stack([plane.view(np.int64) for plane in planes]).tobytes())


@inner_kernel
def word_of(position: int) -> int:
    """Where a position's two words start in the text."""
    return (position >> 6) * 2


@inner_kernel
def planes_at(text: Int64s, position: int) -> tuple[int, int]:
    """The two words of the 64 bases from any position on."""
    word = word_of(position)
    pyrimidines = funnel_shift(text[np.uint64(word + 2)], text[np.uint64(word)], position)
    return pyrimidines, funnel_shift(text[np.uint64(word + 3)], text[np.uint64(word + 1)], position)


@inner_kernel
def mismatches(text: Int64s, position: int, pyrimidines: int, gs: int, exact: int) -> int:
    """A bit for each of 64 read bases that differs from the text there.

    C and T are alike, except where `exact` has a bit. It has one for every purine.
    """
    text_pyrimidines, text_gs = planes_at(text, position)
    return (text_pyrimidines ^ pyrimidines) | (text_gs ^ gs) & exact
