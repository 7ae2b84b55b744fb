"""Runs the Fisher finder over a cohort."""

from functools import partial

import numpy as np
import polars as pl

from brimstone.core.workers import Workers
from brimstone.dmr.fisher.bins import find_dense_runs
from brimstone.dmr.fisher.exact import exact_pvalues, log2_odds_ratios
from brimstone.dmr.fisher.settings import FisherSettings
from brimstone.dmr.pooling import POOLING_NOTE, pool_groups
from brimstone.dmr.regions import (
    DmrResult,
    Spans,
    best_first,
    write_site_tables,
)
from brimstone.methylome.cohort import Cohort, Partition
from brimstone.smooth.curve import PARTITION_SITES
from brimstone.study.design import Design

_LEAST_PVALUE = 1e-300


def call_regions(
    cohort: Cohort, design: Design, settings: FisherSettings, workers: Workers
) -> DmrResult:
    """Compare two groups, each pooled, site by site."""
    search = partial(_search, cohort, design, settings)
    outcomes = workers.track("Testing sites", search, cohort.partitions(PARTITION_SITES, workers))
    notes = ["The Fisher finder ranks regions, but gives them no error rate."]
    if design.residual_df:
        notes.append(POOLING_NOTE)
    return DmrResult(best_first(write_site_tables(outcomes, settings.sites)), notes=notes)


def _search(
    cohort: Cohort, design: Design, settings: FisherSettings, partition: Partition
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    pooled = pool_groups(cohort, design, partition)
    pvalue = exact_pvalues(pooled.methylated, pooled.coverage)
    change = np.sign(np.diff(pooled.methylated / pooled.coverage, axis=0)[0])
    rule = (settings.bin_width, settings.bin_sites, settings.min_sites, settings.min_width)
    found = []
    for sign in (1, -1):
        significant = (pvalue <= settings.max_pvalue) & (change == sign)
        rows = np.flatnonzero(significant)
        first, stop = find_dense_runs(pooled.position[rows], *rule).T
        spans = Spans(rows[first], rows[stop - 1] + 1)
        score = spans.sum(significant * -np.log10(np.maximum(pvalue, _LEAST_PVALUE)))
        columns = {"score": score, "significant_sites": stop - first}
        signs = np.full(len(first), sign)
        found.append(pooled.regions(spans, signs, design, cohort.context, **columns))
    regions = pl.concat(found).filter(pl.col("difference").abs() >= settings.min_difference)
    if settings.sites is None:
        return regions, None
    odds = log2_odds_ratios(pooled.methylated, pooled.coverage)
    return regions, pooled.sites(design, cohort.context, pvalue=pvalue, log2_odds_ratio=odds)
