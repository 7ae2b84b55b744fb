"""The DMR finders that Saito et al. compare, and ours, on one sample against one.

Each gives one list of DMRs for each of its settings, and a score for every site.
"""

import numpy as np
import polars as pl

from benchmarks.papers.data import load_counts
from benchmarks.papers.smoothing import smoothed
from brimstone.dmr.find import find_dmrs

_PAPERS_COMMET = {"method": "commet", "emissions": "pseudocount", "training_rounds": 100}
_POSTERIOR, _PVALUE = pl.max_horizontal("p_hyper", "p_hypo"), -pl.col("pvalue")
# The settings to try, and how the table of sites ranks them.
METHODS = {
    "ComMet naive": ([_PAPERS_COMMET | {"architecture": "naive"}], _POSTERIOR),
    "ComMet dual": ([_PAPERS_COMMET | {"architecture": "dual"}], _POSTERIOR),
    "ComMet default": ([{"method": "commet"}], _POSTERIOR),
    "brimstone": ([{}], _PVALUE),
    "Fisher": ([{"method": "fisher", "max_pvalue": it} for it in (0.01, 0.05, 0.2)], _PVALUE),
}
SMOOTHING_THRESHOLDS, SMOOTHING_GAPS = (0.05, 0.1, 0.2, 0.3), (300, 5000)


def run_all(study, folder, score_sites):
    """Yield each method's name, its lists of DMRs, and its sites' start and score or None."""
    table = folder / "sites.tsv"
    for name, (settings, score) in METHODS.items():
        first = settings[0] | ({"sites": table} if score_sites else {})
        lists = [find_dmrs(study, **options) for options in (first, *settings[1:])]
        sites = pl.scan_csv(table, separator="\t", null_values="NA", infer_schema_length=None)
        yield name, lists, sites.select("start", score=score).collect() if score_sites else None
    chrom, position, methylated, coverage = load_counts(
        {it.name: it.counts for it in study.samples}, folder
    )
    control, case = (smoothed(position, methylated[:, it], coverage[:, it]) for it in (0, 1))
    sites = pl.DataFrame(
        {"chrom": chrom, "start": position, "difference": np.nan_to_num(case - control)}
    )
    lists = [
        _runs_beyond(sites, least, gap) for least in SMOOTHING_THRESHOLDS for gap in SMOOTHING_GAPS
    ]
    yield "Smoothing", lists, sites.select("start", score=pl.col("difference").abs())


def _runs_beyond(sites, threshold, gap):
    """Runs of sites whose smoothed levels differ by more than a threshold, by falling area."""
    side = pl.col("difference").sign() * (pl.col("difference").abs() > threshold)
    breaks = (side != side.shift()) | (pl.col("start").diff() > gap)
    return (
        sites.with_columns(side=side, run=breaks.fill_null(True).cum_sum())
        .filter(pl.col("side") != 0)
        .group_by("run", maintain_order=True)
        .agg(pl.first("chrom"), pl.min("start"), pl.sum("difference"), end=pl.max("start") + 2)
        .sort(pl.col("difference").abs(), descending=True)
    )
