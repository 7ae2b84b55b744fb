"""The first pass: learns everything that is global from a bounded sample of the genome."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.background import Bins, fit_shifts
from brimstone.dmr.hmm.contrasts import Question, decoy_questions, real_question
from brimstone.dmr.hmm.evidence import TYPICAL_SITES, WINDOW_SITES, Variability
from brimstone.dmr.hmm.noise import Noise, Summary, fit_noise
from brimstone.dmr.hmm.regression import Contrast, regress, residuals
from brimstone.dmr.hmm.states import Chain, Track, fit_chain, make_track
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.study.design import Design

SMALLEST_EFFECT, LARGE_EFFECT = 0.05, 0.18
# The chain's effects, with their memories in bases before learning. The largest has two states,
# so that two or three switched sites are found beside long DMRs.
_KINDS: list[tuple[float, float]] = [
    (0, 20_000),
    (SMALLEST_EFFECT, 1000),
    (0.1, 1000),
    (LARGE_EFFECT, 1500),
    (0.28, 1500),
    (0.42, 1500),
    (0.7, 100),
    (0.7, 3000),
]
_ABOVE_CHANCE = 1.5  # standard deviations that an effect must reach to propose, unless it is large
_UNEQUAL_RATIO = 1.5  # of the two sides' variances
_WILDEST_SHARE, _LEAST_WILD = 0.03, 30  # of windows, where it shows if one side has the outliers


@dataclass(frozen=True, eq=False)
class Model:
    """Small and picklable: workers get a copy."""

    design: Design
    depths: Floats  # each sample's mean coverage
    shifts: Floats
    noise: Noise
    variability: Variability
    equal_variance: bool
    chain: Chain
    question: Question
    decoys: list[Question]

    def fitted(self) -> dict[str, Any]:
        """What was learnt, as plain data."""
        chain = {name: np.asarray(values).tolist() for name, values in asdict(self.chain).items()}
        return {
            "noise": asdict(self.noise) | {"scales": self.noise.scales.tolist()},
            "shifts": self.shifts.tolist(),
            "regime_shares": self.variability.shares.tolist(),
            "equal_variance": self.equal_variance,
            "chain": chain,
        }


def fit_model(stretch: Stretch, design: Design, max_gap: int) -> Model:
    question = real_question(design)
    windows = {sites: stretch.windows(sites, max_gap) for sites in WINDOW_SITES}
    shifts = fit_shifts(stretch, windows[TYPICAL_SITES], design)
    values = stretch.shifted(shifts)
    if design.residual_df:
        everywhere = np.ones(len(stretch), bool)
        noise = fit_noise(stretch, values, question[0], everywhere, windows[TYPICAL_SITES])
        weights = noise.weights(stretch)
        summaries = {n: noise.summarise(stretch, values, weights, w) for n, w in windows.items()}
        variability = Variability.fit(summaries, question[0])
        equal = all(_varies_equally(summaries[TYPICAL_SITES], contrast) for contrast in question)
    else:
        noise = _unreplicated_noise(stretch, values, question[0], windows[TYPICAL_SITES])
        weights, variability, equal = noise.weights(stretch), Variability.calm(), True
    flat = Bins(stretch, values, weights, noise).flattened(question)
    tracks = [site_track(stretch, flat, flat, weights, contrast)[1] for contrast in question]
    start = Chain.start(_KINDS, _least_effect(noise, question[0]))
    return Model(
        design=design,
        depths=stretch.coverage.mean(axis=0),
        shifts=shifts,
        noise=noise,
        variability=variability,
        equal_variance=equal,
        chain=fit_chain(start, Track(*np.concatenate(tracks, axis=1))),
        question=question,
        decoys=decoy_questions(design, equal),
    )


def site_track(
    stretch: Stretch, raw: Floats, flat: Floats, weights: Floats, contrast: Contrast
) -> tuple[Bools, Track]:
    """The sites that say something about a contrast, and their differences.

    A gain must be one both in the `raw` levels and in those made `flat` of their background.
    """
    fit = regress(flat, weights, contrast)
    other = fit.estimate if raw is flat else regress(raw, weights, contrast).estimate
    seen = fit.information > 0
    gain, loss = np.minimum(fit.estimate, other)[seen], np.maximum(fit.estimate, other)[seen]
    variance = stretch.spread[seen] / fit.information[seen]
    return seen, make_track(stretch.coordinate[seen], gain, loss, variance)


def _unreplicated_noise(
    stretch: Stretch, values: Floats, contrast: Contrast, windows: Runs
) -> Noise:
    """With no replicates, noise shows only in the differences at sites that seem alike."""
    weights = Noise(np.ones(values.shape[1])).weights(stretch)
    seen, track = site_track(stretch, values, values, weights, contrast)
    chain = Chain.start(_KINDS, LARGE_EFFECT)
    alike = seen.copy()
    alike[seen] = chain.posteriors(track) @ chain.proposes < 0.5
    no_groups = contrast._replace(columns=contrast.columns[:0])
    return fit_noise(stretch, values, no_groups, alike, windows).technical()


def _least_effect(noise: Noise, contrast: Contrast) -> float:
    """Individuals differ by chance over whole regions. Effects of that size propose nothing."""
    variances = (noise.near + noise.far) * noise.scales[None, :] / 4
    by_chance = regress(variances, 1 / variances, contrast).information[0] ** -0.5
    return min(_ABOVE_CHANCE * by_chance, LARGE_EFFECT)


def _varies_equally(windows: Summary, contrast: Contrast) -> bool:
    """Whether the sides are about as noisy, both as a rule and where samples differ most."""
    windows = Summary(*(values[(windows.weight > 0).all(axis=1)] for values in windows))
    if not len(windows.value):
        return False
    variance = 1 / windows.precision
    typical = variance.mean(axis=1, keepdims=True)
    residual, free = residuals(windows.value, windows.precision, contrast)
    squares = np.sort(residual**2 / typical, axis=0)
    wildest = squares[-max(int(_WILDEST_SHARE * len(squares)), _LEAST_WILD) :]

    replicated = free.any(axis=0)
    usual = _side_ratio((variance / typical).mean(axis=0), contrast.sides)
    wild = _side_ratio(wildest.mean(axis=0)[replicated], contrast.sides[replicated])
    return max(usual, wild) <= _UNEQUAL_RATIO


def _side_ratio(values: Floats, sides: Int64s) -> float:
    means = [values[sides == side].mean() + 1e-12 for side in np.unique(sides)]
    return max(means, default=1) / min(means, default=1)
