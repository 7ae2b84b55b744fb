"""Differences broader than a DMR: shifts of whole samples, and blocks.

Both are taken out of the levels before sharp DMRs are sought, so that they neither swallow those
nor break up into thousands of them.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from brimstone.core.arrays import Floats
from brimstone.dmr.axis import Runs, after_gaps
from brimstone.dmr.hmm.contrasts import Question
from brimstone.dmr.hmm.noise import Noise
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.states import Chain, make_track, propose
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.study.design import Design

LEAST_BLOCK = 70_000  # bases
_BIN = 2_000
_LEAST_BINS = 15
_WIDEST_GAP = 100_000
_LEAST_DIFFERENCE = 0.06  # of a block's median bin
_UNEVENNESS = 0.03  # the standard deviation that bins have beyond their noise
_MEDIAN_BINS = 25  # a block's own level is a running median of so many bins
_LARGEST_SHIFT = 0.3  # between groups, in logits: 0.075 at a level of one half
_CHAIN = Chain.start([(0, 1e6), (0.1, 2e5), (0.2, 2e5), (0.35, 2e5), (0.6, 2e5)], least=0.1)


def fit_shifts(stretch: Stretch, windows: Runs, design: Design) -> Floats:
    """Each sample's shift on the logit scale: its commonest deviation among the windows."""
    noise, ones = Noise(np.ones(len(design.samples))), np.ones(len(design.samples))
    weights = noise.weights(stretch)
    deviation = noise.summarise(stretch, stretch.deviation, weights, windows).value
    spread = noise.summarise(stretch, np.outer(stretch.spread, ones), weights, windows).value
    modes = [_mode(own[by > 0] / by[by > 0]) for own, by in zip(deviation.T, spread.T, strict=True)]
    shifts = np.array(modes) * stretch.breadth  # At a few loci, a shift is the signal or the noise.
    between = np.linalg.lstsq(design.matrix, shifts)[0][design.nuisance.shape[1] :]
    too_large = between - between.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
    return shifts - (design.tested - design.tested.mean(axis=0)) @ too_large


def _mode(values: Floats) -> float:
    """The mean of the shortest half, which blocks don't pull aside as they would the median."""
    if not len(values):
        return 0.0
    ordered, half = np.sort(values), len(values) // 2
    first = np.argmin(ordered[half:] - ordered[: len(values) - half])
    return float(ordered[first : first + half + 1].mean())


class Bins:
    """A stretch seen coarsely, with one value a sample in each bin that has sites."""

    def __init__(self, stretch: Stretch, values: Floats, weights: Floats, noise: Noise) -> None:
        first = np.flatnonzero(np.diff(stretch.coordinate // _BIN, prepend=-1))
        self.runs = Runs(first, np.append(first[1:], len(stretch))[: len(first)])
        self.summary = noise.summarise(stretch, values, weights, self.runs)
        self.coordinate, self.values = stretch.coordinate, values

    def propose_blocks(self, contrast: Contrast) -> Runs:
        """Long runs of bins that differ one way, as runs of sites."""
        fit = regress(self.summary.value, self.summary.precision, contrast)
        seen = fit.information > 0
        bins, difference = self.runs.take(seen), fit.estimate[seen]
        coordinate = self.coordinate[bins.first]
        variance = 1 / fit.information[seen] + _UNEVENNESS**2
        posterior = _CHAIN.posteriors(make_track(coordinate, difference, difference, variance))
        runs, signs = propose(_CHAIN.effect, posterior, after_gaps(coordinate, _WIDEST_GAP))
        blocks = Runs(bins.first[runs.first], bins.stop[runs.stop - 1])
        span = self.coordinate[blocks.stop - 1] - self.coordinate[blocks.first]
        kept = (span >= LEAST_BLOCK) & (runs.sites >= _LEAST_BINS)
        for k in np.flatnonzero(kept):
            median = np.median(difference[runs.first[k] : runs.stop[k]])
            kept[k] = signs[k] * median >= _LEAST_DIFFERENCE
        return blocks.take(kept)

    def flattened(self, question: Question) -> Floats:
        """The sites' values less each sample's own broad level inside the question's blocks."""
        blocks = np.concatenate([self.propose_blocks(contrast) for contrast in question], axis=1)
        if not blocks.size:
            return self.values
        broad = np.zeros_like(self.summary.value)
        levels = np.where(self.summary.weight > 0, self.summary.value, np.nan)
        for first, stop in np.searchsorted(self.runs.first, blocks).T:
            own = _running_median(levels[first:stop])
            # A block's edge may lie anywhere in the next bin.
            broad[max(first - 1, 0)], broad[min(stop, len(broad) - 1)] = own[0], own[-1]
            broad[first:stop] = own
        return self.values - np.repeat(broad, self.runs.sites, axis=0)


def _running_median(levels: Floats) -> Floats:
    """Down each column, passing over NaN."""
    padded = np.pad(levels, ((_MEDIAN_BINS // 2,) * 2, (0, 0)), mode="reflect")
    ordered = np.sort(sliding_window_view(padded, _MEDIAN_BINS, axis=0), axis=2)
    middle = np.isfinite(ordered).sum(axis=2, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=2)[:, :, 0])
