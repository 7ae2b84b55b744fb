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
    clustered: bool = False  # the strata are clusters, whose intercepts are random


class Fit(NamedTuple):
    """One value for each row. Variances are relative to 1 / weight."""

    estimate: Floats  # of the tested column's coefficient
    information: Floats  # 1 / its variance; 0 where the covered samples can't tell
    scatter: Floats  # the weighted sum of squared residuals
    df: Floats
    log_volume: Floats  # log det X'WX, and that of the clusters' covariance, for REML


def regress(
    values: Floats, weights: Floats, contrast: Contrast, shared: Floats | None = None
) -> Fit:
    """Fit each row of `values` (rows by samples). A weight of 0 marks a missing value.

    `shared` (rows by clusters) is the variance of each cluster's intercept, and 0 if not given.
    """
    return _fit(values, weights, contrast, shared, np.empty((2, 0, values.shape[1])))


def residuals(values: Floats, weights: Floats, contrast: Contrast) -> tuple[Floats, Floats]:
    """Residuals scaled to the variance of their values, and the share (1 - leverage) left of each.

    Both are 0 for a value that is missing or fitted exactly.
    """
    residual, leverage = details = np.empty((2, *values.shape))
    _fit(values, weights, contrast, None, details)
    free = np.where((weights > 0) & (leverage < 1 - 1e-6), 1 - leverage, 0)
    return np.divide(residual, np.sqrt(free), out=np.zeros_like(free), where=free > 0), free


def _fit(
    values: Floats, weights: Floats, contrast: Contrast, shared: Floats | None, details: Floats
) -> Fit:
    strata = contrast.strata.max() + 1
    if shared is None:
        shared = np.zeros((len(values) * contrast.clustered, strata))
    fits = np.zeros((len(Fit._fields), len(values)))
    work, sums = np.empty((len(contrast.columns) + 1, values.shape[1])), np.empty((2, strata))
    values, weights, columns = map(np.ascontiguousarray, (values, weights, contrast.columns))
    if strata == len(columns) == 1 and not contrast.clustered and not details.size:
        _fit_lines(values, weights, columns[0], fits)
    else:
        _fit_rows(values, weights, contrast.strata, shared, columns, work, sums, fits, details)
    return Fit(*fits)


@lean_kernel
def _fit_lines(values: Floats, weights: Floats, column: Floats, fits: Floats) -> None:
    """The commonest design, an intercept and one column, in one pass."""
    for row in range(len(values)):
        seen, total, x, y, xx, xy, yy = 0, 1e-300, 0.0, 0.0, 0.0, 0.0, 0.0
        for j in range(len(column)):
            weight, value = weights[row, j], values[row, j]
            wx, wy = weight * column[j], weight * value
            seen, total, x, y = seen + (weight > 0), total + weight, x + wx, y + wy
            xx, xy, yy = xx + wx * column[j], xy + wx * value, yy + wy * value
        norm, product, scatter = xx - x * x / total, xy - x * y / total, yy - y * y / total
        if norm > _LEAST_SHARE * total:
            fits[0, row], fits[1, row] = product / norm, norm
            scatter, seen, total = scatter - product * product / norm, seen - 1, total * norm
        if seen:
            fits[2, row], fits[3, row], fits[4, row] = max(scatter, 0), seen - 1, np.log(total)


@lean_kernel
def _fit_rows(
    values: Floats,
    weights: Floats,
    strata: Int64s,
    shared: Floats,
    columns: Floats,
    work: Floats,
    sums: Floats,
    fits: Floats,
    details: Floats,
) -> None:
    """Gram-Schmidt under each row's weights. `work` holds the columns and, last, the values.

    A fixed intercept takes out its stratum's whole mean. A random one takes out the part that
    leaves its samples independent (Fuller and Battese 1973).
    """
    n_columns, n_samples = columns.shape
    for row in range(len(values)):
        weight, pulls = weights[row], sums[0]
        _sum_by_stratum(weight, strata, pulls)
        df, volume, whole = 0, 0.0, 0.0
        for j in range(n_samples):
            df += weight[j] > 0
        for stratum in range(len(pulls)):
            total = pulls[stratum]
            if total > 0 and len(shared):
                inflation = 1 + shared[row, stratum] * total
                volume, pulls[stratum] = volume + np.log(inflation), (1 - inflation**-0.5) / total
            elif total > 0:
                df, volume, pulls[stratum] = df - 1, volume + np.log(total), 1 / total
            whole += total
        for c in range(n_columns):
            _centre(columns[c], weight, strata, pulls, sums[1], work[c])
        _centre(values[row], weight, strata, pulls, sums[1], work[n_columns])
        detailed = row < details.shape[1]
        if detailed:
            for j in range(n_samples):
                details[1, row, j] = weight[j] * pulls[strata[j]]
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
    column: Floats, weight: Floats, strata: Int64s, pulls: Floats, means: Floats, centred: Floats
) -> None:
    for j in range(len(column)):
        centred[j] = weight[j] * column[j]
    _sum_by_stratum(centred, strata, means)
    for stratum in range(len(means)):
        means[stratum] *= pulls[stratum]
    for j in range(len(column)):
        centred[j] = column[j] - means[strata[j]]


@inner_kernel
def _dot(left: Floats, right: Floats, weight: Floats) -> float:
    total = 0.0
    for j in range(len(weight)):
        total += weight[j] * left[j] * right[j]
    return total
