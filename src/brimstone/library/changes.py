"""Tells a chemistry from which of the reference's cytosines read as T.

Bisulfite changes nearly every CHH. TAPS changes CpGs more than CHH, and on one strand of a read
only, where variants would show on both. Untreated DNA changes neither.
"""

from math import sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.library.chemistries import BISULFITE, CHEMISTRY_LABELS, CONVERT_UNMETHYLATED, TAPS
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, PBAT

UNTREATED, TOO_FEW = "untreated", "too few"
_FEWEST_CALLS = 300
_LEAST_CONVERSION, _SURELY_BISULFITE = 0.2, 0.5  # of CHH
# Variants and damage change fewer CpGs than this on one strand, and than this on the two together.
_BACKGROUND, _BACKGROUND_OF_BOTH = 0.04, 0.2
_STANDARD_ERRORS = 4


class Changes(NamedTuple):
    """Read bases on cytosines, by CpG or CHH, by presumed or opposite strand, and as C or T."""

    bases: Int64s

    def shares(self, in_cpg: bool) -> tuple[float, float]:
        bases = self.bases[0 if in_cpg else 1]
        own, opposite = (bases[:, 1] / np.maximum(bases.sum(axis=1), 1)).tolist()
        return own, opposite

    @property
    def doubt(self) -> float:
        """How far chance may move the difference of the CpGs' two shares."""
        calls = max(int(self.bases[0].sum()), 1)
        return _STANDARD_ERRORS * sqrt(2 * sum(self.shares(True)) / calls)

    @property
    def verdict(self) -> str:
        (own, opposite), chh = self.shares(True), sum(self.shares(False))
        excess = own + opposite - chh
        one_sided = min(abs(own - opposite), excess) > max(_BACKGROUND, self.doubt)
        if chh < _SURELY_BISULFITE and (one_sided or excess > _BACKGROUND_OF_BOTH + self.doubt):
            return TAPS
        if self.bases[1].sum() < 2 * _FEWEST_CALLS:
            return TOO_FEW
        return BISULFITE if chh >= _LEAST_CONVERSION else UNTREATED

    @property
    def orientation(self) -> str:
        """Of a library in which only methylated cytosines change."""
        own, opposite = self.shares(True)
        if min(own, opposite) > _BACKGROUND + self.doubt / 2:
            return NON_DIRECTIONAL
        return PBAT if opposite - own > self.doubt else DIRECTIONAL

    def __str__(self) -> str:
        cpg, chh = (min(sum(self.shares(it)), 1) for it in (True, False))
        return f"{cpg:.1%} of CpG and {chh:.1%} of CHH cytosines read as T"


def check_chemistry(chemistry: str, changes: Changes, source: Path) -> None:
    """Refuse reads that would give inverted levels."""
    if (seen := changes.verdict) == (TAPS if chemistry in CONVERT_UNMETHYLATED else BISULFITE):
        raise InputError(
            source,
            f"these are not {CHEMISTRY_LABELS[chemistry]} reads: {changes}, as in "
            f"{CHEMISTRY_LABELS[seen]} libraries",
            "Leave out --chemistry, or check that this is the right file.",
        )
