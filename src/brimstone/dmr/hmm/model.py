"""The first pass: learns everything that is global from a bounded sample of the genome."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brimstone.core.arrays import Bools, Floats
from brimstone.dmr.hmm.background import fit_shifts
from brimstone.dmr.hmm.contrasts import Question, decoy_questions, real_question
from brimstone.dmr.hmm.evidence import WINDOW_SITES, Variability
from brimstone.dmr.hmm.noise import Noise, fit_noise, windows
from brimstone.dmr.hmm.regression import Contrast, regress
from brimstone.dmr.hmm.states import Chain, Track, fit_chain, make_track
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.study.design import Design

T: dict[str, Any] = {"temper": 0.5, "least": 2.0, "equal": None}
_MOST_WINDOWS = 4000
_SCALE_WINDOW = 20  # sites in the windows that give each sample's shift and scale


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    shifts: Floats
    noise: Noise
    variability: Variability
    chain: Chain
    question: Question
    decoys: list[Question]
    depths: Floats  # each sample's mean coverage

    def values(self, stretch: Stretch) -> Floats:
        return stretch.deviation - np.outer(stretch.spread, self.shifts)

    def fitted(self) -> dict[str, Any]:
        """What was learnt, as plain data."""
        chain = {name: np.asarray(values).tolist() for name, values in asdict(self.chain).items()}
        return {
            "noise": asdict(self.noise) | {"scales": self.noise.scales.tolist()},
            "shifts": self.shifts.tolist(),
            "regime_shares": self.variability.shares.tolist(),
            "chain": chain,
        }


def fit_model(stretch: Stretch, design: Design, max_gap: int, most_decoys: int = 100) -> Model:
    question = real_question(design)
    contrast = question[0]
    noise = Noise(np.ones(len(design.samples)))
    weights = noise.weights(stretch)
    runs = windows(stretch, _SCALE_WINDOW, _MOST_WINDOWS, max_gap)
    summary = noise.summarise(stretch, stretch.deviation, weights, runs)
    spread = (
        np.diff(np.append(0, stretch.spread.cumsum())[np.array(runs)], axis=0)[0] / _SCALE_WINDOW
    )
    shifts = fit_shifts(summary, spread, design.tested, design.nuisance)
    values = stretch.deviation - np.outer(stretch.spread, shifts)

    usable = np.ones(len(stretch), bool)
    if not design.residual_df:
        # With no replicates, noise shows only in the differences at sites that seem alike.
        chain = _first_chain(0.2)
        seen, track = site_track(stretch, noise, values, values, weights, contrast)
        usable[seen] = chain.posteriors(track) @ chain.proposes < 0.5
        contrast = contrast._replace(columns=contrast.columns[:0])
    noise = fit_noise(stretch, values, contrast, usable, runs)
    weights = noise.weights(stretch)

    if design.residual_df:
        sizes = [windows(stretch, sites, _MOST_WINDOWS, max_gap) for sites in WINDOW_SITES]
        summaries = [noise.summarise(stretch, values, weights, runs) for runs in sizes]
        variability = Variability.fit(summaries, contrast)
    else:
        variability = Variability.calm()

    wobble = _wobble(noise, question[0])
    tracks = [site_track(stretch, noise, values, values, weights, c)[1] for c in question]
    chain = fit_chain(_first_chain(T["least"] * wobble), Track(*np.concatenate(tracks, axis=1)))
    equal = True if T["equal"] is None else T["equal"]
    decoys = decoy_questions(design, most_decoys, equal)
    depths = stretch.coverage.mean(axis=0)
    return Model(design, shifts, noise, variability, chain, question, decoys, depths)


def _wobble(noise: Noise, contrast: Contrast) -> float:
    """The standard deviation that individuals give a difference, however many sites it spans."""
    variances = (noise.near + noise.far) * noise.scales[None, :] / 4
    return float(regress(variances, 1 / variances, contrast).information[0] ** -0.5)


def _first_chain(least: float) -> Chain:
    kinds = T.get("kinds") or [
        (0, 2e4),
        (0.05, 1e3),
        (0.1, 1e3),
        (0.18, 1500),
        (0.28, 1500),
        (0.42, 1500),
        (0.7, 100),
        (0.7, 3000),
    ]
    return Chain.start(kinds, entry=0.3, least=min(least, 0.18))


def site_track(
    stretch: Stretch, noise: Noise, raw: Floats, flat: Floats, weights: Floats, contrast: Contrast
) -> tuple[Bools, Track]:
    """The sites that say something about a contrast, and their differences.

    A gain must be one both in the `raw` levels and in those made `flat` of their background.
    """
    fit = regress(flat, weights, contrast)
    other = fit.estimate if raw is flat else regress(raw, weights, contrast).estimate
    seen = fit.information > 0
    variance = (stretch.spread * noise.redundancy(stretch, weights, T["temper"]))[
        seen
    ] / fit.information[seen]
    gain, loss = np.minimum(fit.estimate, other)[seen], np.maximum(fit.estimate, other)[seen]
    return seen, make_track(stretch.coordinate[seen], gain, loss, variance)
