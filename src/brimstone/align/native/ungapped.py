"""Scores candidate diagonals without gaps, and keeps the read's best hits.

XOR on bit planes finds the mismatches 64 bases at a time. One pass over them then gives the best
score, with either end clipped where that pays. Most reads need no more. A read of a repeat has
hundreds of candidates, which are first scored side by side, to leave the few that may matter.
"""

import numpy as np

from brimstone.align.native.lookup import BLOCK, prefetch_block
from brimstone.align.native.scores import CLIP, DECIBEL, GAP_EXTEND, GAP_OPEN, likelihood
from brimstone.align.native.simd import (
    LOWEST,
    half_filled,
    larger,
    load_half,
    plus,
    shifted_left,
    store_row,
    where_larger,
    where_negative,
)
from brimstone.align.native.text import WORD, mismatches
from brimstone.align.native.workspace import MOST_HITS, Read, mark_hit, may_have_hit
from brimstone.core.arrays import Int16s, Int64s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.cigar import LENGTH_SHIFT, MATCH

_FEWEST_AT_ONCE = 3  # candidates that are quicker to score side by side
_BASES_A_ROW = 16
_LEAST_HIT = 55 * DECIBEL  # 12 bases, or 18 and a clip
STILL_MATTERS = 40 * DECIBEL  # below the read's best score
MATE_BONUS = 70 * DECIBEL  # A hit beside the mate matters though it is worse by so much more.


@lean_kernel
def check_candidates(read: Read, text: Int64s, matrix: Int16s) -> None:
    """Turn the read's candidates into hits. The matrix is scratch."""
    for start in range(0, read.candidate_count, BLOCK):
        prefetch_block(read, text, start + BLOCK)
        diagonals = read.candidates[start : min(start + BLOCK, read.candidate_count)]
        at_once = len(diagonals) >= _FEWEST_AT_ONCE
        if at_once:
            score_block(read, text, diagonals, matrix)
        for column, diagonal in enumerate(diagonals):
            if at_once and not _is_wanted(read, matrix[0, column], matrix[1, column]):
                continue
            score, first, after = score_diagonal(read, text, diagonal)
            if _is_wanted(read, score, _cost_of_clips(read, first, after)):
                _keep(read, diagonal, score, first, after, read.rescuing)
    read.tried += read.candidate_count
    read.candidate_count = 0


