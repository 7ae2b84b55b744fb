"""Finds a read's best hits within Merman's mismatch policy. No hit within the policy is missed."""

from typing import NamedTuple

import numpy as np

from brimstone.align.merman.index import (
    MASKS,
    MASKS_TO_FIND,
    SEED_LENGTH,
    SEED_MISMATCHES,
    STRIDE,
    MermanIndex,
    bucket_of,
)
from brimstone.align.merman.strands import ALLELE_SHIFT, NEXT_BASES
from brimstone.core.arrays import Bools, Int64s, UInt8s, UInt64s
from brimstone.core.intrinsics import popcount, prefetch
from brimstone.core.kernels import inner_kernel, kernel, lean_kernel
from brimstone.genome.bases import COMPLEMENT, C, N, T

# The columns of a hit. Hits are ordered by the first four; the lottery settles ties.
MISMATCHES, CLIPPED, PENALTY, LOTTERY, ANCHOR, STEP = range(6)
NO_HIT = SEED_MISMATCHES + 1

_SEED_OCTETS = 4
_PREFETCH_AHEAD = 32
_CROWDED = 200  # places in a bucket; the lottery among flawless hits looks no further


class Policy(NamedTuple):
    most_penalty: int  # the greatest sum of the costs of a hit's mismatches
    shortest: int  # a read may be clipped down to this, to stay within the policy


class Queries(NamedTuple):
    """Read `i` is `symbols[starts[i] : ends[i]]`, from its 5' end."""

    symbols: UInt8s
    costs: UInt8s  # of a mismatch at each symbol
    starts: Int64s
    ends: Int64s
    directions: Bools  # reads by 2: whether it may run along a converted strand, and against one
    tickets: Int64s  # a number that depends on the read alone, for the lottery


@kernel
def find_hits(index: MermanIndex, policy: Policy, reads: Queries, most_hits: int) -> Int64s:
    """The best hits of each read, as reads by `most_hits` by columns.

    The last is only the runner-up: it may be missing if it has more seed mismatches than the rest.
    ANCHOR is where the read's first base lies on the strands, and STEP is 1 or -1 from there.
    """
    hits = np.zeros((reads.starts.size, most_hits, STEP + 1), np.int64)
    hits[:, :, MISMATCHES] = NO_HIT
    seed = np.empty(_SEED_OCTETS, np.uint64)
    lookups = np.empty((MASKS.size * STRIDE, 2), np.int64)
    for read in range(reads.starts.size):
        if reads.ends[read] - reads.starts[read] >= SEED_LENGTH:
            _search_read(index, policy, reads, read, seed, lookups, hits[read])
    return hits


@lean_kernel
def _search_read(
    index: MermanIndex,
    policy: Policy,
    reads: Queries,
    read: int,
    seed: UInt64s,
    lookups: Int64s,
    hits: Int64s,
) -> None:
    first_mask = 0
    for mismatches, end_mask in enumerate(MASKS_TO_FIND):
        for direction in range(2):
            if not reads.directions[read, direction]:
                continue
            step = 1 - 2 * direction
            word = _pack_seed(reads.symbols, reads.starts[read], step, index.colours, seed)
            _look_up(index, word, first_mask, end_mask, lookups)
            for lookup in range(first_mask * STRIDE, end_mask * STRIDE):
                first, end = lookups[lookup, 0], lookups[lookup, 1]
                for entry in range(first, end):
                    if entry + _PREFETCH_AHEAD < end:
                        prefetch(index.strands, index.places[entry + _PREFETCH_AHEAD] * STRIDE)
                    start = index.places[entry] * STRIDE - lookup % STRIDE
                    fewest = _fewest_mismatches(index.octets, start, seed)
                    if fewest <= min(hits[-1, MISMATCHES], SEED_MISMATCHES):
                        anchor = start if step > 0 else start + SEED_LENGTH - 1 + index.colours
                        _extend(index, policy, reads, read, anchor, step, fewest, hits)
                        if entry - first > _CROWDED and not hits[-1, :LOTTERY].any():
                            break  # All that are kept are flawless, so the rest could only tie.
        if hits[-2, MISMATCHES] <= mismatches:
            return  # The other masks can find only worse hits.
        first_mask = end_mask


@inner_kernel
def _oriented(symbol: int, step: int, colours: bool) -> int:
    return symbol if step > 0 or colours else COMPLEMENT[symbol]


