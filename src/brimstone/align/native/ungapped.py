"""Scores candidate diagonals without gaps, and keeps the read's best hits.

XOR on bit planes finds the mismatches 64 bases at a time. One pass over them then gives the best
score, with either end clipped where that pays. Most reads need no more.
"""

from brimstone.align.native.lookup import BLOCK, prefetch_block
from brimstone.align.native.scores import CLIP, DECIBEL, GAP_EXTEND, GAP_OPEN, likelihood
from brimstone.align.native.text import WORD, mismatches
from brimstone.align.native.workspace import MOST_HITS, NONE, Read
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.cigar import LENGTH_SHIFT, MATCH

_LEAST_HIT = 55 * DECIBEL  # 12 bases, or 18 and a clip
STILL_MATTERS = 40 * DECIBEL  # below the read's best score
MATE_BONUS = 70 * DECIBEL  # A hit beside the mate matters though it is worse by so much more.


@lean_kernel
def check_candidates(read: Read, text: Int64s) -> None:
    """Turn the read's candidates into hits."""
    for number in range(read.candidate_count):
        if number % BLOCK == 0:
            prefetch_block(read, text, number + BLOCK)
        diagonal = read.candidates[number]
        score, first, after = score_diagonal(read, text, diagonal)
        rank = score + MATE_BONUS * read.rescuing
        # A clipped hit may be a third of an alignment that has a gap.
        gain = gain_by_gap(read, first, after) if 3 * score >= read.best_score else 0
        if score < _LEAST_HIT or rank + gain < read.best_score - STILL_MATTERS:
            continue
        if read.hit_count == MOST_HITS and rank <= read.worst_rank:
            read.dropped += likelihood(read.best_score - score)
        else:
            _keep(read, diagonal, score, first, after, read.rescuing)
    read.tried += read.candidate_count
    read.candidate_count = 0


@inner_kernel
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
    clips = CLIP * ((first > 0) + (after < read.length))
    clipped = read.matched[first] + read.matched[read.length] - read.matched[after]
    return max(clips + clipped - GAP_OPEN - GAP_EXTEND, 0)


@inner_kernel
def _keep(read: Read, diagonal: int, score: int, first: int, after: int, near_mate: bool) -> None:
    """Add a hit, in place of the worst if there is no room."""
    worst, read.worst_rank = NONE, 1 << 30
    for number in range(read.hit_count):
        hit = read.hits[number]
        rank = hit.score + MATE_BONUS * (hit.near_mate | hit.rescued_from)
        if hit.start_diagonal == diagonal or hit.end_diagonal == diagonal:
            hit.near_mate |= near_mate
            read.worst_rank = 0
            return
        if rank < read.worst_rank:
            worst, read.worst_rank = number, rank
    note_score(read, score)
    if read.hit_count < MOST_HITS:
        worst, read.worst_rank = read.hit_count, 0
        read.hit_count += 1
    elif score + MATE_BONUS * near_mate > read.worst_rank:
        read.dropped += likelihood(read.best_score - read.hits[worst].score)
    else:
        read.dropped += likelihood(read.best_score - score)
        return
    hit = read.hits[worst]
    hit.start_diagonal = hit.end_diagonal = diagonal
    hit.score, hit.first, hit.after = score, first, after
    hit.extended, hit.near_mate, hit.rescued_from = False, near_mate, False
    hit.operation_count, hit.operations[0] = 1, (after - first) << LENGTH_SHIFT | MATCH
