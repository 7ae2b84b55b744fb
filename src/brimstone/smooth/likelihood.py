"""BSmooth's local binomial fit (Hansen 2012): a quadratic in the logit, with tricube weights.

Every site here is covered, and its methylated count is kept off 0 and the coverage.
"""

import math

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.core.kernels import inner_kernel, kernel
from brimstone.smooth.local import (
    NO_MOMENTS,
    Triple,
    add_basis,
    add_moments,
    count_below,
    dot,
    quadratic,
    solve_normal,
    tricube,
)

_MOST_STEPS = 100
_LEAST_GAIN = 1e-6  # in log likelihood, for each read of the window
# A Newton step that moves no site's logit by more than this always raises the likelihood.
_SAFE_MOVE = 1.75


@inner_kernel
def _level(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@inner_kernel
def _step_length(step: Triple, low: float, high: float) -> float:
    """The share of a Newton step that is sure to help, with sites from u = `low` to `high`.

    The bound is that of Bach (2010), and spares computing the likelihood.
    """
    turn = min(max(-step[1] / (2 * step[2]), low), high) if step[2] else low
    move = max(abs(quadratic(step, low)), abs(quadratic(step, turn)), abs(quadratic(step, high)))
    return 1.0 if move <= _SAFE_MOVE else max(_SAFE_MOVE, math.log1p(move)) / move


@inner_kernel
def _maximise(u: Floats, methylated: Floats, coverage: Floats) -> Triple:
    """The best quadratic for one window, whose counts have been multiplied by their weights."""
    hits = reads = 0.0
    for k in range(len(u)):
        hits += methylated[k]
        reads += coverage[k]
    fit = (math.log(hits / (reads - hits)), 0.0, 0.0)
    for number in range(_MOST_STEPS):
        information, gradient = NO_MOMENTS, (0.0, 0.0, 0.0)
        for k in range(len(u)):
            level = _level(quadratic(fit, u[k])) if number else hits / reads
            information = add_moments(information, coverage[k] * level * (1 - level), u[k])
            gradient = add_basis(gradient, methylated[k] - coverage[k] * level, u[k])
        step = solve_normal(information, gradient)
        gain = dot(step, gradient) / 2
        if not 0 < gain < math.inf:
            break
        share = _step_length(step, u[0], u[-1])
        fit = (fit[0] + share * step[0], fit[1] + share * step[1], fit[2] + share * step[2])
        if gain < _LEAST_GAIN * reads:
            break
    return fit


@kernel
def fit_vertices(
    position: Floats, methylated: Floats, coverage: Floats, vertex: Floats, bandwidth: Floats
) -> Floats:
    """The three coefficients (rows) at each vertex, with distance in units of its bandwidth."""
    fits = np.empty((3, len(vertex)))
    u, hits, reads = np.empty(len(position)), np.empty(len(position)), np.empty(len(position))
    for v in range(len(vertex)):
        first = count_below(position, vertex[v] - bandwidth[v])
        size = count_below(position, vertex[v] + bandwidth[v]) - first
        for k in range(size):
            u[k] = (position[first + k] - vertex[v]) / bandwidth[v]
            weight = tricube(u[k])
            hits[k], reads[k] = weight * methylated[first + k], weight * coverage[first + k]
        fits[0, v], fits[1, v], fits[2, v] = _maximise(u[:size], hits[:size], reads[:size])
    return fits


@inner_kernel
def _deviance(methylated: float, coverage: float, logit: float) -> float:
    share = methylated / coverage
    best = methylated * math.log(share) + (coverage - methylated) * math.log1p(-share)
    log_total = max(logit, 0.0) + math.log1p(math.exp(-abs(logit)))
    return 2 * (best - methylated * logit + coverage * log_total)


@kernel
def spread_at_vertices(
    position: Floats,
    methylated: Floats,
    coverage: Floats,
    vertex: Floats,
    bandwidth: Floats,
    fits: Floats,
) -> Floats:
    """Four rows: the logit's binomial error, its slope per base, the deviance and its df."""
    spread = np.empty((4, len(vertex)))
    for v in range(len(vertex)):
        fit = (fits[0, v], fits[1, v], fits[2, v])
        information = squared = NO_MOMENTS  # with each weight, and with its square
        deviance = weights = 0.0
        first = count_below(position, vertex[v] - bandwidth[v])
        for k in range(first, count_below(position, vertex[v] + bandwidth[v])):
            u = (position[k] - vertex[v]) / bandwidth[v]
            weight, logit = tricube(u), quadratic(fit, u)
            level = _level(logit)
            variance = coverage[k] * level * (1 - level)
            information = add_moments(information, weight * variance, u)
            squared = add_moments(squared, weight * weight * variance, u)
            deviance += weight * _deviance(methylated[k], coverage[k], logit)
            weights += weight
        # The columns of inverse(information) @ squared, and the first of the inverse itself.
        a = solve_normal(information, squared[0:3])
        b = solve_normal(information, squared[1:4])
        c = solve_normal(information, squared[2:5])
        inverse = solve_normal(information, (1.0, 0.0, 0.0))
        error = math.sqrt(dot((a[0], b[0], c[0]), inverse))
        spread[0, v] = error
        spread[1, v] = dot((a[1], b[1], c[1]), inverse) / error / bandwidth[v]
        spread[2, v] = deviance
        spread[3, v] = weights - (a[0] + b[1] + c[2])
    return spread
