"""The local correction: a robust smooth of t, which is the part that blocks add to it."""

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import inner_kernel, kernel
from brimstone.smooth.local import (
    NO_MOMENTS,
    Triple,
    add_basis,
    add_moments,
    count_below,
    dot,
    interpolate,
    place_vertices,
    quadratic,
    solve_normal,
    tricube,
)

HALF_WIDTH = 25_000.0
GRID_STEP = 2000.0
HUBER_LIMIT = 2.0  # in units of t
_MOST_ROUNDS = 500
_SETTLED = 1e-5


def slow_component(position: Int64s, statistic: Floats) -> Floats:
    """What to take from t at each site of a cluster. Short clusters are left as they are."""
    at, known = position.astype(float), ~np.isnan(statistic)
    if not known.any() or np.ptp(at[known]) <= HALF_WIDTH:
        return np.zeros(len(at))
    grid = np.arange(at[0], at[-1] + 1, GRID_STEP)
    values = np.interp(grid, at[known], statistic[known], left=np.nan, right=np.nan)
    grid, values = grid[~np.isnan(values)], values[~np.isnan(values)]
    vertex, _ = place_vertices(grid, 1, HALF_WIDTH)
    level, slope = fit_robustly(grid, values, vertex)
    return interpolate(vertex, level, slope, at)


@inner_kernel
def _reweighted(grid: Floats, values: Floats, vertex: float, fit: Triple, limit: float) -> Triple:
    """The weighted quadratic, in which points further than `limit` from `fit` count for less."""
    moments, sums = NO_MOMENTS, (0.0, 0.0, 0.0)
    for k in range(len(grid)):
        u = (grid[k] - vertex) / HALF_WIDTH
        residual = abs(values[k] - quadratic(fit, u))
        weight = tricube(u) * (limit / residual if residual > limit else 1.0)
        moments = add_moments(moments, weight, u)
        sums = add_basis(sums, weight * values[k], u)
    return solve_normal(moments, sums)


@kernel
def fit_robustly(grid: Floats, values: Floats, vertex: Floats) -> tuple[Floats, Floats]:
    """The value and the slope at each vertex of the local quadratic with the least Huber loss."""
    level, slope = np.empty(len(vertex)), np.empty(len(vertex))
    for v in range(len(vertex)):
        first = count_below(grid, vertex[v] - HALF_WIDTH)
        stop = count_below(grid, vertex[v] + HALF_WIDTH)
        fit = (0.0, 0.0, 0.0)
        for number in range(_MOST_ROUNDS):
            limit = HUBER_LIMIT if number else np.inf
            better = _reweighted(grid[first:stop], values[first:stop], vertex[v], fit, limit)
            move = (better[0] - fit[0], better[1] - fit[1], better[2] - fit[2])
            fit = better
            if dot(move, move) < _SETTLED**2:
                break
        level[v], slope[v] = fit[0], fit[1] / HALF_WIDTH
    return level, slope
