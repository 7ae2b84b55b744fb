"""Finds a read's best hits within Merman's mismatch policy. No hit within the policy is missed.

A read from a repeat has thousands of candidates. Each is screened first, and only one that might
outrank a hit that is kept gets the exact walk. Each step prefetches what the next will read.
"""

import numpy as np

from brimstone.align.merman.hits import (
    NO_HIT,
    RANK,
    STEP,
    Policy,
    Queries,
    draw_lot,
    is_kept,
    keep,
    rank_of,
)
from brimstone.align.merman.index import (
    MASKS,
    MASKS_TO_FIND,
    SEED_LENGTH,
    SEED_MISMATCHES,
    STRIDE,
    MermanIndex,
    bucket_of,
)
from brimstone.align.merman.screen import Probe, best_possible_rank, make_probe
from brimstone.align.native.text import word_of
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import prefetch
from brimstone.core.kernels import inner_kernel, kernel, lean_kernel
from brimstone.genome.bases import COMPLEMENT

_PREFETCH_AHEAD = 32
_CROWDED = 200  # places in a bucket; lots among flawless hits are drawn no further
# _NEXT_BASES[colour, set of bases] is the set that the colour leads to; no call leads to none.
_NEXT_BASES = np.array(
    [
        [sum(1 << (base ^ colour) for base in range(4) if bases >> base & 1) for bases in range(16)]
        for colour in range(4)
    ]
    + [[0] * 16]
)


@kernel
def find_hits(index: MermanIndex, policy: Policy, reads: Queries, most_hits: int) -> Int64s:
    """The best hits of each read, as reads by `most_hits` by columns.

    The last is only the runner-up: it may be missing if it has more seed mismatches than the rest.
    """
    hits = np.zeros((reads.starts.size, most_hits, STEP + 1), np.int64)
    hits[:, :, RANK] = NO_HIT
    lookups = np.empty((MASKS.size * STRIDE, 2), np.int64)
    for read in range(reads.starts.size):
        if reads.ends[read] - reads.starts[read] >= SEED_LENGTH:
            _search_read(index, policy, reads, read, lookups, hits[read])
    return hits


@lean_kernel
def _search_read(
    index: MermanIndex, policy: Policy, reads: Queries, read: int, lookups: Int64s, hits: Int64s
) -> None:
    first_mask = 0
    for mismatches, end_mask in enumerate(MASKS_TO_FIND):
        for direction in range(2):
            if reads.directions[read, direction]:
                step = 1 - 2 * direction
                probe = make_probe(reads, read, step, index.alphabet.colours, policy.shortest)
                buckets = lookups[: (end_mask - first_mask) * STRIDE]
                _look_up(index, probe, first_mask, buckets)
                _try_buckets(index, policy, reads, read, step, probe, buckets, hits)
        if hits[-2, RANK] < rank_of(mismatches + 1, 0, 0):
            return  # The other masks can find only worse hits.
        first_mask = end_mask


@inner_kernel
def _look_up(index: MermanIndex, probe: Probe, first_mask: int, buckets: Int64s) -> None:
    """Fill `buckets` with the range of places for each mask from the first, at each offset."""
    low, high = probe.low >> probe.seed_start, probe.high >> probe.seed_start
    if not index.alphabet.colours:
        high |= low  # C becomes T
    for row in range(len(buckets)):
        mask, offset = first_mask + row // STRIDE, row % STRIDE
        bucket = bucket_of(low >> offset, high >> offset, MASKS[mask], index.buckets.shape[1] - 1)
        buckets[row, 0] = bucket
        prefetch(index.buckets[mask], bucket)
    for row in range(len(buckets)):
        mask, bucket = first_mask + row // STRIDE, buckets[row, 0]
        for side in range(2):
            buckets[row, side] = index.first_places[mask] + index.buckets[mask, bucket + side]
        prefetch(index.places, buckets[row, 0])
    for row in range(len(buckets)):
        first, lead = buckets[row, 0], row % STRIDE + probe.seed_start
        for entry in range(first, min(buckets[row, 1], first + _PREFETCH_AHEAD)):
            _prefetch_text(index.text, _position(index, entry) - lead)


@inner_kernel
def _try_buckets(
    index: MermanIndex,
    policy: Policy,
    reads: Queries,
    read: int,
    step: int,
    probe: Probe,
    buckets: Int64s,
    hits: Int64s,
) -> None:
    to_anchor = 0 if step > 0 else probe.seed_start + SEED_LENGTH - 1 + index.alphabet.colours
    to_beat = hits[-1, RANK]
    for row in range(len(buckets)):
        first, end, lead = buckets[row, 0], buckets[row, 1], row % STRIDE + probe.seed_start
        for entry in range(first, end):
            _prefetch_text(
                index.text, _position(index, min(entry + _PREFETCH_AHEAD, end - 1)) - lead
            )
            position = _position(index, entry) - lead
            at_best = best_possible_rank(index.text, index.alphabet, policy, probe, position)
            if at_best >= to_beat:
                continue
            anchor = position + to_anchor
            lot = draw_lot(reads.tickets[read], 2 * anchor + (step < 0))
            if at_best + lot < to_beat and not is_kept(anchor, step, hits):
                rank = _walk(index, policy, reads, read, anchor, step) + lot
                if rank < to_beat:
                    keep(rank, anchor, step, hits)
                    to_beat = hits[-1, RANK]
            if entry - first > _CROWDED and to_beat < rank_of(0, 0, 1):
                break  # All that are kept are flawless, so the rest could only tie.


@inner_kernel
def _position(index: MermanIndex, entry: int) -> int:
    return np.int64(index.places[np.uint64(entry)]) * STRIDE  # type: ignore[return-value]


@inner_kernel
def _prefetch_text(text: Int64s, position: int) -> None:
    prefetch(text, word_of(position))
    prefetch(text, word_of(position) + 3)


@lean_kernel
def _walk(
    index: MermanIndex, policy: Policy, reads: Queries, read: int, anchor: int, step: int
) -> int:
    """Follow the read from its 5' end until the policy breaks. Returns its rank, or NO_HIT."""
    strands, colours = index.strands, index.alphabet.colours
    start, length = reads.starts[read], reads.ends[read] - reads.starts[read]
    mismatches = penalty = aligned = 0
    bases = np.int64(strands[anchor])
    for cycle in range(min(length, _room(index, anchor, step) - colours)):
        symbol = reads.symbols[np.uint64(start + cycle)]
        allowed = np.int64(strands[np.uint64(anchor + step * (cycle + colours))])
        if colours:  # The base that a colour implies for a Y binds the next colour.
            bases = allowed & _NEXT_BASES[symbol, np.uint64(bases)]
        else:
            bases = allowed & 1 << (symbol if step > 0 else COMPLEMENT[symbol])
        if not bases:
            cost, in_seed = reads.costs[start + cycle], cycle < SEED_LENGTH
            if mismatches + in_seed > SEED_MISMATCHES or penalty + cost > policy.most_penalty:
                break
            mismatches, penalty, bases = mismatches + in_seed, penalty + cost, allowed
        aligned += 1
    if aligned < min(length, policy.shortest):
        return NO_HIT
    return rank_of(mismatches, length - aligned, penalty)


@inner_kernel
def _room(index: MermanIndex, anchor: int, step: int) -> int:
    """The bases from the anchor to its contig's end, in the direction of the step."""
    low, high = 0, index.contig_starts.size
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if index.contig_starts[middle] <= anchor else (low, middle)
    start, end = index.contig_starts[low], index.contig_ends[low]
    if not start <= anchor < end:
        return 0
    return end - anchor if step > 0 else anchor - start + 1
