"""Finds and scores the blocks and regions of one stretch, for the real question or a decoy."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.dmr.hmm.background import bins_of, flatten, propose_blocks
from brimstone.dmr.hmm.contrasts import Question
from brimstone.dmr.hmm.evidence import score
from brimstone.dmr.hmm.model import Model, site_track
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.states import propose
from brimstone.dmr.hmm.stretch import Runs, Stretch

# A region is too thinly covered with both under 2.5 reads a sample and under a fifth of the usual
# depth, or with half of that on one side. Such reads are often misplaced copies of a repeat.
_THIN_READS, _THIN_SHARE = 2.5, 0.2


class Found(NamedTuple):
    runs: Runs
    scores: Floats

    def take(self, chosen: Bools | Int64s) -> "Found":
        return Found(self.runs.take(chosen), self.scores[chosen])


class Search:
    def __init__(self, stretch: Stretch, model: Model, settings: HmmSettings) -> None:
        self.stretch, self.model, self.settings = stretch, model, settings
        self.weights = model.noise.weights(stretch)
        self.values = model.values(stretch)
        self.bins = bins_of(stretch)
        self.binned = self.summarise(self.values, self.bins)

    def summarise(self, values: Floats, runs: Runs) -> Summary:
        return self.model.noise.summarise(self.stretch, values, self.weights, runs)

    @cached_property
    def flat(self) -> Floats:
        """The values with the real blocks taken out. Decoys are searched in these too."""
        found = [self._propose_blocks(contrast) for contrast in self.model.question]
        return flatten(self.values, self.bins, self.binned, Runs(*np.concatenate(found, axis=1)))

    def blocks(self, question: Question) -> Found:
        return _best_apart([self._score(self._propose_blocks(c), self.values, c) for c in question])

    def regions(self, question: Question) -> Found:
        return _best_apart([self._regions(c, question is self.model.question) for c in question])

    def _propose_blocks(self, contrast: Contrast) -> Runs:
        return propose_blocks(self.stretch, self.bins, self.binned, contrast)

    def _regions(self, contrast: Contrast, real: bool) -> Found:
        stretch, chain = self.stretch, self.model.chain
        raw = stretch.deviation if real else self.flat
        seen, track = site_track(stretch, self.model.noise, raw, self.flat, self.weights, contrast)
        sites = np.flatnonzero(seen)
        breaks = np.diff(stretch.coordinate[sites], prepend=0) > self.settings.max_gap
        runs, _ = propose(chain, chain.posteriors(track), breaks)
        return self._score(Runs(sites[runs.first], sites[runs.stop - 1] + 1), self.flat, contrast)

    def _score(self, runs: Runs, values: Floats, contrast: Contrast) -> Found:
        model, sites = self.model, runs.stop - runs.first
        summary = self.summarise(values, runs)
        posterior = model.variability.posterior(summary, sites, contrast)
        raw = self.summarise(self.stretch.deviation, runs)
        difference = regress(raw.value, raw.precision, contrast).estimate
        # Only what differs both from the background and from nothing counts.
        estimate = posterior.estimate.clip(np.minimum(difference, 0), np.maximum(difference, 0))
        chain = model.chain
        shares = chain.entry[chain.proposes]
        scores = score(
            posterior._replace(estimate=estimate),
            chain.effect[chain.proposes],
            shares / shares.sum(),
        )
        kept = abs(difference) >= self.settings.min_difference
        kept &= (difference * posterior.mean > 0) & self._deep_enough(summary, sites, contrast)
        return Found(runs, scores).take(kept)

    def _deep_enough(self, summary: Summary, sites: Int64s, contrast: Contrast) -> Bools:
        def enough(samples: Bools, share: float) -> Bools:
            least = min(_THIN_READS, _THIN_SHARE * self.model.depths[samples].mean())
            return summary.reads[:, samples].mean(axis=1) >= share * least * sites

        sides = contrast.sides
        return enough(sides >= 0, 1) & enough(sides == 0, 0.5) & enough(sides == 1, 0.5)


def _best_apart(findings: list[Found]) -> Found:
    """Where the regions of several contrasts overlap, keep the best."""
    if len(findings) == 1:
        return findings[0]
    runs = Runs(*np.concatenate([found.runs for found in findings], axis=1))
    scores = np.concatenate([found.scores for found in findings])
    taken, kept = np.zeros(runs.stop.max(initial=0), bool), np.zeros(len(scores), bool)
    for k in np.argsort(-scores, kind="stable"):
        if not taken[runs.first[k] : runs.stop[k]].any():
            taken[runs.first[k] : runs.stop[k]] = kept[k] = True
    return Found(runs, scores).take(kept)
