"""A fair background for DMRs: places at which the study could as well have found them.

DMRs lie where covered sites are dense and deep, and so do islands and promoters. So each DMR gets
stand-ins: runs of as many covered sites, with about its length and its reads.
"""

from functools import partial, reduce

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.counts.region_levels import sum_regions
from brimstone.counts.stored_file import Ranges
from brimstone.genome.contexts import site_width
from brimstone.genome.loci import contig_of, position_of
from brimstone.genome.reference import LONGEST_CONTIG

_MOST_DMRS = 10_000  # of more, a random part gets stand-ins
_MOST_STAND_INS, _MOST_FOR_ONE = 50_000, 200
# Random places that are tried for each stand-in. More give closer matches, but a small study must
# leave some hundreds of runs to choose from, or the DMR would stand in for itself.
_RUNS_TRIED, _RUNS_TO_CHOOSE_FROM, _ROWS_TRIED = (50, 500), 400, 10
_RUNS_AT_ONCE = 1 << 20
_PLACE = ["chrom", "start", "end"]


def among_sites(dmrs: pl.DataFrame, cohort: Cohort, workers: Workers) -> pl.DataFrame:
    """Stand-ins for DMRs that were sought everywhere."""
    models, each = _models(dmrs, cohort, workers)
    of_all_samples = max(int(cohort.contig_totals()["sites"].sum()), 1)
    tried = np.clip(of_all_samples / len(cohort.samples) / _RUNS_TO_CHOOSE_FROM, *_RUNS_TRIED)
    rate = tried * each * models.height / of_all_samples
    try_runs = partial(_try_runs, cohort, models, rate, each)
    found = workers.track("Drawing the background", try_runs, list(enumerate(cohort.windows())))
    return reduce(lambda best, more: _best(pl.concat([best, more]), each), found).select(_PLACE)


def among_regions(
    dmrs: pl.DataFrame, tested: pl.DataFrame, cohort: Cohort, workers: Workers
) -> pl.DataFrame:
    """Stand-ins for the DMRs among regions that were given to be tested."""
    (models, each), rng = _models(dmrs, cohort, workers), np.random.default_rng(0)
    model = np.repeat(np.arange(models.height), each * _ROWS_TRIED)
    tried = _measured(tested, cohort, workers)[rng.integers(tested.height, size=model.size)]
    return _best(_with_unlikeness(tried, models, model), each).select(_PLACE)


def _models(dmrs: pl.DataFrame, cohort: Cohort, workers: Workers) -> tuple[pl.DataFrame, int]:
    """The DMRs that get stand-ins, and how many each gets."""
    some = dmrs.sample(_MOST_DMRS, seed=0) if dmrs.height > _MOST_DMRS else dmrs
    return _measured(some, cohort, workers), min(_MOST_STAND_INS // some.height, _MOST_FOR_ONE)


def _measured(regions: pl.DataFrame, cohort: Cohort, workers: Workers) -> pl.DataFrame:
    sites, _, coverage = sum_regions(cohort, regions, workers)
    return regions.select(*_PLACE, sites=np.maximum(sites, 1), reads=coverage.sum(axis=1))


def _try_runs(
    cohort: Cohort, models: pl.DataFrame, rate: float, each: int, window: tuple[int, Ranges]
) -> pl.DataFrame:
    """The best of random runs in a window. `rate` is for each site of each sample."""
    number, ranges = window
    locus, columns = cohort.load_columns(ranges)
    reads, samples = np.zeros((2, locus.size), np.int64)
    for _, coverage in columns:
        reads += coverage
        samples += coverage > 0
    before = np.cumulative_sum(reads, include_initial=True)
    sites, length = models["sites"].to_numpy(), (models["end"] - models["start"]).to_numpy()
    rng, width = np.random.default_rng(number), site_width(cohort.context)
    rounds, kept = int(rate * samples.sum() / _RUNS_AT_ONCE) + 1, []
    for round_number in range(rounds):
        first = np.repeat(np.arange(locus.size), rng.poisson(rate / rounds * samples))
        model = rng.integers(models.height, size=first.size)
        last = first + sites[model] - 1
        span = locus.take(last, mode="clip") + width - locus[first]
        fits = (last < locus.size) & (span <= LONGEST_CONTIG)  # Else it leaves the contig.
        # Of those that are far off in length, a few serve the DMRs that have no close match.
        fits &= (np.abs(span - length[model]) <= 0.1 * length[model]) | (
            first % 30 == round_number % 30
        )
        first, last, model = first[fits], last[fits], model[fits]
        runs = {
            "chrom": pl.Series(ranges.chroms).gather(contig_of(locus[first])),
            "start": position_of(locus[first]),
            "end": position_of(locus[last]) + width,
            "sites": sites[model],
            "reads": before[last + 1] - before[first],
        }
        kept.append(_with_unlikeness(pl.DataFrame(runs), models, model))
    return _best(pl.concat(kept), each)


def _with_unlikeness(tried: pl.DataFrame, models: pl.DataFrame, model: Int64s) -> pl.DataFrame:
    traits = [it.log1p() for it in (pl.col("end") - pl.col("start"), pl.col("sites", "reads"))]
    unlike = np.abs(tried.select(traits).to_numpy() - models.select(traits).to_numpy()[model])
    # Ties must not go to the start of the genome.
    tie_break = np.random.default_rng(model.size).random(model.size) * 1e-6
    return tried.select(*_PLACE, model=model, unlike=unlike.sum(axis=1) + tie_break)


def _best(tried: pl.DataFrame, each: int) -> pl.DataFrame:
    return tried.filter(pl.col("unlike").rank("ordinal").over("model") <= each)
