"""Every automatic decision about a library, with its evidence. It is made before the main pass."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brimstone.core.arrays import Bools
from brimstone.library.chemistries import BISULFITE, BOTH, UNMODIFIED
from brimstone.library.kinds import DIRECTIONAL, SHOTGUN

GIVEN = "as given"  # the evidence for what the user decided


@dataclass(frozen=True, eq=False)
class LibraryProfile:
    chemistry: str = BISULFITE
    strands: str = DIRECTIONAL
    flags: str = DIRECTIONAL  # the strands that the flags of reads with no strand tag stand for
    fragmentation: str = SHOTGUN
    use_umis: bool = False
    # By read group, origin and distance.
    masks: Bools = field(default_factory=lambda: np.zeros((0, 0, 0), np.bool_))
    # Of long reads:
    platform: str | None = None
    modification: str = BOTH
    duplex: bool = False
    cpgs_only: bool = False  # the basecaller says nothing of other cytosines
    skipped_bases: str = UNMODIFIED  # in an MM tag that doesn't say what they are
    # The least confidence, or the probabilities below which a call is unmodified, and from which
    # it is modified.
    mod_threshold: float | tuple[float, float] = 0.0
    miscalls: tuple[float, float] | None = None  # of unmodified and of modified cytosines

    evidence: dict[str, str] = field(default_factory=dict)  # in words, for each field decided

    def decide(self, name: str, value: Any, evidence: str) -> "LibraryProfile":
        return replace(self, **{name: value}, evidence=self.evidence | {name: evidence})

    def decisions(self) -> dict[str, dict[str, Any]]:
        """Each decision's `value` and `evidence`, as a summary stores them."""
        values = vars(self) | {"masks": bool(self.masks.any())}
        return {name: {"value": values[name], "evidence": it} for name, it in self.evidence.items()}
