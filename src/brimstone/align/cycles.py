"""Qualities and adapters by position in the reads as they were sequenced, before any trimming."""

from itertools import zip_longest

import numpy as np

from brimstone.core.arrays import Int32s
from brimstone.core.kernels import lean_kernel
from brimstone.formats.read_batch import ReadBatch

GOOD_QUALITY = 30

# By mate, such as "read 1", and then by measure: a number for each cycle. They add up.
Cycles = dict[str, dict[str, list[int]]]


def count_cycles(batch: ReadBatch, inserts: Int32s) -> Cycles:
    lengths, mates = np.diff(batch.offsets), batch.mates
    sums, good = np.zeros((2, mates, lengths.max(initial=0)), np.int32)
    _add_qualities(batch, sums, good)
    cycles = {}
    for mate in range(mates):
        own, starts = lengths[mate::mates], inserts[mate::mates]
        longest = own.max(initial=0)
        measures = {
            "bases": own.size - np.cumsum(np.bincount(own))[:longest],
            "quality_sums": sums[mate, :longest],
            "q30_bases": good[mate, :longest],
            "adapter_starts": np.bincount(starts[starts < own], minlength=longest),
        }
        cycles[f"read {mate + 1}"] = {name: it.tolist() for name, it in measures.items()}
    return cycles


def add_cycles(ones: Cycles, others: Cycles) -> Cycles:
    total = ones | others
    for mate in ones.keys() & others.keys():
        total[mate] = {
            name: [a + b for a, b in zip_longest(counts, others[mate][name], fillvalue=0)]
            for name, counts in ones[mate].items()
        }
    return total


@lean_kernel
def _add_qualities(batch: ReadBatch, sums: Int32s, good: Int32s) -> None:
    for read in range(len(batch.offsets) - 1):
        qualities = batch.qualities[batch.offsets[read] : batch.offsets[read + 1]]
        own_sums, own_good = sums[read % batch.mates], good[read % batch.mates]
        for cycle in range(len(qualities)):
            own_sums[cycle] += qualities[cycle]
            own_good[cycle] += qualities[cycle] >= GOOD_QUALITY
