"""Each kernel against a slow twin written from its definition."""

from itertools import product

import numpy as np
import pytest

from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.hmm import Chain, Tallies, fit_chain, make_track, propose
from brimstone.dmr.hmm.noise import FAR_REACH, NEAR_REACH, READ_REACH, Noise
from brimstone.dmr.hmm.regression import Contrast, regress, residuals
from brimstone.dmr.hmm.stretch import Stretch


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("strata", [[0] * 8, [0, 1, 2, 3] * 2])
def test_regression_agrees_with_matrix_algebra(strata, columns):
    rng = np.random.default_rng(1)
    contrast = Contrast(np.array(strata), rng.normal(size=(columns, 8)), np.repeat([0, 1], 4))
    values, weights = rng.normal(size=(20, 8)), rng.uniform(0.5, 5, (20, 8))
    weights[10:, 5] = 0
    fit, (scaled, free) = regress(values, weights, contrast), residuals(values, weights, contrast)
    x = np.column_stack([np.eye(max(strata) + 1)[strata], contrast.columns.T])
    for row, (y, w) in enumerate(zip(values, weights, strict=True)):
        inverse = np.linalg.inv(x.T * w @ x)
        beta = inverse @ (x.T * w @ y)
        left = y - x @ beta
        df, volume = (w > 0).sum() - len(beta), -np.linalg.slogdet(inverse)[1]
        expected = [beta[-1], 1 / inverse[-1, -1], w @ left**2, df, volume]
        assert [column[row] for column in fit] == pytest.approx(expected)
        assert free[row] == pytest.approx((w > 0) * (1 - np.diag(x @ inverse @ x.T) * w), abs=1e-6)
        assert scaled[row] * np.sqrt(free[row]) == pytest.approx((free[row] > 0) * left, abs=1e-3)


