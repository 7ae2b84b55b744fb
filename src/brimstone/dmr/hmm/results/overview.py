"""The study as a whole: its genome-wide difference, what it could have found, and the notes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from brimstone.core.arrays import Floats
from brimstone.core.wording import counted, listed
from brimstone.dmr.diagnostics import GlobalDifference, HiddenFactor, Power
from brimstone.dmr.hmm.bayes_factor import TYPICAL_SITES, score
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.study.design import Design

FEW_CALLS = 10
_NOISY_SCALE, _NOISY_OVERDISPERSION = 3.0, 0.02  # times the median sample's, and in itself
_WORTH_SAYING = 0.005  # a genome-wide difference
_UNMETHYLATED = 0.1
_POWER, _WINDOWS, _FEWEST_WINDOWS = 0.8, 300, 5


class Totals(NamedTuple):
    """Sums over sites. Each site counts once, so a few deep ones can't set a sample's level."""

    sites: Floats  # of each sample, as are the next two
    deviation: Floats  # from the mean of the samples that cover the site
    tested: Floats  # samples by tested columns, centred likewise
    too_deep: int
    contradictory: int

    @classmethod
    def of(cls, stretch: Stretch, design: Design) -> "Totals":
        covered = np.sign(stretch.coverage) * stretch.owned[:, None]
        shares, sites = 1 / np.maximum(covered.sum(axis=1), 1), covered.sum(axis=0)
        deviation = stretch.owned @ stretch.level - (stretch.level.sum(axis=1) * shares) @ covered
        means = covered @ design.tested * shares[:, None]
        tested = sites[:, None] * design.tested - covered.T @ means
        return cls(sites, deviation, tested, stretch.too_deep, stretch.contradictory)

    @classmethod
    def add_up(cls, parts: Iterable["Totals"]) -> "Totals":
        return cls._make(map(sum, zip(*parts, strict=True)))


def global_difference(totals: Totals, design: Design) -> GlobalDifference | None:
    """The largest of the design's effects on the samples' means, if any can be told.

    Its variance is Bell and McCaffrey's (2002), which allows for clusters and unequal variances.
    """
    seen = totals.sites > 0
    matrix, sites = design.matrix[seen], totals.sites[seen]
    inverse = np.linalg.pinv(matrix)
    effects = inverse[design.nuisance.shape[1] :]
    kept = np.einsum("kj,jk->k", effects, totals.tested[seen] / sites[:, None])
    if kept.min() < 1e-6:
        return None
    means, effects = totals.deviation[seen] / sites, effects / kept[:, None]
    effect = effects[abs(effects @ means).argmax()]
    difference, left = float(effect @ means), np.eye(len(matrix)) - matrix @ inverse
    units, parts = np.array(design.clusters or design.samples)[seen], []
    for rows in (units == unit for unit in dict.fromkeys(units)):
        values, vectors = np.linalg.eigh(left[np.ix_(rows, rows)])
        root = vectors * np.where(values > 1e-9, values, np.inf) ** -0.5 @ vectors.T
        parts.append(left[:, rows] @ root @ effect[rows])
    gram = np.array(parts) @ np.transpose(parts)
    if gram.trace() < 1e-9:
        return GlobalDifference(difference, None, None, None)
    # The ratio is 1 unless some sample has no replicate.
    error = np.sqrt(np.square(parts @ means).sum() * (effect @ effect) / gram.trace()) + 1e-12
    df = gram.trace() ** 2 / np.square(gram).sum()
    reach = float(error * stdtrit(df, 1 - 0.025 / len(effects)))
    pvalue = min(2 * len(effects) * float(stdtr(df, -abs(difference) / error)), 1)
    return GlobalDifference(difference, difference - reach, difference + reach, pvalue)


class Typical(NamedTuple):
    """What is kept of the sample that the model was fitted on."""

    windows: Summary
    sites: int
    is_broad: bool  # whether the loci are enough to speak of a genome
    by_conversion: float  # the genome-wide difference that unmethylated windows would imply

    @classmethod
    def of(cls, stretch: Stretch, model: Model, max_gap: int) -> "Typical":
        runs = stretch.windows(TYPICAL_SITES, max_gap)
        levels, by_conversion = stretch.mean_level(runs), 0.0
        if len(levels) and levels.min() < _UNMETHYLATED:
            lowest = runs.take(levels <= np.median(levels[levels < _UNMETHYLATED]))
            rows = np.concatenate([np.arange(*ends) for ends in zip(*lowest, strict=True)])
            found = global_difference(Totals.of(stretch.take(rows), model.design), model.design)
            by_conversion = found.difference * (1 - levels.mean()) if found else 0.0
        runs = runs.take(np.arange(0, len(levels), len(levels) // _WINDOWS + 1))
        values, weights = model.background.removed(stretch), model.noise.weights(stretch)
        windows = model.noise.summarise(stretch, values, weights, runs)
        sites = int(np.median(runs.sites)) if len(levels) else 0
        return cls(windows, sites, stretch.breadth > 0.3, by_conversion)


def power(typical: Typical, model: Model, least_score: float) -> Power | None:
    """Add a difference to windows, towards the middle, until most reach `least_score`."""
    if len(typical.windows.level) < _FEWEST_WINDOWS:
        return None
    windows, contrast, design = typical.windows, model.effects[-1], model.design
    sites = np.full(len(windows.level), typical.sites)
    effects, shares = model.chain.effect_prior
    shares = (shares + np.roll(shares, len(shares) // 2)) / 2

    def is_found(difference: float, times: int) -> bool:
        change = np.where(windows.level < 0.5, difference, -difference)
        moved = windows._replace(value=windows.value + np.outer(change, contrast.columns[-1]))
        moved = moved.midway(contrast.sides)
        posterior = model.variability.posterior(moved, sites, contrast)
        estimate = change + (posterior.estimate - change) / np.sqrt(times)
        posterior = posterior._replace(estimate=estimate, variance=posterior.variance / times)
        return bool((score(posterior, effects, shares) >= least_score).mean() >= _POWER)

    def smallest(times: int) -> float | None:
        low, high = model.chain.floor, 1.0
        for _ in range(8):
            middle = np.sqrt(low * high)
            low, high = (low, middle) if is_found(middle, times) else (middle, high)
        return float(f"{high:.2g}") if high < 1 else None

    more = [(len(design.samples) * times, smallest(times)) for times in (2, 4)]
    return Power(typical.sites, smallest(1), more if design.residual_df else [])


def notes_on_samples(model: Model) -> list[str]:
    design, notes = model.design, []
    alone = [level for level in design.levels if design.groups.count(level) == 1]
    if not design.residual_df:
        notes.append(
            "There is no biological replication, so the q-values cover sampling noise only: they "
            "say that these samples differ, not that their groups do."
        )
    elif alone:
        notes.append(
            f"There is no biological replication in {' or '.join(alone)}. The q-values assume "
            "that a lone sample varies as the replicated ones do: they say that it stands apart, "
            "not that its group does."
        )
    own = model.noise.scales * model.noise.overdispersion
    is_noisy = own > max(_NOISY_SCALE * np.median(own), _NOISY_OVERDISPERSION)
    if noisy := np.array(design.samples)[is_noisy].tolist():
        notes.append(
            f"These samples vary far more than the others, and count for less: {', '.join(noisy)}."
        )
    return notes + [_say_hidden(it) for it in model.hidden]


def _say_hidden(hidden: HiddenFactor) -> str:
    if hidden.kind == "factor":
        few, many = (listed(side, most=12) for side in sorted(hidden.samples, key=len))
        return (
            f"A factor that the model lacks, such as a batch or a subtype, sets {few} apart from "
            f"{many}. It was allowed for. If you know what it is, give it with --covariate."
        )
    clusters = "; ".join(listed(cluster, most=12) for cluster in hidden.samples)
    return (
        f"Some samples are far more alike than the rest of their group, as relatives or repeats "
        f"are, so each such cluster counts as one unit: {clusters}. --cluster COLUMN names the "
        "true clusters, and --cluster sample says that there are none."
    )


def notes_on_sites(totals: Totals) -> list[str]:
    reasons = {
        "whose two strands contradict each other, as at a variant or a filled-in cytosine": (
            totals.contradictory
        ),
        "in the samples where they are too deep, as in collapsed repeats (see --max-coverage)": (
            totals.too_deep
        ),
    }
    return [f"Left out {counted(n, 'site')} {reason}." for reason, n in reasons.items() if n]


def note_on_global(found: GlobalDifference | None, typical: Typical) -> list[str]:
    if (
        not typical.is_broad
        or not found
        or abs(found.difference) < _WORTH_SAYING
        or (found.pvalue or 0) > 0.05
    ):
        return []
    interval = f" (95% interval {found.low:+.3f} to {found.high:+.3f})" if found.pvalue else ""
    note = (
        f"Over the whole genome the difference is {found.difference:+.3f}{interval}. "
        "A region is reported only for what it has beyond the difference that most regions share."
    )
    if typical.by_conversion / found.difference > 0.5:
        note += (
            " Unmethylated regions show it too, so unequal conversion could explain it: compare "
            "the samples' conversion rates."
        )
    return [note]


def note_on_power(found: Power | None) -> str:
    if found is None:
        return (
            "The study has too few loci to say what it could have found, so even large "
            "differences may have been missed. To test each locus, give them with --regions."
        )

    regions = f"four in five regions of {found.sites} sites"
    note = (
        f"This study would find {regions} that differ by {found.smallest_difference:g}, so "
        "smaller differences may have been missed."
        if found.smallest_difference
        else f"No difference is large enough for this study to find {regions} that have it."
    )
    more = [f"{size:g} with {n} samples" for n, size in found.with_more_samples if size]
    return (
        f"{note} The least such difference would be about {listed(more)}, at this depth."
        if more
        else note
    )
