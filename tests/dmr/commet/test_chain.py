"""The chain against brute force: every path through the states, one step a base."""

from itertools import product

import numpy as np
import pytest

from brimstone.dmr.commet.chain import (
    DOWN,
    GAP,
    SAME,
    START,
    STATE_NAMES,
    UP,
    Track,
    count_loops,
    initial_chain,
    normalised,
)
from brimstone.dmr.commet.inference import Trellis, improve, train
from brimstone.dmr.commet.search import best_regions

MODELS = [("naive", "CG"), ("dual", "CG"), ("naive", "CHH")]


def random_chain(rng, *model):
    possible = initial_chain(*model) > 0
    return normalised(possible * rng.uniform(0.2, 1, possible.shape))


def paths(chain, length):
    """Every sequence of so many states that can happen, with the start before it."""
    found = [[START]]
    for _ in range(length):
        found = [[*path, state] for path in found for state in np.flatnonzero(chain[path[-1]])]
    return found


def brute_force(chain, position, log_emission):
    """The likelihood, posteriors and expected transitions of one chunk."""
    sites = (position - position[0] + 1).tolist()
    total, posterior, counts = 0, np.zeros((len(sites), GAP)), np.zeros_like(chain)
    for path in map(np.array, paths(chain, sites[-1])):
        if np.flatnonzero(path < GAP).tolist() == sites:
            rows = np.arange(len(sites))
            chance = chain[path[:-1], path[1:]].prod()
            chance *= np.exp(log_emission[rows, path[sites] % 3].sum())
            total += chance
            posterior[rows, path[sites]] += chance
            np.add.at(counts, (path[:-1], path[1:]), chance)
    return total, posterior / total, counts / total


@pytest.mark.parametrize("model", MODELS)
def test_forward_backward_and_em_agree_with_brute_force(model):
    rng = np.random.default_rng(1)
    chain = random_chain(rng, *model)
    position = np.array([5, 7, 11, 500, 503] if model[1] == "CG" else [5, 6, 10, 500, 501])
    log_emission = rng.normal(size=(5, 3))
    chunks = [brute_force(chain, position[at], log_emission[at]) for at in (slice(3), slice(3, 5))]
    totals, posteriors, counts = zip(*chunks, strict=True)

    trellis = Trellis(Track(log_emission, count_loops(position, 100, model[1])))
    expectation = trellis.expect(chain)
    assert expectation.log_likelihood == pytest.approx(np.log(totals).sum())
    assert expectation.posterior == pytest.approx(np.vstack(posteriors))
    assert expectation.transitions == pytest.approx(sum(counts))
    prior = initial_chain(*model)
    assert improve(trellis, chain, prior)[0] == pytest.approx(normalised(sum(counts) + prior))


def test_long_gaps_and_deep_sites_do_not_underflow():
    log_emission = np.array([[0, -9e4, -5e4], [-9e4, 0, -5e4], [-5e4, -5e4, 0]])
    track = Track(log_emission, count_loops(np.array([0, 10**8, 2 * 10**8]), 10**9, "CG"))
    posterior = Trellis(track).expect(initial_chain("dual", "CG")).posterior
    assert (posterior[:, :3] + posterior[:, 3:]) == pytest.approx(np.eye(3))


def draw(rng, chain, sites):
    """Positions, and the emissions of a noisy reading of each site's kind."""
    cumulative = np.cumsum(normalised(chain - np.eye(*chain.shape) * chain), axis=1)
    state, position, kinds = SAME, [0], [SAME]
    for onward, back in rng.random((sites, 2)):
        gap = np.searchsorted(cumulative[state], onward)
        state = np.searchsorted(cumulative[gap], back)
        position.append(position[-1] + 1 + rng.geometric(1 - chain[gap, gap]))
        kinds.append(state % 3)
    log_emission = 3 * (3 * np.eye(3)[kinds] + rng.normal(size=(sites + 1, 3)))
    return Track(log_emission, count_loops(np.array(position), 10**6, "CG"))