@lean_kernel
def score_block(read: Read, text: Int64s, diagonals: Int64s, matrix: Int16s) -> None:
    """Set row 0 to each diagonal's best score, and row 1 to what its clipped ends cost it.

    Each column first gets a diagonal's mismatches, 16 bases to a row. From the read's last base to
    its first, they are then shifted into the sign bit.
    """
    length = read.length
    for word in range((length + WORD - 1) // WORD):
        pyrimidines, gs, exact = read.pyrimidines[word], read.gs[word], read.exact[word]
        one, two, three, four = (
            matrix[4 * word],
            matrix[4 * word + 1],
            matrix[4 * word + 2],
            matrix[4 * word + 3],
        )
        for column, diagonal in enumerate(diagonals):
            wrong = mismatches(text, diagonal + word * WORD, pyrimidines, gs, exact)
            at = np.uint64(column)
            one[at], two[at], three[at], four[at] = wrong, wrong >> 16, wrong >> 32, wrong >> 48
    # The best span that starts here, and the best of all, each with what its clips cost.
    scores = clips = best_clips = half_filled(0)
    best, all_clipped = half_filled(LOWEST), read.matched[length] + CLIP
    for row in range((length - 1) // _BASES_A_ROW, -1, -1):
        start = row * _BASES_A_ROW
        bases = min(length - start, _BASES_A_ROW)
        wrong = shifted_left(load_half(matrix, row), _BASES_A_ROW - bases)
        for step in range(bases):
            offset = np.uint64(start + bases - 1 - step)
            before, through = read.matched[offset], read.matched[offset + np.uint64(1)]
            scores = plus(scores, plus(where_negative(wrong, -read.loss[offset]), through - before))
            clips = where_larger(scores, -CLIP, clips, all_clipped - before)
            scores = larger(scores, -CLIP)
            best_clips = where_larger(scores, best, plus(clips, before), best_clips)
            best, wrong = larger(best, scores), shifted_left(wrong, 1)
    best = plus(best, -CLIP)
    store_row(matrix, 0, larger(scores, best))
    store_row(matrix, 1, where_larger(scores, best, clips, plus(best_clips, CLIP)))


@inner_kernel
def _is_wanted(read: Read, score: int, clips: int) -> bool:
    """Whether to keep a candidate. One that matters but would find no room counts as dropped."""
    # A clipped hit may be a third of an alignment that has a gap.
    gain = max(clips - GAP_OPEN - GAP_EXTEND, 0) * (3 * score >= read.best_score)
    rank = score + MATE_BONUS * read.rescuing
    if (score < _LEAST_HIT) | (rank + gain < read.best_score - STILL_MATTERS):
        return False
    if read.hit_count == MOST_HITS and rank <= read.worst_rank:
        read.dropped += likelihood(read.best_score - score)
        return False
    return True


@lean_kernel
def score_diagonal(read: Read, text: Int64s, diagonal: int) -> tuple[int, int, int]:
    """The best score on a diagonal, and the span of the read that has it."""
    best = first = after = 0
    lost = start = start_score = 0  # The best place to start so far, and the score to there.
    for word in range((read.length + WORD - 1) // WORD):
        wrong = mismatches(
            text, diagonal + word * WORD, read.pyrimidines[word], read.gs[word], read.exact[word]
        )
        wrong &= read.present[word]
        while wrong:
            offset = word * WORD + trailing_zeros(wrong)
            wrong &= wrong - 1
            ending_here = read.matched[offset] - lost - start_score - CLIP
            if ending_here > best:
                best, first, after = ending_here, start, offset
            lost += read.loss[offset]
            if read.matched[offset + 1] - lost + CLIP < start_score:
                start, start_score = offset + 1, read.matched[offset + 1] - lost + CLIP
    to_the_end = read.matched[read.length] - lost - start_score
    return (to_the_end, start, read.length) if to_the_end >= best else (best, first, after)


@inner_kernel
def note_score(read: Read, score: int) -> None:
    if score > read.best_score:
        read.dropped *= likelihood(score - read.best_score)
        read.best_score = score


@inner_kernel
def gain_by_gap(read: Read, first: int, after: int) -> int:
    """The most that a gap could add to a hit, by letting its clipped ends align."""
    return max(_cost_of_clips(read, first, after) - GAP_OPEN - GAP_EXTEND, 0)


@inner_kernel
def _cost_of_clips(read: Read, first: int, after: int) -> int:
    clipped = read.matched[first] + read.matched[read.length] - read.matched[after]
    return clipped + CLIP * ((first > 0) + (after < read.length))


@lean_kernel
def _keep(read: Read, diagonal: int, score: int, first: int, after: int, near_mate: bool) -> None:
    """Add a hit, in place of the worst if there is no room."""
    for hit in read.hits[: read.hit_count * may_have_hit(read, diagonal)]:
        if (hit.start_diagonal == diagonal) | (hit.end_diagonal == diagonal):
            hit.near_mate |= near_mate
            read.worst_rank = 0
            return
    lowest = 1 << 40  # a rank, and then the hit's number
    for number in range(MOST_HITS if read.hit_count == MOST_HITS else 0):
        hit = read.hits[number]
        rank = hit.score + MATE_BONUS * (hit.near_mate | hit.rescued_from)
        lowest = min(lowest, rank * MOST_HITS + number)
    read.worst_rank, worst = divmod(lowest, MOST_HITS)
    note_score(read, score)
    if read.hit_count < MOST_HITS:
        worst, read.worst_rank = read.hit_count, 0
        read.hit_count += 1
    elif score + MATE_BONUS * near_mate > read.worst_rank:
        read.dropped += likelihood(read.best_score - read.hits[worst].score)
    else:
        read.dropped += likelihood(read.best_score - score)
        return
    mark_hit(read, diagonal)
    hit = read.hits[worst]
    hit.start_diagonal = hit.end_diagonal = diagonal
    hit.score, hit.first, hit.after = score, first, after
    hit.extended, hit.near_mate, hit.rescued_from = False, near_mate, False
    hit.operation_count, hit.operations[0] = 1, (after - first) << LENGTH_SHIFT | MATCH
