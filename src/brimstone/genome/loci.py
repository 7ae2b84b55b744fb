"""A locus is one number for a place: its contig's number << 32 | its position.

Sorted loci are in the order of the genome, and a contig starts over 2 Gb after the one before it
ends. So many contigs can be handled as one, and no window or model reaches from one to the next.
"""

import numpy as np

from brimstone.core.arrays import Bools, Int64s

CONTIG_SHIFT = 32
POSITION_MASK = (1 << CONTIG_SHIFT) - 1


def to_loci(contig: Int64s | int, position: Int64s) -> Int64s:
    """The edge of a window that reaches past either end of a contig stays on that contig."""
    return (np.asarray(contig, np.int64) << CONTIG_SHIFT) + np.clip(position, 0, POSITION_MASK)


def on_each_contig(position: Int64s) -> Int64s:
    """The loci of one position on each contig in turn."""
    return to_loci(np.arange(position.size), position)


def by_contig(contig: Int64s, sizes: Int64s, position: Int64s) -> Int64s:
    """The loci of positions that come in runs of these sizes, each on its contig."""
    origins = contig << CONTIG_SHIFT
    return position + (origins if origins.size == 1 else np.repeat(origins, sizes))


def contig_of(locus: Int64s) -> Int64s:
    return locus >> CONTIG_SHIFT


def position_of(locus: Int64s) -> Int64s:
    return locus & POSITION_MASK


def is_among(values: Int64s, ordered: Int64s) -> Bools:
    """Which values are in a sorted array."""
    if not ordered.size:
        return np.zeros(values.size, np.bool_)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values
