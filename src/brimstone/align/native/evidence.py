"""Chooses each read's hit, and works out the odds that it is wrong.

A hit's weight is its likelihood times its support from the mate's hits, as in LAST. Rival hits
are not the only risk: the read's origin may be a place that no seed led to. That needs an error in
every seed whose matches were all tried, and the base qualities say how likely that is. The same
odds tell the search when it may stop.
"""

from brimstone.align.native.inserts import Pairing
from brimstone.align.native.scores import DECIBEL
from brimstone.align.native.text import WORD, mismatches
from brimstone.align.native.ungapped import likelihood
from brimstone.align.native.workspace import NONE, Hit, Read
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel

_FOREIGN = 0.01  # share of reads that come from no place in the reference
# Odds that the genome has a place that fits better than a flawless hit, had no seed been tried.
_HIDDEN_COPY = 1e-3
_COPY_DIVERGENCE = 0.05
_PER_GAP_OR_CLIP = 10.0
_MOST_HIDDEN = 100.0
_SHARED_COPY = 30  # A repeat that hides one mate's origin tends to hide the other's.


@lean_kernel
def weigh_hits(read: Read, text: Int64s) -> None:
    """Set the likelihood of each hit, and that of all unseen places, as shares of the best."""
    best = NONE
    for number in range(read.hit_count):
        hit = read.hits[number]
        hit.likelihood, hit.support = likelihood(read.best_score - hit.score), 1
        if hit.score == read.best_score:
            best = number
    if best == NONE:
        read.unseen = 1
        return
    hit = read.hits[best]
    hidden = _HIDDEN_COPY * (1 + read.tried / 30) * _copy_advantage(read, text, hit)
    escape = _escape_chance(read, hit)
    read.unseen = read.dropped + (1 if escape == 1 else min(hidden, _MOST_HIDDEN) * escape)
    if read.best_score < read.least_score:
        read.unseen += 1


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


@inner_kernel
def _foreign(read: Read) -> float:
    """The likelihood that the read belongs nowhere."""
    return _FOREIGN * likelihood(max(read.best_score - read.least_score, 0))


@inner_kernel
def _pair_odds(left: Hit, right: Hit, pairing: Pairing) -> float:
    length = right.end_diagonal + right.after - left.start_diagonal - left.first
    return pairing.odds[length] if 0 <= length < len(pairing.odds) else 0.0


@lean_kernel
def choose_hit(read: Read, mate_unseen: float, unseen_support: float) -> None:
    """Choose the weightiest hit. Ties go by a hash of the place and the read's converted bases."""
    read.chosen, read.proper = NONE, False
    heaviest = 0.0
    for number in range(read.hit_count):
        hit = read.hits[number]
        lot = (hit.start_diagonal ^ read.pyrimidines[0]) * 0x1E3779B97F4A7C15 >> 44
        weight = hit.likelihood * hit.support * (1 + lot * 1e-12)
        if weight > heaviest and hit.score > 0:
            read.chosen, heaviest = number, weight
    _set_odds(read, mate_unseen, unseen_support)


@lean_kernel
def _set_odds(read: Read, mate_unseen: float, unseen_support: float) -> None:
    if read.chosen == NONE:
        read.rivalry, read.doubt = 0, read.length > 0
        return
    weight, rivals, doubt = 0.0, _foreign(read), read.unseen * unseen_support
    diagonal = read.hits[read.chosen].start_diagonal
    for number in range(read.hit_count):
        hit = read.hits[number]
        # In a tandem repeat, hits that mostly overlap are one place.
        if 2 * abs(hit.start_diagonal - diagonal) < read.length:
            weight += hit.likelihood * hit.support
        else:
            rivals += hit.likelihood * hit.support
            doubt += 0 if hit.rescued_from else hit.likelihood * mate_unseen
    read.rivalry, read.doubt = rivals / weight, doubt / weight


@lean_kernel
def choose_pair(left: Read, right: Read, pairing: Pairing) -> None:
    """Choose both mates' hits. `left` is the one that runs along the text as it was sequenced."""
    left_total, left_open = _totals(left)
    right_total, right_open = _totals(right)
    for number in range(right.hit_count):
        right.hits[number].support = left_total
    for number in range(left.hit_count):
        hit = left.hits[number]
        hit.support = right_total
        for other_number in range(right.hit_count):
            other = right.hits[other_number]
            odds = _pair_odds(hit, other, pairing)
            if odds > 0:
                hit.support += odds * other.likelihood
                other.support += odds * hit.likelihood
    both = _SHARED_COPY * pairing.peak
    left_unseen = (
        right_total
        + right_open * pairing.peak
        + min(right.unseen * both, pairing.peak * max(right.unseen, 1))
    )
    right_unseen = (
        left_total
        + left_open * pairing.peak
        + min(left.unseen * both, pairing.peak * max(left.unseen, 1))
    )
    choose_hit(left, right.unseen * pairing.peak, left_unseen)
    choose_hit(right, left.unseen * pairing.peak, right_unseen)
    if left.chosen == NONE or right.chosen == NONE:
        return
    # Among ties, the mates must settle on the same copy.
    hit, heaviest = left.hits[left.chosen], right.hits[right.chosen].likelihood
    for number in range(right.hit_count):
        odds = _pair_odds(hit, right.hits[number], pairing)
        if odds > 0 and (1 + odds) * right.hits[number].likelihood > heaviest:
            right.chosen, heaviest = number, (1 + odds) * right.hits[number].likelihood
            left.proper = right.proper = True
    _set_odds(right, left.unseen * pairing.peak, right_unseen)


@inner_kernel
def _totals(read: Read) -> tuple[float, float]:
    """The likelihood of all that the read could be, and of the hits not yet rescued from."""
    total, still_open = _foreign(read) + read.unseen, 0.0
    for number in range(read.hit_count):
        hit = read.hits[number]
        total += hit.likelihood
        still_open += 0 if hit.rescued_from else hit.likelihood
    return total, still_open


@inner_kernel
def is_placed(read: Read) -> bool:
    """Whether the chosen hit is too good to be chance. Beside the mate, less will do."""
    if read.chosen == NONE:
        return False
    return read.hits[read.chosen].score + 60 * DECIBEL * read.proper >= read.least_score
