"""Evidence that the two strands of a CpG don't measure one level.

A variant or a filled-in cytosine makes one strand read wrong, and the pooled level then follows
the share of reads that each strand happens to have.
"""

import numpy as np

from brimstone.core.arrays import Float32s, Int64s, UInt32s

SURE = 4.0  # the log Bayes factor from which a CpG is left out
_HEMIMETHYLATION, _CONTRADICTION = 0.15, 0.6  # standard deviations of the strands' difference


def contradiction(position: Int64s, methylated: UInt32s, coverage: UInt32s) -> Float32s:
    """A log Bayes factor for each distinct position, from the two rows that it may have.

    It adds up over samples: at a CpG that is at fault, each has an even chance to show it.
    """
    first = np.flatnonzero(position[1:] == position[:-1])
    hits = methylated[first].astype(np.float32), methylated[first + 1].astype(np.float32)
    top, bottom = coverage[first].astype(np.float32), coverage[first + 1].astype(np.float32)
    level = (hits[0] + hits[1] + 0.5) / (top + bottom + 1)
    sampling = level * (1 - level) * (1 / top + 1 / bottom)
    alike, apart = sampling + _HEMIMETHYLATION**2, sampling + _CONTRADICTION**2
    square = np.square(hits[0] / top - hits[1] / bottom)
    ratio = np.sqrt(alike / apart) * np.exp(square * (1 / alike - 1 / apart) / 2)
    evidence = np.zeros(position.size - first.size, np.float32)
    evidence[first - np.arange(first.size)] = np.log((1 + ratio) / 2)
    return evidence
