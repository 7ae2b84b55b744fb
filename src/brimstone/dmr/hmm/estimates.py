"""Describes runs of sites for the user: difference, interval, p-value, levels and depths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.contrasts import against_control
from brimstone.dmr.hmm.evidence import Posterior
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import regress
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.dmr.regions import by_group


class Measures(NamedTuple):
    """Regions by samples. Pieces of a region add up, so it may lie across partitions."""

    sites: Int64s
    weight: Floats
    reads: Floats
    sampling: Floats  # this and the rest are sums, which `weight` or its square makes means
    biological: Floats
    deviation: Floats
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
        return Summary(self.mean(self.deviation), sampling, biological, self.weight, self.reads)


def describe(measures: Measures, model: Model, intervals: bool = True) -> pl.DataFrame:
    """The columns from `sites` on. An overall test reports the group furthest from the control."""
    design, summary = model.design, measures.summary()
    posteriors, estimable = [], []
    for k, contrast in enumerate(against_control(design)):
        posterior = model.variability.posterior(summary, measures.sites, contrast)
        # Centring each site shrinks a difference where one group has most of the site's reads.
        kept = regress(measures.mean(measures.tested[:, :, k]), summary.precision, contrast)
        estimable.append((kept.information > 0) & (kept.estimate > 1e-6))
        posteriors.append(posterior.scaled(1 / np.where(estimable[-1], kept.estimate, 1)))
    furthest = np.argmax([abs(p.mean) for p in posteriors], axis=0)
    regions = np.arange(len(furthest))
    posterior = Posterior(*np.array(posteriors).transpose(1, 2, 0, 3)[:, :, furthest, regions])

    effect = {"difference": posterior.mean.clip(-1, 1)}
    if intervals:
        effect["difference_low"], effect["difference_high"] = posterior.interval()
    else:
        effect["standard_error"] = posterior.standard_error()
    effect["pvalue"] = _pvalues(summary, measures.sites, model)
    known = np.array(estimable)[furthest, regions]
    table = pl.DataFrame(
        {"sites": measures.sites}
        | {name: np.where(known, values, np.nan) for name, values in effect.items()}
        | _levels_and_depths(measures, model)
    ).fill_nan(None)
    if len(posteriors) == 1:
        return table
    return table.with_columns(case=pl.Series(design.levels[1:]).gather(furthest))


def _pvalues(summary: Summary, sites: Int64s, model: Model) -> Floats:
    """An overall test takes its best contrast, with Bonferroni's correction."""
    each = [model.variability.posterior(summary, sites, c).pvalues() for c in model.question]
    return np.minimum(len(each) * np.min(each, axis=0), 1)


def _levels_and_depths(measures: Measures, model: Model) -> dict[str, Floats]:
    design, precision = model.design, measures.summary().precision
    weighted = precision * measures.mean(measures.level)
    with np.errstate(invalid="ignore"):
        levels = [weighted @ members / (precision @ members) for members in design.membership]
    depth = measures.reads / np.maximum(measures.sites, 1)[:, None]
    depths = [depth[:, members].mean(axis=1) for members in design.membership]
    return by_group("level", design, levels) | by_group("depth", design, depths)
