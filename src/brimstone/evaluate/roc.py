"""ROC curves of DMRs against deeply measured regions, as Hansen et al. (2012) define them."""

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.progress import warn
from brimstone.counts.cohort import Cohort
from brimstone.counts.opening import open_cohort
from brimstone.evaluate.dmrs import lengths, matching_pairs, running_count
from brimstone.evaluate.scores import Evaluation
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.genome.overlaps import first_hits
from brimstone.study.design import make_design
from brimstone.study.sheet import read_sheet

DEFINITIONS = ("mean_difference", "welch")
POSITIVE, NEGATIVE = "positive", "negative"
GOLD_DEPTH = 30
SPECIFICITY = 0.95
_MEAN_SITES, _MEAN_POSITIVE, _MEAN_NEGATIVE = 5, 0.25, 0.03
_WELCH_SITES, _WELCH_POSITIVE, _WELCH_NEGATIVE = 4, 0.01, 0.25


def gold_standard(
    sheet: StrPath,
    regions: Regions,
    *,
    contrast: tuple[str, str] | None = None,
    min_depth: int = GOLD_DEPTH,
) -> pl.DataFrame:
    """Label `regions` from a sheet of deep counts, using only CpGs of `min_depth` or more.

    Returns chrom, start, end, difference, pvalue, and a column for each of the DEFINITIONS that is
    positive, negative or null.
    """
    study = read_sheet(sheet)
    design = make_design(study, contrast=contrast)
    if design.case is None or design.control is None:
        raise OptionError("A gold standard compares two groups. Name them with --contrast.")
    counts = study.select(design.samples).counts()
    with scratch_folder() as scratch:
        cohort = open_cohort(counts, scratch=scratch).select(design.samples)
        table = on_contigs_of(read_regions(regions), cohort.contigs, regions)
        table = table.select("chrom", "start", "end")
        levels, sites = _region_levels(cohort, table, min_depth)
    is_case = np.array(design.groups) == design.case
    gold = table.hstack(label_regions(levels, sites, is_case))
    usable = [name for name in DEFINITIONS if {POSITIVE, NEGATIVE} <= set(gold[name])]
    if not usable:
        raise InputError(
            sheet,
            f"with CpGs of depth {min_depth} or more, no definition has both "
            "positive and negative regions",
            "Give deeper counts or more regions, or lower --min-depth.",
        )
    for name in set(DEFINITIONS) - set(usable):
        warn(f"The {name} definition lacks positive or negative regions, so it gives no curve.")
    return gold


def label_regions(levels: Floats, sites: Int64s, is_case: Bools) -> pl.DataFrame:
    """`levels` and their numbers of deep `sites` are regions by samples."""
    from scipy.stats import ttest_ind_from_stats

    enough = np.ma.masked_where(sites < _MEAN_SITES, levels)
    # The paper asks for two of each group's three samples.
    admitted = [enough[:, it].count(axis=1) >= 2 / 3 * it.sum() for it in (is_case, ~is_case)]
    by_mean = enough[:, is_case].mean(axis=1) - enough[:, ~is_case].mean(axis=1)
    by_mean = np.where(np.all(admitted, axis=0), by_mean.filled(np.nan), np.nan)

    case, control = levels[:, is_case], levels[:, ~is_case]
    pvalue = np.full(len(levels), np.nan)
    if min(case.shape[1], control.shape[1]) > 1:
        moments = [
            moment
            for group in (case, control)
            for moment in (group.mean(axis=1), group.std(axis=1, ddof=1), group.shape[1])
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            pvalue = ttest_ind_from_stats(*moments, equal_var=False).pvalue
        pvalue[(sites < _WELCH_SITES).any(axis=1)] = np.nan
    difference = np.where(np.isnan(by_mean), case.mean(axis=1) - control.mean(axis=1), by_mean)
    size = np.abs(by_mean)
    return pl.select(
        difference=pl.Series(difference).fill_nan(None),
        pvalue=pl.Series(pvalue).fill_nan(None),
        mean_difference=_label(size > _MEAN_POSITIVE, size < _MEAN_NEGATIVE),
        welch=_label(pvalue < _WELCH_POSITIVE, pvalue > _WELCH_NEGATIVE),
    )


def evaluate_roc(dmrs: Regions, gold: pl.DataFrame) -> Evaluation:
    """The curve that going down `dmrs`, best first, traces against a `gold_standard`.

    A gold region is hit by a DMR that covers more than half of it, and a positive one only by a DMR
    of its own direction.
    """
    calls = on_contigs_of(read_regions(dmrs), gold["chrom"], dmrs)
    summary: dict[str, float | None] = {}
    curves = []
    for definition in DEFINITIONS:
        positives, negatives = (
            gold.filter(pl.col(definition) == it) for it in (POSITIVE, NEGATIVE)
        )
        summary |= {
            f"{definition}_positives": positives.height,
            f"{definition}_negatives": negatives.height,
        }
        if not positives.height or not negatives.height:
            continue
        curve = pl.DataFrame(
            {
                "definition": definition,
                "calls": np.arange(calls.height + 1),
                "sensitivity": _share_hit(calls, positives),
                "specificity": 1 - _share_hit(calls, negatives.drop("difference")),
            }
        )
        specific = curve.filter(pl.col("specificity") >= SPECIFICITY)
        summary[f"{definition}_sensitivity_at_95"] = max(specific["sensitivity"])
        curves.append(
            curve.unique(["sensitivity", "specificity"], keep="first", maintain_order=True)
        )
    return Evaluation(summary, {"roc": pl.concat(curves)})


def _share_hit(calls: pl.DataFrame, regions: pl.DataFrame) -> Floats:
    """After 0, 1, 2, ... calls."""
    pairs = matching_pairs(calls, regions).filter("agree")
    pairs = pairs.filter(2 * pairs["bases"] > lengths(regions)[pairs["right"]])
    first = first_hits(pairs, regions.height, calls.height)
    return np.append(0, running_count(first, calls.height)) / regions.height


def _label(positive: Bools, negative: Bools) -> pl.Expr:
    return (
        pl.when(pl.Series(positive))
        .then(pl.lit(POSITIVE))
        .when(pl.Series(negative))
        .then(pl.lit(NEGATIVE))
    )


def _region_levels(cohort: Cohort, regions: pl.DataFrame, min_depth: int) -> tuple[Floats, Int64s]:
    """The mean level of each region's deep CpGs in each sample, and their number."""
    totals = np.zeros((regions.height, len(cohort.samples)))
    sites = np.zeros(totals.shape, np.int64)
    for (chrom,), part in regions.with_row_index().group_by("chrom"):
        if chrom not in cohort.contigs:
            continue
        counts = cohort.load(str(chrom))
        deep = counts.coverage >= min_depth
        level = deep * counts.methylated / np.maximum(counts.coverage, 1)
        first, after = np.searchsorted(counts.position, [part["start"], part["end"]])
        for sums, values in ((totals, level), (sites, deep)):
            running = np.cumulative_sum(values, axis=0, dtype=sums.dtype, include_initial=True)
            sums[part["index"]] = running[after] - running[first]
    return totals / np.where(sites, sites, np.nan), sites
