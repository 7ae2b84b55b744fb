"""Differences broader than a DMR: shifts of whole samples, and blocks.

Both are taken out of the levels before sharp DMRs are sought, so that they neither swallow those
nor break up into thousands of them.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from brimstone.core.arrays import Floats
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.states import Chain, make_track, propose
from brimstone.dmr.hmm.stretch import Runs, Stretch

LEAST_BLOCK = 70_000  # bases
_BIN = 2_000
_LEAST_BINS = 15
_WIDEST_GAP = 100_000
_LEAST_DIFFERENCE = 0.06  # of a block's median bin
_UNEVENNESS = 0.03  # the standard deviation that bins have beyond their noise
_MEDIAN_BINS = 25  # a block's own level is a running median of so many bins
# A shift between the groups of up to this much, at a level of one half, is not regional.
_LARGEST_SHIFT = 0.05
_CHAIN = Chain.start([(0, 1e6), (0.1, 2e5), (0.2, 2e5), (0.35, 2e5), (0.6, 2e5)], 0.3, least=0.1)


def fit_shifts(summary: Summary, spread: Floats, tested: Floats, nuisance: Floats) -> Floats:
    """Each sample's shift on the logit scale: its median deviation in windows of that spread."""
    shifts = np.zeros(summary.value.shape[1])
    for sample, (value, weight) in enumerate(zip(summary.value.T, summary.weight.T, strict=True)):
        if (seen := weight > 0).any():
            shifts[sample] = np.median(value[seen] / spread[seen])
    between = np.linalg.lstsq(np.column_stack([tested, nuisance]), shifts)[0][: tested.shape[1]]
    too_large = between - between.clip(-4 * _LARGEST_SHIFT, 4 * _LARGEST_SHIFT)
    return shifts - (tested - tested.mean(axis=0)) @ too_large


def bins_of(stretch: Stretch) -> Runs:
    first = np.flatnonzero(np.diff(stretch.coordinate // _BIN, prepend=-1))
    return Runs(first, np.append(first[1:], len(stretch))[: len(first)])


def propose_blocks(stretch: Stretch, bins: Runs, summary: Summary, contrast: Contrast) -> Runs:
    """Long runs of bins that differ one way, as runs of sites."""
    fit = regress(summary.value, summary.precision, contrast)
    seen = fit.information > 0
    bins, difference = bins.take(seen), fit.estimate[seen]
    coordinate = stretch.coordinate[bins.first]
    track = make_track(
        coordinate, difference, difference, 1 / fit.information[seen] + _UNEVENNESS**2
    )
    breaks = np.diff(coordinate, prepend=0) > _WIDEST_GAP
    runs, signs = propose(_CHAIN, _CHAIN.posteriors(track), breaks)
    blocks = Runs(bins.first[runs.first], bins.stop[runs.stop - 1])
    span = stretch.coordinate[blocks.stop - 1] - stretch.coordinate[blocks.first]
    kept = (span >= LEAST_BLOCK) & (runs.stop - runs.first >= _LEAST_BINS)
    for k in np.flatnonzero(kept):
        kept[k] = (
            signs[k] * np.median(difference[runs.first[k] : runs.stop[k]]) >= _LEAST_DIFFERENCE
        )
    return blocks.take(kept)


def flatten(values: Floats, bins: Runs, summary: Summary, blocks: Runs) -> Floats:
    """`values` less each sample's own broad level inside the blocks."""
    if not len(blocks.first):
        return values
    broad = np.zeros_like(summary.value)
    levels = np.where(summary.weight > 0, summary.value, np.nan)
    for first, stop in zip(*np.searchsorted(bins.first, blocks), strict=True):
        own = _running_median(levels[first:stop])
        # A block's edge may lie anywhere in the next bin.
        broad[max(first - 1, 0)], broad[min(stop, len(broad) - 1)] = own[0], own[-1]
        broad[first:stop] = own
    return values - np.repeat(broad, bins.stop - bins.first, axis=0)


def _running_median(levels: Floats) -> Floats:
    """Down each column, passing over NaN."""
    padded = np.pad(levels, ((_MEDIAN_BINS // 2,) * 2, (0, 0)), mode="reflect")
    ordered = np.sort(sliding_window_view(padded, _MEDIAN_BINS, axis=0), axis=2)
    middle = np.isfinite(ordered).sum(axis=2, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=2)[:, :, 0])