@pytest.mark.parametrize("architecture", ["naive", "dual"])
def test_training_recovers_the_chain_that_made_the_data(architecture):
    rows = {
        "U": {"gU": 0.8, "gN": 0.2},
        "D": {"gD": 0.6, "gN": 0.4},
        "gU": {"gU": 0.98, "U": 0.02},
        "gD": {"gD": 0.995, "D": 0.005},
        "gN": {"gN": 0.99, "U": 0.001, "D": 0.002, "N": 0.005},
    }
    if architecture == "dual":
        rows["gN"] |= {"N'": 0.002}
        rows |= {"N'": {"gN'": 0.8, "gN": 0.2}, "gN'": {"gN'": 0.9, "N'": 0.1}}
    initial = initial_chain(architecture, "CG")
    true = initial.copy()
    for source, targets in rows.items():
        true[STATE_NAMES.index(source)] = [targets.get(name, 0) for name in STATE_NAMES[:START]]
    true = normalised(true)
    trained, rounds = train(draw(np.random.default_rng(2), true, 40_000), initial, 100)
    assert rounds < 100
    for source, targets in rows.items():
        for target in targets:
            cell = STATE_NAMES.index(source), STATE_NAMES.index(target)
            assert trained[cell] == pytest.approx(true[cell], rel=0.15), (source, target)


def slow_score(chain, position, log_emission, kind, first, last):
    background = [STATE_NAMES.index("gN"), STATE_NAMES.index("gN'")]
    weights = np.zeros(GAP)
    for state in np.flatnonzero(chain[:GAP].any(axis=1)):
        others = [other for other in range(GAP) if other != state]
        before = others if position[first] - 1 in position else background
        after = others if position[last] + 1 in position else background
        weight = chain[before, state].sum() * chain[state, after].sum()
        for step in np.diff(position[first : last + 1]):
            gap = state + GAP
            across = chain[state, gap] * chain[gap, gap] ** (step - 2.0) * chain[gap, state]
            weight *= chain[state, state] if step == 1 else across
        weights[state] = weight * np.exp(log_emission[first : last + 1, state % 3].sum())
    own = np.arange(GAP) % 3 == kind
    return np.log(weights[own].sum() / weights[~own].sum())


def slow_search(score, sites, chunk_starts):
    """The published search, which scans every site again for each region."""
    taken, found = set(), []
    while True:
        records, start = [], 0
        for site in sorted(set(range(sites)) - taken):
            restart = site in chunk_starts or site - 1 in taken
            if restart or score(start, site) <= score(site, site):
                start = site
            records.append((score(start, site), -site, start))
        if not records or max(records)[0] < 0:
            return found
        best, last, start = max(records)
        found.append((start, 1 - last, best))
        taken |= set(range(start, 1 - last))


@pytest.mark.parametrize(("model", "kind"), list(product(MODELS, [UP, DOWN])))
def test_the_search_agrees_with_scanning_afresh(model, kind):
    rng = np.random.default_rng(kind)
    chain = random_chain(rng, *model)
    steps = rng.integers(2 if model[1] == "CG" else 1, 4, 60)
    steps[25] = 1000
    position = np.cumsum(steps)
    log_emission = rng.normal(size=(60, 3)) * 2

    def score(first, last):
        return slow_score(chain, position, log_emission, kind, first, last)

    expected = slow_search(score, 60, {0, 25})
    found = best_regions(Track(log_emission, count_loops(position, 100, model[1])), chain, kind, 0)
    assert len(expected) > 2
    assert np.transpose(found) == pytest.approx(np.array(expected))


def test_with_one_rival_the_first_region_is_the_best_of_all():
    rng = np.random.default_rng(3)
    chain, position = random_chain(rng, "naive", "CG"), np.cumsum(rng.integers(2, 5, 25))
    log_emission = rng.normal(size=(25, 3)) * 2 - [0, 25, 0]
    best = max(
        (slow_score(chain, position, log_emission, UP, first, last), first, last + 1)
        for last in range(25)
        for first in range(last + 1)
    )
    found = best_regions(Track(log_emission, count_loops(position, 100, "CG")), chain, UP, 0)
    assert (found.score[0], found.first[0], found.stop[0]) == pytest.approx(best)
