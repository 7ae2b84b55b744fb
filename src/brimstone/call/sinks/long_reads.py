"""The figures that describe a library of long reads."""

from collections import Counter

import numpy as np

from brimstone.call.fates import KEPT
from brimstone.call.sinks.sink import Called, Sink

_STEP = 100  # bases, to which lengths are rounded


class LongReadTallies(Sink):
    def __init__(self) -> None:
        self._reads: Counter[int] = Counter()  # by length
        self._phased = 0

    def digest(self, called: Called) -> tuple[list[int], int]:
        rows = called.fragments.rows[called.fragments.rows["fate"] == KEPT]
        lengths = (rows["length"] + _STEP // 2) // _STEP * _STEP
        return lengths.tolist(), int(np.count_nonzero(rows["haplotype"]))

    def add(self, part: tuple[list[int], int]) -> None:
        self._reads.update(part[0])
        self._phased += part[1]

    def figures(self) -> dict[str, float]:
        """The counted reads' N50, and the share that has a haplotype."""
        if not self._reads:
            return {}
        lengths, reads = np.array(sorted(self._reads.items())).T
        bases = np.cumsum(lengths * reads)
        n50 = int(lengths[bases.searchsorted(bases[-1] / 2)])
        return {"read_n50": n50, "phased_rate": float(self._phased / reads.sum())}
