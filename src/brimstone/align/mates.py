"""Pairs up mates that an aligner placed with no regard for each other, or little."""

import numpy as np

from brimstone.align.placements import UNPLACED, Placements
from brimstone.core.arrays import Int64s
from brimstone.reads.cigar import CODE_MASK, DELETION, LENGTH_SHIFT, MATCH

LONGEST_INSERT = 1000


def insert_sizes(placements: Placements) -> Int64s:
    """For each pair, the distance between its 5' ends; 0 unless the mates face on one strand."""
    cigar = placements.cigar[:, : placements.cigar_length.max(initial=0)]
    used = np.arange(cigar.shape[1]) < placements.cigar_length[:, None]
    on_reference = used & np.isin(cigar & CODE_MASK, (MATCH, DELETION))
    ends = placements.position + ((cigar >> LENGTH_SHIFT) * on_reference).sum(1, np.int64)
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
