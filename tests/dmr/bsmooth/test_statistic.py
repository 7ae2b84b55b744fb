from itertools import pairwise

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import huber

from brimstone.dmr.bsmooth import quantiles
from brimstone.dmr.bsmooth.correction import fit_robustly, slow_component
from brimstone.dmr.bsmooth.model import Model, fit_sites
from brimstone.dmr.bsmooth.permutations import Front, family_wise_rates, relabel
from brimstone.dmr.bsmooth.runs import find_regions
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.bsmooth.statistic import Statistics, smooth_sd


def model_of(groups, pairs=None, varies=None):
    groups = np.array(groups)
    tested = (groups[:, None] == np.unique(groups)[1:]).astype(float)
    nuisance = np.ones((len(groups), 1)) if pairs is None else np.eye(max(pairs) + 1)[pairs]
    return Model(tested, nuisance, np.ones(len(groups), bool) if varies is None else varies)


@pytest.fixture
def levels():
    return np.random.default_rng(1).random((6, 30), np.float32)


def ratio(levels, model):
    fits = fit_sites(levels, model)
    return fits.signal / fits.sd


def test_one_model_gives_each_classical_test(levels):
    y = levels.astype(float)
    unequal, single = model_of([0, 0, 1, 1, 1, 1]), model_of([0, 0, 0, 0, 0, 1])
    paired = model_of([0, 0, 0, 1, 1, 1], pairs=[0, 1, 2, 2, 1, 0])
    controls = model_of([0, 0, 0, 0, 1, 1], varies=np.arange(6) < 4)
    by_controls = (y[4:].mean(0) - y[:4].mean(0)) / y[:4].std(0, ddof=1) / np.sqrt(1 / 4 + 1 / 2)
    assert ratio(levels, unequal) == pytest.approx(stats.ttest_ind(y[2:], y[:2]).statistic)
    assert ratio(levels, single) == pytest.approx(stats.ttest_ind(y[5:], y[:5]).statistic)
    assert ratio(levels, paired) == pytest.approx(stats.ttest_rel(y[:2:-1], y[:3]).statistic)
    assert ratio(levels, controls) == pytest.approx(by_controls)
    three = ratio(levels, model_of([0, 0, 1, 1, 2, 2])) ** 2
    assert three == pytest.approx(stats.f_oneway(y[:2], y[2:4], y[4:]).statistic)


def test_a_missing_level_leaves_that_sample_out(levels):
    y = levels.astype(float)
    levels[0, [3, 9]] = levels[3:, 5] = np.nan
    t = ratio(levels, model_of([0, 0, 0, 1, 1, 1]))
    assert t[[3, 9]] == pytest.approx(stats.ttest_ind(y[3:], y[1:3]).statistic[[3, 9]])
    assert np.flatnonzero(np.isnan(t)).tolist() == [5]


@pytest.mark.parametrize("sites", [1, 5, 101])
def test_sds_are_floored_padded_and_averaged(sites):
    sd = np.random.default_rng(2).random(60)
    sd[7] = np.nan
    floor, padding = np.nanquantile(sd, 0.75), [np.nanmedian(sd)] * (sites // 2)
    padded = padding + [value if value > floor else floor for value in sd] + padding
    expected = [np.mean(padded[at : at + sites]) for at in range(60)]
    assert smooth_sd(sd, 0.75, sites) == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 2, 3001])
@pytest.mark.parametrize("decimals", [0, 6])
def test_quantiles_of_a_file_are_exact(size, decimals, tmp_path, monkeypatch):
    values = np.random.default_rng(size).standard_t(2, size).round(decimals).astype(np.float32)
    values.tofile(tmp_path / "values")
    monkeypatch.setattr(quantiles, "_CHUNK_BYTES", 4000)
    shares = [0, 0.0251, 0.5, 0.9753, 1]
    found = [quantiles.file_quantile(tmp_path / "values", share) for share in shares]
    assert found == np.quantile(values, shares).tolist()


