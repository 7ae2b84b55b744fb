"""The state of a read's search, as a NumPy record, and how a read is loaded into one.

Kernels receive a record as one pointer, so they allocate nothing and compile quickly. A read is
held in the text's orientation: the copy of a converted strand is turned back to its original.
"""

from typing import Any, TypeAlias

import numpy as np

from brimstone.align.mappings import MOST_CIGAR_OPERATIONS
from brimstone.align.native.scores import ERROR, LOSS, MATCH
from brimstone.align.native.seeds import FOUND, room_for_seeds
from brimstone.align.native.text import WORD
from brimstone.core.arrays import UInt8s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import bytes_from, bytes_with
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import N, T

Hit: TypeAlias = Any  # a record of HIT
Read: TypeAlias = Any  # a record of READ

NONE = -1
MOST_SEEDS = 256
MOST_HITS = 128
MOST_CANDIDATES = 6144
SURE_QUALITY = 12
_MARK_WORDS = 32
_WORDS = -(-LONGEST_READ // WORD)

SEED = np.dtype(
    [
        ("key", np.int64),
        ("offset", np.int32),  # of its first base
        ("bits", np.int16),  # of the key that are real: an N or the read's end cuts it short
        ("covered", np.int16),  # every place that shares so many bits has been tried
        ("bucket_start", np.int64),
        ("bucket_end", np.int64),
        ("tried_start", np.int64),
        ("tried_end", np.int64),
    ]
)

# An alignment. A diagonal is the text position that the read's first base would have.
HIT = np.dtype(
    [
        ("start_diagonal", np.int64),
        ("end_diagonal", np.int64),
        ("first", np.int64),  # aligned base of the read
        ("after", np.int64),  # the last aligned base
        ("score", np.int64),
        ("likelihood", np.float64),  # as a share of the read's best
        ("support", np.float64),  # from the mate's hits
        ("extended", np.bool_),  # gaps have been tried
        ("near_mate", np.bool_),  # mate rescue found it
        ("rescued_from", np.bool_),  # the mate has been sought beside it
        ("operation_count", np.int32),
        ("operations", np.uint32, MOST_CIGAR_OPERATIONS - 2),  # last first, and without clips
    ],
    align=True,
)

READ = np.dtype(
    [
        ("serial", np.int64),  # marks the diagonals that this read has tried
        ("length", np.int64),
        ("turned", np.bool_),  # reverse complemented
        ("found_count", np.int64),
        ("seed_count", np.int64),
        ("candidate_count", np.int64),
        ("rescuing", np.bool_),  # the candidates lie beside the mate
        ("tried", np.int64),  # candidates so far
        ("hit_count", np.int64),
        ("best_score", np.int64),
        ("worst_rank", np.int64),  # When the hits are full, no lower one can enter.
        ("least_score", np.int64),  # that chance would seldom give
        ("dropped", np.float64),  # likelihood of the hits that there was no room for
        ("unseen", np.float64),  # expected likelihood of the places that no seed led to
        ("improvable", np.float64),  # odds that one of them fits better than the best hit
        ("chosen", np.int64),  # hit, or NONE
        ("proper", np.bool_),
        ("tied", np.bool_),  # another hit weighs as much
        ("rivalry", np.float64),  # odds that another hit is right
        ("doubt", np.float64),  # odds that an unseen place is right
        ("hit_marks", np.int64, _MARK_WORDS),  # a bit for each hit's diagonals, by their hash
        ("pyrimidines", np.int64, _WORDS),  # bit planes, as in the text
        ("gs", np.int64, _WORDS),
        ("exact", np.int64, _WORDS),  # bases for which C and T are not alike
        ("present", np.int64, _WORDS),  # bits within the read's length
        ("sure", np.int64, _WORDS),  # bases of SURE_QUALITY or more
        ("bases", np.uint8, _WORDS * WORD),
        ("qualities", np.uint8, _WORDS * WORD),
        ("loss", np.int16, LONGEST_READ),  # of a mismatch at each base
        ("matched", np.int16, LONGEST_READ + 1),  # score of so many bases, if all match
        ("errors", np.float32, LONGEST_READ + 1),  # mismatches expected in so many bases
        ("found", FOUND, room_for_seeds(LONGEST_READ)),
        ("seeds", SEED, MOST_SEEDS),
        ("escape", np.float64, MOST_SEEDS + 1),  # chance that so many seeds all miss the origin
        ("hits", HIT, MOST_HITS),
        ("candidates", np.int64, MOST_CANDIDATES),  # diagonals to check
    ],
    align=True,
)


@inner_kernel
def mark_hit(read: Read, diagonal: int) -> None:
    read.hit_marks[diagonal >> 6 & _MARK_WORDS - 1] |= 1 << (diagonal & 63)


@inner_kernel
def may_have_hit(read: Read, diagonal: int) -> bool:
    return read.hit_marks[diagonal >> 6 & _MARK_WORDS - 1] >> (diagonal & 63) & 1 != 0


@lean_kernel
def load_read(
    read: Read, bases: UInt8s, qualities: UInt8s, turned: bool, four_letters: bool = False
) -> None:
    length = len(bases)
    read.length, read.turned = length, turned
    read.hit_count = read.candidate_count = read.tried = read.best_score = 0
    read.dropped = 0
    read.hit_marks[:] = 0
    if turned:
        for offset in range(length):
            base = bases[np.uint64(length - 1 - offset)]
            read.bases[offset] = base if base == N else T - base  # unlike a table, vectorised
        for offset in range(length):
            read.qualities[offset] = qualities[np.uint64(length - 1 - offset)]
    else:
        for offset in range(length):
            read.bases[offset], read.qualities[offset] = bases[offset], qualities[offset]
    for word in range((length + WORD - 1) // WORD):
        pyrimidines = bytes_with(read.bases, word * WORD, 1)
        gs = bytes_with(read.bases, word * WORD, 2)
        sure = bytes_from(read.qualities, word * WORD, SURE_QUALITY)
        left = length - word * WORD
        present = -1 if left >= WORD else (1 << left) - 1
        read.pyrimidines[word], read.gs[word] = pyrimidines & present, gs & present
        read.exact[word] = ~pyrimidines
        read.present[word], read.sure[word] = present, sure & present
    if four_letters:
        _use_four_letters(read)
        _score_bases(read, True)
    else:  # Each of the two is compiled for its constant.
        _score_bases(read, False)


@inner_kernel
def _use_four_letters(read: Read) -> None:
    """For TAPS: tell C from T, except before what is or may be a G.

    The read's own CpGs decide, and not the text's, so that CG and TG score alike everywhere.
    """
    following = 1  # What lies past the read's end may be a G.
    for word in range((read.length + WORD - 1) // WORD - 1, -1, -1):
        maybe_g = read.gs[word] & ~read.pyrimidines[word] | ~read.sure[word]
        before_g = maybe_g >> 1 & ~(-1 << WORD - 1) | following << WORD - 1
        read.exact[word], following = ~(read.pyrimidines[word] & before_g), maybe_g & 1


@inner_kernel
def _score_bases(read: Read, four_letters: bool) -> None:
    matched, errors, exact = 0, np.float32(0), 0
    for offset in range(read.length):
        base, quality = np.int64(read.bases[offset]), read.qualities[offset]
        if four_letters:  # A pyrimidine that is one letter scores as A does, whose code is 0.
            exact = exact >> 1 if offset % WORD else read.exact[offset // WORD]
            base &= (base & exact & 1) - 1
        row = np.uint64(base)
        read.loss[offset] = LOSS[row, quality]
        matched += MATCH[row, quality]
        errors += ERROR[row, quality]
        read.matched[offset + 1], read.errors[offset + 1] = matched, errors
