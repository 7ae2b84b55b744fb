"""The distribution of fragment lengths, learnt from a lane's first pairs, and mate rescue.

Rescue seeks a read beside its mate's hits, with no need of a seed. Each 32 bases of the read are
compared with every position in reach. A gap or a bad stretch spoils one such piece, and the others
still find the place.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brimstone.align.native.simd import close_shifts
from brimstone.align.native.text import WORD, planes_at
from brimstone.align.native.workspace import MOST_CANDIDATES, NONE, Read
from brimstone.core.arrays import Floats, Int64s
from brimstone.core.intrinsics import popcount, trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel

SHORTEST_FRAGMENT = 10
LONGEST_FRAGMENT = 2500

DISJOINT = 0.01  # share of pairs whose mates are not neighbours, as in LAST
_LEAST_PAIRS = 50
_LEAST_SPREAD = 0.1
_RESCUED_SHARE = 0.995

_PIECE = 32
_BY_CHANCE = 12  # sure bases of a piece that must match before any may mismatch
_WORTH_A_LOOK = 1e-4  # odds that the true pair has this hit and an unseen one


class Pairing(NamedTuple):
    """For kernels: how many times likelier two hits are as neighbours than as a disjoint pair."""

    odds: Floats  # by fragment length
    peak: float
    reach: int  # the longest fragment that mate rescue allows for


@dataclass(frozen=True)
class InsertSizes:
    """Student's t on the logarithm of length. Its tails are heavy, as real libraries' are."""

    median: float = 300
    spread: float = 0.5

    @classmethod
    def fitted(cls, lengths: Int64s) -> "InsertSizes":
        if len(lengths) < _LEAST_PAIRS:
            return cls()
        low, median, high = np.quantile(lengths, (0.25, 0.5, 0.75))
        return cls(float(median), max(float(np.log(high / low)) / 1.349, _LEAST_SPREAD))

    def pairing(self, text_length: int) -> Pairing:
        lengths = np.arange(SHORTEST_FRAGMENT, LONGEST_FRAGMENT + 1)
        density = (1 + (np.log(lengths / self.median) / self.spread) ** 2 / 6) ** -3.5 / lengths
        shares = np.append(np.zeros(SHORTEST_FRAGMENT), density / density.sum())
        odds = shares * (1 - DISJOINT) * text_length / DISJOINT
        return Pairing(odds, odds.max(), int(np.searchsorted(shares.cumsum(), _RESCUED_SHARE)))


@lean_kernel
def rescue(read: Read, mate: Read, text: Int64s, pairing: Pairing, most: int) -> bool:
    """List candidates for `read` beside its mate's `most` likeliest hits. Say if it looked."""
    if mate.chosen == NONE or read.length == 0:
        return False
    read.rescuing = True
    chosen = mate.hits[mate.chosen]
    least = _WORTH_A_LOOK * chosen.likelihood * chosen.support / (read.unseen * pairing.peak)
    if not mate.proper or read.hits[read.chosen].score < read.best_score:
        least = min(least, chosen.likelihood / 2)
    for done in range(most):
        number = _best_anchor(mate, least)
        if number == NONE:
            return done > 0
        anchor = mate.hits[number]
        anchor.rescued_from = True
        if mate.turned:
            first = anchor.end_diagonal + mate.length - pairing.reach
        else:
            first = anchor.start_diagonal - read.length
        for diagonal in range(first, first + pairing.reach, WORD):
            _list_similar(read, text, diagonal & -WORD)
    return True


@inner_kernel
def _best_anchor(mate: Read, least: float) -> int:
    best = NONE
    for number in range(mate.hit_count):
        hit = mate.hits[number]
        if hit.likelihood > least and not hit.rescued_from:
            best, least = number, hit.likelihood
    return best


@inner_kernel
def _list_similar(read: Read, text: Int64s, first_diagonal: int) -> None:
    """List those of 64 diagonals, from the start of a word, on which a piece of the read fits."""
    similar = 0
    for start in range(0, read.length, _PIECE):
        word, bit = divmod(start, WORD)
        sure = read.sure[word] >> bit & (1 << _PIECE) - 1
        allowed = (popcount(sure) - _BY_CHANCE) // 4
        piece = read.pyrimidines[word] >> bit, read.gs[word] >> bit, read.exact[word] >> bit, sure
        for shift in range(0, WORD, _PIECE):
            planes = planes_at(text, first_diagonal + start + shift)
            similar |= close_shifts(planes, piece, allowed) << shift
    while similar and read.candidate_count < MOST_CANDIDATES:
        read.candidates[read.candidate_count] = first_diagonal + trailing_zeros(similar)
        read.candidate_count += 1
        similar &= similar - 1
