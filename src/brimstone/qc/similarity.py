"""How alike the samples are, from their levels in tiles: correlation, distance and PCA."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.qc.survey import Tiles

FEWEST_SHARED_TILES = 20
PCA_TILES = 5000


class Components(NamedTuple):
    scores: Floats  # samples by 2
    explained: Floats  # each component's share of the variance


def correlations(tiles: Tiles) -> Floats:
    """Pearson's r for each two samples over the tiles that both cover; NaN where those are few."""
    covered, level = _covered_and_level(tiles)
    shared = _shared_tiles(covered)
    mean = level.T @ covered / shared
    variance = (level**2).T @ covered / shared - mean**2
    spread = np.sqrt(
        np.where(np.minimum(variance, variance.T) > 1e-12, variance * variance.T, np.nan)
    )
    return np.clip((level.T @ level / shared - mean * mean.T) / spread, -1, 1)


def distances(tiles: Tiles) -> tuple[Floats, Floats]:
    """Each two samples' mean squared difference, and how much of it binomial sampling explains."""
    covered, level = _covered_and_level(tiles)
    shared = _shared_tiles(covered)
    squares = (level**2).T @ covered
    noise = np.nan_to_num(tiles.sampling_variance()).T @ covered
    return (squares + squares.T - 2 * level.T @ level) / shared, (noise + noise.T) / shared


def principal_components(tiles: Tiles) -> Components | None:
    """The first two components of the tiles that vary most beyond sampling noise."""
    if len(tiles.level) < FEWEST_SHARED_TILES or tiles.level.shape[1] < 3:
        return None
    count = min(PCA_TILES, max(len(tiles.level) // 5, FEWEST_SHARED_TILES))
    level = tiles.most_variable(count).level.astype(float)
    centred = np.nan_to_num(level - np.nanmean(level, axis=1, keepdims=True))
    _, singular, directions = np.linalg.svd(centred, full_matrices=False)
    if singular[0] < 1e-6:
        return None
    scores = directions[:2].T * singular[:2] / np.sqrt(count)
    # A component's sign is arbitrary; fixing it gives the same picture on every machine.
    scores *= np.where(scores[0] > 0, -1, 1)
    return Components(scores, singular[:2] ** 2 / (singular**2).sum())


def _covered_and_level(tiles: Tiles) -> tuple[Floats, Floats]:
    return np.isfinite(tiles.level).astype(float), np.nan_to_num(tiles.level).astype(float)


def _shared_tiles(covered: Floats) -> Floats:
    shared = covered.T @ covered
    return np.where(shared >= FEWEST_SHARED_TILES, shared, np.nan)
