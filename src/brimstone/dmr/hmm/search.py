"""Finds and scores the blocks and regions of one stretch, for the real question or a decoy."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.dmr.axis import Runs, after_gaps
from brimstone.dmr.hmm.background import Bins
from brimstone.dmr.hmm.bayes_factor import interaction_by_scale, score
from brimstone.dmr.hmm.decoys import Question, hides_skew, is_fair
from brimstone.dmr.hmm.hmm import propose
from brimstone.dmr.hmm.model import LARGE_EFFECT, Model, site_track
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.stretch import Stretch

# A region is too thinly covered with both under 2.5 reads a sample and under a fifth of the usual
# depth, or with half of that on one side. Such reads are often misplaced copies of a repeat.
_THIN_READS, _THIN_SHARE = 2.5, 0.2
_FLANK_COST = 2  # a region takes in faint flanks only if they raise its score by this much


class Found(NamedTuple):
    runs: Runs
    scores: Floats

    def take(self, chosen: Bools | Int64s) -> "Found":
        return Found(self.runs.take(chosen), self.scores[chosen])


class Search:
    def __init__(self, stretch: Stretch, model: Model, settings: HmmSettings) -> None:
        self.stretch, self.model, self.settings = stretch, model, settings
        self.weights = model.noise.weights(stretch)
        self.bins = Bins(stretch, model.background, self.weights, model.noise)
        self.flat = self.bins.flattened(model.question)  # Decoys are searched in these values too.

    def summarise(self, values: Floats, runs: Runs) -> Summary:
        return self.model.noise.summarise(self.stretch, values, self.weights, runs)

    def blocks(self, question: Question) -> Found:
        values = self.bins.values
        found = [self._score(self.bins.propose_blocks(c), values, c, question) for c in question]
        return _best_apart(found, [it.scores for it in found])

    def regions(self, question: Question) -> Found:
        # Decoys need only differ from the background, which errs on the safe side and saves time.
        raw = self.stretch.deviation if question is self.model.question else self.flat
        found, merits = [], []
        for contrast in question:
            tiers = self._propose_regions(raw, contrast)
            large, *faint = (self._score(runs, self.flat, contrast, question) for runs in tiers)
            found += [large, *faint]
            merits.append(large.scores)
            merits += [it.scores - _FLANK_COST * _only_adds_flanks(it, large) for it in faint]
        return _best_apart(found, merits)

    def _propose_regions(self, raw: Floats, contrast: Contrast) -> list[Runs]:
        """Runs of large effects alone, and then with faint ones. The score chooses."""
        seen, track = site_track(self.stretch, raw, self.flat, self.weights, contrast)
        sites, chain = np.flatnonzero(seen), self.model.chain
        breaks = after_gaps(self.stretch.coordinate[sites], self.settings.max_gap)
        posterior, effects = chain.posteriors(track), chain.effect * chain.proposes
        large = effects * (abs(effects) >= LARGE_EFFECT)
        tiers = [large] if (large == effects).all() else [large, effects]
        proposed = (propose(tier, posterior, breaks)[0] for tier in tiers)
        return [Runs(sites[runs.first], sites[runs.stop - 1] + 1) for runs in proposed]

    def _score(self, runs: Runs, values: Floats, contrast: Contrast, question: Question) -> Found:
        model, sites = self.model, runs.sites
        raw = self.summarise(self.stretch.deviation, runs)
        difference = regress(raw.value, raw.precision, contrast).estimate
        summary = self.summarise(values, runs).midway(contrast.sides)
        posterior = model.variability.posterior(summary, sites, contrast)
        # Only what differs both from the background and from nothing counts.
        counted = posterior.at_most(difference)
        if model.design.is_interaction and question is model.question:
            levels = self.summarise(self.stretch.level, runs)
            counted = counted.at_most(difference - interaction_by_scale(levels, contrast))
        kept = abs(difference) >= max(self.settings.min_difference, model.chain.floor)
        kept &= (difference * posterior.mean > 0) & (sites >= self.settings.min_sites)
        kept &= self._deep_enough(summary, sites, contrast)
        if question is not model.question:
            kept &= is_fair(contrast, model.question, raw.precision)
        effects, shares = model.chain.effect_prior
        scores = score(counted, effects, shares)
        if hides_skew(contrast, model.question):
            scores = np.maximum(scores, score(counted, -effects, shares))
        return Found(runs, scores).take(kept)

    def _deep_enough(self, summary: Summary, sites: Int64s, contrast: Contrast) -> Bools:
        def enough(samples: Bools, share: float) -> Bools:
            least = min(_THIN_READS, _THIN_SHARE * self.model.depths[samples].mean())
            return summary.reads[:, samples].mean(axis=1) >= share * least * sites

        sides = contrast.sides
        return enough(sides >= 0, 1) & enough(sides == 0, 0.5) & enough(sides == 1, 0.5)


def _only_adds_flanks(faint: Found, large: Found) -> Bools:
    """Which faint regions are mostly one large one, and not a long DMR with some high points."""
    (first, stop), sites = faint.runs, large.runs.sites
    core = np.zeros(max(stop.max(initial=0), large.runs.stop.max(initial=0)), np.int64)
    core[large.runs.first] = sites
    return np.array([2 * core[a:b].max() > b - a for a, b in zip(first, stop, strict=True)], bool)


def _best_apart(findings: list[Found], merits: list[Floats]) -> Found:
    """Where regions overlap, keep the one of most merit."""
    runs = Runs(*np.concatenate([found.runs for found in findings], axis=1))
    scores = np.concatenate([found.scores for found in findings])
    taken, kept = np.zeros(runs.stop.max(initial=0), bool), np.zeros(len(scores), bool)
    for k in np.argsort(-np.concatenate(merits), kind="stable"):
        if not taken[runs.first[k] : runs.stop[k]].any():
            taken[runs.first[k] : runs.stop[k]] = kept[k] = True
    return Found(runs, scores).take(kept)
