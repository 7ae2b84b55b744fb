from pathlib import Path

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from brimstone.dmr.hmm.contrasts import decoy_questions
from brimstone.dmr.hmm.error_rates import benjamini_hochberg, false_by_decoys, region_qvalues
from brimstone.dmr.hmm.regression import regress
from brimstone.study.design import make_design
from brimstone.study.samples import Sample, Study


def design_of(groups, **options):
    samples = [Sample(f"s{k}", g, columns={"pair": f"p{k % 4}"}) for k, g in enumerate(groups)]
    return make_design(Study(Path("samples.csv"), tuple(samples)), **options)


def test_benjamini_hochberg_agrees_with_scipy_and_takes_a_histogram():
    rng = np.random.default_rng(1)
    pvalues, times = rng.random(50) ** 3, rng.integers(1, 5, 50)
    assert benjamini_hochberg(pvalues) == pytest.approx(false_discovery_control(pvalues))
    expanded = false_discovery_control(np.repeat(pvalues, times))
    assert np.repeat(benjamini_hochberg(pvalues, times), times) == pytest.approx(expanded)


def test_null_scores_rarely_give_a_call():
    rng, studies_with_calls = np.random.default_rng(2), 0
    for _ in range(400):
        real, null = rng.exponential(1.5, 100), rng.exponential(1.5, 400)
        studies_with_calls += region_qvalues(real, false_by_decoys(real, null, 4)).min() <= 0.05
    assert studies_with_calls <= 12


def test_one_strong_region_reaches_a_small_q_with_few_decoy_regions():
    scores = np.array([15.0, 1.0])
    strong, weak = region_qvalues(scores, false_by_decoys(scores, np.array([0.5]), 4))
    assert strong < 0.001 < 0.1 < weak


@pytest.mark.parametrize("equal_variance", [True, False])
@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ("aabb", {}),
        ("aaabbb", {}),
        ("aab", {}),
        ("aaaaaaaabbb", {}),
        ("aabbcc", {}),
        ("aaaabbbb", {"paired": "pair"}),
        ("a" * 20 + "b" * 20, {}),
    ],
)
def test_decoys_see_little_of_a_true_difference(groups, options, equal_variance):
    design = design_of(groups, **options)
    decoys = decoy_questions(design, equal_variance)
    assert 2 <= len(decoys) <= 60
    signal = design.tested.T[:1]
    for question in decoys:
        fit = regress(signal, np.ones_like(signal), question[0])
        assert fit.estimate[0] ** 2 * fit.information[0] <= fit.scatter[0] + 1e-9


def test_decoys_stay_within_pairs():
    design = design_of("aaaabbbb", paired="pair")
    for (contrast,) in decoy_questions(design, equal_variance=False):
        assert np.bincount(contrast.strata, contrast.columns[-1]) == pytest.approx(0, abs=1e-9)
