"""Chooses each read's hit, and works out the odds that it is wrong.

A hit's weight is its likelihood times its support from the mate's hits, as in LAST (Shrestha and
Frith 2013). The odds against it have two parts: rival hits, and places that no seed led to. One of
those needs a copy of the best hit elsewhere, and an error in every seed whose matches were all
tried, which the base qualities give the chance of. The search goes on while such places matter.
"""

from math import sqrt

from brimstone.align.native.pairing import DISJOINT, Pairing
from brimstone.align.native.scores import DECIBEL, likelihood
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

_FOREIGN = 0.01  # share of reads that come from no place in the reference
_SHARED_COPY = 30  # A repeat that hides one mate's origin tends to hide the other's.
_TANDEM = 0.03  # share of hidden copies that lie beside the hit
_AS_HEAVY = 0.999
_BESIDE_MATE = 60 * DECIBEL  # A fragment's length offers far fewer chance hits than a genome.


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
            wrong &= mismatches(
                text,
                diagonal + word * WORD,
                read.pyrimidines[word],
                read.gs[word],
                read.exact[word],
            )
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
def choose_single(read: Read) -> None:
    _choose(read)
    _set_odds(read, 1.0, 0.0, 1.0)


@lean_kernel
def choose_pair(left: Read, right: Read, pairing: Pairing) -> None:
    """Choose both mates' hits. `left` is the one that runs along the text as it was sequenced."""
    left_total, right_total = _total(left), _total(right)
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
    _choose(left)
    _choose(right)
    if left.chosen != NONE and right.chosen != NONE:
        _follow(left, right, pairing)
    # Copies of a proper pair are pairs too. Other mates' copies meet only by chance.
    coupling = pairing.peak if left.proper else 1 / DISJOINT
    for read, mate, mate_total in (left, right, right_total), (right, left, left_total):
        unseen_support = mate_total + coupling * _could_hide_a_mate(mate)
        _set_odds(read, mate_total, coupling * mate.unseen, unseen_support)


@inner_kernel
def is_mapped(read: Read) -> bool:
    """Whether the chosen hit is too good to be chance."""
    if read.chosen == NONE:
        return False
    return read.hits[read.chosen].score + _BESIDE_MATE * read.proper >= read.least_score


@lean_kernel
def _choose(read: Read) -> None:
    """Choose the weightiest hit. Ties go by a hash of the place and the read's converted bases."""
    read.chosen, read.proper = NONE, False
    heaviest = 0.0
    for number in range(read.hit_count):
        hit = read.hits[number]
        lot = (hit.start_diagonal ^ read.pyrimidines[0]) * 0x1E3779B97F4A7C15 >> 44
        weight = _weight(hit) * (1 + lot * 1e-12)
        if weight > heaviest and hit.score > 0:
            read.chosen, heaviest = number, weight


@inner_kernel
def _follow(left: Read, right: Read, pairing: Pairing) -> None:
    """Choose the right mate's hit again, given the left's, so that ties settle on one copy."""
    hit, heaviest = left.hits[left.chosen], right.hits[right.chosen].likelihood
    for number in range(right.hit_count):
        other = right.hits[number]
        odds = _pair_odds(hit, other, pairing)
        if odds > 0 and other.score > 0 and (1 + odds) * other.likelihood > heaviest:
            right.chosen, heaviest = number, (1 + odds) * other.likelihood
            left.proper = right.proper = True


@lean_kernel
def _set_odds(read: Read, mate_total: float, unseen_mate: float, unseen_support: float) -> None:
    """`unseen_mate` is the support that a hit may yet get; `unseen_support` an unseen place's."""
    if read.chosen == NONE:
        read.rivalry, read.doubt = 0, read.unseen
        return
    weight, rivals, doubt = 0.0, _foreign(read) * mate_total, read.unseen * unseen_support
    chosen, read.tied = read.hits[read.chosen], False
    for number in range(read.hit_count):
        hit = read.hits[number]
        # In a tandem repeat, hits that mostly overlap are one place.
        if 2 * abs(hit.start_diagonal - chosen.start_diagonal) < read.length:
            weight += _weight(hit)
        else:
            rivals += _weight(hit)
            read.tied |= _weight(hit) >= _AS_HEAVY * _weight(chosen)
            doubt += 0 if hit.rescued_from else hit.likelihood * unseen_mate
    read.rivalry, read.doubt = rivals / weight, doubt / weight


@inner_kernel
def _weight(hit: Hit) -> float:
    return hit.likelihood * hit.support


@inner_kernel
def _pair_odds(left: Hit, right: Hit, pairing: Pairing) -> float:
    length = right.end_diagonal + right.after - left.start_diagonal - left.first
    return pairing.odds[length] if 0 <= length < len(pairing.odds) else 0.0


@inner_kernel
def _foreign(read: Read) -> float:
    """The likelihood that the read belongs nowhere."""
    return _FOREIGN * likelihood(max(read.best_score - read.least_score, 0))


@inner_kernel
def _total(read: Read) -> float:
    """The likelihood of all that the read could be."""
    total = _foreign(read) + read.unseen
    for number in range(read.hit_count):
        total += read.hits[number].likelihood
    return total


@inner_kernel
def _could_hide_a_mate(read: Read) -> float:
    """The likelihood of the read's places beside which its mate has not been sought."""
    total = min(_SHARED_COPY * read.unseen, max(read.unseen, 1))
    for number in range(read.hit_count):
        hit = read.hits[number]
        if not hit.rescued_from:
            total += hit.likelihood * (_TANDEM if number == read.chosen else 1)
    return total
