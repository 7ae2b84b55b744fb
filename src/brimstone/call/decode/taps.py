"""The decoder for TAPS and 5-base reads, in which a methylated C reads as T.

An unmethylated read is not changed at all, so no read may be lost for showing no strand.
"""

import numpy as np

from brimstone.call.decode.conversion import BISULFITE_STATES, ConversionDecoder
from brimstone.call.decode.sites import find_covered
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import NO_MATE, Fragments, Sites, Table
from brimstone.call.site_counts import METHYLATED, UNMETHYLATED
from brimstone.core.arrays import Bools, Int8s
from brimstone.genome.bases import C, T
from brimstone.genome.contexts import BOTTOM, CG, TOP
from brimstone.library.kinds import NON_DIRECTIONAL, PBAT

_LEAST_QUALITY = 13
TAPS_STATES = BISULFITE_STATES.copy()
TAPS_STATES[[C, T]] = UNMETHYLATED, METHYLATED


class TapsDecoder(ConversionDecoder):
    def __init__(self, flags: str) -> None:
        super().__init__(TAPS_STATES, flags)

    def find_strands(self, fragments: Fragments) -> None:
        rows = fragments.rows
        strands = presumed_strands(rows) * (-1 if self.flags == PBAT else 1)
        if self.flags == NON_DIRECTIONAL:
            # A fragment with no change is unmethylated, whichever strand it is of.
            sites, calls = sure_bases(fragments, rows["fate"] == KEPT, (CG,))
            changed = calls[calls["base"] == T]
            lean = np.bincount(changed["read"], sites.strand[changed["site"]], rows.size)
            lean = lean + np.where(rows["mate"] == NO_MATE, 0, lean[rows["mate"]])
            strands = np.where(lean == 0, strands, np.sign(lean))
        rows["strand"], rows["lean"] = strands, 0


def presumed_strands(rows: Table) -> Int8s:
    """By a read's tag, or else by its flags, as if the library were directional."""
    by_flags = np.where(rows["forward"] != rows["second"], TOP, BOTTOM).astype(np.int8)
    return np.where(rows["strand"] == 0, by_flags, rows["strand"])


def sure_bases(
    fragments: Fragments, chosen: Bools, contexts: tuple[int, ...]
) -> tuple[Sites, Table]:
    """The chosen reads' good bases on the cytosines of both strands."""
    coverage = find_covered(fragments, chosen, contexts)
    calls = ConversionDecoder(TAPS_STATES, NON_DIRECTIONAL).list_calls(fragments, coverage, True)
    return coverage.sites, calls[calls["quality"] >= _LEAST_QUALITY]
