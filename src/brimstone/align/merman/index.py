"""Merman's index: for each spaced seed, a hash table from key to places on the two strands.

A colour seed is stored under every key that some assignment of C or T to its Ys produces. A base
seed needs only one, because its key reads C as T on both sides.
"""

import shutil
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.format import open_memmap

from brimstone.align.merman.strands import ALLELE_SHIFT, SYMBOL_BITS, Y, write_strands
from brimstone.core.arrays import Int64s, UInt8s, UInt32s, UInt64s
from brimstone.core.errors import OptionError
from brimstone.core.kernels import inner_kernel, kernel, lean_kernel
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.genome.bases import A, C, G, T
from brimstone.genome.reference import Reference

FORMAT = 1
SEED_LENGTH = 28
SEED_MISMATCHES = 2
SEED_COLUMNS = 24
STRIDE = SEED_LENGTH - SEED_COLUMNS + 1
CLASSES = 5
PLACES_IN_BUCKET = 4
MOST_PLACES = 2**32 - 1

# Each mask leaves out two of the five classes of columns, so one of them avoids any two
# mismatches. The first alone finds all seeds with none, and the first three all with one.
# The classes interleave, so that a short run of T can't fill a whole key.
_FIRST_LEFT_OUT = [(2, 4), (0, 3), (1, 4)]
_LEFT_OUT = _FIRST_LEFT_OUT + sorted(set(combinations(range(CLASSES), 2)) - set(_FIRST_LEFT_OUT))
MASKS = np.array(
    [
        sum(3 << 2 * at for at in range(SEED_COLUMNS) if at % CLASSES not in classes)
        for classes in _LEFT_OUT
    ],
    np.int64,
)
MASKS_TO_FIND = (1, len(_FIRST_LEFT_OUT), len(MASKS))  # by the number of seed mismatches

_QUEUE = 4096
_C_TO_T = C ^ T
# A set of alleles as one base: Y is T, and N is anything, since it is a mismatch anyway.
_BASE_OF = np.zeros(16, np.int64)
_BASE_OF[[1 << A, 1 << G, 1 << T, Y]] = [A, G, T, T]


class MermanIndex(NamedTuple):
    colours: bool
    strands: UInt8s
    octets: UInt64s  # the eight bytes of `strands` from each offset on
    contig_starts: Int64s  # of the contigs on both strands, in order along `strands`
    contig_ends: Int64s
    buckets: UInt32s  # masks by buckets + 1: where each bucket starts among its mask's places
    first_places: Int64s  # where each mask's places start
    places: UInt32s  # offsets along `strands`, divided by STRIDE


def open_index(reference: Reference, colours: bool, all_c: bool, workers: Workers) -> MermanIndex:
    """Map the index of a reference, building it the first time."""
    name = f"merman-{'colours' if colours else 'bases'}-{'all-c' if all_c else 'cpg'}-v{FORMAT}"
    folder = reference.derived(name, partial(_build, reference, colours, all_c, workers))
    strands, buckets, places = (
        np.asarray(np.load(folder / f"{part}.npy", mmap_mode="r"))
        for part in ("strands", "buckets", "places")
    )
    strands = strands.copy()  # Read at random, it is a quarter quicker on huge pages than mapped.
    starts, ends = reference.starts, reference.starts + reference.lengths
    return MermanIndex(
        colours,
        strands,
        np.ndarray(strands.size - 7, np.uint64, strands, strides=1),
        np.concatenate([starts, strands.size - ends[::-1]]),
        np.concatenate([ends, strands.size - starts[::-1]]),
        buckets,
        _first_places(buckets)[:-1],
        places,
    )


@inner_kernel
def bucket_of(word: int, mask: int, bucket_count: int) -> int:
    """The bucket of a seed whose symbols are packed two bits each, the first lowest."""
    mixed = np.uint64(word & mask) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(((mixed >> np.uint64(32)) * np.uint64(bucket_count)) >> np.uint64(32))  # type: ignore[return-value]


def _first_places(buckets: UInt32s) -> Int64s:
    return np.concatenate([[0], np.cumsum(buckets[:, -1], dtype=np.int64)])


