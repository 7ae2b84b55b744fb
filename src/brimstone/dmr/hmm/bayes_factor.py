"""Weighs a region by a Bayes factor, from one value for each sample.

How much individuals vary in a region is unknown, and a few samples say little about it. So it has
a prior, learnt from the whole study: a mixture of regimes, from calm regions to those that vary
widely in everyone or in one group alone, and in which clusters share little or most of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp, softmax, stdtr

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.hmm.hmm import EFFECT_SCATTER, normal_density
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import Contrast, Fit, regress

# A regime multiplies the usual biological variance, and adds a standard deviation on each side.
_EXTRA_SDS = (0.03, 0.06, 0.1, 0.15, 0.22, 0.32)
REGIMES = np.array(
    [(0.3, 0, 0), (1, 0, 0)]
    + [(1, sd, sd) for sd in _EXTRA_SDS]
    + [(1, sd, 0) for sd in _EXTRA_SDS[1::2]]
    + [(1, 0, sd) for sd in _EXTRA_SDS[1::2]]
)
_SHARED = (0.0, 0.5, 0.95)  # With clusters, each regime comes with each of these shares in common.
_CALM = ~REGIMES[:, 1:].any(axis=1)
_START = np.where(_CALM, 0.9 / _CALM.sum(), 0.1 / (~_CALM).sum())
_LEVELS = (0.05, 0.2, 0.5, 0.8, 0.95)  # Each has its own shares, which are interpolated.
_START_WINDOWS, _TYPICAL_WINDOWS = 20, 40  # what each prior of the shares counts as
_SCALE_DF = 30.0  # of a scale common to all samples, which fills the gaps between regimes
_ROUNDS = 150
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

    def pvalues(self) -> Floats:
        """Two-sided, of no difference."""
        t = -self.estimate * np.where(self.mean < 0, -1, 1) / np.sqrt(self.variance)
        return np.minimum(2 * (self.chance * stdtr(self.df, t)).sum(axis=0), 1)

    def log_density(self, difference: Floats | float) -> Floats:
        """Of the estimate in each regime, were this the true difference."""
        _, estimate, variance, df = self
        scale = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(np.pi * df * variance) / 2
        return scale - (df + 1) / 2 * np.log1p((estimate - difference) ** 2 / variance / df)

    def at_most(self, difference: Floats) -> "Posterior":
        """With each estimate between nothing and `difference`."""
        ends = np.minimum(difference, 0), np.maximum(difference, 0)
        return self._replace(estimate=self.estimate.clip(*ends))


@dataclass(frozen=True, eq=False)
class Variability:
    """The prior: the share of each regime among regions of each size and level."""

    shares: Floats  # sizes by levels by regimes

    @classmethod
    def fit(cls, summaries: dict[int, Summary], contrast: Contrast) -> "Variability":
        """From unchosen windows of each of WINDOW_SITES.

        Typical windows of any level guide each level, and those guide the other sizes, since a
        few sites are too noisy to show the regimes well.
        """
        likelihood = {
            sites: softmax(_regress_in_regimes(summary, contrast)[1], axis=0).T
            for sites, summary in summaries.items()
        }
        nearness = {sites: _nearness(summary.level) for sites, summary in summaries.items()}
        kinds, typical = len(_SHARED) if contrast.clustered else 1, likelihood[TYPICAL_SITES]
        start = _START_WINDOWS * np.repeat(_START / kinds, kinds)[None]
        guide = _fit_shares(typical, np.ones((len(typical), 1)), start)
        worth, start = min(_TYPICAL_WINDOWS, len(typical)), start / len(_LEVELS)
        guide = np.repeat(start + worth * guide, len(_LEVELS), axis=0)
        usual = _fit_shares(typical, nearness[TYPICAL_SITES], guide)
        shares = [
            usual
            if n == TYPICAL_SITES
            else _fit_shares(likelihood[n], nearness[n], start + 2 * worth * usual)
            for n in WINDOW_SITES
        ]
        return cls(np.array(shares))

    @classmethod
    def calm(cls) -> "Variability":
        """For a study with no replicates, which can't show how individuals vary."""
        share = np.where(_CALM & (REGIMES[:, 0] == 1), 1, 1e-300)
        return cls(np.tile(share, (len(WINDOW_SITES), len(_LEVELS), 1)))

    def posterior(self, summary: Summary, sites: Int64s, contrast: Contrast) -> Posterior:
        fit, log_likelihood = _regress_in_regimes(summary, contrast)
        by_size = np.log(_nearness(summary.level) @ self.shares)
        size = _nearness(np.log(np.maximum(sites, 1)), np.log(WINDOW_SITES))
        log_prior = np.einsum("ns,snr->rn", size, by_size)
        df = _SCALE_DF + fit.df
        variance = (_SCALE_DF + fit.scatter) / df / np.maximum(fit.information, 1e-9)
        return Posterior(softmax(log_likelihood + log_prior, axis=0), fit.estimate, variance, df)


