"""Weighs a region from one value for each sample.

How much individuals vary in a region is unknown, and a few samples say little about it. So it has
a prior, learnt from the whole study: a mixture of regimes, from calm regions to those that vary
widely in everyone or in one group alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax, stdtr

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import Contrast, Fit, regress
from brimstone.dmr.hmm.states import EFFECT_SCATTER, normal_density

# A regime multiplies the usual biological variance, and adds a standard deviation on each side.
_EXTRA_SDS = (0.025, 0.05, 0.1, 0.2, 0.35)
REGIMES = np.array(
    [(0.3, 0, 0), (1, 0, 0), (3, 0, 0)]
    + [(1, sd, sd) for sd in _EXTRA_SDS]
    + [(1, sd, 0) for sd in _EXTRA_SDS[1:]]
    + [(1, 0, sd) for sd in _EXTRA_SDS[1:]]
)
_CALM = ~REGIMES[:, 1:].any(axis=1)
_START = np.where(_CALM, 0.3, 0.1 / (~_CALM).sum())
_PRIOR_WINDOWS = 20
_SCALE_DF = 30.0  # of a scale common to all samples, which fills the gaps between regimes
WINDOW_SITES = (1, 3, 10, 30, 100)  # each size of region has its own prior
# The search picks a region's edges from about this many, which flatters calm noise. A variable
# region, like a DMR, has edges of its own.
EDGE_CHOICES = 30.0


class Posterior(NamedTuple):
    """Regimes by regions: given the regime, the estimate has Student's distribution."""

    chance: Floats  # of each regime, given the scatter within groups
    estimate: Floats
    variance: Floats
    df: Floats

    @property
    def mean(self) -> Floats:
        return (self.chance * self.estimate).sum(axis=0)

    def scaled(self, factor: Floats) -> "Posterior":
        return self._replace(estimate=self.estimate * factor, variance=self.variance * factor**2)

    def standard_error(self) -> Floats:
        variance = self.variance * self.df / (self.df - 2) + (self.estimate - self.mean) ** 2
        return np.sqrt((self.chance * variance).sum(axis=0))

    def chance_below(self, difference: Floats | float) -> Floats:
        t = (difference - self.estimate) / np.sqrt(self.variance)
        return (self.chance * stdtr(self.df, t)).sum(axis=0)

    def pvalues(self) -> Floats:
        """Two-sided, of no difference."""
        return 2 * self.scaled(np.where(self.mean < 0, -1.0, 1.0)).chance_below(0)

    def interval(self) -> tuple[Floats, Floats]:
        """The central 95%, by bisection between -1 and 1."""
        ends = []
        for share in (0.025, 0.975):
            end = np.zeros(self.chance.shape[1])
            for step in 0.5 ** np.arange(1, 12):
                end += np.where(self.chance_below(end) < share, step, -step)
            ends.append(end)
        mean = self.mean.clip(-1, 1)
        return np.minimum(ends[0], mean), np.maximum(ends[1], mean)


@dataclass(frozen=True, eq=False)
class Variability:
    """The prior: the share of each regime (columns) among regions of each size (rows)."""

    shares: Floats

    @classmethod
    def fit(cls, summaries: list[Summary], contrast: Contrast) -> "Variability":
        """From unchosen windows of each of WINDOW_SITES. Each size is the prior of the next."""
        shares = [_START]
        for summary in summaries:
            likelihood = softmax(_regress_in_regimes(summary, contrast)[1], axis=0)
            share = shares[-1]
            prior = _PRIOR_WINDOWS * (share + _START) / 2
            for _ in range(100):
                counts = share * (likelihood @ (1 / (share @ likelihood))) + prior
                share = counts / counts.sum()
            shares.append(share)
        return cls(np.array(shares[1:]))

    @classmethod
    def calm(cls) -> "Variability":
        """For a study with no replicates, which can't show how individuals vary."""
        share = np.where(_CALM & (REGIMES[:, 0] >= 1), 0.5, 1e-300)
        return cls(np.tile(share, (len(WINDOW_SITES), 1)))

    def posterior(self, summary: Summary, sites: Int64s, contrast: Contrast) -> Posterior:
        fit, log_likelihood = _regress_in_regimes(summary, contrast)
        size, sizes = np.log(np.maximum(sites, 1)), np.log(WINDOW_SITES)
        log_prior = np.array([np.interp(size, sizes, np.log(share)) for share in self.shares.T])
        df = _SCALE_DF + fit.df
        variance = (_SCALE_DF + fit.scatter) / df / np.maximum(fit.information, 1e-9)
        return Posterior(softmax(log_likelihood + log_prior, axis=0), fit.estimate, variance, df)


def _regress_in_regimes(summary: Summary, contrast: Contrast) -> tuple[Fit, Floats]:
    """The fits, and their restricted log likelihoods, as regimes by regions."""
    fits, log_precisions = [], []
    for factor, *extra_sds in REGIMES:
        extra = np.square(extra_sds)[contrast.sides]
        precision = 1 / (summary.sampling + factor * summary.biological + extra)
        fits.append(regress(summary.value, precision, contrast))
        log_precisions.append(np.log(np.where(precision > 0, precision, 1)).sum(axis=1))
    fit = Fit(*np.stack(fits, axis=1))
    misfit = (_SCALE_DF + fit.df) * np.log1p(fit.scatter / _SCALE_DF)
    return fit, (np.array(log_precisions) - fit.log_volume - misfit) / 2


def score(posterior: Posterior, effects: Floats, shares: Floats) -> Floats:
    """The log Bayes factor of a difference, of one of `effects` either way, against none."""
    chance, estimate, variance, df = posterior
    log_null = (
        gammaln((df + 1) / 2)
        - gammaln(df / 2)
        - np.log(np.pi * df * variance) / 2
        - (df + 1) / 2 * np.log1p(estimate**2 / variance / df)
    )
    differing = sum(
        share
        / 2
        * normal_density(estimate - sign * effect, variance + (EFFECT_SCATTER * effect) ** 2)
        for effect, share in zip(effects, shares, strict=True)
        for sign in (1, -1)
    )
    searched = chance * np.where(_CALM, EDGE_CHOICES, 1)[:, None]
    return np.log((chance * differing).sum(axis=0) + 1e-300) - logsumexp(log_null, 0, searched)
