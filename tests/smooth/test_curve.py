import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from scipy.optimize import minimize
from scipy.special import expit

from brimstone.smooth.curve import fit_curve
from brimstone.smooth.local import interpolate, place_vertices
from brimstone.smooth.settings import SmoothSettings


def sample(seed, sites=400, depth=6):
    rng = np.random.default_rng(seed)
    position = np.cumsum(rng.choice([2, 10, 60, 400], sites))
    level = np.where(np.arange(sites) // 50 % 2, 0.03, 0.9)
    coverage = rng.poisson(depth, sites)
    return position, rng.binomial(coverage, level), coverage


def slow_bandwidth(position, x, sites, half_width):
    return max(half_width, np.sort(np.abs(position - x))[sites - 1])


def slow_vertices(position, sites, half_width):
    def between(a, b):
        reach = min(slow_bandwidth(position, x, sites, half_width) for x in (a, b))
        middle = (a + b) / 2
        return [*between(a, middle), middle, *between(middle, b)] if b - a > 0.8 * reach else []

    return [position[0], *between(position[0], position[-1]), position[-1]]


def slow_fit(position, methylated, coverage, x, reach):
    """The logit at x and its standard error, from the definitions."""
    u = (position - x) / reach
    inside = np.abs(u) < 1
    n, u = coverage[inside], u[inside]
    y, w = np.clip(methylated[inside], 0.01, n - 0.01), (1 - np.abs(u) ** 3) ** 3
    design = np.vander(u, 3, increasing=True)
    fit = minimize(
        lambda b: w @ (n * np.logaddexp(0, design @ b) - y * (design @ b)),
        np.zeros(3),
        jac=lambda b: design.T @ (w * (n * expit(design @ b) - y)),
    ).x
    p, q = expit(design @ fit), expit(-design @ fit)
    inverse = np.linalg.inv(design.T * (w * n * p * q) @ design)
    squared = design.T * (w * w * n * p * q) @ design
    deviance = 2 * (y * np.log(y / (n * p)) + (n - y) * np.log((n - y) / (n * q)))
    dispersion = w @ deviance / (w.sum() - np.trace(inverse @ squared))
    return fit[0], np.sqrt(dispersion * (inverse @ squared @ inverse)[0, 0])


@pytest.mark.parametrize(("sites", "half_width"), [(70, 1000), (20, 50), (5, 3000)])
def test_vertices_and_fits_agree_with_the_definitions(sites, half_width):
    position, methylated, coverage = sample(sites)
    covered = [array[coverage > 0].astype(float) for array in (position, methylated, coverage)]
    vertex, bandwidth = place_vertices(covered[0], sites, float(half_width))
    assert vertex.tolist() == slow_vertices(covered[0], sites, half_width)
    assert bandwidth.tolist() == [slow_bandwidth(covered[0], x, sites, half_width) for x in vertex]

    settings = SmoothSettings(sites, half_width)
    curve = fit_curve(position, methylated, coverage, settings, errors=True)
    slow = [slow_fit(*covered, *window) for window in zip(vertex, bandwidth, strict=True)]
    logit, error = np.transpose(slow)
    known = ~np.isnan(curve.levels(vertex))
    assert known.mean() > 0.9
    np.testing.assert_allclose(curve.levels(vertex)[known], expit(logit)[known], atol=1e-3)
    np.testing.assert_allclose(curve.errors(vertex)[known], error[known], rtol=0.02)


def test_interpolation_is_hermite_inside_and_straight_outside():
    rng = np.random.default_rng(1)
    vertex, (value, slope) = np.array([0.0, 1, 4, 4.5]), rng.normal(size=(2, 4))
    inside = np.linspace(0, 4.5, 19)
    expected = CubicHermiteSpline(vertex, value, slope)(inside)
    np.testing.assert_allclose(interpolate(vertex, value, slope, inside), expected)
    outside = interpolate(vertex, value, slope, np.array([-2.0, 5.5]))
    np.testing.assert_allclose(outside, [value[0] - 2 * slope[0], value[3] + slope[3]])


@pytest.mark.parametrize("sites", [0, 1, 70])
def test_too_few_sites_give_no_level(sites):
    position, ones = np.arange(sites) * 50, np.ones(sites, np.uint32)
    curve = fit_curve(position, ones, ones, SmoothSettings())
    assert np.isnan(curve.levels(np.arange(10))).all()


def test_an_uncovered_site_gets_a_level_but_an_uncovered_stretch_does_not():
    position = np.arange(1000) * 40
    coverage = np.full(1000, 10)
    coverage[100], coverage[300:700], coverage[900:] = 0, 0, 0
    levels = fit_curve(position, coverage * 7 // 10, coverage, SmoothSettings()).levels(position)
    assert np.isnan(levels[[500, 999]]).all()
    assert not np.isnan(levels[:301]).any()
    np.testing.assert_allclose(levels[~np.isnan(levels)], 0.7)


def test_a_curve_is_read_in_any_order():
    position, methylated, coverage = sample(1)
    curve = fit_curve(position, methylated, coverage, SmoothSettings())
    order = np.random.default_rng(2).permutation(len(position))
    np.testing.assert_array_equal(curve.levels(position[order]), curve.levels(position)[order])


def test_no_window_spans_a_long_gap():
    position = np.r_[np.arange(100) * 5, 1200 + np.arange(100) * 5]
    coverage, methylated = np.full(200, 10), np.repeat([1, 9], 100)
    curve = fit_curve(position, methylated, coverage, SmoothSettings(smooth_gap=600))
    np.testing.assert_allclose(curve.levels(position), methylated / 10)


@pytest.mark.parametrize("depth", [1, 1_000_000])
def test_an_abrupt_step_between_extremes_converges(depth):
    position, coverage = np.arange(600) * 30, np.full(600, depth)
    methylated = np.repeat([0, depth], 300)
    levels = fit_curve(position, methylated, coverage, SmoothSettings()).levels(position)
    assert levels[:250].max() < 0.02
    assert levels[350:].min() > 0.98
    assert np.isfinite(levels).all()
