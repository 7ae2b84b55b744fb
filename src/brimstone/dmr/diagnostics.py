"""What the default method learns about a study as a whole, beside its regions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GlobalDifference:
    """The tested difference in the samples' mean levels over all sites, with its 95% interval.

    A study with no replicates has no interval.
    """

    difference: float
    low: float | None
    high: float | None
    pvalue: float | None


@dataclass(frozen=True)
class HiddenFactor:
    """Something that the sheet omits, and that the model allowed for."""

    kind: str  # "factor" runs across the groups; "clusters" lie inside them
    samples: list[list[str]]  # the factor's two sides, or the clusters


@dataclass(frozen=True)
class Power:
    """What the study would find four times in five, in a typical region at its own depth."""

    sites: int  # of that region
    smallest_difference: float | None  # None if not even a difference of 1 would do
    with_more_samples: list[tuple[int, float | None]]  # samples in all, and that difference
