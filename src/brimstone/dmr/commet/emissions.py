"""How likely a site's counts are if the case is up, is down, or is unchanged.

Counts come in two rows, the control and then the case. Results are logs, as sites by the three
states, and lack the binomial coefficients, which all states share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, xlog1py, xlogy

from brimstone.core.arrays import Floats, Int64s

_MOST_ROUNDS = 500
_SETTLED = 1e-4
_SHAPE_PENALTY = 1e-4  # for each observation; keeps a shape finite where levels are all 0 or 1
_LEAST_WEIGHT = 1e-6
_FIRST_SHAPE = 8.0  # what ComMet uses when it fits nothing


@dataclass(frozen=True)
class Pseudocounts:
    """The paper's emissions: binomials whose levels are pushed apart by `alpha` reads."""

    alpha: float

    def log_emissions(self, methylated: Int64s, coverage: Int64s) -> Floats:
        def binomial(level: Floats) -> Floats:
            return xlogy(methylated, level) + xlog1py(coverage - methylated, -level)

        raised = binomial((methylated + self.alpha) / (coverage + self.alpha))
        lowered = binomial(methylated / (coverage + self.alpha))
        shared = binomial(methylated.sum(axis=0) / coverage.sum(axis=0))
        return np.column_stack([raised[1] + lowered[0], lowered[1] + raised[0], shared.sum(axis=0)])


class Mixture(NamedTuple):
    """Beta distributions of a level. The weights need not add up to 1."""

    log_weight: Floats
    a: Floats
    b: Floats

    def joint(self, methylated: Int64s, unmethylated: Int64s) -> Floats:
        """Components by observations: the log chance of the component and of the reads."""
        evidence = betaln(self.a[:, None] + methylated, self.b[:, None] + unmethylated)
        prior = self.log_weight - np.logaddexp.reduce(self.log_weight) - betaln(self.a, self.b)
        return evidence + prior[:, None]

    def marginal(self, methylated: Int64s, unmethylated: Int64s) -> Floats:
        return np.logaddexp.reduce(self.joint(methylated, unmethylated), axis=0)

    def high_and_low(self, methylated: Int64s, unmethylated: Int64s) -> Floats:
        """The marginals of the two sides of a mixture from `fit_mixture`."""
        side = len(self.a) // 2
        halves = (Mixture(*(row[first : first + side] for row in self)) for first in (0, side))
        return np.array([half.marginal(methylated, unmethylated) for half in halves])

    def times(self, other: "Mixture") -> "Mixture":
        """The product of two densities, which is a mixture again."""
        a, b = np.add.outer(self.a, other.a) - 1, np.add.outer(self.b, other.b) - 1
        own, others = (it.log_weight - betaln(it.a, it.b) for it in (self, other))
        return Mixture((np.add.outer(own, others) + betaln(a, b)).ravel(), a.ravel(), b.ravel())


@dataclass(frozen=True)
class BetaMixtures:
    """The emissions of Saito and Mituyama (2015): levels drawn from each group's own prior."""

    control: Mixture
    case: Mixture
    unchanged_chance: float  # that a site inside a DMR has one level in both groups after all

    def log_emissions(self, methylated: Int64s, coverage: Int64s) -> Floats:
        unmethylated = coverage - methylated
        control_high, control_low = _once(self.control.high_and_low, methylated[0], unmethylated[0])
        case_high, case_low = _once(self.case.high_and_low, methylated[1], unmethylated[1])
        both = self.control.times(self.case)
        shared = _once(both.marginal, methylated.sum(axis=0), unmethylated.sum(axis=0))
        changed = np.array([case_high + control_low, case_low + control_high])
        # With deep reads, broad components fit a large fall better as a rise than as no change. The
        # rise would then be a region's rival, and unchanged sites at its edge would cost nothing.
        rise = np.diff(methylated / coverage, axis=0)[0]
        changed = np.where([rise < 0, rise > 0], np.minimum(changed, shared), changed)
        if chance := self.unchanged_chance:
            changed = np.logaddexp(changed + np.log1p(-chance), shared + np.log(chance))
        return np.column_stack([*changed, shared])


def fit_mixture(methylated: Int64s, unmethylated: Int64s, components: int) -> Mixture:
    """EM for so many Beta(a, 1), then as many Beta(1, b), then one uniform component."""
    hits, misses, which = _distinct(methylated, unmethylated)
    share = np.bincount(which) / len(which)
    shape = np.tile(_FIRST_SHAPE * 2.0 ** np.arange(components), 2)
    weight = np.r_[np.full(2 * components, 0.1 / components), 0.8]
    favoured = np.repeat([hits, misses], components, axis=0)
    for _ in range(_MOST_ROUNDS):
        joint = _mixture(weight, shape).joint(hits, misses)
        claim = share * np.exp(joint - np.logaddexp.reduce(joint, axis=0))
        old = np.r_[weight, np.log(shape)]
        weight = np.maximum(claim.sum(axis=1), _LEAST_WEIGHT)
        # Minus the expected log of the level, or of its complement for a low component.
        shortfall = digamma(shape[:, None] + 1 + hits + misses) - digamma(shape[:, None] + favoured)
        # The shape s that maximises weight log s - total s - penalty (s - 1)^2 / 2.
        linear = (claim[:-1] * shortfall).sum(axis=1) - _SHAPE_PENALTY
        root = np.sqrt(linear**2 + 4 * _SHAPE_PENALTY * weight[:-1])
        shape = _kept_apart((root - linear) / (2 * _SHAPE_PENALTY))
        if np.abs(np.r_[weight, np.log(shape)] - old).max() < _SETTLED:
            break
    return _mixture(weight, shape)


def _kept_apart(shape: Floats) -> Floats:
    """Raise shapes, so that one side may be broad only as far as the other is narrow.

    Where few sites are low, the likeliest low component is flat. If the high one is broad as well,
    "down" fits any site, and regions run for megabases.
    """
    broadest_opposite = np.repeat(shape.reshape(2, -1).min(axis=1)[::-1], len(shape) // 2)
    return np.maximum(shape, np.clip(_FIRST_SHAPE**2 / broadest_opposite, 1, _FIRST_SHAPE))


def _mixture(weight: Floats, shape: Floats) -> Mixture:
    high, low = np.split(shape, 2)
    ones = np.ones(len(high))
    return Mixture(np.log(weight), np.r_[high, ones, 1], np.r_[ones, low, 1])


def _distinct(methylated: Int64s, unmethylated: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """The pairs of counts that occur, and which of them each site has."""
    base = unmethylated.max(initial=0) + 1
    pairs, which = np.unique(methylated * base + unmethylated, return_inverse=True)
    return pairs // base, pairs % base, which


def _once(
    function: Callable[[Int64s, Int64s], Floats], methylated: Int64s, unmethylated: Int64s
) -> Floats:
    """A costly function at every site, computed once for each pair of counts."""
    hits, misses, which = _distinct(methylated, unmethylated)
    return function(hits, misses)[..., which]
