from itertools import product

import numpy as np
import pytest
from scipy.stats import fisher_exact
from scipy.stats.contingency import odds_ratio

from brimstone.dmr.fisher.bins import find_dense_runs
from brimstone.dmr.fisher.exact import exact_pvalues, log2_odds_ratios

# The case's methylated and unmethylated reads, then the control's.
SMALL = [t for t in product(range(4), repeat=4) if sum(t[:2]) and sum(t[2:])]
RANDOM = np.random.default_rng(1).integers(1, 60, (40, 4)).tolist()
DEEP = [(50_000, 50_000, 50_500, 49_500), (3000, 1, 2, 3000), (1, 90_000, 12, 80_000)]


def as_counts(tables):
    m1, u1, m0, u0 = np.array(tables).T
    return np.array([m0, m1]), np.array([m0 + u0, m1 + u1])


def test_pvalues_agree_with_scipy():
    tables = SMALL + RANDOM + DEEP
    expected = [fisher_exact(np.reshape(table, (2, 2))).pvalue for table in tables]
    np.testing.assert_allclose(exact_pvalues(*as_counts(tables)), expected, 1e-7, 1e-290)


def test_odds_ratios_agree_with_scipy():
    tables = [*SMALL[::5], *RANDOM[:10], (300, 1, 2, 300)]
    expected = [odds_ratio(np.reshape(table, (2, 2))).statistic for table in tables]
    np.testing.assert_allclose(2 ** log2_odds_ratios(*as_counts(tables)), expected, 1e-6)


def slow_runs(position, width, needed, min_sites, min_width):
    runs, start = [], 0
    while start <= position[-1]:
        end = start
        while ((position >= end) & (position < end + width)).sum() >= needed:
            end += width
        rows = np.flatnonzero((position >= start) & (position < end))
        if len(rows) >= min_sites and np.ptp(position[rows]) + 1 >= min_width:
            runs.append([rows[0], rows[-1] + 1])
            start = end
        else:
            start += width // 10
    return runs


@pytest.mark.parametrize("rule", [(1000, 4, 10, 2000), (200, 1, 1, 0), (500, 3, 3, 100)])
def test_regions_agree_with_the_rule(rule):
    position = np.cumsum(np.random.default_rng(2).geometric(1 / 220, 600))
    expected = slow_runs(position, *rule)
    assert len(expected) > 5
    assert find_dense_runs(position, *rule).tolist() == expected