@inner_kernel
def _pack_seed(symbols: UInt8s, start: int, step: int, colours: bool, seed: UInt64s) -> int:
    """The read's first symbols in the strand's direction: as a word, and as bytes in `seed`."""
    word = seed[:] = 0
    for column in range(SEED_LENGTH):
        cycle = column if step > 0 else SEED_LENGTH - 1 - column
        symbol = _oriented(symbols[start + cycle], step, colours)
        seed[column // 8] |= np.uint64(symbol != N) << np.uint64(symbol + 8 * (column % 8))
        word |= (T if symbol == C and not colours else symbol & 3) << 2 * column
    return word


@inner_kernel
def _look_up(index: MermanIndex, word: int, first: int, end: int, lookups: Int64s) -> None:
    """The range of places for each mask and offset. Each pass prefetches what the next reads."""
    for lookup in range(first * STRIDE, end * STRIDE):
        mask, offset = divmod(lookup, STRIDE)
        lookups[lookup, 0] = bucket_of(word >> 2 * offset, MASKS[mask], index.buckets.shape[1] - 1)
        prefetch(index.buckets[mask], lookups[lookup, 0])
    for lookup in range(first * STRIDE, end * STRIDE):
        mask, bucket = lookup // STRIDE, lookups[lookup, 0]
        for side in range(2):
            lookups[lookup, side] = index.first_places[mask] + index.buckets[mask, bucket + side]
        prefetch(index.places, lookups[lookup, 0])
    for lookup in range(first * STRIDE, end * STRIDE):
        start = lookups[lookup, 0]
        for entry in range(start, min(lookups[lookup, 1], start + _PREFETCH_AHEAD)):
            prefetch(index.strands, index.places[entry] * STRIDE)


@inner_kernel
def _fewest_mismatches(octets: UInt64s, start: int, seed: UInt64s) -> int:
    """Seed mismatches if each symbol could choose its own alleles: a quick lower bound."""
    matches = 0
    for part in range(_SEED_OCTETS):
        matches += popcount(octets[start + 8 * part] & seed[part])
    return SEED_LENGTH - matches


@lean_kernel
def _extend(
    index: MermanIndex,
    policy: Policy,
    reads: Queries,
    read: int,
    anchor: int,
    step: int,
    fewest_mismatches: int,
    hits: Int64s,
) -> None:
    """Walk from the read's 5' end until the policy breaks, and keep the hit if it stands."""
    strands, colours = index.strands, index.colours
    start, length = reads.starts[read], reads.ends[read] - reads.starts[read]
    mismatches = penalty = aligned = 0
    ranks_by_penalty = fewest_mismatches == hits[-1, MISMATCHES] and hits[-1, CLIPPED] == 0
    bases = np.int64(strands[anchor]) >> ALLELE_SHIFT
    for cycle in range(min(length, _room(index, anchor, step) - colours)):
        symbol = _oriented(reads.symbols[start + cycle], step, colours)
        allowed = np.int64(strands[anchor + step * (cycle + colours)]) >> ALLELE_SHIFT
        # The base that a colour implies for a Y binds the next colour.
        bases = allowed & (np.int64(NEXT_BASES[symbol, bases]) if colours else 1 << symbol)
        if not bases:
            mismatches += cycle < SEED_LENGTH
            cost = reads.costs[start + cycle]
            if mismatches > SEED_MISMATCHES or penalty + cost > policy.most_penalty:
                break
            penalty += cost
            if ranks_by_penalty and penalty > hits[-1, PENALTY]:
                return
            bases = allowed
        aligned += 1
    if aligned >= min(length, policy.shortest):
        lottery = draw(reads.tickets[read], 2 * anchor + (step < 0))
        _keep((mismatches, length - aligned, penalty, lottery, anchor, step), hits)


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


@inner_kernel
def draw(ticket: int, subject: int) -> int:
    """A random 31-bit number that depends on its arguments alone."""
    mixed = np.uint64(ticket ^ subject) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed >> np.uint64(33))  # type: ignore[return-value]


@inner_kernel
def _keep(hit: tuple[int, ...], hits: Int64s) -> None:
    """Insert a hit into the ordered list, unless another mask has found it already."""
    row = 0
    while row < len(hits):
        held = hits[row]
        if hit[:ANCHOR] < (held[MISMATCHES], held[CLIPPED], held[PENALTY], held[LOTTERY]):
            break
        if hit[ANCHOR] == held[ANCHOR] and hit[STEP] == held[STEP]:
            return
        row += 1
    for column in range(STEP + 1 if row < len(hits) else 0):
        for later in range(len(hits) - 1, row, -1):
            hits[later, column] = hits[later - 1, column]
        hits[row, column] = hit[column]
