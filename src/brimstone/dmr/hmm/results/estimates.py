"""Describes runs of sites for the user: difference, interval, p-value, levels and depths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logsumexp, softmax

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.bayes_factor import Posterior, interaction_by_scale
from brimstone.dmr.hmm.decoys import Question, in_turn, is_fair
from brimstone.dmr.hmm.fdr import DecoyScores
from brimstone.dmr.hmm.hmm import Chain
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import regress
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.dmr.regions import by_group

_STEPS = np.sinh(np.linspace(-2.5, 2.5, 41))  # standard errors from the estimate
_PRIOR_WIDTH = 0.4  # of each of the chain's effects, in logs, which fills the gaps between them
# Choosing its edges adds about so much to a region's squared z, and leaves it less certain.
_EDGE_GAIN, _EDGE_DOUBT = 3.0, 1.2


class Measures(NamedTuple):
    """Regions by samples. Pieces of a region add up, so it may lie across partitions."""

    sites: Int64s
    weight: Floats
    reads: Floats
    sampling: Floats  # this and the rest are sums, which `weight` or its square makes means
    biological: Floats
    deviation: Floats
    shifted: Floats  # the deviation less the sample's slight shift
    level: Floats
    tested: Floats  # regions by samples by tested columns, centred at each site as the levels are

    @classmethod
    def of(cls, stretch: Stretch, model: Model, weights: Floats, runs: Runs) -> "Measures":
        def total(values: Floats) -> Floats:
            return model.noise.summarise(stretch, values, weights, runs).value * own.weight

        own = model.noise.summarise(stretch, stretch.deviation, weights, runs)
        sampling = np.where(own.weight > 0, own.sampling, 0) * own.weight**2
        tested = [
            total(column - (stretch.coverage @ column / stretch.reads)[:, None])
            for column in model.design.tested.T
        ]
        return cls(
            runs.sites,
            own.weight,
            own.reads,
            sampling,
            own.biological * own.weight**2,
            own.value * own.weight,
            total(model.background.slight_removed(stretch)),
            total(stretch.level),
            np.stack(tested, axis=2),
        )

    @classmethod
    def add_up(cls, pieces: Sequence["Measures"], region: Int64s, regions: int) -> "Measures":
        """`region` says where each of the pieces' rows belongs."""
        totals = []
        for arrays in zip(*pieces, strict=True):
            totals.append(np.zeros((regions, *arrays[0].shape[1:]), arrays[0].dtype))
            np.add.at(totals[-1], region, np.concatenate(arrays))
        return cls(*totals)

    def mean(self, total: Floats) -> Floats:
        return total / np.where(self.weight > 0, self.weight, 1)

    def summary(self) -> Summary:
        sampling = np.where(self.weight > 0, self.mean(self.mean(self.sampling)), np.inf)
        biological = self.mean(self.mean(self.biological))
        level = (self.level - self.deviation).sum(axis=1) / (self.weight.sum(axis=1) + 1e-300)
        return Summary(
            self.mean(self.deviation), sampling, biological, self.weight, self.reads, level
        )


def describe(measures: Measures, model: Model, kind: str) -> pl.DataFrame:
    """The columns from `sites` on, for regions that were "found" or "given", or for "sites".

    Of several effects, such as each group's against the control, the largest is reported.
    """
    design, summary = model.design, measures.summary()
    posteriors, estimable = [], []
    for k, contrast in enumerate(model.effects):
        posterior = model.variability.posterior(summary, measures.sites, contrast)
        # Centring each site shrinks a difference where one group has most of the site's reads.
        kept = regress(measures.mean(measures.tested[:, :, k]), summary.precision, contrast)
        estimable.append((kept.information > 0) & (kept.estimate > 1e-6))
        posteriors.append(posterior.scaled(1 / np.where(estimable[-1], kept.estimate, 1)))
    furthest = np.argmax([abs(p.mean) for p in posteriors], axis=0)
    regions = np.arange(len(furthest))
    posterior = Posterior(*np.array(posteriors).transpose(1, 2, 0, 3)[:, :, furthest, regions])

    effect = {"difference": posterior.mean}
    if kind == "sites":
        effect["standard_error"] = posterior.standard_error()
    elif kind == "given":
        _, effect["difference_low"], effect["difference_high"] = _credible(posterior, None)
    else:
        by_reads = [regress(summary.value, 1 / summary.sampling, it) for it in model.effects]
        information = np.array([it.information for it in by_reads])[furthest, regions]
        z_squared = np.maximum(posterior.mean**2 * information, 2 * _EDGE_GAIN)
        inner = posterior._replace(
            estimate=posterior.estimate * np.sqrt(1 - _EDGE_GAIN / z_squared),
            variance=posterior.variance * _EDGE_DOUBT,
        )
        names = ("difference", "difference_low", "difference_high")
        effect = dict(zip(names, _credible(inner, model.chain), strict=True))
    known, most = np.array(estimable)[furthest, regions], 1 + design.is_interaction
    effect = {name: np.where(known, it.clip(-most, most), np.nan) for name, it in effect.items()}
    if kind != "found":
        effect["pvalue"] = np.where(known, pvalues(measures, model, model.question), np.nan)
    groups = _by_group(measures, model, effect["difference"], furthest + 1)
    table = pl.DataFrame({"sites": measures.sites} | effect | groups).fill_nan(None)
    if len(posteriors) == 1:
        return table
    return table.with_columns(case=pl.Series(design.effects).gather(furthest))


