"""Joins the best windows into regions, describes them, and gives them q-values."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit, logsumexp, softmax

from brimstone.alleles.evidence import LEAST_LEVEL, NO_CPG, site_levels, weigh_windows
from brimstone.alleles.patterns import Patterns
from brimstone.alleles.phasing import NO_BLOCK
from brimstone.core.arrays import Floats, Int64s

ALLELES, PATTERNS = "alleles", "patterns"  # the two kinds of evidence
_WIDTHS = (4, 8, 16, 32, 64)  # in CpGs; each window overlaps the next by half
_LONGEST_GAP = 1000
_CANDIDATE = np.log(10)
_CLEAR = np.log(10)  # a factor that settles whether patterns follow the alleles
_ROUNDS = 30
# Alleles that differ leave a level near a half. How much that says is learnt for each sample, as
# such levels are rare in one genome and fill another.
_LEVEL_BANDS = (0.2, 0.3)  # their edges, from the nearer of 0 and 1
CANDIDATE_SCHEMA = pl.Schema(
    dict.fromkeys(["start", "end", "cpgs", "fragments", "variant", "side", "band"], pl.Int64)
    | dict.fromkeys(["two", "by_allele", "high", "low", "mixed_high", "mixed_low"], pl.Float64)
)


def find_candidates(correlation: float, patterns: Patterns) -> tuple[pl.DataFrame, Int64s]:
    """A stretch's regions, with loci for their ends, and the windows tested in each band."""
    windows, levels = _windows(patterns.loci), site_levels(patterns)
    factors = weigh_windows(patterns, levels, windows, correlation)
    bands, rows = _bands(levels, windows), []
    tested = np.bincount(bands[np.isfinite(factors[:, 0])], minlength=len(_LEVEL_BANDS) + 1)
    windows, bands, factors = (it[factors.max(axis=1) > 0] for it in (windows, bands, factors))
    best = factors.max(axis=1)
    for run in _runs_of_peaks(windows, best, patterns.loci):
        peak = run[best[run].argmax()]
        if _rests_on_one_cpg(patterns, levels, windows[peak], correlation):
            continue
        first, after = windows[run[0], 0], windows[run[-1], 1]
        ends = patterns.loci[first], patterns.loci[after - 1] + 2
        # Any of the windows here may be the true one, so their factors add up.
        in_all = logsumexp(factors[(windows[:, 0] < after) & (windows[:, 1] > first)], axis=0)
        count, variant, side, *figures = _describe(patterns, first, after)
        rows.append((*ends, after - first, count, variant, side, bands[peak], *in_all, *figures))
    return pl.DataFrame(rows, CANDIDATE_SCHEMA, orient="row"), tested


def _bands(levels: Floats, windows: Int64s) -> Int64s:
    sums, (first, after, _) = np.append(0, levels.cumsum()), windows.T
    mean = (sums[after] - sums[first]) / (after - first)
    return np.searchsorted(_LEVEL_BANDS, np.minimum(mean, 1 - mean))


def _rests_on_one_cpg(
    patterns: Patterns, levels: Floats, window: Int64s, correlation: float
) -> bool:
    """That one may be a variant that was missed, or a CpG that an indel parts."""
    first, after, _ = window
    without = np.array([(first, after, site) for site in range(first, after)])
    return not np.all(weigh_windows(patterns, levels, without, correlation).max(axis=1) > 0)


