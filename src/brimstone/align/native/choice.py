"""Chooses each read's hit, and works out the odds that it is wrong.

A hit's weight is its likelihood times its support from the mate's hits, as in LAST (Shrestha and
Frith 2013). The odds against it have two parts: rival hits, and unseen places. The search goes on
while the second part matters.
"""

from brimstone.align.native.inserts import DISJOINT, Pairing
from brimstone.align.native.scores import DECIBEL, likelihood
from brimstone.align.native.workspace import NONE, Hit, Read
from brimstone.core.kernels import inner_kernel, lean_kernel

_FOREIGN = 0.01  # share of reads that come from no place in the reference
_SHARED_COPY = 30  # A repeat that hides one mate's origin tends to hide the other's.
_TANDEM = 0.03  # share of hidden copies that lie beside the hit
_AS_HEAVY = 0.999
_BESIDE_MATE = 60 * DECIBEL  # A fragment's length offers far fewer chance hits than a genome.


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
def is_placed(read: Read) -> bool:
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
