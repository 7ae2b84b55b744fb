"""Leaves out fragments that escaped conversion."""

from collections.abc import Callable

import numpy as np

from brimstone.call.decode.fragments import drop_fragments
from brimstone.call.fates import KEPT, UNCONVERTED
from brimstone.call.fragment_calls import NO_MATE, FragmentCalls, Fragments, Table
from brimstone.call.site_counts import METHYLATED
from brimstone.core.arrays import Bools, Floats, Int32s, Int64s, UInt8s, UInt32s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.contexts import CHG, CHH, TOP

ListCalls = Callable[[Fragments, Bools, tuple[int, ...]], FragmentCalls]

FEWEST_RETAINED, MOST_CALLS = 3, 200  # A fragment with more calls is judged in proportion.
_C, _G = 2, 4  # in a record's SEQ


def drop_over_limit(most: int, fragments: Fragments, list_calls: ListCalls) -> None:
    """Those with over so many methylated calls outside CpGs."""
    rows = fragments.rows
    calls = list_calls(fragments, rows["fate"] == KEPT, (CHG, CHH)).calls
    retained = by_fragment(rows, calls["read"], calls["usable"] & (calls["state"] == METHYLATED))
    drop_fragments(rows, np.flatnonzero(retained > most), UNCONVERTED)


def drop_escaped(limits: Int64s, fragments: Fragments, list_calls: ListCalls) -> None:
    """Those that retain `limits[n]` or more of their `n` CHH calls."""
    rows, unconverted = fragments.rows, np.zeros(fragments.rows.size, np.int32)
    _count_unconverted(fragments.reads.data, rows, unconverted)  # Calls cost twenty times as much.
    unconverted += np.where(rows["mate"] != NO_MATE, unconverted[rows["mate"]], 0)
    suspects = (unconverted >= FEWEST_RETAINED) & (rows["fate"] == KEPT)
    calls = list_calls(fragments, suspects, (CHH,)).calls
    calls = calls[calls["fate"] == KEPT]
    total = by_fragment(rows, calls["read"], None)
    retained = by_fragment(rows, calls["read"], calls["state"] == METHYLATED)
    judged = np.minimum(total, MOST_CALLS)
    escaped = (retained * judged >= limits[judged] * total) & (total > 0)
    drop_fragments(rows, np.flatnonzero(escaped), UNCONVERTED)


def by_fragment(rows: Table, read: UInt32s, weights: Bools | Floats | None) -> np.ndarray:
    """The sum over each fragment's calls, at the row of its first mate."""
    row = np.arange(rows.size)
    first = np.where(rows["mate"] == NO_MATE, row, np.minimum(row, rows["mate"]))
    return np.bincount(first[read], weights, rows.size)


@lean_kernel
def _count_unconverted(data: UInt8s, rows: Table, counts: Int32s) -> None:
    """Each read's Cs, or Gs on the bottom strand, that are not in a CG of the read."""
    for row, read in enumerate(rows):
        if read["fate"] != KEPT:
            continue
        pairs = data[read["sequence"] : read["sequence"] + (read["length"] + 1) // 2]
        following, letter, count = pairs[1:], _C if read["strand"] == TOP else _G, 0
        for at in range(len(pairs)):
            count += (pairs[at] >> 4 == letter) + (pairs[at] & 15 == letter)
            count -= pairs[at] == _C << 4 | _G
        for at in range(len(following)):
            count -= (pairs[at] & 15 == _C) & (following[at] >> 4 == _G)
        counts[row] = count