def _nearness(values: Floats, knots: Sequence[float] | Floats = _LEVELS) -> Floats:
    """Values by knots: the weights of linear interpolation."""
    return np.column_stack([np.interp(values, knots, row) for row in np.eye(len(knots))])


def _fit_shares(likelihood: Floats, nearness: Floats, prior_counts: Floats) -> Floats:
    """Expectation-maximisation of a mixture's weights, as levels by regimes."""
    counts = prior_counts
    for _ in range(_ROUNDS):
        shares = counts / counts.sum(axis=1, keepdims=True)
        density = np.einsum("nl,nl->n", likelihood @ shares.T, nearness)
        counts = shares * ((nearness / density[:, None]).T @ likelihood) + prior_counts
    return counts / counts.sum(axis=1, keepdims=True)


def _regress_in_regimes(summary: Summary, contrast: Contrast) -> tuple[Fit, Floats]:
    """The fits, and their restricted log likelihoods, as regimes by regions."""
    fits, log_precisions = [], []
    # A lone unit can't show how its side varies, so it is taken to vary as the other does.
    units = contrast.strata if contrast.clustered else np.arange(len(contrast.sides))
    sizes = [len(set(units[contrast.sides == side])) for side in (0, 1)]
    sides = contrast.sides if min(sizes) > 1 else np.full_like(contrast.sides, np.argmax(sizes))
    members = np.eye(contrast.strata.max() + 1)[contrast.strata]
    for factor, *extra_sds in REGIMES:
        varying = factor * summary.biological + np.square(extra_sds)[sides]
        for share in _SHARED if contrast.clustered else _SHARED[:1]:
            precision = 1 / (summary.sampling + (1 - share) * varying)
            shared = varying @ (share * members / members.sum(axis=0)) if share else None
            fits.append(regress(summary.value, precision, contrast, shared))
            log_precisions.append(np.log(np.where(precision > 0, precision, 1)).sum(axis=1))
    fit = Fit(*np.stack(fits, axis=1))
    misfit = (_SCALE_DF + fit.df) * np.log1p(fit.scatter / _SCALE_DF)
    return fit, (np.array(log_precisions) - fit.log_volume - misfit) / 2


def score(posterior: Posterior, effects: Floats, shares: Floats) -> Floats:
    """The log Bayes factor of a difference, of one of `effects`, against none."""
    chance, estimate, variance, _ = posterior
    differing = sum(
        share * normal_density(estimate - effect, variance + (EFFECT_SCATTER * effect) ** 2)
        for effect, share in zip(effects, shares, strict=True)
    )
    log_null = logsumexp(posterior.log_density(0), 0, chance)
    return np.log((chance * differing).sum(axis=0) + 1e-300) - log_null


def interaction_by_scale(levels: Summary, contrast: Contrast) -> Floats:
    """The interaction that main effects would give by adding up as logits and not as levels."""
    logits = logit(levels.value.clip(0.01, 0.99))
    found = regress(logits, np.sign(levels.weight), contrast).estimate
    additive = expit(logits - np.outer(found, contrast.columns[-1]))
    return regress(additive, levels.precision, contrast).estimate
