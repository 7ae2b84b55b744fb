"""BSmooth, figure 3: smoothing at 5x against full depth, on real IMR90."""

import numpy as np
import polars as pl

from benchmarks.papers.data import load_counts
from brimstone.smooth.curve import fit_curve
from brimstone.smooth.settings import SmoothSettings

THINNED_DEPTH = 5
RAW_DEPTH, RAW_REACH = 10, 500


def thinned_against_full_depth(inputs, folder):
    _, position, methylated, coverage = load_counts({"IMR90": inputs.imr90}, folder)
    full = np.array([methylated[:, 0], coverage[:, 0] - methylated[:, 0]], np.int64)
    thinned = np.random.default_rng(inputs.seed).binomial(full, THINNED_DEPTH / coverage.mean())
    estimate = smoothed(position, thinned[0], thinned.sum(axis=0))
    rows = []
    # The paper's 5x reads are among its 30x ones, which flatters. The rest share none.
    for reads, counts in {"all": full, "the rest": full - thinned}.items():
        depth = counts.sum(axis=0)
        for against, method in {"smoothed": smoothed, "raw 1 kb means": _raw_means}.items():
            scores = agreement(estimate, method(position, counts[0], depth))
            rows.append({"against": against, "reads": reads, "depth": depth.mean(), **scores})
    return {"smoothing": pl.DataFrame(rows)}


def smoothed(position, methylated, coverage):
    counts = methylated.astype(np.uint32), coverage.astype(np.uint32)
    return fit_curve(position, *counts, SmoothSettings()).levels(position)


def agreement(one, other):
    known = ~np.isnan(one + other)
    difference = (one - other)[known]
    return {
        "sites": known.sum(),
        "correlation": np.corrcoef(one[known], other[known])[0, 1],
        "median_difference": np.median(np.abs(difference)),
        "mean_shift": difference.mean(),
    }


def _raw_means(position, methylated, coverage):
    deep = coverage >= RAW_DEPTH
    running = np.cumsum(np.append(0, methylated[deep] / coverage[deep]))
    first, after = np.searchsorted(position[deep], [position - RAW_REACH, position + RAW_REACH])
    return (running[after] - running[first]) / np.where(after > first, after - first, np.nan)
