"""Kernels that find where a read's poor qualities, poly-G tail and adapter begin.

None of them tells C from T in an original strand, or G from A in a copy, where the base might be a
call. Otherwise methylated and unmethylated reads would lose different calls, and bias the levels.
"""

import numpy as np

from brimstone.core.arrays import Bools, Int32s, Int64s, UInt8s
from brimstone.core.intrinsics import funnel_shift, popcount, trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES, bytes_with
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import A, C, G, encode

ADAPTER_WINDOW = 32
SHORTEST_POLY_G = 10
SURE_OVERLAP = 12  # with an adapter or a mate; a shorter one often arises by chance
NO_ADAPTER = 1 << 30  # beyond any read

_POLY_G_MISMATCH = 3


def adapter_patterns(adapter: str) -> Int64s:
    """An adapter's bit planes for matching in an original strand (row 0) and in a copy (row 1).

    A base code's low bit tells pyrimidines from purines, and its high bit C from T and A from G.
    A row holds the low bits, the high bits, where the high bits must match, and the length.
    """
    codes = encode(adapter[:ADAPTER_WINDOW]).astype(np.int64)
    bits = 1 << np.arange(codes.size)
    low, high = (codes & 1) @ bits, (codes >> 1) @ bits
    return np.array([[low, high, strict, codes.size] for strict in (~low, low)])


@lean_kernel
def cut_poor_qualities(qualities: UInt8s, offsets: Int64s, threshold: int, ends: Int32s) -> None:
    """Move each end back to where the qualities after it fall furthest short of the threshold."""
    for read in range(len(ends)):
        shortfall = worst = 0
        for i in range(ends[read] - 1, -1, -1):
            shortfall += threshold - qualities[offsets[read] + i]
            if shortfall < 0:
                break
            if shortfall > worst:
                worst, ends[read] = shortfall, i


@lean_kernel
def cut_poly_g(bases: UInt8s, offsets: Int64s, is_copy: Bools, ends: Int32s) -> None:
    """Move each end back over the Gs that two-colour instruments call once the signal is gone."""
    for read in range(len(ends)):
        start, score, best, tail = offsets[read], 0, 0, 0
        for i in range(ends[read] - 1, -1, -1):
            may_be_call = is_copy[read] and i > 0 and bases[start + i - 1] == C
            score += 1 if bases[start + i] == G and not may_be_call else -_POLY_G_MISMATCH
            if score > best:
                best, tail = score, i
            elif score < best - 2 * _POLY_G_MISMATCH:
                break
        if best >= SHORTEST_POLY_G:
            # Next to the tail, a G may be part of it. So the calls there go, of either kind.
            while is_copy[read] and tail > 0 and bases[start + tail - 1] in (A, G):
                tail -= 1
            ends[read] = tail


def find_adapters(
    batch: ReadBatch, ends: Int32s, is_copy: Bools, patterns: Int64s, least_overlap: int
) -> Int32s:
    """The length of each read's insert where an adapter shows it, and otherwise NO_ADAPTER.

    A match of any length counts, and for both mates, if they overlap exactly up to it.
    """
    starts, padded = (
        np.full_like(ends, NO_ADAPTER),
        np.zeros(LONGEST_READ + 2 * VECTOR_BYTES, np.uint8),
    )
    _find_adapters(batch, ends, is_copy, patterns, least_overlap, padded, starts)
    return starts


@lean_kernel
def _find_adapters(
    batch: ReadBatch,
    ends: Int32s,
    is_copy: Bools,
    patterns: Int64s,
    least_overlap: int,
    bases: UInt8s,
    starts: Int32s,
) -> None:
    for read in range(len(ends)):
        pattern, end = patterns[read % batch.mates, 1 if is_copy[read] else 0], ends[read]
        for i, base in enumerate(batch.bases[batch.offsets[read] :][:end]):
            bases[i] = base
        for first in range(0, end, VECTOR_BYTES):
            similar = _similar_starts(bases, first, end, pattern)
            while similar:
                insert = first + trailing_zeros(similar)
                similar &= similar - 1
                overlap = min(end - insert, pattern[3])
                low, high = bytes_with(bases, insert, 1), bytes_with(bases, insert, 2)
                differing = (low ^ pattern[0]) | (high ^ pattern[1]) & pattern[2]
                mismatches = popcount(differing & (1 << overlap) - 1)
                if overlap >= least_overlap and mismatches <= max(overlap - 8, 0) // 6:
                    starts[read] = min(starts[read], insert)
                if batch.mates == 2 and _mates_overlap(batch, read, is_copy[read], insert):
                    starts[read] = min(starts[read], insert)
                    starts[read ^ 1] = min(starts[read ^ 1], insert)


@inner_kernel
def _similar_starts(bases: UInt8s, first: int, end: int, pattern: Int64s) -> int:
    """A bit for each of 64 starts from which at most a fifth of the bases differ from the adapter.

    The loop has no branch, so that it is vectorised.
    """
    adapter_low, adapter_high, strict, window = (
        pattern[0],
        pattern[1],
        pattern[2],
        (1 << pattern[3]) - 1,
    )
    low, high, present = (
        bytes_with(bases, first, 1),
        bytes_with(bases, first, 2),
        _ones(end - first),
    )
    later = first + VECTOR_BYTES
    next_low, next_high = bytes_with(bases, later, 1), bytes_with(bases, later, 2)
    similar, next_present = 0, _ones(end - later)
    for shift in range(VECTOR_BYTES):
        differing = funnel_shift(next_low, low, shift) ^ adapter_low
        differing |= (funnel_shift(next_high, high, shift) ^ adapter_high) & strict
        compared = funnel_shift(next_present, present, shift) & window
        overlap = min(end - first - shift, pattern[3])
        similar |= (5 * popcount(differing & compared) <= overlap) << shift
    return similar & present


@inner_kernel
def _ones(count: int) -> int:
    return -1 if count >= VECTOR_BYTES else (1 << max(count, 0)) - 1


@lean_kernel
def find_read_through(batch: ReadBatch, inserts: Int32s) -> None:
    """Set `inserts`, for each pair, to the longest insert at which both mates run past its end."""
    for fragment in range(len(inserts)):
        read = 2 * fragment
        for insert in range(batch.offsets[read + 1] - batch.offsets[read]):
            if _mates_overlap(batch, read, np.bool_(False), insert):
                inserts[fragment] = insert


@inner_kernel
def _mates_overlap(batch: ReadBatch, read: int, is_copy: np.bool_, insert: int) -> bool:
    """Whether the first `insert` bases of a read and of its mate are the same stretch of DNA."""
    start, mate_start = batch.offsets[read], batch.offsets[read ^ 1]
    if insert < SURE_OVERLAP or insert > batch.offsets[(read ^ 1) + 1] - mate_start:
        return False
    mismatches = 0
    for i in range(insert):
        base = batch.bases[start + i]
        difference = base ^ 3 ^ batch.bases[mate_start + insert - 1 - i]
        may_be_call = (base & 1) != is_copy
        mismatches += (difference & (1 if may_be_call else 3)) != 0
        if 8 * mismatches > i + 24:
            return False
    return 8 * mismatches <= insert
