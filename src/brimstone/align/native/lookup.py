"""Looks a read's seeds up in the index, and lists the diagonals that they point to.

Seeds are adaptive, as in LAST (Kielbasa 2011): each is as short as it can be with no more than a
given number of matches. So it is long in a repeat, and short where an error cuts it off. Memory
latency is the cost here, so each step prefetches what the next will read.
"""

from brimstone.align.native.index import ENTRY_BITS, Index
from brimstone.align.native.seeds import KEY_BITS, find_seeds
from brimstone.align.native.text import word_of
from brimstone.align.native.workspace import MOST_CANDIDATES, Read
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import leading_zeros, prefetch
from brimstone.core.kernels import inner_kernel, lean_kernel

SEEN_SLOTS = 1 << 14
BLOCK = 32  # candidates whose text is prefetched together
_MOST_OF_A_SEED = 1024
_MOST_TRIED = MOST_CANDIDATES - 2 * _MOST_OF_A_SEED  # in all of a read's rounds


@lean_kernel
def choose_seeds(read: Read, index: Index, most: int) -> None:
    """Find the read's seeds, and keep up to `most` that are spread along it."""
    found = find_seeds(read.bases[: read.length], index.seed_bits, read.seeds[:])
    read.seed_count = min(found, most)
    for number in range(read.seed_count):
        seed, chosen = read.seeds[number], read.seeds[(number + 1) * found // read.seed_count - 1]
        seed.key, seed.offset, seed.bits = chosen.key, chosen.offset, chosen.bits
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
def locate_seeds(read: Read, index: Index) -> None:
    """Find where each key belongs in its bucket. The searches take turns, to wait together."""
    searching = True
    while searching:
        searching = False
        for number in range(read.seed_count):
            seed = read.seeds[number]
            low, high = seed.tried_start, seed.tried_end
            middle = (low + high) >> 1
            above = (index.entries[middle] < seed.key) & (low < high)
            low, high = (middle + 1 if above else low), (high if above else middle)
            seed.tried_start, seed.tried_end = low, high
            searching |= low < high


@lean_kernel
def list_candidates(read: Read, index: Index, seen: Int64s, budget: int, sample: int) -> None:
    """Shorten each seed as far as its share of `budget` matches allows, and list the new ones.

    A seed that has too many matches even at its full length gives a `sample` of them. `seen` is a
    hash table of diagonals, which reads share so that it stays in the processor's cache.
    """
    most, count = min(max(budget // max(read.seed_count, 1), 1), _MOST_OF_A_SEED), 0
    for number in range(read.seed_count):
        seed = read.seeds[number]
        if seed.covered == index.seed_bits or read.tried + count > _MOST_TRIED:
            continue
        old_start, old_end = seed.tried_start, seed.tried_end
        _shorten(seed, index, most)
        if seed.covered > seed.bits:
            seed.tried_end = min(seed.tried_end + sample, seed.bucket_end)
        for step in range(seed.tried_start, seed.tried_end - (old_end - old_start)):
            entry = index.entries[step if step < old_start else step + old_end - old_start]
            diagonal = (entry & ((1 << index.position_bits) - 1)) - seed.offset
            slot = (diagonal ^ diagonal >> 12) & (SEEN_SLOTS - 1)
            mark = diagonal + (read.serial << 40)
            read.candidates[count] = diagonal
            count += seen[slot] != mark
            seen[slot] = mark
    read.candidate_count, read.rescuing = count, False
    prefetch_block(read, index.text, 0)


@inner_kernel
def prefetch_block(read: Read, text: Int64s, first: int) -> None:
    """On a large genome, a burst of prefetches takes half the time of as many spread out."""
    for number in range(first, min(first + BLOCK, read.candidate_count)):
        prefetch(text, word_of(read.candidates[number]))
        prefetch(text, word_of(read.candidates[number] + read.length) + 3)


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
                start -= 1
                before = _shared_bits(seed, index, start - 1)
            else:
                end += 1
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
    return min(bucket_bits + leading_zeros(index.entries[entry] ^ seed.key) - 1, seed.bits)
