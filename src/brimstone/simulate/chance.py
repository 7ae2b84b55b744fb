"""Random streams. Each part of a simulation has its own, so changing one leaves the rest alone."""

import zlib

import numpy as np
from numpy.random import Generator

from brimstone.core.arrays import Float32s, Int64s


def stream(seed: int, *purpose: object) -> Generator:
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


def smooth_noise(offset: Int64s, reach: int, rng: Generator) -> Float32s:
    """Noise of variance 1 at sorted offsets, alike between those nearer than about `reach`."""
    if not offset.size:
        return np.zeros(0, np.float32)
    along = (offset - offset[0]) / reach + rng.random()
    knot = along.astype(np.int64)
    turn = (along - knot).astype(np.float32) * np.float32(np.pi / 2)
    heights = rng.standard_normal(knot[-1] + 2, np.float32)
    return heights[knot] * np.cos(turn) + heights[knot + 1] * np.sin(turn)
