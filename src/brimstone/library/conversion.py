"""Tells from a read's bases alone whether it is an original strand or a copy.

Conversion leaves an original strand with no C outside CpGs, and its copy with no G. So AG and GG
speak for an original, and CC and CT for a copy. Neither count depends on CpG methylation. Plants
methylate CHG as well, so a lane is judged without the words that may hold such a site.
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int32s, Int64s, UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import A, C, G, T
from brimstone.library.kinds import NON_DIRECTIONAL, PBAT

_LEAST_EVIDENCE = 4
_LEAST_RATIO = 5
# Adapters are not converted, so a guess made before trimming looks only this far.
_SURE_INSERT = 40


class Conversions(NamedTuple):
    """What each read looks like. One with too little evidence is none of these."""

    original: Bools
    copy: Bools
    unconverted: Bools


def classify_reads(batch: ReadBatch, spans: Int32s) -> Conversions:
    for_original, for_copy = _evidence(batch, spans, without_chg=True)
    telling = for_original + for_copy >= _LEAST_EVIDENCE
    original = telling & (for_original >= _LEAST_RATIO * for_copy)
    copy = telling & (for_copy >= _LEAST_RATIO * for_original)
    return Conversions(original, copy, telling & ~original & ~copy)


def copy_strands(batch: ReadBatch, strands: str) -> Bools:
    """For each untrimmed read of a library with these strands, whether it is likely a copy."""
    if strands == NON_DIRECTIONAL:
        first = _guess_first_is_copy(batch)
    else:
        first = np.full(len(batch.name_offsets) - 1, strands == PBAT)
    return first if batch.mates == 1 else np.column_stack([first, ~first]).ravel()


def _guess_first_is_copy(batch: ReadBatch) -> Bools:
    spans = np.zeros((len(batch.offsets) - 1, 2), np.int32)
    spans[:, 1] = np.minimum(np.diff(batch.offsets), _SURE_INSERT)
    for_original, for_copy = _evidence(batch, spans, without_chg=False)
    leaning = for_copy - for_original
    return leaning > 0 if batch.mates == 1 else leaning[::2] > leaning[1::2]


def _evidence(batch: ReadBatch, spans: Int32s, without_chg: bool) -> Int32s:
    counts = np.empty((2, len(spans)), np.int32)
    _count_evidence(batch.bases, batch.offsets, spans, without_chg, counts)
    return counts


@lean_kernel
def _count_evidence(
    bases: UInt8s, offsets: Int64s, spans: Int32s, without_chg: bool, counts: Int32s
) -> None:
    for read in range(len(spans)):
        span = bases[offsets[read] + spans[read, 0] : offsets[read] + spans[read, 1]]
        following, third_bases = span[1:], span[2:]
        for_original = for_copy = np.int16(0)  # Narrow sums fit more bases in a vector.
        for i in range(len(following)):
            first, second = span[i], following[i]
            for_original = np.int16(for_original + (((first == A) | (first == G)) & (second == G)))
            for_copy = np.int16(for_copy + ((first == C) & ((second == C) | (second == T))))
        for i in range(len(third_bases) if without_chg else 0):
            first, second, third = span[i], following[i], third_bases[i]
            # A CpG's C reads as C or as T, and its copy's G as G or as A: both must count alike.
            in_original = (third == G) & (
                (first == C) & (second == A) | ((first == C) | (first == T)) & (second == G)
            )
            in_copy = (first == C) & (
                (second == T) & (third == G) | (second == C) & ((third == G) | (third == A))
            )
            for_original, for_copy = (
                np.int16(for_original - in_original),
                np.int16(for_copy - in_copy),
            )
        counts[0, read], counts[1, read] = for_original, for_copy
