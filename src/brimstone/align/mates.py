"""Measures the inserts between mates, and pairs up those that an aligner mapped one by one."""

import numpy as np

from brimstone.align.mappings import NO_CONTIG, Mappings, reference_spans
from brimstone.core.arrays import Int64s

LONGEST_INSERT = 1000


def insert_sizes(mappings: Mappings) -> Int64s:
    """For each pair, the distance between its 5' ends; 0 unless the mates face on one strand."""
    ends = mappings.position.astype(np.int64) + reference_spans(mappings)
    sizes = np.where(mappings.reverse, ends, -mappings.position).reshape(-1, 2).sum(axis=1)
    contig, bottom, reverse = (
        column.reshape(-1, 2).T for column in (mappings.contig, mappings.bottom, mappings.reverse)
    )
    together = (contig[0] != NO_CONTIG) & (contig[0] == contig[1]) & (bottom[0] == bottom[1])
    return np.maximum(sizes, 0) * (together & (reverse[0] != reverse[1]))


def mark_proper_pairs(mappings: Mappings) -> None:
    sizes = insert_sizes(mappings)
    mappings.proper[:] = np.repeat((sizes > 0) & (sizes <= LONGEST_INSERT), 2)
