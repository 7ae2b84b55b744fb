"""Weighted least squares of many rows (sites or regions) on one design, each with its weights."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import inner_kernel, lean_kernel

# A column that keeps less than this share of the row's weight is not estimable there.
_LEAST_SHARE = 1e-9


class Contrast(NamedTuple):
    """A question put to the samples: the real one, or a decoy."""

    strata: Int64s  # samples of one stratum (a pair; else everyone) share an intercept
    columns: Floats  # columns by samples: covariates, then the tested one
    sides: Int64s  # 0 or 1 for each sample; the two sides may vary unequally


class Fit(NamedTuple):
    """One value for each row. Variances are relative to 1 / weight."""

    estimate: Floats  # of the tested column's coefficient
    information: Floats  # 1 / its variance; 0 where the covered samples can't tell
    scatter: Floats  # the weighted sum of squared residuals
    df: Floats
    log_volume: Floats  # log det X'WX, which the restricted likelihood needs


def regress(values: Floats, weights: Floats, contrast: Contrast) -> Fit:
    """Fit each row of `values` (rows by samples). A weight of 0 marks a missing value."""
    return _fit(values, weights, contrast, np.empty((2, 0, values.shape[1])))


def residuals(values: Floats, weights: Floats, contrast: Contrast) -> tuple[Floats, Floats]:
    """Residuals scaled to the variance of their values, and the share (1 - leverage) left of each.

    Both are 0 for a value that is missing or fitted exactly.
    """
    residual, leverage = details = np.empty((2, *values.shape))
    _fit(values, weights, contrast, details)
    free = np.where((weights > 0) & (leverage < 1 - 1e-6), 1 - leverage, 0)
    return np.divide(residual, np.sqrt(free), out=np.zeros_like(free), where=free > 0), free


def _fit(values: Floats, weights: Floats, contrast: Contrast, details: Floats) -> Fit:
    fits = np.zeros((len(Fit._fields), len(values)))
    work = np.empty((len(contrast.columns) + 1, values.shape[1]))
    sums = np.empty((2, contrast.strata.max() + 1))
    values, weights, columns = map(np.ascontiguousarray, (values, weights, contrast.columns))
    _fit_rows(values, weights, contrast.strata, columns, work, sums, fits, details)
    return Fit(*fits)


@lean_kernel
def _fit_rows(
    values: Floats,
    weights: Floats,
    strata: Int64s,
    columns: Floats,
    work: Floats,
    sums: Floats,
    fits: Floats,
    details: Floats,
) -> None:
    """Gram-Schmidt under each row's weights. `work` holds the columns and, last, the values."""
    n_columns, n_samples = columns.shape
    for row in range(len(values)):
        weight, totals = weights[row], sums[0]
        _sum_by_stratum(weight, strata, totals)
        df, volume, whole = 0, 0.0, 0.0
        for j in range(n_samples):
            df += weight[j] > 0
        for total in totals:
            if total > 0:
                df, volume, whole = df - 1, volume + np.log(total), whole + total
        for c in range(n_columns):
            _centre(columns[c], weight, strata, totals, sums[1], work[c])
        _centre(values[row], weight, strata, totals, sums[1], work[n_columns])
        detailed = row < details.shape[1]
        if detailed:
            for j in range(n_samples):
                details[1, row, j] = weight[j] / max(totals[strata[j]], 1e-300)
        slope = norm = 0.0
        for c in range(n_columns):
            norm = _dot(work[c], work[c], weight)
            if norm <= _LEAST_SHARE * whole:
                slope = norm = 0.0
                continue
            df, volume = df - 1, volume + np.log(norm)
            for later in range(c + 1, n_columns + 1):
                slope = _dot(work[c], work[later], weight) / norm
                for j in range(n_samples):
                    work[later, j] -= slope * work[c, j]
            if detailed:
                for j in range(n_samples):
                    details[1, row, j] += weight[j] * work[c, j] * work[c, j] / norm
        if detailed:
            for j in range(n_samples):
                details[0, row, j] = work[n_columns, j]
        fits[0, row], fits[1, row], fits[3, row], fits[4, row] = slope, norm, df, volume
        fits[2, row] = _dot(work[n_columns], work[n_columns], weight)


@inner_kernel
def _sum_by_stratum(terms: Floats, strata: Int64s, sums: Floats) -> None:
    for stratum in range(len(sums)):
        sums[stratum] = 0
    for j in range(len(terms)):
        sums[strata[j]] += terms[j]


@inner_kernel
def _centre(
    column: Floats, weight: Floats, strata: Int64s, totals: Floats, means: Floats, centred: Floats
) -> None:
    for j in range(len(column)):
        centred[j] = weight[j] * column[j]
    _sum_by_stratum(centred, strata, means)
    for stratum in range(len(means)):
        means[stratum] /= max(totals[stratum], 1e-300)
    for j in range(len(column)):
        centred[j] = column[j] - means[strata[j]]


@inner_kernel
def _dot(left: Floats, right: Floats, weight: Floats) -> float:
    total = 0.0
    for j in range(len(weight)):
        total += weight[j] * left[j] * right[j]
    return total
