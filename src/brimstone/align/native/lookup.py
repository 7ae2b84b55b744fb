"""Looks a read's seeds up in the index, and lists the diagonals that they point to.

Seeds are adaptive, as in LAST (Kielbasa 2011): each is as short as it can be with no more than a
given number of matches. So it is long in a repeat, and short where an error cuts it off. Memory
latency is the cost here, so each step prefetches what the next will read.
"""

import numpy as np

from brimstone.align.native.index import ENTRY_BITS, Index
from brimstone.align.native.seeds import KEY_BITS, scattered
from brimstone.align.native.simd import HALF
from brimstone.align.native.text import word_of
from brimstone.align.native.workspace import MOST_CANDIDATES, Read
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import either, leading_zeros, prefetch
from brimstone.core.kernels import inner_kernel, lean_kernel

SEEN_SLOTS = 1 << 14
BLOCK = HALF  # candidates that are prefetched together, and scored together
SEARCH = np.dtype([(name, np.int64) for name in ("low", "high", "key", "slot", "seed")])
_LINE = 8  # entries in a line of the cache
_FEW_SEARCHES = 24
_MOST_OF_A_SEED = 1024
_MOST_TRIED = MOST_CANDIDATES - 2 * _MOST_OF_A_SEED  # in all of a read's rounds


@lean_kernel
def choose_seeds(read: Read, index: Index, most: int) -> None:
    """Take up to `most` of the seeds that were found, spread along the read."""
    read.seed_count = min(read.found_count, most)
    for number in range(read.seed_count):
        chosen = number if most >= read.found_count else (number + 1) * read.found_count // most - 1
        seed, found = read.seeds[number], read.found[chosen]
        seed.key, seed.offset = scattered(found.key, index.seed_bits), found.offset
        seed.bits = min(found.bits, KEY_BITS)
        prefetch(index.buckets, seed.key >> (ENTRY_BITS - index.position_bits))


@lean_kernel
def find_buckets(read: Read, index: Index) -> None:
    for number in range(read.seed_count):
        seed = read.seeds[number]
        bucket = seed.key >> (ENTRY_BITS - index.position_bits)
        seed.tried_start = seed.bucket_start = index.buckets[bucket]
        seed.tried_end = seed.bucket_end = index.buckets[bucket + 1]
        seed.key = seed.key << index.position_bits & ((1 << ENTRY_BITS) - 1)  # now like an entry
        seed.covered = KEY_BITS + 1
        prefetch(index.entries, seed.bucket_start)
        prefetch(index.entries, (seed.bucket_start + seed.bucket_end) >> 1)
        prefetch(index.entries, seed.bucket_end - 1)


@lean_kernel
def locate_seeds(reads: np.ndarray, slots: Int64s, index: Index, searches: np.ndarray) -> None:
    """Find where each key belongs in its bucket. The searches take turns, to wait together."""
    count = 0
    for slot in slots:
        for number in range(reads[slot].seed_count):
            seed, search = reads[slot].seeds[number], searches[count]
            search.low, search.high, search.key = seed.bucket_start, seed.bucket_end, seed.key
            search.slot, search.seed = slot, number
            count += seed.bucket_start < seed.bucket_end
    while count:
        left = 0
        for number in range(count):
            search, kept = searches[np.uint64(number)], searches[np.uint64(left)]
            low, high, slot, own = search.low, search.high, search.slot, search.seed
            middle = (low + high) >> 1
            above = index.entries[np.uint64(middle)] < search.key
            low, high = either(above, middle + 1, low), either(above, high, middle)
            prefetch(index.entries, (low + high) >> 1)
            if count < _FEW_SEARCHES:  # They no longer hide each other's wait, so look further.
                prefetch(index.entries, (3 * low + high) >> 2)
                prefetch(index.entries, (low + 3 * high) >> 2)
            kept.low, kept.high, kept.key, kept.slot, kept.seed = low, high, search.key, slot, own
            seed = reads[np.uint64(slot)].seeds[np.uint64(own)]
            seed.tried_start = seed.tried_end = low
            left += low < high
        count = left