def _build(
    reference: Reference, colours: bool, all_c: bool, workers: Workers, folder: Path
) -> None:
    say(f"Building Merman's index of {reference.fasta.name}")
    size = 2 * reference.bases.size
    _check_size(reference, np.full(len(MASKS), size // STRIDE), folder)
    strands = np.asarray(open_memmap(folder / "strands.npy", "w+", np.uint8, (size,)))
    write_strands(reference.bases, colours, all_c, strands)
    shape = (len(MASKS), size // STRIDE // PLACES_IN_BUCKET + 2)
    buckets = np.asarray(open_memmap(folder / "buckets.npy", "w+", np.uint32, shape))

    def count(number: int) -> int:
        counts = np.zeros(shape[1] - 1, np.uint32)
        total = _file_seeds(strands, colours, MASKS[number], counts, np.empty(0, np.uint32))
        np.cumsum(counts, out=buckets[number, 1:])
        return total

    def fill(number: int) -> None:
        # Filled in memory: scattered writes to a mapped file go to the disk again and again.
        filed = np.empty(buckets[number, -1], np.uint32)
        _file_seeds(strands, colours, MASKS[number], buckets[number, :-1].copy(), filed)
        places[first[number] : first[number + 1]] = filed

    masks = range(len(MASKS))
    _check_size(reference, np.array(list(workers.track("Counting seeds", count, masks))), folder)
    first = _first_places(buckets)
    places = open_memmap(folder / "places.npy", "w+", np.uint32, (int(first[-1]),))
    list(workers.track("Filing seeds", fill, masks))


def _check_size(reference: Reference, places_by_mask: Int64s, folder: Path) -> None:
    # A mapped file that outgrows its disk kills the process, so ask first.
    needed = 5 * places_by_mask.sum() + 2 * reference.bases.size
    if places_by_mask.max() > MOST_PLACES or needed > shutil.disk_usage(folder).free:
        raise OptionError(
            f"Merman's index of {reference.fasta} would take {needed / 1e9:.0f} GB or more, which "
            f"is past its limit or the room in {folder.parents[1]}. Use a smaller reference or a "
            "larger disk, and leave out --all-c."
        )


@kernel
def _file_seeds(strands: UInt8s, colours: bool, mask: int, slots: UInt32s, places: UInt32s) -> int:
    """Add each seed to its bucket's slot, storing it there if there are `places`. Counts them."""
    flips = np.empty(SEED_COLUMNS + 1, np.int64)
    queue = np.empty((_QUEUE, 2), np.int64)
    word = ys = unmatched = total = 0
    for last in range(strands.size - 1):
        symbol = _BASE_OF[strands[last] >> ALLELE_SHIFT]
        if colours:
            following = strands[last + 1] >> ALLELE_SHIFT
            symbol ^= _BASE_OF[following]
            ys = ys >> 1 | (following == Y) << SEED_COLUMNS
        word = word >> 2 | symbol << 2 * (SEED_COLUMNS - 1)
        unmatched += strands[last] & SYMBOL_BITS == 0
        first = last - SEED_COLUMNS + 1
        if first > 0:
            unmatched -= strands[first - 1] & SYMBOL_BITS == 0
        if first < 0 or first % STRIDE or unmatched > SEED_MISMATCHES:
            continue
        flip_count = _list_flips(ys, mask, flips) if ys else 0
        for assignment in range(1 << flip_count):
            key = word
            for flip in range(flip_count):
                key ^= flips[flip] * (assignment >> flip & 1)
            queue[total % _QUEUE, 0] = bucket_of(key, mask, slots.size)
            queue[total % _QUEUE, 1] = first // STRIDE
            total += 1
            if total % _QUEUE == 0:
                _file_queue(queue, _QUEUE, slots, places)
        if total > MOST_PLACES:
            break
    _file_queue(queue, total % _QUEUE, slots, places)
    return total


@lean_kernel
def _file_queue(queue: Int64s, count: int, slots: UInt32s, places: UInt32s) -> None:
    """In loops this short, the processor waits for many scattered accesses at once."""
    for seed in range(count):
        bucket = queue[seed, 0]
        queue[seed, 0] = slots[bucket]
        slots[bucket] += 1
    for seed in range(count if places.size else 0):
        places[queue[seed, 0]] = queue[seed, 1]


@inner_kernel
def _list_flips(ys: int, mask: int, flips: Int64s) -> int:
    """How each Y changes the key when it is read as C: the colours on both sides of it change."""
    count = 0
    for base in range(SEED_COLUMNS + 1):
        flip = ((_C_TO_T | _C_TO_T << 2) << 2 * base >> 2) & mask
        if ys >> base & 1 and flip:
            flips[count] = flip
            count += 1
    return count
