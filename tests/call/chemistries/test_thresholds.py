import numpy as np
import pytest

from brimstone.call.profiling.thresholds import learn_thresholds

# The beta distributions of a modified and of an unmodified cytosine's probability.
CALLERS = [((4, 1.5), (1, 10)), ((10, 1), (1.5, 4)), ((1.8, 0.3), (0.25, 4)), ((5, 1), (1, 5))]


def draw(levels, caller, depth=15):
    rng = np.random.default_rng(1)
    sites = np.arange(levels.size).repeat(depth)
    modified = rng.random(sites.size) < levels[sites]
    chance = rng.beta(*np.where(modified[:, np.newaxis], *caller).T)
    return sites, np.minimum(chance * 256, 255).astype(np.uint8), modified


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("methylome", [(0.5, 0.5), (3, 1), (0.5, 3)])
def test_intermediate_levels_are_not_biased(caller, methylome):
    learnt = learn_thresholds(*draw(np.random.default_rng(2).beta(*methylome, 20_000), caller)[:2])
    _, values, modified = draw(np.full(20_000, 0.5), caller)
    kept = (values < learnt.low) | (values >= learnt.high)
    assert np.mean(values[kept] >= learnt.high) == pytest.approx(0.5, abs=0.015)
    assert kept.mean() > 0.8
    wrong = (values >= learnt.high) != modified
    true_errors = [wrong[kept & (modified == state)].mean() for state in (False, True)]
    assert learnt.errors == pytest.approx(true_errors, abs=0.02)


@pytest.mark.parametrize("caller", CALLERS)
def test_sites_that_are_all_alike_keep_the_level_of_all_calls(caller):
    sites, values, _ = draw(np.full(5_000, 0.5), caller)
    learnt = learn_thresholds(sites, values)
    kept = (values < learnt.low) | (values >= learnt.high)
    assert np.mean(values[kept] >= learnt.high) == pytest.approx(np.mean(values >= 128), abs=0.002)


def test_no_calls_give_a_threshold_that_drops_none():
    assert learn_thresholds(np.empty(0, np.int64), np.empty(0, np.uint8))[:2] == (128, 128)
