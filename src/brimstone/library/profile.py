"""Every automatic decision about a library, with its evidence. It is made before the main pass."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.library.chemistries import BISULFITE, BOTH, UNMODIFIED
from brimstone.library.kinds import DIRECTIONAL, SHOTGUN

GIVEN = "as given"  # the evidence for what the user decided
FOLLOWS = "that leaves a doubt, so it follows the study's other samples"


@dataclass(frozen=True, eq=False)
class LibraryProfile:
    chemistry: str = BISULFITE
    strands: str = DIRECTIONAL
    flags: str = DIRECTIONAL  # the strands that the flags of reads with no strand tag stand for
    fragmentation: str = SHOTGUN
    odds_of_fixed_ends: float = 0.0  # their logarithm, by this library's own fragments
    cut_sites: str = ""  # of RRBS, as a `Digest` has them
    copies: float = 1.0  # with fixed ends and no UMIs: the reads of each molecule, if they are many
    targeted: bool = False  # a shotgun library that was captured
    saturated: bool = False  # one so deep that separate molecules often share their ends
    has_umis: bool = True  # or what look like them. If not, no name is searched for one.
    use_umis: bool = False
    # By read group, origin and distance.
    masks: Bools = field(default_factory=lambda: np.zeros((0, 0, 0), np.bool_))
    masked_ends: list[int] = field(default_factory=list)  # by origin: bases that all groups mask
    # By origin and distance, the share of calls that end repair filled in, in 256ths.
    end_repair: UInt8s = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    strand_tags: bool = True  # whether they are believed
    min_mapq: int = 10
    files_of_any_mapq: tuple[int, ...] = ()  # Bismark's, in a sample that has others too
    # For each number of CHH calls, how many retained ones show that a fragment escaped conversion.
    unconverted: Int64s = field(default_factory=lambda: np.zeros(0, np.int64))
    even_non_cpg: bool = False  # all contexts outside CpGs read alike, as if conversion had failed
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
    doubtful: tuple[str, ...] = ()  # the fields for which the library's own evidence is weak
    study: dict[str, Any] = field(default_factory=dict)  # the values to take for those
    warnings: tuple[str, ...] = ()

    def decide(
        self, name: str, value: Any, evidence: str, *, clear: bool = True
    ) -> "LibraryProfile":
        """Unless the evidence is `clear`, the study's answer goes before `value`."""
        if not clear and self.study.get(name, value) != value:
            value, evidence = self.study[name], f"{evidence}; {FOLLOWS}"
        doubtful = tuple(it for it in self.doubtful if it != name) + (() if clear else (name,))
        decided = {name: value, "evidence": self.evidence | {name: evidence}, "doubtful": doubtful}
        return replace(self, **decided)

    def warn(self, warning: str) -> "LibraryProfile":
        return replace(self, warnings=(*self.warnings, warning))

    def decisions(self) -> dict[str, dict[str, Any]]:
        """Each decision's `value` and `evidence`, as a summary stores them."""
        tables = {name: it for name, it in vars(self).items() if isinstance(it, np.ndarray)}
        values = vars(self) | {name: bool(table.any()) for name, table in tables.items()}
        return {name: {"value": values[name], "evidence": it} for name, it in self.evidence.items()}
