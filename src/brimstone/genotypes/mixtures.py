"""Tells whether a sample's reads come from two individuals.

Where the main donor has two copies of an allele, some of the other's reads lack it. A tumour's
unequal copies also give an allele in most but not all reads, though only in some stretches, and
there in place of the even ones. So a hidden Markov model follows the balance of the donor's two
copies along the genome, and the test is whether one share of foreign reads, everywhere, adds to it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import kernel

_SHARES = (0.04, 0.07, 0.1, 0.15, 0.2, 0.3)  # of foreign reads
_BALANCES = np.array([0.5, 0.6, 0.7, 0.8, 0.88, 0.95, 1])  # the commoner copy's share
_HOMOZYGOUS = (0.15, 0.25, 0.33, 0.4, 0.5, 0.7, 0.95)  # share of the sites
# The chances that the other has 0, 1 or 2 copies of an allele of which the donor has 1, and 2.
Other = tuple[tuple[float, ...], tuple[float, ...]]
_OF_ONE_POPULATION: Other = (0.4, 0.43, 0.17), (0.14, 0.36, 0.5)
_AT_OWN_VARIANTS = _OF_ONE_POPULATION, ((0.9, 0.05, 0.05), (0.9, 0.05, 0.05))
_AT_OTHERS_VARIANTS = (
    _OF_ONE_POPULATION,
    *(((carried, 0, 1 - carried),) * 2 for carried in (0, 0.2, 0.6)),
)
_STRETCHES = 20  # of one balance, that a tumour's genome may have
# Log10 odds against a genome whose copies are uneven everywhere, and against a mixed tumour.
_UNEVEN_THROUGHOUT, _UNEVEN_AND_MIXED = 1, 4
_MOST_SWITCH = 0.03  # for each site
_ODD_SITES = (0.01, 0.06)  # in collapsed repeats and beside indels, with any share of reads
_DEEPEST = 40  # Further reads would weigh small biases as evidence.
# A cell is a depth and the reads of the commoner allele. Mismapped reads and errors imitate the
# rarer one, and fewer than four reads can't tell one copy from two.
_DEPTH, _SEEN = np.array(
    [(depth, seen) for depth in range(4, _DEEPEST + 1) for seen in range(depth // 2 + 1, depth + 1)]
).T
_WAYS = np.array(list(map(math.comb, _DEPTH, _SEEN)), float)
_CELL_OF = np.full((_DEEPEST + 1,) * 2, -1)
_CELL_OF[_DEPTH, _SEEN] = np.arange(_DEPTH.size)


class Mixture(NamedTuple):
    score: float  # log10 of the odds for two individuals against one
    share: float  # of the reads that are the other's, roughly
    sites: int  # that have enough reads to tell


def weigh_mixture(
    own: tuple[Int64s, Int64s], others: tuple[Int64s, Int64s], error: float
) -> Mixture:
    """From the fragments with the variant, and with either allele, in the order of the genome: at
    the sample's own variants, and at those of which another sample has two copies."""
    at_own, sites = _fits(*own, _AT_OWN_VARIANTS, error)
    at_others, more = _fits(others[1] - others[0], others[1], _AT_OTHERS_VARIANTS, error)
    fits = (at_own + at_others) / np.log(10)
    even, uneven = fits[:, 0], fits[:, 1:].max(axis=1)
    mixed = np.maximum(even, uneven - _UNEVEN_AND_MIXED)[1:]
    score = mixed.max() - max(even[0], fits[0, 1:-1].max() - _UNEVEN_THROUGHOUT, fits[0, -1])
    return Mixture(float(score), _SHARES[mixed.argmax()], sites + more)


def _fits(
    with_allele: Int64s, reads: Int64s, others: Sequence[Other], error: float
) -> tuple[Floats, int]:
    """Log likelihoods, and the sites that tell. They are by share of foreign reads, from none on;
    and for each balance throughout the genome, then for stretches of any balance."""
    depth = np.minimum(reads, _DEEPEST)
    cells = _CELL_OF[depth, np.rint(with_allele * depth / np.maximum(reads, 1)).astype(np.int64)]
    cells = cells[cells >= 0]
    switch = min(_STRETCHES / max(cells.size, 1), _MOST_SWITCH)

    times = np.bincount(cells, minlength=_DEPTH.size)

    def best(share: float) -> Floats:
        models = product(others if share else others[:1], (error / 3, 2 * error))
        tables = (table for it in models for table in _emissions(share, *it))
        fits = [(*(times @ np.log(it)), log_likelihood(it, cells, switch)) for it in tables]
        return np.max(fits, axis=0)

    return np.array([best(share) for share in (0, *_SHARES)]), cells.size


@lru_cache(maxsize=128)
def _emissions(share: float, other: Other, error: float) -> list[Floats]:
    """For each make-up of the sites: the chance of a cell among those of its depth, by balance."""

    def chance(own: Floats, chances_of_copies: tuple[float, ...]) -> Floats:
        mixed = error + (1 - 2 * error) * ((1 - share) * own[:, None] + share * np.arange(3) / 2)
        seen, unseen = _SEEN[:, None, None], (_DEPTH - _SEEN)[:, None, None]
        logs = seen * np.log(mixed) + unseen * np.log1p(-mixed)
        return _WAYS[:, None] * (np.exp(logs) @ chances_of_copies)

    one_copy = (chance(_BALANCES, other[0]) + chance(1 - _BALANCES, other[0])) / 2
    two_copies, anyhow = chance(np.ones(1), other[1]), 1 / (_DEPTH[:, None] + 1)
    _, firsts, depth = np.unique(_DEPTH, return_index=True, return_inverse=True)
    tables = (
        homozygous * two_copies + (1 - homozygous) * one_copy + odd * anyhow
        for homozygous, odd in product(_HOMOZYGOUS, _ODD_SITES)
    )
    return [table / np.add.reduceat(table, firsts)[depth] for table in tables]


@kernel
def log_likelihood(emissions: Floats, cells: Int64s, switch: float) -> float:
    """The forward algorithm. A switch leads to any state alike."""
    states = emissions.shape[1]
    forward, total, logged = np.full(states, 1 / states), 1.0, 0.0
    for cell in cells:
        arriving, total = total * switch / states, 0.0
        for state in range(states):
            forward[state] = (forward[state] * (1 - switch) + arriving) * emissions[cell, state]
            total += forward[state]
        if total < 1e-200:
            forward /= total
            total, logged = 1.0, logged + np.log(total)
    return logged + np.log(total)
