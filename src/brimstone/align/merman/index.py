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

from brimstone.align.merman.strands import Alphabet, planes_at, write_strands
from brimstone.align.native.text import MARGIN, text_length, write_text
from brimstone.core.arrays import Int64s, UInt8s, UInt32s
from brimstone.core.errors import OptionError
from brimstone.core.kernels import inner_kernel, kernel, lean_kernel
from brimstone.core.mapped import damaged_index, map_array
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.genome.copies import without_copies
from brimstone.genome.reference import Reference

FORMAT = 3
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
    [sum(1 << at for at in range(SEED_COLUMNS) if at % CLASSES not in it) for it in _LEFT_OUT]
)
MASKS_TO_FIND = (1, len(_FIRST_LEFT_OUT), len(MASKS))  # by the number of seed mismatches

_QUEUE = 4096


class MermanIndex(NamedTuple):
    alphabet: Alphabet
    text: Int64s
    strands: UInt8s
    contig_starts: Int64s  # of the contigs on both strands, in order along `strands`
    contig_ends: Int64s
    buckets: UInt32s  # masks by buckets + 1: where each bucket starts among its mask's places
    first_places: Int64s  # where each mask's places start
    places: UInt32s  # positions on the strands, divided by STRIDE

    @property
    def nbytes(self) -> int:
        return sum(it.nbytes for it in (self.text, self.strands, self.buckets, self.places))


def open_index(reference: Reference, alphabet: Alphabet, workers: Workers) -> MermanIndex:
    """Map the index of a reference, building it the first time."""
    symbols, ys = "colours" if alphabet.colours else "bases", "all-c" if alphabet.all_c else "cpg"
    build = partial(_build, reference, alphabet, workers)
    folder = reference.derived(f"merman-{symbols}-{ys}-v{FORMAT}", build)
    length = text_length(reference.bases.size)
    text, strands = map_array(folder / "text", np.int64), map_array(folder / "strands", np.uint8)
    buckets, places = (map_array(folder / part, np.uint32) for part in ("buckets", "places"))
    row = _bucket_count(length) + 1
    first_places = np.append(0, np.cumsum(buckets[row - 1 :: row], dtype=np.int64))
    sizes = 4 * text.nbytes, strands.size, buckets.size, places.size
    if sizes != (length, length, len(MASKS) * row, first_places[-1] + 1):
        raise damaged_index(folder)
    starts = reference.starts + MARGIN
    ends = starts + reference.lengths
    return MermanIndex(
        alphabet,
        text,
        strands,
        np.append(starts, length - ends[::-1]),
        np.append(ends, length - starts[::-1]),
        buckets.reshape(-1, row),
        first_places,
        places,
    )


@inner_kernel
def bucket_of(low: int, high: int, mask: int, bucket_count: int) -> int:
    """The bucket of a seed, given as the two bit planes of its symbols."""
    half = np.uint64(32)
    mixed = np.uint64(low & mask | (high & mask) << SEED_COLUMNS) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64((mixed >> half) * np.uint64(bucket_count) >> half)  # type: ignore[return-value]


def _bucket_count(length: int) -> int:
    return length // STRIDE // PLACES_IN_BUCKET


def _build(reference: Reference, alphabet: Alphabet, workers: Workers, folder: Path) -> None:
    say(f"Building Merman's index of {reference.fasta.name}, which is done only once.")
    length, masks = text_length(reference.bases.size), range(len(MASKS))
    _check_size(reference, [length // STRIDE] * len(MASKS), folder)
    bases = without_copies(reference).bases
    write_text(bases, folder / "text")
    write_strands(bases, alphabet.all_c, folder / "strands")
    text, strands = map_array(folder / "text", np.int64), map_array(folder / "strands", np.uint8)
    file_seeds = partial(_file_seeds, text, strands, alphabet)

    def count(mask: int) -> tuple[int, UInt32s]:
        sizes = np.zeros(_bucket_count(length) + 1, np.uint32)
        total = file_seeds(MASKS[mask], sizes[1:], np.empty(0, np.uint32))
        return total, np.cumsum(sizes, out=sizes)

    totals = []
    with (folder / "buckets").open("wb") as file:
        for total, starts in workers.track("Counting seeds", count, masks):
            totals.append(total)
            file.write(starts.data)
    _check_size(reference, totals, folder)
    buckets = map_array(folder / "buckets", np.uint32).reshape(len(MASKS), -1)

    def fill(mask: int) -> None:
        places = np.empty(totals[mask], np.uint32)
        file_seeds(MASKS[mask], buckets[mask, :-1].copy(), places)
        with (folder / "places").open("r+b") as file:
            file.seek(places.itemsize * sum(totals[:mask]))
            file.write(places.data)

    with (folder / "places").open("wb") as file:
        file.truncate(4 * (sum(totals) + 1))  # One more, since an empty file can't be mapped.
    list(workers.track("Filing seeds", fill, masks))


def _check_size(reference: Reference, places_by_mask: list[int], folder: Path) -> None:
    needed = 4 * sum(places_by_mask)
    if max(places_by_mask) > MOST_PLACES or needed > shutil.disk_usage(folder).free:
        raise OptionError(
            f"Merman's index of {reference.fasta} would take over {needed / 1e9:.1f} GB, which "
            f"is past its limit or the room in {folder.parents[1]}. Use a smaller reference or a "
            "larger disk, and leave out --all-c."
        )


@kernel
def _file_seeds(
    text: Int64s, strands: UInt8s, alphabet: Alphabet, mask: int, slots: UInt32s, places: UInt32s
) -> int:
    """Add each seed to its bucket's slot, storing it there if there are `places`. Counts them."""
    queue = np.empty((_QUEUE, 2), np.int64)
    total = 0
    for place in range((strands.size - MARGIN) // STRIDE):
        if _unknown_bases(strands, place * STRIDE) > SEED_MISMATCHES:
            continue
        low, high, ys = planes_at(text, place * STRIDE, alphabet)
        # A Y that is read as C changes the high bit of the colours on both sides of it.
        ys &= mask | mask << 1 if alphabet.colours else 0
        as_c = ys
        while True:
            queue[total % _QUEUE, 0] = bucket_of(low, high ^ as_c ^ as_c >> 1, mask, slots.size)
            queue[total % _QUEUE, 1] = place
            total += 1
            if total % _QUEUE == 0:
                _file_queue(queue, _QUEUE, slots, places)
            if not as_c:
                break
            as_c = (as_c - 1) & ys  # the next lower subset
        if total > MOST_PLACES:
            break
    _file_queue(queue, total % _QUEUE, slots, places)
    return total


@inner_kernel
def _unknown_bases(strands: UInt8s, start: int) -> int:
    count = 0
    for column in range(SEED_COLUMNS):
        count += strands[np.uint64(start + column)] == 0
    return count


@lean_kernel
def _file_queue(queue: Int64s, count: int, slots: UInt32s, places: UInt32s) -> None:
    """In loops this short, the processor waits for many scattered accesses at once."""
    for seed in range(count):
        bucket = queue[seed, 0]
        queue[seed, 0] = slots[bucket]
        slots[bucket] += 1
    for seed in range(count if places.size else 0):
        places[queue[seed, 0]] = queue[seed, 1]
