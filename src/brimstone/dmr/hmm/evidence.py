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
_EXTRA_SDS = (0.03, 0.06, 0.1, 0.15, 0.22, 0.32)
REGIMES = np.array(
    [(0.3, 0, 0), (1, 0, 0)]
    + [(1, sd, sd) for sd in _EXTRA_SDS]
    + [(1, sd, 0) for sd in _EXTRA_SDS[1::2]]
    + [(1, 0, sd) for sd in _EXTRA_SDS[1::2]]
)
_CALM = ~REGIMES[:, 1:].any(axis=1)
_START = np.where(_CALM, 0.9 / _CALM.sum(), 0.1 / (~_CALM).sum())
_START_WINDOWS, _TYPICAL_WINDOWS = 20, 300  # what each prior of the shares counts as
_SCALE_DF = 30.0  # of a scale common to all samples, which fills the gaps between regimes
TYPICAL_SITES = 20
WINDOW_SITES = (1, 4, TYPICAL_SITES, 100)  # each size of region has its own prior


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
    def fit(cls, summaries: dict[int, Summary], contrast: Contrast) -> "Variability":
        """From unchosen windows of each of WINDOW_SITES.

        A few sites are too noisy to show the regimes well, so typical windows guide the others.
        """
        start = _START_WINDOWS * _START
        typical = _fit_shares(summaries[TYPICAL_SITES], contrast, start)
        guide = start + min(_TYPICAL_WINDOWS, len(summaries[TYPICAL_SITES].value)) * typical
        return cls(np.array([_fit_shares(summaries[n], contrast, guide) for n in WINDOW_SITES]))

    @classmethod
    def calm(cls) -> "Variability":
        """For a study with no replicates, which can't show how individuals vary."""
        share = np.where(_CALM & (REGIMES[:, 0] == 1), 1, 1e-300)
        return cls(np.tile(share, (len(WINDOW_SITES), 1)))

    def posterior(self, summary: Summary, sites: Int64s, contrast: Contrast) -> Posterior:
        fit, log_likelihood = _regress_in_regimes(summary, contrast)
        size, sizes = np.log(np.maximum(sites, 1)), np.log(WINDOW_SITES)
        log_prior = np.array([np.interp(size, sizes, np.log(share)) for share in self.shares.T])
        df = _SCALE_DF + fit.df
        variance = (_SCALE_DF + fit.scatter) / df / np.maximum(fit.information, 1e-9)
        return Posterior(softmax(log_likelihood + log_prior, axis=0), fit.estimate, variance, df)


def _fit_shares(summary: Summary, contrast: Contrast, prior_counts: Floats) -> Floats:
    """Expectation-maximisation of a mixture's weights."""
    likelihood = softmax(_regress_in_regimes(summary, contrast)[1], axis=0)
    shares = prior_counts / prior_counts.sum()
    for _ in range(200):
        counts = shares * (likelihood @ (1 / (shares @ likelihood))) + prior_counts
        shares = counts / counts.sum()
    return shares


def _regress_in_regimes(summary: Summary, contrast: Contrast) -> tuple[Fit, Floats]:
    """The fits, and their restricted log likelihoods, as regimes by regions."""
    fits, log_precisions = [], []
    # A lone sample can't show how its side varies, so it is taken to vary as the other does.
    sizes = np.bincount(contrast.sides, minlength=2)
    sides = contrast.sides if sizes.min() > 1 else np.full_like(contrast.sides, sizes.argmax())
    for factor, *extra_sds in REGIMES:
        extra = np.square(extra_sds)[sides]
        precision = 1 / (summary.sampling + factor * summary.biological + extra)
        fits.append(regress(summary.value, precision, contrast))
        log_precisions.append(np.log(np.where(precision > 0, precision, 1)).sum(axis=1))
    fit = Fit(*np.stack(fits, axis=1))
    misfit = (_SCALE_DF + fit.df) * np.log1p(fit.scatter / _SCALE_DF)
    return fit, (np.array(log_precisions) - fit.log_volume - misfit) / 2


def score(posterior: Posterior, effects: Floats, shares: Floats) -> Floats:
    """The log Bayes factor of a difference, of one of `effects`, against none."""
    chance, estimate, variance, df = posterior
    log_null = (
        gammaln((df + 1) / 2)
        - gammaln(df / 2)
        - np.log(np.pi * df * variance) / 2
        - (df + 1) / 2 * np.log1p(estimate**2 / variance / df)
    )
    differing = sum(
        share * normal_density(estimate - effect, variance + (EFFECT_SCATTER * effect) ** 2)
        for effect, share in zip(effects, shares, strict=True)
    )
    return np.log((chance * differing).sum(axis=0) + 1e-300) - logsumexp(log_null, 0, chance)
