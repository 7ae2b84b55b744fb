"""A locus, or key, is one number for a place: its contig's number << 32 | its position.

Sorted loci are in the order of the genome, so many contigs can be handled as one.
"""

import numpy as np

from brimstone.core.arrays import Bools, Int64s

CONTIG_SHIFT = 32
POSITION_MASK = (1 << CONTIG_SHIFT) - 1


def is_among(values: Int64s, ordered: Int64s) -> Bools:
    """Which values are in a sorted array."""
    if not ordered.size:
        return np.zeros(values.size, np.bool_)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values
