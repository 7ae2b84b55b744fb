"""The aligner's main loop.

Reads go through seeding in groups, a step at a time, so that they wait for memory together. Each
fragment is then searched in rounds that allow its seeds ever more matches, until an unseen place
could no longer change its mapping quality. Most stop after the first; the last bounds the work.
"""

from typing import Any, NamedTuple

import numpy as np

from brimstone.align.mappings import Mappings
from brimstone.align.native.cigar import write_mapping
from brimstone.align.native.gapped import MATRIX_SHAPE, extend_hits
from brimstone.align.native.index import Index
from brimstone.align.native.lookup import (
    SEARCH,
    SEEN_SLOTS,
    choose_seeds,
    find_buckets,
    list_candidates,
    locate_seeds,
)
from brimstone.align.native.mapq import choose_pair, choose_single, is_mapped, weigh_hits
from brimstone.align.native.pairing import Pairing, rescue
from brimstone.align.native.seeds import find_seeds
from brimstone.align.native.ungapped import check_candidates
from brimstone.align.native.workspace import MOST_SEEDS, READ, Read, load_read
from brimstone.core.arrays import Bools, Int16s, Int32s, Int64s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.read_batch import ReadBatch

_GROUP = 16  # reads
_ROUNDS = np.array(
    [
        (6, 0, 0, 2, 2, 1e-5, 0.1),
        (MOST_SEEDS, 96, 0, 3, 4, 1e-4, 0.1),
        (MOST_SEEDS, 640, 0, 4, 8, 1e-3, 0.5),
        (MOST_SEEDS, 3072, 0, 6, 16, 1e-2, 0.5),
        (MOST_SEEDS, 32768, 16, 6, 32, 1, 1),
    ],
    [
        ("seeds", np.int64),
        ("matches", np.int64),  # for a read's seeds to share, with one each at least
        ("sample", np.int64),  # of the matches of a seed that has too many
        ("extensions", np.int64),  # hits to try gaps in
        ("rescues", np.int64),  # hits to seek the mate beside
        ("doubt", np.float64),  # Lower odds of an unseen origin end the search,
        ("doubt_per_rival", np.float64),  # and so do odds that are low beside the rivals'.
    ],
)
_HOPELESS = 0.05  # odds of finding a better hit than a tied one
_SIGNIFICANT_SHARE = 0.15  # of the score that a read has beyond chance


class Task(NamedTuple):
    batch: ReadBatch
    kept: Int32s
    fragments: Int64s  # those to map
    copies: Bools  # by fragment: read 1 is a copy strand, with A for G
    chance_score: int  # that a random read has somewhere in the genome
    four_letters: bool = False  # only CpGs are converted


class Result(NamedTuple):
    mappings: Mappings
    possible: Int32s  # by fragment: the score if every base matched
    lost: Int32s  # by fragment: how far short of that it fell


class _Scratch(NamedTuple):
    matrix: Int16s
    seen: Int64s  # a row for each mate
    slots: Int64s  # of the group's reads that are still being sought
    searches: np.ndarray


def search(task: Task, index: Index, pairing: Pairing) -> Result:
    fragments = len(task.copies)
    scores = np.zeros((2, fragments), np.int32)
    result = Result(Mappings.unmapped(fragments * task.batch.mates), *scores)
    scratch = _Scratch(
        np.empty(MATRIX_SHAPE, np.int16),
        np.zeros((2, SEEN_SLOTS), np.int64),
        np.empty(_GROUP, np.int64),
        np.empty(_GROUP * MOST_SEEDS + 1, SEARCH),
    )
    _search_all(task, index, pairing, np.zeros(_GROUP, READ), scratch, result)
    return result