@lean_kernel
def list_candidates(read: Read, index: Index, seen: Int64s, budget: int, sample: int) -> None:
    """Shorten each seed as far as its share of `budget` matches allows, and list the new ones.

    A seed that has too many matches even at its full length gives a `sample` of them. `seen` is a
    hash table of diagonals, which reads share so that it stays in the processor's cache.
    """
    most, count = min(max(budget // max(read.seed_count, 1), 1), _MOST_OF_A_SEED), 0
    position_mask, serial = (1 << index.position_bits) - 1, read.serial << 40
    for number in range(read.seed_count if most > 1 else 0):
        _prefetch_neighbours(read.seeds[number], index, most)
    for number in range(read.seed_count):
        seed = read.seeds[number]
        if seed.covered == index.seed_bits or read.tried + count > _MOST_TRIED:
            continue
        old_start, old_end = seed.tried_start, seed.tried_end
        _shorten(seed, index, most)
        if seed.covered > seed.bits:
            seed.tried_end = min(seed.tried_end + sample, seed.bucket_end)
        offset, known = seed.offset, old_end - old_start
        for step in range(seed.tried_start, seed.tried_end - known):
            entry = index.entries[np.uint64(step if step < old_start else step + known)]
            diagonal = (entry & position_mask) - offset
            slot = (diagonal ^ diagonal >> 12) & (SEEN_SLOTS - 1)
            mark = diagonal + serial
            read.candidates[np.uint64(count)] = diagonal
            count += seen[slot] != mark
            seen[slot] = mark
    read.candidate_count, read.rescuing = count, False
    prefetch_block(read, index.text, 0)


@inner_kernel
def prefetch_block(read: Read, text: Int64s, first: int) -> None:
    """On a large genome, a burst of prefetches takes half the time of as many spread out."""
    for diagonal in read.candidates[first : min(first + BLOCK, read.candidate_count)]:
        prefetch(text, word_of(diagonal))
        prefetch(text, word_of(diagonal + read.length) + 3)


@inner_kernel
def _prefetch_neighbours(seed: Read, index: Index, most: int) -> None:
    """The first lines of entries that `_shorten` will read, and the one that it looks ahead to."""
    if seed.covered != index.seed_bits:
        prefetch(index.entries, min(seed.tried_end + most, seed.bucket_end - 1))
        for step in _LINE, 2 * _LINE:
            prefetch(index.entries, max(seed.tried_start - step, seed.bucket_start))
            prefetch(index.entries, min(seed.tried_end + step, seed.bucket_end - 1))


@inner_kernel
def _shorten(seed: Read, index: Index, most: int) -> None:
    start, end = seed.tried_start, seed.tried_end
    if _shared_bits(seed, index, end + most) == seed.bits:
        return
    before, after = _shared_bits(seed, index, start - 1), _shared_bits(seed, index, end)
    while max(before, after) >= index.seed_bits:
        bits = max(before, after)
        while max(before, after) == bits and end - start <= most:
            if before == bits:
                start -= _LINE if _shared_bits(seed, index, start - _LINE) == bits else 1
                before = _shared_bits(seed, index, start - 1)
            else:
                end += _LINE if _shared_bits(seed, index, end + _LINE - 1) == bits else 1
                after = _shared_bits(seed, index, end)
        if end - start > most:
            seed.covered = bits + 1
            return
        seed.tried_start, seed.tried_end = start, end
    seed.covered = index.seed_bits


@inner_kernel
def _shared_bits(seed: Read, index: Index, entry: int) -> int:
    if not seed.bucket_start <= entry < seed.bucket_end:
        return 0
    bucket_bits = KEY_BITS - (ENTRY_BITS - index.position_bits)
    return min(
        bucket_bits + leading_zeros(index.entries[np.uint64(entry)] ^ seed.key) - 1, seed.bits
    )
