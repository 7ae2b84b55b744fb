"""The distribution of fragment lengths, learnt from a lane's first pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s

SHORTEST_FRAGMENT = 10
LONGEST_FRAGMENT = 2500

DISJOINT = 0.01  # share of pairs whose mates are not neighbours, as in LAST
_LEAST_PAIRS = 50
_LEAST_SPREAD = 0.1
_RESCUED_SHARE = 0.995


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
