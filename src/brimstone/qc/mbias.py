"""M-bias: a sample's methylation by distance from the ends of reads and fragments."""

from collections.abc import Collection

import numpy as np

from brimstone.call.summary import ORIGINS, BiasCurve, CallSummary
from brimstone.core.arrays import Floats

SPLITS = ("context", "lane", "length")
FEWEST_CALLS = 20  # at a position; fewer would show only noise


def shown_origins(summaries: Collection[CallSummary], by: str = "context") -> list[str]:
    """The ends that have levels to show. The ends of reads count only where they are masked."""
    masked = {mask.origin for summary in summaries for mask in summary.masks}
    return [
        origin
        for origin in ORIGINS
        if (origin in masked or origin not in ("read 1 end", "read 2 end"))
        and any(bias_levels(summary, origin, by) for summary in summaries)
    ]


def bias_levels(summary: CallSummary, origin: str, by: str = "context") -> dict[str, Floats]:
    """Levels by distance from an end, for each context, or at CpGs for each lane or read length."""
    sums: dict[str, Floats] = {}
    curves = [curve for curve in summary.bias if curve.origin == origin]
    longest = max((len(curve.methylated) for curve in curves), default=0)
    for curve in curves:
        if label := _label(curve, by):
            calls = sums.setdefault(label, np.zeros((2, longest)))
            calls[:, : len(curve.methylated)] += [curve.methylated, curve.unmethylated]
    levels = {}
    for label, calls in sums.items():
        total = calls.sum(axis=0)
        if (enough := np.flatnonzero(total >= FEWEST_CALLS)).size:
            level = calls[0] / np.where(total >= FEWEST_CALLS, total, np.nan)
            levels[label] = level[: enough[-1] + 1]
    return levels


def _label(curve: BiasCurve, by: str) -> str | None:
    if by == "context":
        return curve.context if curve.lane is not None else None
    if curve.context != "CG":
        return None
    if by == "lane":
        return curve.lane
    return (curve.read_lengths and "{} to {} bases".format(*curve.read_lengths)) or None
