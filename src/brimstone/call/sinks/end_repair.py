"""Takes the calls that end repair is expected to have filled in off the unmethylated counts.

Counts are whole and never negative, so what a site can't give is owed by the next. A region's level
is then unbiased at any depth, whatever the level is.
"""

import numpy as np

from brimstone.call.site_counts import FILLED, FILLED_UNIT, UNMETHYLATED, Counts
from brimstone.core.arrays import Int64s, UInt8s, UInt32s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.contexts import NO_CYTOSINE

_MOST_OWED = 8 * FILLED_UNIT  # so that one deep site doesn't reach far


class EndRepair:
    def __init__(self) -> None:
        self._owed = np.zeros(NO_CYTOSINE + 1, np.int64)  # by context

    def take_off(self, counts: Counts) -> int:
        """Change settled counts in place, and return the number of calls taken."""
        return _take_off(counts.reads, counts.context, self._owed)


@lean_kernel
def _take_off(reads: UInt32s, contexts: UInt8s, owed: Int64s) -> int:
    total = 0
    for site, context in enumerate(contexts):
        due = owed[context] + reads[site, FILLED]
        taken = min((due + FILLED_UNIT // 2) // FILLED_UNIT, reads[site, UNMETHYLATED])
        owed[context] = min(due - taken * FILLED_UNIT, _MOST_OWED)
        reads[site, UNMETHYLATED] -= taken
        reads[site, FILLED] = 0
        total += taken
    return total
