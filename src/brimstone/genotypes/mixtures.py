"""Tells whether a sample's reads come from two individuals.

Where the main donor has two copies of an allele, some of the other's reads lack it. A tumour's
unequal copies also give an allele in most but not all reads, though only in some stretches, and
there in place of the even ones. So a hidden Markov model follows the balance of the donor's two
copies along the genome, and the test is whether one share of foreign reads, everywhere, adds to it.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from brimstone.core.arrays import Bools, Floats, Int64s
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
_SWITCH = 1e-4  # for each variant, that the balance changes
_ODD_SITES = (0.01, 0.06)  # in collapsed repeats and beside indels, with any share of reads
_DEEPEST = 40  # Further reads would weigh small biases as evidence.
_FEWEST_READS = 3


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
    gains = (at_own + at_others) / np.log(10)
    return Mixture(float(gains.max()), _SHARES[gains.argmax()], sites + more)


def _fits(
    with_allele: Int64s, reads: Int64s, others: Sequence[Other], error: float
) -> tuple[Floats, int]:
    """What each share of foreign reads adds to the log likelihood, and the sites that tell."""
    depth = np.minimum(reads, _DEEPEST)
    seen = np.rint(with_allele * depth / np.maximum(reads, 1)).astype(np.int64)
    cells = (depth * (_DEEPEST + 1) + seen)[_is_used(seen, depth) & (depth > _FEWEST_READS)]

    def best(share: float) -> float:
        models = product(
            _HOMOZYGOUS, others if share else others[:1], (error / 3, 2 * error), _ODD_SITES
        )
        return max(log_likelihood(_emissions(share, *it), cells, _SWITCH) for it in models)

    return np.array([best(share) for share in _SHARES]) - best(0), cells.size


def _is_used(seen: Int64s, depth: Int64s) -> Bools:
    """Mismapped reads and errors imitate the rarer allele, so only the commoner one is used."""
    return (seen >= _FEWEST_READS) & (2 * seen > depth) & (seen <= depth)


@cache
def _emissions(share: float, homozygous: float, other: Other, error: float, odd: float) -> Floats:
    """The chance of a used site's reads: by its cell of depth and allele reads, and by balance."""
    depth, seen = np.indices((_DEEPEST + 1,) * 2)[..., None]
    own = [(_BALANCES, 0), (1 - _BALANCES, 0), (np.ones(1), 1)]
    weights = ((1 - homozygous) / 2, (1 - homozygous) / 2, homozygous)
    chance = odd / (depth + 1) + np.zeros(_BALANCES.size)
    for (fraction, kind), weight in zip(own, weights, strict=True):
        for copies, often in enumerate(other[kind]):
            mixed = (1 - share) * fraction + share * copies / 2
            chance += weight * often * binom.pmf(seen, depth, error + mixed * (1 - 2 * error))
    chance *= _is_used(seen, depth)
    return (chance / np.maximum(chance.sum(axis=1, keepdims=True), 1e-300)).reshape(
        -1, _BALANCES.size
    )


@kernel
def log_likelihood(emissions: Floats, cells: Int64s, switch: float) -> float:
    """The forward algorithm. A switch leads to any state alike."""
    states = emissions.shape[1]
    forward, total = np.full(states, 1 / states), 0.0
    for cell in cells:
        scale = 0.0
        for state in range(states):
            forward[state] = (forward[state] * (1 - switch) + switch / states) * emissions[
                cell, state
            ]
            scale += forward[state]
        forward /= scale
        total += np.log(scale)
    return total
