"""What local quadratic fits share: where to fit, the weights, the solver and the interpolation.

Like locfit (Loader 1999), which bsseq calls, we fit at the vertices of a binary tree whose cells
are narrower than their windows, and join the fits with cubics. Positions are sorted floats.
"""

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.core.kernels import inner_kernel, kernel

_WIDEST_CELL = 0.8  # in half-widths
_RIDGE = 1 + 1e-12  # keeps the equations solvable when nearly all weight is on two points

Triple = tuple[float, float, float]
Moments = tuple[float, float, float, float, float]  # sums of weight * u**k, for k from 0 to 4
NO_MOMENTS = (0.0, 0.0, 0.0, 0.0, 0.0)


@inner_kernel
def tricube(u: float) -> float:
    inner = 1 - abs(u) * u * u
    return inner * inner * inner


@inner_kernel
def add_moments(sums: Moments, weight: float, u: float) -> Moments:
    square = u * u
    return (
        sums[0] + weight,
        sums[1] + weight * u,
        sums[2] + weight * square,
        sums[3] + weight * u * square,
        sums[4] + weight * square * square,
    )


@inner_kernel
def add_basis(sums: Triple, weight: float, u: float) -> Triple:
    return sums[0] + weight, sums[1] + weight * u, sums[2] + weight * u * u


@inner_kernel
def quadratic(coefficients: Triple, u: float) -> float:
    return coefficients[0] + u * (coefficients[1] + u * coefficients[2])


@inner_kernel
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner_kernel
def solve_normal(moments: Moments, right: Triple) -> Triple:
    """Solve the normal equations of a weighted quadratic, by elimination."""
    m0, m1, m2, m3, m4 = moments
    first, second = m1 / m0, m2 / m0
    pivot, cross = m2 * _RIDGE - first * m1, m3 - first * m2
    third = cross / pivot
    rest = right[1] - first * right[0]
    b2 = (right[2] - second * right[0] - third * rest) / (m4 * _RIDGE - second * m2 - third * cross)
    b1 = rest / pivot - third * b2
    return right[0] / m0 - first * b1 - second * b2, b1, b2


@inner_kernel
def count_below(position: Floats, x: float) -> int:
    low, high = 0, len(position)
    while low < high:
        middle = (low + high) // 2
        if position[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


@inner_kernel
def _bandwidth(position: Floats, x: float, sites: int, half_width: float) -> float:
    """The distance from x to its `sites`-th nearest site, or `half_width` if that is more."""
    below = count_below(position, x)
    low, high = max(below - sites, 0), min(below, len(position) - sites)
    while low < high:  # The nearest sites are consecutive; look for the first.
        middle = (low + high) // 2
        if x - position[middle] > position[middle + sites] - x:
            low = middle + 1
        else:
            high = middle
    return max(half_width, x - position[low], position[low + sites - 1] - x)


@kernel
def place_vertices(position: Floats, sites: int, half_width: float) -> tuple[Floats, Floats]:
    """The tree's vertices in order, and the half-width of the window at each."""
    first, last = position[0], position[-1]
    placed = [(first, _bandwidth(position, first, sites, half_width))]
    waiting = [(last, _bandwidth(position, last, sites, half_width))]
    while waiting:
        (left, left_reach), (right, right_reach) = placed[-1], waiting[-1]
        if (right - left) / min(left_reach, right_reach) > _WIDEST_CELL:
            middle = (left + right) / 2
            waiting.append((middle, _bandwidth(position, middle, sites, half_width)))
        else:
            placed.append(waiting.pop())
    vertex, bandwidth = np.empty(len(placed)), np.empty(len(placed))
    for i in range(len(placed)):
        vertex[i], bandwidth[i] = placed[i]
    return vertex, bandwidth


@kernel
def interpolate(vertex: Floats, value: Floats, slope: Floats, at: Floats) -> Floats:
    """The cubic Hermite curve through the vertices, continued straight beyond the outermost."""
    result = np.empty(len(at))
    cell = 0
    for i in range(len(at)):
        x = min(max(at[i], vertex[0]), vertex[-1])
        while vertex[cell + 1] < x:
            cell += 1
        width = vertex[cell + 1] - vertex[cell]
        s = (x - vertex[cell]) / width
        rise = s * s * (3 - 2 * s) * (value[cell + 1] - value[cell])
        bend = width * s * (1 - s) * ((1 - s) * slope[cell] - s * slope[cell + 1])
        beyond = (at[i] - x) * (slope[0] if at[i] < x else slope[-1])
        result[i] = value[cell] + rise + bend + beyond
    return result
