"""Lister's rule for regions: runs of bins that each hold enough significant sites."""

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.kernels import kernel

_STEPS_IN_A_BIN = 10


@kernel
def find_dense_runs(
    position: Int64s, width: int, needed: int, min_sites: int, min_width: int
) -> Int64s:
    """The regions among significant sites, each as its first row and the row after its last.

    A bin of `width` bases slides along until it holds `needed` sites, and whole bins are added
    while each holds as many.
    """
    runs = np.empty((len(position), 2), np.int64)
    step = max(width // _STEPS_IN_A_BIN, 1)
    found = first = start = 0
    while first + needed <= len(position):
        # Jump to the first start on the grid whose bin reaches the site that would fill it.
        start = max(start, (position[first + needed - 1] - width) // step * step + step)
        if position[first] < start:
            first += 1
            continue
        stop, end = first, start
        while stop + needed <= len(position) and position[stop + needed - 1] < end + width:
            end += width
            while stop < len(position) and position[stop] < end:
                stop += 1
        if stop - first >= min_sites and position[stop - 1] - position[first] >= min_width - 1:
            runs[found, 0], runs[found, 1] = first, stop
            found += 1
            first, start = stop, -(-end // step) * step
        else:
            start += step
    return runs[:found]
