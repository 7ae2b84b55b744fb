"""Measures that are a line for each sample. The page, summary.json and MultiQC show them all."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from brimstone.call.summary import CallSummary
from brimstone.core.arrays import Floats
from brimstone.qc.mbias import bias_levels
from brimstone.qc.measures import SampleQuality, insert_sizes
from brimstone.qc.survey import DEPTHS, LEVEL_BINS, LEVEL_DEPTH, Survey

Line = tuple[list[float], list[float]]  # x and y
_RARE = 0.002  # a share that is not worth the width of its tail
_INSERT_STEP = 10


class Curve(NamedTuple):
    title: str
    meaning: str
    x_label: str
    y_label: str
    lines: list[Line | None]  # by sample
    is_share: bool = True
    is_log: bool = False
    top: float | None = None  # of the axis, if it shouldn't follow the values


def study_curves(samples: Sequence[SampleQuality], survey: Survey, sites: str) -> dict[str, Curve]:
    """Those that any sample has, by their keys."""
    curves = {
        "depth": _depths(samples, survey, sites),
        "levels": _levels(survey, sites),
        "inserts": _inserts(samples),
        "gc_bias": _gc_bias(samples),
        **dict(_cycles(samples)),
        **dict(_end_bias(samples)),
    }
    return {key: curve for key, curve in curves.items() if any(curve.lines)}


def _line(x: ArrayLike, y: ArrayLike) -> Line | None:
    """Without its unknown values. One point is no line."""
    known = np.isfinite(y)
    if known.sum() < 2:
        return None
    return np.asarray(x)[known].tolist(), np.asarray(y)[known].round(4).tolist()


def _depths(samples: Sequence[SampleQuality], survey: Survey, sites: str) -> Curve:
    if all("breadth_1x" in sample.measures for sample in samples):
        shares = survey.share_of_covered() * [it.measures["breadth_1x"] for it in samples]
        whole = "targets" if samples[0].has_targets else "genome"
        label, meaning = f"Of all {sites}", f"The share of all {sites} of the {whole}"
    else:
        shares = survey.at_depth / max(survey.sites, 1)
        label = f"Of covered {sites}"
        meaning = f"Of the {sites} that any sample covers, not of the whole genome, the share"
    shown = max(int((shares.max(axis=1) > _RARE * shares.max()).sum()) + 1, 10)
    lines = [_line(DEPTHS[:shown], own[:shown]) for own in shares.T]
    meaning += " with at least so many reads."
    return Curve("Depth", meaning, "Depth, at least", label, lines, is_log=True, top=1)


def _levels(survey: Survey, sites: str) -> Curve:
    middles = (np.arange(LEVEL_BINS) + 0.5) / LEVEL_BINS
    lines = [_line(middles, own / own.sum()) if own.any() else None for own in survey.at_level.T]
    meaning = f"The levels of the {sites} with {LEVEL_DEPTH} reads or more."
    return Curve("Levels", meaning, "Methylation", f"Share of {sites}", lines)


def _inserts(samples: Sequence[SampleQuality]) -> Curve:
    def line(call: CallSummary | None) -> Line | None:
        if call is None or not call.inserts:
            return None
        sizes, pairs = insert_sizes(call)
        shares = np.bincount(np.rint(sizes / _INSERT_STEP).astype(int), pairs) / pairs.sum()
        shown = shares[: shares.cumsum().searchsorted(1 - _RARE) + 2]
        return _line(_INSERT_STEP * np.arange(len(shown)), shown)

    meaning = f"The lengths of the counted pairs' fragments, in steps of {_INSERT_STEP} bases."
    lines = [line(sample.call) for sample in samples]
    return Curve("Insert sizes", meaning, "Bases", "Share of pairs", lines)


def _gc_bias(samples: Sequence[SampleQuality]) -> Curve:
    depths = [sample.gc_bias for sample in samples]
    lines = [_line(list(own), list(own.values())) for own in depths]
    meaning = "Depth by the reference's GC content, where 1 is the mean. Samples should agree."
    return Curve("GC bias", meaning, "GC (%)", "Relative depth", lines, is_share=False)


def _cycles(samples: Sequence[SampleQuality]) -> Iterator[tuple[str, Curve]]:
    def lines(mate: int, measure: Callable[[dict[str, Floats]], Floats]) -> list[Line | None]:
        cycles = [it.alignment and it.alignment.cycles.get(f"read {mate}") for it in samples]
        values = [
            measure({k: np.array(it, float) for k, it in own.items()}) if own else ()
            for own in cycles
        ]
        return [_line(np.arange(len(own)) + 1, own) for own in values]

    for mate in 1, 2:
        means = lines(
            mate, lambda it: it["quality_sums"] / np.where(it["bases"], it["bases"], np.nan)
        )
        title, meaning = f"Quality of read {mate}", "Before trimming."
        yield f"quality_{mate}", Curve(title, meaning, "Cycle", "Mean quality", means, False)
    for mate in 1, 2:
        shares = lines(mate, lambda it: it["adapter_starts"].cumsum() / it["bases"].max(initial=1))
        title, meaning = f"Adapters in read {mate}", "Reads whose adapter has begun. It is trimmed."
        yield f"adapters_{mate}", Curve(title, meaning, "Cycle", "Share of reads", shares)


def _end_bias(samples: Sequence[SampleQuality]) -> Iterator[tuple[str, Curve]]:
    for mate in 1, 2:
        levels = [
            bias_levels(it.call, f"read {mate} start").get("CG", ()) if it.call else ()
            for it in samples
        ]
        lines = [_line(np.arange(len(own)) + 1, own) for own in levels]
        title, meaning = f"M-bias of read {mate}", "Before masking. The lines should be flat."
        yield f"mbias_{mate}", Curve(title, meaning, "Cycle", "CpG methylation", lines, top=1)