@lean_kernel
def _search_all(
    task: Task, index: Index, pairing: Pairing, reads: np.ndarray, scratch: _Scratch, result: Result
) -> None:
    batch, mates = task.batch, task.batch.mates
    for first in range(0, len(task.fragments), _GROUP // mates):
        count = min(_GROUP, (len(task.fragments) - first) * mates)
        for slot in range(count):
            read, fragment = reads[slot], task.fragments[first + slot // mates]
            row = fragment * mates + slot % mates
            start, end = (
                batch.offsets[row] + task.kept[row, 0],
                batch.offsets[row] + task.kept[row, 1],
            )
            turned = task.copies[fragment] != (slot % mates == 1)
            load_read(
                read, batch.bases[start:end], batch.qualities[start:end], turned, task.four_letters
            )
            read.serial = 2 * (first * mates + slot) + 1
            spare = max(read.matched[read.length] - task.chance_score, 0)
            read.least_score = task.chance_score + int(_SIGNIFICANT_SHARE * spare)
            read.found_count = find_seeds(read.bases[: read.length], index.seed_bits, read.found[:])
            choose_seeds(read, index, _ROUNDS[0].seeds)
            scratch.slots[slot] = slot
        _search_group(reads[:count], mates, index, pairing, scratch)
        for slot in range(count):
            read, fragment = reads[slot], task.fragments[first + slot // mates]
            row = fragment * mates + slot % mates
            result.possible[fragment] += read.matched[read.length]
            result.lost[fragment] += read.matched[read.length]
            if is_mapped(read):
                result.lost[fragment] -= read.hits[read.chosen].score
                length = batch.offsets[row + 1] - batch.offsets[row]
                trimmed = task.kept[row, 0], length - task.kept[row, 1]
                write_mapping(read, index, trimmed, result.mappings, row)


@lean_kernel
def _search_group(
    reads: np.ndarray, mates: int, index: Index, pairing: Pairing, scratch: _Scratch
) -> None:
    _look_up(reads, scratch.slots[: len(reads)], index, scratch)
    for read in reads:
        list_candidates(read, index, scratch.seen[0], _ROUNDS[0].matches, _ROUNDS[0].sample)
    unsettled = 0
    for first in range(0, len(reads), mates):
        if not _settle(
            reads[first : first + mates], index.text, pairing, scratch.matrix, _ROUNDS[0]
        ):
            for slot in range(first, first + mates):
                reads[slot].serial += 1  # Its group has written over some of its marks: drop all.
                choose_seeds(reads[slot], index, _ROUNDS[1].seeds)
                scratch.slots[unsettled] = slot
                unsettled += 1
    _look_up(reads, scratch.slots[:unsettled], index, scratch)
    for first in scratch.slots[:unsettled:mates]:
        fragment = reads[first : first + mates]
        for number in range(1, len(_ROUNDS)):
            limits = _ROUNDS[number]
            for mate, read in enumerate(fragment):
                list_candidates(read, index, scratch.seen[mate], limits.matches, limits.sample)
            if _settle(fragment, index.text, pairing, scratch.matrix, limits):
                break


@lean_kernel
def _look_up(reads: np.ndarray, slots: Int64s, index: Index, scratch: _Scratch) -> None:
    for slot in slots:
        find_buckets(reads[slot], index)
    locate_seeds(reads, slots, index, scratch.searches)


@lean_kernel
def _settle(reads: np.ndarray, text: Int64s, pairing: Pairing, matrix: Int16s, limits: Any) -> bool:
    """Check a fragment's candidates, and choose its hits. Say whether that round was enough."""
    left, right = (reads[-1], reads[0]) if reads[0].turned else (reads[0], reads[-1])
    for read in reads:
        _check(read, text, matrix, limits.extensions)
    if len(reads) == 1:
        choose_single(left)
    else:
        choose_pair(left, right, pairing)
        for read, mate in (left, right), (right, left):
            if rescue(read, mate, text, pairing, limits.rescues):
                _check(read, text, matrix, limits.extensions)
                choose_pair(left, right, pairing)
    return _is_settled(left, right, limits) and _is_settled(right, left, limits)


@lean_kernel
def _check(read: Read, text: Int64s, matrix: Int16s, extensions: int) -> None:
    check_candidates(read, text, matrix)
    extend_hits(read, text, matrix, extensions)
    weigh_hits(read, text)


@inner_kernel
def _is_settled(read: Read, mate: Read, limits: Any) -> bool:
    """Whether to stop searching. A single read is its own mate."""
    if read.rivalry > 2 and max(read.improvable, mate.improvable) < _HOPELESS:
        return True
    return read.doubt < max(limits.doubt, min(read.rivalry, 1) * limits.doubt_per_rival)