def _windows(loci: Int64s) -> Int64s:
    edges = np.flatnonzero(np.diff(loci, prepend=-(1 << 40), append=1 << 62) > _LONGEST_GAP)
    sizes = np.diff(edges)
    start, end = np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes)
    site, found = np.arange(loci.size), []
    for width in _WIDTHS:
        starts_one = ((site - start) % (width // 2) == 0) & (site + width // 2 < end)
        found.append(
            np.column_stack([site, np.minimum(site + width, end), 0 * site + NO_CPG])[starts_one]
        )
    return np.concatenate(found)


def _runs_of_peaks(windows: Int64s, factor: Floats, loci: Int64s) -> Iterator[Int64s]:
    """The best windows that don't overlap, in runs of those that touch."""
    candidates, taken, peaks = np.flatnonzero(factor > _CANDIDATE), np.zeros(loci.size, bool), []
    for window in candidates[np.argsort(-factor[candidates], kind="stable")]:
        if not taken[span := slice(*windows[window, :2])].any():
            taken[span] = True
            peaks.append(window)
    if peaks:
        ordered = np.array(peaks)[np.argsort(windows[peaks, 0])]
        first, after = windows[ordered[1:], 0], windows[ordered[:-1], 1]
        apart = (first - after >= _WIDTHS[0]) | (loci[first] - loci[after - 1] > _LONGEST_GAP)
        yield from np.split(ordered, np.flatnonzero(apart) + 1)


def _describe(patterns: Patterns, first: int, after: int) -> tuple[float, ...]:
    """Its fragments; the variant and side of its methylated allele; the levels of the two alleles,
    and of the two patterns."""
    rows = patterns.calls_in(first, after)
    present, fragment = np.unique(patterns.fragment[rows], return_inverse=True)
    methylated, calls = np.bincount(fragment, patterns.methylated[rows]), np.bincount(fragment)
    mean = methylated.sum() / calls.sum()

    def levels(is_high: np.ndarray, is_low: np.ndarray) -> Floats:
        weights = np.array([is_high, is_low], float)
        return weights @ methylated / np.maximum(weights @ calls, 1e-9)

    blocks, block = np.unique(patterns.block[present], return_inverse=True)
    leans = np.bincount(block, patterns.side[present] * (methylated - mean * calls))
    side, main = patterns.side[present] * np.sign(leans)[block], np.argmax(abs(leans))
    is_named = blocks[main] != NO_BLOCK and patterns.first_variant.size
    variant = patterns.first_variant[blocks[main]] if is_named else NO_BLOCK
    is_high = (methylated > mean * calls).astype(float)
    for _ in range(_ROUNDS // 3):
        high, low = levels(is_high, 1 - is_high).clip(LEAST_LEVEL, 1 - LEAST_LEVEL)
        odds = methylated * np.log(high / low) + (calls - methylated) * np.log(
            (1 - high) / (1 - low)
        )
        is_high = expit(odds)
    by_side, by_pattern = levels(side > 0, side < 0), levels(is_high, 1 - is_high)
    return present.size, variant, int(np.sign(leans[main])), *by_side, *by_pattern


def judge(candidates: pl.DataFrame, windows: Int64s) -> pl.DataFrame:
    """Adds `evidence`, its two levels and `qvalue`, best first.

    How often regions have two patterns is learnt from the windows of their band, and how often
    those follow the alleles from all. A q-value is the mean chance of being false among the better
    regions of its kind.
    """
    factors = candidates.select(pl.lit(0.0), "two", "by_allele").to_numpy()[: candidates.height]
    band, odds = candidates["band"].to_numpy(), np.ones((windows.size, 3))
    odds[:, 0] = np.maximum(windows, 1)
    for _ in range(_ROUNDS):
        chances = softmax(factors + np.log(odds[band]), axis=1)
        regions = 1 + np.bincount(band, chances[:, 1:].sum(axis=1), windows.size)
        kinds = 1 + chances[:, 1:].sum(axis=0)
        odds[:, 1:] = np.outer(regions, kinds / kinds.sum())
    one, two, by_allele = chances.T
    follows = factors[:, 2] - factors[:, 1]
    is_allelic = pl.Series((follows > _CLEAR) & (by_allele > 9 * two))

    def by_kind(allelic: pl.Expr | pl.Series, other: pl.Expr | pl.Series) -> pl.Expr:
        return pl.when(is_allelic).then(allelic).otherwise(other)

    false = pl.col("false")
    return (
        candidates.with_columns(
            evidence=by_kind(pl.lit(ALLELES), pl.lit(PATTERNS)),
            false=by_kind(pl.Series(one + two), pl.Series(one)),
            level_high=by_kind(pl.col("high"), pl.col("mixed_high")),
            level_low=by_kind(pl.col("low"), pl.col("mixed_low")),
        )
        .filter(follows > -_CLEAR)  # The variants there say that the patterns are not the alleles.
        .sort("false", "start")
        .with_columns(qvalue=(false.cum_sum() / false.cum_count()).over("evidence"))
        .sort("qvalue", "evidence", "start")
    )