def test_the_robust_fit_minimises_huber_loss():
    grid = np.arange(60) * 2000.0
    values = np.random.default_rng(3).standard_t(2, 60) * 2 + grid / 20_000
    vertex = np.array([0, 33_333.0, 90_000])
    for x, level, slope in zip(vertex, *fit_robustly(grid, values, vertex), strict=True):
        u = (grid - x) / 25_000
        weight = np.maximum(1 - np.abs(u) ** 3, 0) ** 3

        def loss(b, u=u, weight=weight):
            return weight @ huber(2, values - np.polyval(b, u))

        assert [slope * 25_000, level] == pytest.approx(minimize(loss, [0, 0, 0]).x[1:], abs=1e-3)


def test_the_correction_removes_a_block_but_keeps_a_peak():
    position = np.arange(3000) * 100
    t = np.full(3000, 5.0)
    t[1500:1510] += 8
    t[:30] = np.nan
    corrected = t - slow_component(position, t)
    assert corrected[1505] > 7
    assert np.abs(corrected[30:1000]).max() < 1e-6
    assert not slow_component(position[:250], t[:250]).any()


def test_runs_agree_with_the_definition():
    rng = np.random.default_rng(4)
    position = np.cumsum(rng.choice([20, 300, 301], 3000, p=[0.6, 0.3, 0.1]))
    t = np.repeat(rng.choice([-3, -2, 0, 3, 4, np.nan], 1500), 2)
    effect = t * rng.uniform(0, 0.08, 3000)
    label = [1 if value >= 3 else -1 if value <= -2 else 0 for value in t]
    cuts = [
        j for j in range(1, 3000) if label[j] != label[j - 1] or position[j] - position[j - 1] > 300
    ]
    expected = [
        (a, b)
        for a, b in pairwise([0, *cuts, 3000])
        if label[a] and b - a >= 3 and abs(effect[a:b].mean()) >= 0.1
        if (position[b - 1] - position[a] + 1) / (b - a) <= 150
    ]
    statistics = Statistics(effect[None], t, t, t)
    runs, _, area, _ = find_regions(position, statistics, (-2, 3), BSmoothSettings(max_spacing=150))
    assert len(expected) > 20
    assert list(zip(*runs, strict=True)) == expected
    assert area == pytest.approx([t[a:b].sum() for a, b in expected])


@pytest.mark.parametrize(
    ("groups", "pairs", "symmetric", "count"),
    [
        ([0, 0, 0, 1, 1, 1], None, True, 9),
        ([0, 0, 0, 1, 1, 1], None, False, 18),
        ([0, 0, 1, 1, 1], None, True, 9),
        ([0, 0, 1, 1, 2, 2], None, True, 14),
        ([0, 1] * 4, [0, 0, 1, 1, 2, 2, 3, 3], True, 7),
        ([0, 1] * 20, None, True, 30),
    ],
)
def test_relabellings_are_distinct_and_keep_pairs(groups, pairs, symmetric, count):
    model = model_of(groups, pairs)
    others = relabel(model, 30, symmetric)
    assert len(others) == len({other.tested.tobytes() for other in others}) == count
    for other in others:
        assert (model.nuisance.T @ other.tested == model.nuisance.T @ model.tested).all()


def test_family_wise_rates_agree_with_the_definition():
    rng = np.random.default_rng(5)
    nulls = [(rng.integers(0, 30, n).astype(float), rng.integers(1, 30, n)) for n in (0, 3, 9, 40)]
    fronts = [Front.join([Front.of(a[:2], n[:2]), Front.of(a[2:], n[2:])]) for a, n in nulls]
    score, size = rng.integers(0, 30, 200).astype(float), rng.integers(1, 30, 200)
    expected = [
        np.mean([((a >= own) & (n >= sites)).any() for a, n in nulls])
        for own, sites in zip(score, size, strict=True)
    ]
    assert family_wise_rates(score, size, fronts).tolist() == expected
