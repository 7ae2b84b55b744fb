"""What the checks of a study's samples can say."""

import re
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from brimstone.core.wording import listed


class Kind(StrEnum):
    """For programs. docs/report.md explains each."""

    CONVERSION = auto()
    MAPPING = auto()
    DUPLICATES = auto()
    DEPTH = auto()
    BREADTH = auto()
    QUALITY = auto()
    MASKS = auto()
    GC = auto()
    LIBRARY = auto()
    SWAP = auto()
    IDENTITY = auto()
    OUTLIER = auto()
    STRUCTURE = auto()
    # These pass on a step's own warnings.
    ALIGNMENT = auto()
    CALLING = auto()
    IMPORT = auto()


class Finding(NamedTuple):
    kind: Kind
    samples: list[str]
    headline: str
    detail: str
    is_warning: bool = True  # else a remark, which may need no action

    @property
    def undermines_dmrs(self) -> bool:
        """Whether a reader must know it before any result."""
        return self.is_warning and self.kind == Kind.LIBRARY


class Check(NamedTuple):
    """So that no warning is not taken for more than it is."""

    subject: str
    is_made: bool


def merge_alike(findings: Sequence[Finding]) -> list[Finding]:
    """One finding for a fault that many samples share, so that it doesn't bury the rest."""
    alike: dict[tuple[str, str, bool], list[Finding]] = {}
    for finding in findings:
        wording = re.sub(r"[\d.,]+", "", finding.detail)
        alike.setdefault((finding.headline, wording, finding.is_warning), []).append(finding)
    merged = []
    for first, *rest in alike.values():
        same = all(it.detail == first.detail for it in rest)
        if same or len(rest) >= 2:
            detail = first.detail if same else f"Take {listed(first.samples)}. {first.detail}"
            names = [name for it in (first, *rest) for name in it.samples]
            merged.append(first._replace(samples=names, detail=detail))
        else:
            merged += [first, *rest]
    return merged
