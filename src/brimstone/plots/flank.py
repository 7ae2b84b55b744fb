"""How far a view of a region reaches past its ends, in a figure and in the report."""

import numpy as np
from numpy.typing import ArrayLike

from brimstone.core.arrays import Int64s


def default_flank(length: ArrayLike) -> Int64s:
    return np.clip(length, 500, 100_000)
