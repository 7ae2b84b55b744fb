from pathlib import Path

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from brimstone.dmr.hmm.decoys import Questions
from brimstone.dmr.hmm.fdr import (
    DecoyScores,
    benjamini_hochberg,
    calibrated,
    false_by_decoys,
    region_qvalues,
)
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
def test_decoys_see_little_of_a_true_difference(groups, options):
    design = design_of(groups, **options)
    families = Questions(design).decoys()
    assert 2 <= min(map(len, families)) <= max(map(len, families)) <= 60
    signal = design.tested.T[:1]
    for question in (it for family in families for it in family):
        fit = regress(signal, np.ones_like(signal), question[0])
        assert fit.estimate[0] ** 2 * fit.information[0] <= fit.scatter[0] + 1e-9


@pytest.mark.parametrize(("groups", "count"), [("aabb", 4), ("aaabbb", 18), ("aaaabbbb", 36)])
def test_a_small_study_has_every_balanced_relabelling(groups, count):
    relabelled, flipped = Questions(design_of(groups)).decoys()
    assert len(relabelled) == count
    assert all(question[0].sides.tolist() == [it == "b" for it in groups] for question in flipped)


def test_decoys_keep_clusters_whole():
    samples = [Sample(f"s{k}", "ab"[k // 9], columns={"litter": f"l{k // 3}"}) for k in range(18)]
    design = make_design(Study(Path("samples.csv"), tuple(samples)), cluster="litter")
    families = Questions(design).decoys()
    assert len(families) == 2
    for (contrast,) in (it for family in families for it in family):
        assert np.ptp(contrast.columns[-1].reshape(6, 3), axis=1) == pytest.approx(0, abs=1e-9)


def test_decoys_mend_pvalues_that_are_too_small_and_leave_honest_ones():
    uniform = np.random.default_rng(3).random(200_000)
    wanted = np.array([1e-2, 1e-3, 1e-4])
    assert calibrated(wanted, [DecoyScores.of_tests(uniform)]) == pytest.approx(wanted, rel=0.4)
    mended = calibrated(wanted**2, [DecoyScores.of_tests(it) for it in (uniform, uniform**2)])
    assert mended == pytest.approx(wanted, rel=0.4)


def test_decoys_stay_within_pairs():
    design = design_of("aaaabbbb", paired="pair")
    (family,) = Questions(design).decoys()
    for (contrast,) in family:
        assert np.bincount(contrast.strata, contrast.columns[-1]) == pytest.approx(0, abs=1e-9)
