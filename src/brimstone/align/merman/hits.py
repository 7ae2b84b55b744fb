"""What a search is asked, and the ordered list of hits that it keeps for each read."""

from typing import NamedTuple

import numpy as np

from brimstone.align.merman.index import SEED_MISMATCHES
from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.kernels import inner_kernel

# The columns of a hit. ANCHOR is where the read's first base lies on the strands, and STEP is 1 or
# -1 from there.
RANK, ANCHOR, STEP = range(3)
# A rank is one number that orders hits, best first. From its high bits down it holds the seed's
# mismatches, the symbols clipped, the penalty, and a lot that settles ties.
_LOT_BITS, _FIELD_BITS = 31, 10
NO_HIT = (SEED_MISMATCHES + 1) << (2 * _FIELD_BITS + _LOT_BITS)

# Qualities are rounded to 0, 10, 20 or 30, and a mismatch costs 1 for each 10.
QUALITY_STEP = 10
COST_OF_QUALITY = np.minimum((np.arange(256) + 5) // QUALITY_STEP, 3).astype(np.uint8)


class Policy(NamedTuple):
    most_penalty: int  # the greatest sum of the costs of a hit's mismatches
    shortest: int  # a read may be clipped down to this, to stay within the policy


class Queries(NamedTuple):
    """Read `i` is `symbols[starts[i] : ends[i]]`, from its 5' end."""

    symbols: UInt8s
    costs: UInt8s  # of a mismatch at each symbol, from 0 to 3
    starts: Int64s
    ends: Int64s
    directions: Bools  # reads by 2: whether it may run along a converted strand, and against one
    tickets: Int64s  # a number that depends on the read alone, for drawing lots


@inner_kernel
def rank_of(mismatches: int, clipped: int, penalty: int) -> int:
    """The rank of such a hit with the best lot."""
    return ((mismatches << _FIELD_BITS | clipped) << _FIELD_BITS | penalty) << _LOT_BITS


def unpack_ranks(ranks: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """The seed mismatches, the symbols clipped and the penalties."""
    rest, penalty = np.divmod(ranks >> _LOT_BITS, 1 << _FIELD_BITS)
    mismatches, clipped = np.divmod(rest, 1 << _FIELD_BITS)
    return mismatches, clipped, penalty


@inner_kernel
def draw_lot(ticket: int, subject: int) -> int:
    """A random number of _LOT_BITS bits that depends on its arguments alone."""
    mixed = np.uint64(ticket ^ subject) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed >> np.uint64(64 - _LOT_BITS))  # type: ignore[return-value]


@inner_kernel
def is_kept(anchor: int, step: int, hits: Int64s) -> bool:
    kept = False
    for row in range(len(hits)):
        kept |= (hits[row, ANCHOR] == anchor) & (hits[row, STEP] == step)
    return kept


@inner_kernel
def keep(rank: int, anchor: int, step: int, hits: Int64s) -> None:
    """Put a hit that outranks the last one in its place, and drop the last."""
    row = len(hits) - 1
    while row and rank < hits[row - 1, RANK]:
        for column in (RANK, ANCHOR, STEP):
            hits[row, column] = hits[row - 1, column]
        row -= 1
    hits[row, RANK], hits[row, ANCHOR], hits[row, STEP] = rank, anchor, step