def _credible(posterior: Posterior, chain: Chain | None) -> tuple[Floats, Floats, Floats]:
    """The mean and the central 95%, under a flat prior or under the effects that `chain` learnt.

    Those are mostly small, so they draw a region back from the luck that had it chosen.
    """
    grid = posterior.mean + _STEPS[:, None] * posterior.standard_error()
    widths = np.gradient(_STEPS)[:, None]
    log_mass = np.array([logsumexp(posterior.log_density(it), 0, posterior.chance) for it in grid])
    if chain is not None:
        sign = np.where(posterior.mean < 0, -1, 1)
        size = np.maximum(sign * grid, abs(chain.effect[1:]).min() / 2)
        prior = sum(
            share * np.exp(-((np.log(size / abs(effect)) / _PRIOR_WIDTH) ** 2) / 2)
            for effect, share in zip(chain.effect[1:], chain.entry[1:], strict=True)
        )
        log_mass += np.log(prior / size * (sign * grid > 0) + 1e-300)
    mass = softmax(log_mass + np.log(widths), axis=0)
    below, regions = np.cumsum(mass, axis=0) - mass / 2, np.arange(grid.shape[1])
    ends = []
    for share in (0.025, 0.975):
        upper = (below < share).sum(axis=0).clip(1, len(grid) - 1)
        rise = below[upper, regions] - below[upper - 1, regions] + 1e-300
        beyond = ((below[upper, regions] - share) / rise).clip(0, 1)
        ends.append(grid[upper, regions] * (1 - beyond) + grid[upper - 1, regions] * beyond)
    return (mass * grid).sum(axis=0), ends[0], ends[1]


def pvalues(measures: Measures, model: Model, question: Question) -> Floats:
    """By the model alone. An overall test takes its best contrast, with Bonferroni's correction."""
    raw = measures.summary()
    shifted, each = raw._replace(value=measures.mean(measures.shifted)), []
    for contrast in question:
        posterior = model.variability.posterior(shifted, measures.sites, contrast)
        fit = regress(raw.value, raw.precision, contrast)
        if question is model.question:
            posterior = posterior.at_most(fit.estimate)
            if model.design.is_interaction:
                levels = raw._replace(value=measures.mean(measures.level))
                posterior = posterior.at_most(fit.estimate - interaction_by_scale(levels, contrast))
        is_tested = fit.information > 0
        if question is not model.question:
            is_tested &= is_fair(contrast, model.question, raw.precision)
        each.append(np.where(is_tested, posterior.pvalues(), np.nan))
    return np.minimum(len(each) * np.fmin.reduce(each), 1)


def decoy_tests(measures: Measures, model: Model, count: int, turn: int) -> list[DecoyScores]:
    """The same regions, tested by up to `count` decoys of each family."""
    return [
        DecoyScores.of_tests(
            np.concatenate([pvalues(measures, model, it) for it in in_turn(family, count, turn)])
        )
        for family in model.decoys
    ]


def _by_group(
    measures: Measures, model: Model, difference: Floats, case: Int64s
) -> dict[str, Floats]:
    design, precision = model.design, measures.summary().precision
    members = design.membership.T
    with np.errstate(invalid="ignore", divide="ignore"):
        levels = (precision * measures.mean(measures.level)) @ members / (precision @ members)
        if design.compares_groups and not design.covariates:
            _agree(levels, precision @ members, difference, case)
    depth = measures.reads / np.maximum(measures.sites, 1)[:, None]
    columns = by_group("level", design, levels.T)
    columns |= by_group("depth", design, (depth @ members / members.sum(axis=0)).T)
    return columns | by_group("samples", design, ((measures.weight > 0).astype(int) @ members).T)


def _agree(levels: Floats, precision: Floats, difference: Floats, case: Int64s) -> None:
    """Move the control's level and the case's `difference` apart, the less certain further."""
    rows = np.flatnonzero(np.isfinite(difference))
    difference, case = difference[rows], case[rows]
    share = precision[rows, case] / (precision[rows, case] + precision[rows, 0])
    control = levels[rows, 0] + share * (levels[rows, case] - levels[rows, 0] - difference)
    levels[rows, 0] = control.clip(np.maximum(-difference, 0), np.minimum(1 - difference, 1))
    levels[rows, case] = levels[rows, 0] + difference
