import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import comb

from brimstone.dmr.commet.emissions import BetaMixtures, Mixture, Pseudocounts, fit_mixture

METHYLATED = np.array([[0, 5, 2, 9, 54], [7, 5, 0, 1, 2]])
COVERAGE = np.array([[4, 5, 6, 9, 60], [7, 5, 3, 12, 20]])


def chances(emissions):
    coefficients = comb(COVERAGE, METHYLATED).prod(axis=0)
    return np.exp(emissions.log_emissions(METHYLATED, COVERAGE)) * coefficients[:, None]


def test_pseudocounts_follow_the_paper():
    (m2, m1), (n2, n1) = METHYLATED, COVERAGE
    shared = (m1 + m2) / (n1 + n2)
    levels = [((m1 + 8) / (n1 + 8), m2 / (n2 + 8)), (m1 / (n1 + 8), (m2 + 8) / (n2 + 8))]
    expected = [
        stats.binom.pmf(m1, n1, case) * stats.binom.pmf(m2, n2, control)
        for case, control in [*levels, (shared, shared)]
    ]
    assert chances(Pseudocounts(8)) == pytest.approx(np.transpose(expected))


@pytest.mark.parametrize("unchanged", [0, 0.1])
def test_beta_mixtures_agree_with_integration(unchanged):
    priors = [([0.5, 0.3, 0.2], [9, 1, 1], [1, 12, 1]), ([0.1, 0.6, 0.3], [20, 1, 1], [1, 8, 1])]

    def product(level):
        return np.prod([np.dot(w, stats.beta.pdf(level, a, b)) for w, a, b in priors])

    expected = []
    for m, n in zip(METHYLATED.T, COVERAGE.T, strict=True):
        high = stats.betabinom.pmf(m, n, [9, 20], 1)
        low = stats.betabinom.pmf(m, n, 1, [12, 8])
        same = quad(
            lambda p, m=m, n=n: product(p) * stats.binom.pmf(m, n, p).prod(), 0, 1, epsabs=0
        )[0]
        same /= quad(product, 0, 1)[0]
        changed = np.array([high[1] * low[0], low[1] * high[0]])
        if m[0] * n[1] != m[1] * n[0]:
            wrong_way = int(m[1] / n[1] > m[0] / n[0])
            changed[wrong_way] = min(changed[wrong_way], same)
        expected.append([*((1 - unchanged) * changed + unchanged * same), same])
    mixtures = [Mixture(np.log(w), np.array(a, float), np.array(b, float)) for w, a, b in priors]
    assert chances(BetaMixtures(*mixtures, unchanged)) == pytest.approx(
        np.array(expected), rel=1e-4, abs=0
    )


def fitted(weights):
    rng = np.random.default_rng(1)
    component = rng.choice(3, 50_000, p=weights)
    levels = rng.beta(np.array([12, 1, 1])[component], np.array([1, 15, 1])[component])
    methylated = rng.binomial(40, levels)
    return fit_mixture(methylated, 40 - methylated, 1)


def test_the_mixture_that_made_the_data_is_recovered():
    mixture = fitted([0.5, 0.3, 0.2])
    assert np.exp(mixture.log_weight) == pytest.approx([0.5, 0.3, 0.2], abs=0.05)
    assert [mixture.a[0], mixture.b[1]] == pytest.approx([12, 15], rel=0.2)


def test_the_low_component_stays_low_where_no_site_is():
    assert (mixture := fitted([0.8, 0, 0.2])).a[0] * mixture.b[1] >= 63
