"""Weighs a read's hits, and the places that its seeds may have missed.

Rival hits are not the only risk: the read's origin may be a place that no seed led to. That needs
a copy of the best hit elsewhere in the genome, and an error in every seed whose matches were all
tried. The base qualities say how likely the errors are.
"""

from math import sqrt

from brimstone.align.native.scores import likelihood
from brimstone.align.native.text import WORD, mismatches
from brimstone.align.native.workspace import NONE, Hit, Read
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel

# The odds of a hidden copy, had no seed been tried. These constants were fitted to simulated reads
# of human chromosome X and of a made-up genome; benchmarks/alignment.py checks the outcome.
_HIDDEN_COPY = 1e-3  # for a flawless hit in unique sequence
_TRIES_PER_COPY = 30  # Many candidates show a repeat,
_USUAL_BUCKET, _MOST_CROWDING = 20, 300  # and so do full buckets.
_COPY_DIVERGENCE = 0.05  # A copy may differ from the hit just where the read does.
_PER_GAP_OR_CLIP = 10.0
_PER_NEAR_COPY = 30.0  # Copies that fit nearly as well come in families.
_MOST_UNSEEN_PER_NEAR_COPY = 4.0
_MOST_HIDDEN = 3000.0


@lean_kernel
def weigh_hits(read: Read, text: Int64s) -> None:
    """Set the likelihood of each hit, and that of all unseen places, as shares of the best."""
    best, near_copies = NONE, 0.0
    for number in range(read.hit_count):
        hit = read.hits[number]
        hit.likelihood, hit.support = likelihood(read.best_score - hit.score), 1
        if hit.score == read.best_score:
            best = number
        else:
            near_copies += hit.likelihood
    if best == NONE:
        read.unseen = read.improvable = read.length > 0
        return
    hit = read.hits[best]
    escape = _escape_chance(read, hit)
    repetition = read.tried / _TRIES_PER_COPY + _crowding(read) * sqrt(escape)
    hidden = _HIDDEN_COPY * (1 + repetition) * _copy_advantage(read, text, hit)
    read.improvable = hidden * escape
    hidden += min(near_copies, 1) * min(_PER_NEAR_COPY, _MOST_UNSEEN_PER_NEAR_COPY / escape)
    read.unseen = read.dropped + (1 if escape == 1 else min(hidden, _MOST_HIDDEN) * escape)
    if read.best_score < read.least_score:
        read.unseen += 1


@inner_kernel
def _crowding(read: Read) -> float:
    """How overfull the seeds' buckets are, times the seeds that have too many matches to try."""
    entries, untried = 0, 1
    for number in range(read.seed_count):
        seed = read.seeds[number]
        entries += seed.bucket_end - seed.bucket_start
        untried += seed.covered > seed.bits
    return untried * min(max(entries / max(read.seed_count, 1) - _USUAL_BUCKET, 0), _MOST_CROWDING)


@inner_kernel
def _copy_advantage(read: Read, text: Int64s, hit: Hit) -> float:
    """How much more readily a diverged copy than the hit would explain the hit's flaws."""
    flaws = hit.operation_count // 2 + (hit.first > 0) + (hit.after < read.length)
    advantage = _PER_GAP_OR_CLIP**flaws
    for word in range((read.length + WORD - 1) // WORD):
        wrong = read.present[word]
        for diagonal in hit.start_diagonal, hit.end_diagonal:
            wrong &= mismatches(text, diagonal + word * WORD, read.pyrimidines[word], read.gs[word])
        while wrong:
            offset = word * WORD + trailing_zeros(wrong)
            wrong &= wrong - 1
            if hit.first <= offset < hit.after:
                advantage *= 1 + _COPY_DIVERGENCE / (read.errors[offset + 1] - read.errors[offset])
    return advantage


@inner_kernel
def _escape_chance(read: Read, hit: Hit) -> float:
    """The chance of an error in each of the best set of fully tried seeds that don't overlap."""
    read.escape[0] = 1
    for number in range(read.seed_count):  # from the read's end to its start
        seed = read.seeds[number]
        end = min(seed.offset + (2 * seed.covered + 2) // 3, read.length)
        chance = read.escape[number]
        if seed.covered <= seed.bits and hit.first <= seed.offset and end <= hit.after:
            clear = number
            while clear > 0 and read.seeds[clear - 1].offset < end:
                clear -= 1
            errors = read.errors[end] - read.errors[seed.offset]
            chance = min(chance, read.escape[clear] * errors / (1 + errors))
        read.escape[number + 1] = chance
    return read.escape[read.seed_count]
