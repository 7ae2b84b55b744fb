"""BSmooth's statistic at each site: t or F, with a floored and smoothed SD."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.dmr.bsmooth.correction import slow_component
from brimstone.dmr.bsmooth.levels import Smoothed
from brimstone.dmr.bsmooth.model import Model, SiteFits, fit_sites
from brimstone.dmr.bsmooth.settings import BSmoothSettings


class Statistics(NamedTuple):
    """NaN where a site can't be tested."""

    effects: Floats  # tested columns by sites
    error: Floats  # the standard error of the first effect
    uncorrected: Floats
    value: Floats  # what the cutoffs apply to


def compute_statistics(smoothed: Smoothed, model: Model, settings: BSmoothSettings) -> Statistics:
    axis = smoothed.axis
    effects, signal, scale, sd = fits = SiteFits.unknown(model.tested.shape[1], len(axis))
    for sites, levels in smoothed.levels():
        for whole, part in zip(fits, fit_sites(levels, model), strict=True):
            whole[..., sites] = part
    # bsseq widens each site by the gap on both sides, and joins those that touch.
    clusters = list(axis.clusters(2 * settings.smooth_gap + 1))
    for sites in clusters:
        sd[sites] = smooth_sd(sd[sites], settings.sd_quantile, settings.sd_sites)
    sd[sd == 0] = np.nan
    statistic = signal / sd if model.is_signed else (signal / sd) ** 2
    value = statistic.copy()
    if settings.local_correction and model.is_signed:
        for sites in clusters:
            value[sites] -= slow_component(axis.position(sites), statistic[sites])
    return Statistics(effects, scale * sd, statistic, value)


def smooth_sd(sd: Floats, quantile: float, sites: int) -> Floats:
    """Raise the SDs to their quantile, and take a running mean over an odd number of sites."""
    known = sd[~np.isnan(sd)]
    if not len(known):
        return sd
    median, floor = np.quantile(known, [0.5, quantile])
    sums = np.concatenate([[0], np.cumsum(np.fmax(sd, floor))])
    rows = np.arange(len(sd))
    first, stop = np.maximum(rows - sites // 2, 0), np.minimum(rows + sites // 2 + 1, len(sd))
    beyond_ends = sites - (stop - first)
    return (sums[stop] - sums[first] + beyond_ends * median) / sites
