"""Runs the Fisher finder over a cohort."""

from functools import partial

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Axis, Runs
from brimstone.dmr.fisher.bins import find_dense_runs
from brimstone.dmr.fisher.exact import exact_pvalues, log2_odds_ratios
from brimstone.dmr.fisher.settings import FisherSettings
from brimstone.dmr.pooling import POOLING_NOTE, pool_groups
from brimstone.dmr.regions import DmrResult, best_first, write_site_tables
from brimstone.smooth.curve import PARTITION_SITES
from brimstone.study.design import Design

_LEAST_PVALUE = 1e-300


def call_regions(
    cohort: Cohort, design: Design, settings: FisherSettings, workers: Workers
) -> DmrResult:
    """Compare two groups, each pooled, site by site."""
    search = partial(_search, cohort, design, settings)
    outcomes = workers.track("Testing sites", search, cohort.shards(PARTITION_SITES, workers))
    notes = ["The Fisher finder ranks regions, but gives them no error rate."]
    if design.residual_df:
        notes.append(POOLING_NOTE)
    return DmrResult(best_first(write_site_tables(outcomes, settings.sites)), notes=notes)


def _search(
    cohort: Cohort, design: Design, settings: FisherSettings, shard: Shard
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    pooled = pool_groups(cohort, design, shard)
    pvalue = exact_pvalues(pooled.methylated, pooled.coverage)
    change = np.sign(np.diff(pooled.methylated / pooled.coverage, axis=0)[0])
    surprise = -np.log10(np.maximum(pvalue, _LEAST_PVALUE))
    found = []
    for sign in (1, -1):
        significant = (pvalue <= settings.max_pvalue) & (change == sign)
        runs = _dense_runs(pooled.axis, significant, settings)
        scores, sites = runs.sum(significant * surprise), runs.sum(significant).astype(np.int64)
        found.append((*runs, np.full(len(scores), sign), scores, sites))
    first, stop, signs, scores, sites = map(np.concatenate, zip(*found, strict=True))
    regions = pooled.regions(
        Runs(first, stop), signs, design, cohort.context, score=scores, significant_sites=sites
    ).filter(pl.col("difference").abs() >= settings.min_difference)
    if settings.sites is None:
        return regions, None
    odds = log2_odds_ratios(pooled.methylated, pooled.coverage)
    return regions, pooled.sites(design, cohort.context, pvalue=pvalue, log2_odds_ratio=odds)


def _dense_runs(axis: Axis, significant: Bools, settings: FisherSettings) -> Runs:
    """Each part is searched alone, since the bins' grid starts with its contig."""
    rows = np.flatnonzero(significant)
    hits = Axis(axis.chroms, axis.coordinate[rows])
    rule = (settings.bin_width, settings.bin_sites, settings.min_sites, settings.min_width)
    found = [find_dense_runs(hits.position(part), *rule) + part.start for part in hits.parts()]
    first, stop = np.concatenate(found).T
    return Runs(rows[first], rows[stop - 1] + 1)
