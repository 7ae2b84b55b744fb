"""Differences broader than a DMR: shifts of whole samples, and blocks.

Both are taken out of the levels before sharp DMRs are sought, so that they neither swallow those
nor break up into thousands of them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from brimstone.core.arrays import Floats
from brimstone.dmr.axis import Runs, after_gaps
from brimstone.dmr.hmm.decoys import Question
from brimstone.dmr.hmm.hmm import Chain, make_track, propose
from brimstone.dmr.hmm.noise import Noise, Summary
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.study.design import Design

LEAST_BLOCK = 70_000  # bases
_BIN = 2_000
_LEAST_BINS = 15
_WIDEST_GAP = 100_000
_LEAST_DIFFERENCE = 0.06  # of a block's median bin
_UNEVENNESS = 0.03  # the standard deviation that bins have beyond their noise
_MEDIAN_BINS = 25  # a block's own level is a running median of so many bins
_SLIGHT_SHIFT = 0.075  # between groups. What is beyond it is left to be found as blocks.
# How a shift depends on the level: as one in logits, as a loss of some share, as unconverted
# cytosines do, or not at all.
SHAPES = ("logit", "proportional", "conversion", "constant")
_BETTER_FIT = 0.98  # of the misfit, for any shape but the first
_REACH, _LEAST_REACH = 3.0, 0.02  # No site is shifted by more than this many times the median one.
_CHAIN = Chain.start([(0, 1e6), (0.1, 2e5), (0.2, 2e5), (0.35, 2e5), (0.6, 2e5)], least=0.1)


@dataclass(frozen=True, eq=False)
class Background:
    """Each sample's shift, which is a multiple of one function of the level."""

    shape: str
    most: float  # of that function
    shifts: Floats
    slight_shifts: Floats  # with at most a slight difference between the groups

    def removed(self, stretch: Stretch) -> Floats:
        return self._less(stretch, self.shifts)

    def slight_removed(self, stretch: Stretch) -> Floats:
        return self._less(stretch, self.slight_shifts)

    def _less(self, stretch: Stretch, shifts: Floats) -> Floats:
        return stretch.deviation - np.outer(
            _profile(stretch, self.shape).clip(max=self.most), shifts
        )


def _profile(stretch: Stretch, shape: str) -> Floats:
    level = stretch.pooled
    return (stretch.spread, level, 1 - level, np.ones_like(level))[SHAPES.index(shape)]


def fit_background(stretch: Stretch, windows: Runs, design: Design) -> Background:
    """The shifts that most windows agree on. At a few loci they are the signal or the noise."""
    noise, fits = Noise(np.ones(len(design.samples))), []
    summary = noise.summarise(stretch, stretch.deviation, noise.weights(stretch), windows)
    for shape in SHAPES:
        profile = windows.mean(_profile(stretch, shape)) + 1e-9
        shifts, misfit = _fit_shifts(summary, profile)
        fits.append((misfit * (_BETTER_FIT if shape == SHAPES[0] else 1), shape, shifts, profile))
    _, shape, shifts, profile = min(fits, key=lambda fit: fit[0])
    shifts = shifts / (1 + (1 / stretch.breadth - 1) ** 2)  # A rest of a large shift would show.
    effects = np.linalg.lstsq(design.matrix, shifts)[0][design.nuisance.shape[1] :]
    between = (design.tested - design.tested.mean(axis=0)) @ effects
    size = float(np.ptp(between)) + 1e-9
    # Where most of a genome is unmethylated, a loss in the rest is local.
    most = max(_REACH * float(np.median(profile)) if len(profile) else 0, _LEAST_REACH / size)
    largest = size * min(most, profile.max(initial=0)) + 1e-9
    return Background(shape, most, shifts, shifts - between * max(1 - _SLIGHT_SHIFT / largest, 0))


def _fit_shifts(windows: Summary, profile: Floats) -> tuple[Floats, float]:
    """From each sample's commonest shift to the nearest minimum of Welsch's bounded loss."""
    covered, precision, along = windows.weight > 0, windows.precision, profile[:, None]
    ratios = (windows.value / along).T
    shifts = np.array([_mode(own[seen]) for own, seen in zip(ratios, covered.T, strict=True)])
    for _ in range(4):
        agreement = np.exp(-np.square(windows.value - along * shifts) * precision / 4)
        weights = agreement * precision * along
        shifts = (weights * windows.value).sum(axis=0) / ((weights * along).sum(axis=0) + 1e-12)
    return shifts, float((1 - agreement).sum())


def _mode(values: Floats) -> float:
    """The mean of the shortest third, which blocks don't pull aside as they would the median."""
    if not len(values):
        return 0.0
    ordered, third = np.sort(values), len(values) // 3
    first = np.argmin(ordered[third:] - ordered[: len(values) - third])
    return float(ordered[first : first + third + 1].mean())


class Bins:
    """A stretch seen coarsely, with one value a sample in each bin that has sites."""

    def __init__(
        self, stretch: Stretch, background: Background, weights: Floats, noise: Noise
    ) -> None:
        first = np.flatnonzero(np.diff(stretch.coordinate // _BIN, prepend=-1))
        self.runs = Runs(first, np.append(first[1:], len(stretch))[: len(first)])
        self.coordinate, self.values = stretch.coordinate, background.slight_removed(stretch)
        self.summary = noise.summarise(stretch, self.values, weights, self.runs)
        self._shifted, self._bin_levels = self.values, self.summary.value
        if (background.shifts != background.slight_shifts).any():
            self._shifted = background.removed(stretch)
            self._bin_levels = noise.summarise(stretch, self._shifted, weights, self.runs).value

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
        """The sites' values less each sample's shift, and its broad level inside any blocks."""
        blocks = np.concatenate([self.propose_blocks(contrast) for contrast in question], axis=1)
        if not blocks.size:
            return self._shifted
        broad = np.zeros_like(self.summary.value)
        levels = np.where(self.summary.weight > 0, self._bin_levels, np.nan)
        for first, stop in np.searchsorted(self.runs.first, blocks).T:
            own = _running_median(levels[first:stop])
            # A block's edge may lie anywhere in the next bin.
            broad[max(first - 1, 0)], broad[min(stop, len(broad) - 1)] = own[0], own[-1]
            broad[first:stop] = own
        return self._shifted - np.repeat(broad, self.runs.sites, axis=0)


def _running_median(levels: Floats) -> Floats:
    """Down each column, passing over NaN."""
    padded = np.pad(levels, ((_MEDIAN_BINS // 2,) * 2, (0, 0)), mode="reflect")
    ordered = np.sort(sliding_window_view(padded, _MEDIAN_BINS, axis=0), axis=2)
    middle = np.isfinite(ordered).sum(axis=2, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=2)[:, :, 0])
