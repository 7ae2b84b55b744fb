"""The aligner's main loop.

Reads go through seeding in groups, a step at a time, so that they wait for memory together. Each
fragment is then searched in rounds that allow its seeds ever more matches, until an unseen place
could no longer change its mapping quality. Most stop after the first; the last bounds the work.
"""

from typing import NamedTuple

import numpy as np

from brimstone.align.native.evidence import choose_hit, choose_pair, is_placed, weigh_hits
from brimstone.align.native.gapped import MATRIX_SHAPE, extend_hits
from brimstone.align.native.index import Index
from brimstone.align.native.inserts import Pairing
from brimstone.align.native.lookup import choose_seeds, find_buckets, list_candidates, locate_seeds
from brimstone.align.native.placing import write_placement
from brimstone.align.native.rescue import rescue
from brimstone.align.native.ungapped import check_candidates
from brimstone.align.native.workspace import MOST_SEEDS, READ, Read, load_read
from brimstone.align.placements import Placements
from brimstone.core.arrays import Bools, Int16s, Int32s, Int64s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.reads.batch import ReadBatch

_GROUP = 16  # reads
# For each round: a read's matches to try, hits to try gaps in, and hits to seek its mate beside.
_SEEDS = np.array([6, MOST_SEEDS])  # in the first round, and after it
_MATCHES = np.array([0, 96, 768, 4096])
_EXTENSIONS = np.array([2, 3, 4, 6])
_RESCUES = np.array([2, 4, 8, 24])
_NEGLIGIBLE = 1e-5  # odds of an unseen origin
_SIGNIFICANT_SHARE = 0.15  # of the score that a read has beyond chance


class Task(NamedTuple):
    batch: ReadBatch
    kept: Int32s
    fragments: Int64s  # those to place
    copies: Bools  # by fragment: read 1 is a copy strand, with A for G
    chance_score: int  # that a random read has somewhere in the genome


class Result(NamedTuple):
    placements: Placements
    possible: Int32s  # by fragment: the score if every base matched
    lost: Int32s  # by fragment: how far short of that it fell


def search(task: Task, index: Index, pairing: Pairing) -> Result:
    fragments = len(task.copies)
    scores = np.zeros((2, fragments), np.int32)
    result = Result(Placements.unplaced(fragments * task.batch.mates), *scores)
    reads, matrix = np.zeros(_GROUP, READ), np.empty(MATRIX_SHAPE, np.int16)
    _search_all(task, index, pairing, reads, matrix, result)
    return result


@lean_kernel
def _search_all(
    task: Task, index: Index, pairing: Pairing, reads: np.ndarray, matrix: Int16s, result: Result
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
            load_read(read, batch.bases[start:end], batch.qualities[start:end], turned)
            spare = max(read.matched[read.length] - task.chance_score, 0)
            read.least_score = task.chance_score + int(_SIGNIFICANT_SHARE * spare)
            choose_seeds(read, index, _SEEDS[0])
        for slot in range(count):
            find_buckets(reads[slot], index)
        for slot in range(count):
            locate_seeds(reads[slot], index)
            list_candidates(reads[slot], index, _MATCHES[0], np.bool_(False))
        for slot in range(0, count, mates):
            _search_fragment(reads[slot : slot + mates], index, pairing, matrix)
        for slot in range(count):
            read, fragment = reads[slot], task.fragments[first + slot // mates]
            row = fragment * mates + slot % mates
            result.possible[fragment] += read.matched[read.length]
            result.lost[fragment] += read.matched[read.length]
            if is_placed(read):
                result.lost[fragment] -= read.hits[read.chosen].score
                length = batch.offsets[row + 1] - batch.offsets[row]
                trimmed = np.int64(task.kept[row, 0]), length - task.kept[row, 1]
                write_placement(read, index, trimmed, result.placements, row)


@inner_kernel
def _search_fragment(reads: np.ndarray, index: Index, pairing: Pairing, matrix: Int16s) -> None:
    left, right = (reads[-1], reads[0]) if reads[0].turned else (reads[0], reads[-1])
    for round_ in range(len(_MATCHES)):
        for read in reads:
            if round_ == 1:
                choose_seeds(read, index, _SEEDS[1])
                find_buckets(read, index)
                locate_seeds(read, index)
            if round_ > 0:
                list_candidates(read, index, _MATCHES[round_], round_ == len(_MATCHES) - 1)
            _check(read, index.text, matrix, round_, np.bool_(False))
        if len(reads) == 1:
            choose_hit(left, 0.0, 1.0)
        else:
            choose_pair(left, right, pairing)
            for read, mate in (left, right), (right, left):
                if rescue(read, mate, index.text, pairing, _RESCUES[round_]):
                    _check(read, index.text, matrix, round_, np.bool_(True))
                    choose_pair(left, right, pairing)
        if _is_settled(left) and _is_settled(right):
            return


@inner_kernel
def _check(read: Read, text: Int64s, matrix: Int16s, round_: int, near_mate: bool) -> None:
    check_candidates(read, text, near_mate)
    extend_hits(read, text, matrix, _EXTENSIONS[round_])
    weigh_hits(read, text)


@inner_kernel
def _is_settled(read: Read) -> bool:
    return read.doubt < max(_NEGLIGIBLE, min(read.rivalry, 1) / 30)