def test_random_intercepts_agree_with_generalised_least_squares():
    rng, clusters = np.random.default_rng(1), np.array([0, 0, 0, 1, 1, 2, 3, 3])
    x = np.column_stack([np.ones(8), rng.normal(size=8)])
    values, weights = rng.normal(size=(5, 8)), rng.uniform(0.5, 5, (5, 8))
    shared = rng.uniform(0, 2, (5, 4))
    fit = regress(values, weights, Contrast(clusters, x.T, clusters // 2, True), shared)
    for row, (y, w) in enumerate(zip(values, weights, strict=True)):
        covariance = np.diag(1 / w) + (clusters[:, None] == clusters) * shared[row, clusters]
        precision = np.linalg.inv(covariance)
        inverse = np.linalg.inv(x.T @ precision @ x)
        beta = inverse @ x.T @ precision @ y
        left, volume = y - x @ beta, np.linalg.det(covariance * w) / np.linalg.det(inverse)
        expected = [beta[-1], 1 / inverse[-1, -1], left @ precision @ left, 6, np.log(volume)]
        assert [column[row] for column in fit] == pytest.approx(expected)


def test_a_row_that_one_group_lacks_says_nothing():
    contrast = Contrast(np.zeros(4, int), np.array([[0.0, 0, 1, 1]]), np.array([0, 0, 1, 1]))
    fit = regress(np.array([[0.2, 0.4, 0, 0]]), np.array([[3.0, 5, 0, 0]]), contrast)
    assert (fit.estimate[0], fit.information[0]) == (0, 0)


def test_a_regions_variance_is_the_sum_over_all_pairs_of_sites():
    rng = np.random.default_rng(2)
    position, coverage = np.cumsum(rng.integers(2, 200, 30)), rng.poisson(3, (30, 6))
    level = rng.binomial(coverage, 0.6) / np.maximum(coverage, 1)
    stretch = Stretch(("1",), position, np.ones(30, bool), coverage.astype(float), level)
    noise = Noise(
        rng.uniform(0.5, 2, 6),
        shared_reads=0.3,
        bursts=0.5,
        site=0.02,
        near=0.03,
        far=0.01,
        linkage=np.array([0.2, 0] * 3),
    )
    weights, runs = noise.weights(stretch), Runs(np.array([0, 12]), np.array([20, 30]))
    summary = noise.summarise(stretch, stretch.level, weights, runs)
    for (run, rows), j in product(enumerate(map(slice, *runs)), range(6)):
        share = weights[rows, j] / weights[rows, j].sum()
        apart = abs(position[rows, None] - position[rows])
        spread, same = stretch.spread[rows], np.eye(len(share))
        by_reads = share * np.sqrt(spread / np.maximum(coverage[rows, j], 1))
        by_nature = share * np.sqrt(noise.scales[j] * spread * np.sqrt(4 * spread))
        in_bursts = np.minimum(0.02 / stretch.pooled[rows].clip(1e-9), 1)
        shared = 0.3 + 0.5 * np.sqrt(np.outer(in_bursts, in_bursts))
        linked = noise.linkage[j] * np.exp(-apart / FAR_REACH)
        reads = np.where(same, 1, shared * np.exp(-apart / READ_REACH) + linked)
        nature = (
            0.02 * same + 0.03 * np.exp(-apart / NEAR_REACH) + 0.01 * np.exp(-apart / FAR_REACH)
        )
        variance = by_reads @ reads @ by_reads + by_nature @ nature @ by_nature
        assert summary.value[run, j] == pytest.approx(share @ stretch.level[rows, j])
        assert 1 / summary.precision[run, j] == pytest.approx(variance)


def test_posteriors_agree_with_a_sum_over_every_path():
    rng = np.random.default_rng(3)
    chain = Chain.start([(0, 2000), (0.3, 300)], least=0.1)
    gain = rng.normal(0, 0.3, 6)
    track = make_track(np.cumsum(rng.integers(2, 400, 6)), gain, gain + 0.1, np.full(6, 0.03))
    expected, draws = np.zeros((6, 3)), 0.0
    for path in product(range(3), repeat=6):
        chance, fresh = 1.0, 0.0
        for t, state in enumerate(path):
            keep = chain.keeps[track.gaps[t], path[t - 1]] if t else 0
            drawn = (1 - keep) * chain.entry[state]
            step = drawn + keep * (state == path[t - 1])
            chance *= (
                step * chain.emissions[(track.losses if state == 2 else track.gains)[t], state]
            )
            fresh += drawn / step if t else 0
        expected[range(6), path] += chance
        draws += chance * fresh
    tallies = Tallies.empty(3, len(chain.emissions))
    assert chain.posteriors(track, tallies) == pytest.approx(expected / expected[0].sum())
    assert tallies.entered.sum() == pytest.approx(draws / expected[0].sum())
    assert tallies.left.sum() == pytest.approx(tallies.entered.sum())


def test_the_chain_learns_which_effects_occur_and_how_long_they_last():
    rng = np.random.default_rng(4)
    effect = np.tile(np.repeat([0, -0.4], [360, 40]), 50)  # 4 kb in each 40 kb
    seen = effect + rng.normal(0, 0.1, effect.size)
    track = make_track(100 * np.arange(effect.size), seen, seen, np.full(effect.size, 0.01))
    chain = fit_chain(Chain.start([(0, 20_000), (0.4, 500)], least=0.1), track)
    assert chain.entry[2] > 10 * chain.entry[1]
    assert 2000 < chain.memory[2] < 6000


def test_runs_bridge_doubt_but_not_breaks():
    gain = np.array([0, 0.9, 0.2, 0.9, 0.9, 0.9, 0.2, 0, 0.9, 0])
    runs, signs = propose(np.array([0, 0.3]), np.column_stack([1 - gain, gain]), np.arange(10) == 4)
    assert (runs.first.tolist(), runs.stop.tolist(), signs.tolist()) == ([1, 4], [4, 6], [1, 1])
