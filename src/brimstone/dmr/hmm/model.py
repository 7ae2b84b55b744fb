"""The first pass: learns everything that is global from a bounded sample of the genome."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brimstone.core.arrays import Bools, Floats
from brimstone.dmr.axis import Runs
from brimstone.dmr.diagnostics import HiddenFactor
from brimstone.dmr.hmm.background import Background, Bins, fit_background
from brimstone.dmr.hmm.bayes_factor import TYPICAL_SITES, WINDOW_SITES, Variability
from brimstone.dmr.hmm.decoys import Family, Question, Questions, fair_share
from brimstone.dmr.hmm.hmm import Chain, Track, fit_chain, make_track
from brimstone.dmr.hmm.noise import Noise, fit_noise
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.dmr.hmm.structure import find_structure
from brimstone.study.design import Design

LARGE_EFFECT = 0.18
# The chain's effects, with their memories in bases before learning. The largest has two states,
# so that two or three switched sites are found beside long DMRs.
_KINDS: list[tuple[float, float]] = [
    (0.05, 1000),
    (0.1, 1000),
    (LARGE_EFFECT, 1500),
    (0.28, 1500),
    (0.42, 1500),
    (0.7, 100),
    (0.7, 3000),
]
_FINEST_EFFECT = 0.01  # A precise study halves the smallest effect, but not below this.
_ABOVE_CHANCE = 1.5  # standard deviations that an effect must reach to propose, unless it is large


@dataclass(frozen=True, eq=False)
class Model:
    """Small and picklable: workers get a copy."""

    design: Design  # with its hidden factors and clusters
    hidden: list[HiddenFactor]
    depths: Floats  # each sample's mean coverage
    background: Background
    noise: Noise
    variability: Variability
    chain: Chain
    question: Question
    effects: list[Contrast]  # what is reported: each group against the control
    decoys: list[Family]
    fair_shares: list[float]  # of each family

    def fitted(self) -> dict[str, Any]:
        """What was learnt, as plain data. Samples are in the order of `samples`."""
        chain = {name: np.asarray(values).tolist() for name, values in asdict(self.chain).items()}
        return {
            "samples": list(self.design.samples),
            "noise": asdict(self.noise)
            | {it: np.asarray(getattr(self.noise, it)).tolist() for it in ("scales", "linkage")},
            "shifts": self.background.shifts.tolist(),
            "shape_of_shifts": self.background.shape,
            "regime_shares": self.variability.shares.tolist(),
            "chain": chain,
            "hidden_factors": [asdict(it) for it in self.hidden],
        }


def fit_model(stretch: Stretch, design: Design, context: str, max_gap: int) -> Model:
    windows = {sites: stretch.windows(sites, max_gap) for sites in WINDOW_SITES}
    typical = windows[TYPICAL_SITES]
    background = fit_background(stretch, typical, design)
    values, noise = background.removed(stretch), Noise(np.ones(len(design.samples)))
    hidden: list[HiddenFactor] = []
    if design.residual_df:
        plain = noise.summarise(stretch, values, noise.weights(stretch), typical)
        design, hidden = find_structure(plain, design)
    questions = Questions(design)
    question = questions.real()
    if design.residual_df:
        noise = fit_noise(stretch, values, question[0], np.ones(len(stretch), bool), typical)
        weights = noise.weights(stretch)
        summaries = {n: noise.summarise(stretch, values, weights, w) for n, w in windows.items()}
        variability = Variability.fit(summaries, question[0])
    else:
        noise = _unreplicated_noise(stretch, values, question[0], typical).technical(context)
        weights, variability = noise.weights(stretch), Variability.calm()
    flat = Bins(stretch, background, weights, noise).flattened(question)
    tracks = [site_track(stretch, flat, flat, weights, contrast)[1] for contrast in question]
    start = _first_chain(_least_effect(stretch, noise, question[0]))
    decoys, few = (
        questions.decoys(),
        typical.take(np.arange(0, len(typical.first), len(typical.first) // 500 + 1)),
    )
    precision = noise.summarise(stretch, values, weights, few).precision
    return Model(
        design=design,
        hidden=hidden,
        depths=stretch.coverage.mean(axis=0),
        background=background,
        noise=noise,
        variability=variability,
        chain=fit_chain(start, Track(*np.concatenate(tracks, axis=1))),
        question=question,
        effects=questions.against_control(),
        decoys=decoys,
        fair_shares=[fair_share(family, question, precision) for family in decoys],
    )


def site_track(
    stretch: Stretch, raw: Floats, flat: Floats, weights: Floats, contrast: Contrast
) -> tuple[Bools, Track]:
    """The sites that say something about a contrast, and their differences.

    A gain must be one both in the `raw` levels and in those made `flat` of their background.
    """
    fit = regress(flat, weights, contrast)
    seen = fit.information > 0
    gain = loss = fit.estimate[seen]
    if raw is not flat:
        other = regress(raw, weights, contrast).estimate[seen]
        gain, loss = np.minimum(gain, other), np.maximum(loss, other)
    variance = stretch.spread[seen] / fit.information[seen]
    return seen, make_track(stretch.coordinate[seen], gain, loss, variance)


def _unreplicated_noise(
    stretch: Stretch, values: Floats, contrast: Contrast, windows: Runs
) -> Noise:
    """With no replicates, noise shows only in the differences at sites that seem alike."""
    weights = Noise(np.ones(values.shape[1])).weights(stretch)
    seen, track = site_track(stretch, values, values, weights, contrast)
    chain = _first_chain(LARGE_EFFECT)
    alike = seen.copy()
    alike[seen] = chain.posteriors(track) @ chain.proposes < 0.5
    no_groups = contrast._replace(columns=contrast.columns[:0])
    return fit_noise(stretch, values, no_groups, alike, windows)


def _least_effect(stretch: Stretch, noise: Noise, contrast: Contrast) -> float:
    """Individuals differ by chance over whole regions. Effects of that size propose nothing."""
    spread = np.quantile(stretch.spread, 0.9)  # near a quarter for CpGs, and far less elsewhere
    variances = (noise.near + noise.far) * noise.scales[None, :] * spread * np.sqrt(4 * spread)
    by_chance = regress(variances, 1 / variances, contrast).information[0] ** -0.5
    return min(_ABOVE_CHANCE * by_chance, LARGE_EFFECT)


def _first_chain(least: float) -> Chain:
    kinds = list(_KINDS)
    while kinds[0][0] / 2 >= max(least, _FINEST_EFFECT):
        kinds.insert(0, (kinds[0][0] / 2, kinds[0][1]))
    return Chain.start([(0, 20_000), *kinds], least)
