"""Leaves out fragments that escaped conversion."""

import numpy as np

from brimstone.call.decode.fragments import drop_fragments
from brimstone.call.fates import UNCONVERTED
from brimstone.call.fragment_calls import NO_MATE, FragmentCalls
from brimstone.call.site_counts import METHYLATED


def drop_unconverted(most: int, non_cpg: FragmentCalls) -> None:
    rows, calls = non_cpg.rows, non_cpg.calls
    retained = calls["read"][calls["usable"] & (calls["state"] == METHYLATED)]
    by_read = np.bincount(retained, minlength=rows.size)
    by_fragment = by_read + np.where(rows["mate"] != NO_MATE, by_read[rows["mate"]], 0)
    drop_fragments(rows, np.flatnonzero(by_fragment > most), UNCONVERTED)
