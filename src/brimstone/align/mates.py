"""Measures the inserts between mates, and pairs up those that an aligner placed one by one."""

import numpy as np

from brimstone.align.placements import UNPLACED, Placements, reference_spans
from brimstone.core.arrays import Int64s

LONGEST_INSERT = 1000


def insert_sizes(placements: Placements) -> Int64s:
    """For each pair, the distance between its 5' ends; 0 unless the mates face on one strand."""
    ends = placements.position.astype(np.int64) + reference_spans(placements)
    sizes = np.where(placements.reverse, ends, -placements.position).reshape(-1, 2).sum(axis=1)
    contig, bottom, reverse = (
        column.reshape(-1, 2).T
        for column in (placements.contig, placements.bottom, placements.reverse)
    )
    together = (contig[0] != UNPLACED) & (contig[0] == contig[1]) & (bottom[0] == bottom[1])
    return np.maximum(sizes, 0) * (together & (reverse[0] != reverse[1]))


def mark_proper_pairs(placements: Placements) -> None:
    sizes = insert_sizes(placements)
    placements.proper[:] = np.repeat((sizes > 0) & (sizes <= LONGEST_INSERT), 2)
