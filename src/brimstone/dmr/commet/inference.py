"""The forward-backward algorithm, with each gap crossed in one step, and Baum-Welch training."""

import math
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import kernel
from brimstone.dmr.commet.chain import (
    ADJACENT,
    GAP,
    KINDS,
    NEW_CHUNK,
    START,
    STATES,
    Track,
    normalised,
)

_FLOOR = 1e-60  # on ratios of chances, so that no product of them underflows
_SETTLED = 1e-6  # the gain in log likelihood, for each site, at which training ends
_LONGEST_LEAP = 5.0  # in the log of any one probability


class Expectation(NamedTuple):
    log_likelihood: float
    posterior: Floats  # sites by states
    transitions: Floats  # expected counts, in the shape of the chain


class Trellis:
    """A track, made ready to be run under any number of chains."""

    def __init__(self, track: Track) -> None:
        best = track.log_emission.max(axis=1, keepdims=True)
        self.emission = np.maximum(np.exp(track.log_emission - best), _FLOOR)
        self.loops = track.loops
        self.lengths, self.length_row = np.unique(np.maximum(track.loops, 0), return_inverse=True)
        self.all_loops, self.all_best = np.maximum(track.loops, 0).sum(), best.sum()

    def expect(self, chain: Floats) -> Expectation:
        stay = np.diagonal(chain)[GAP:]
        crossing = np.maximum((stay / stay.max()) ** self.lengths[:, None], _FLOOR)
        arguments = (chain, self.emission, self.loops, crossing, self.length_row)
        states, scale = _forward(*arguments)
        transitions = _backward(*arguments, states, scale)
        factored_out = self.all_best + self.all_loops * math.log(stay.max())
        return Expectation(np.log(scale).sum() + factored_out, states, transitions)


@kernel
def _forward(
    chain: Floats, emission: Floats, loops: Int64s, crossing: Floats, row: Int64s
) -> tuple[Floats, Floats]:
    """Each state's chance given the sites so far, and what each site's chances were divided by."""
    forward, scale = np.empty((len(loops), STATES)), np.empty(len(loops))
    gap = np.empty(STATES)
    for t in range(len(loops)):
        if loops[t] >= 0:
            for g in range(STATES):
                entering = 0.0
                for i in range(STATES):
                    entering += forward[t - 1, i] * chain[i, GAP + g]
                gap[g] = entering * crossing[row[t], g]
        total = 0.0
        for j in range(STATES):
            arriving = 0.0
            if loops[t] == NEW_CHUNK:
                arriving = chain[START, j]
            elif loops[t] == ADJACENT:
                for i in range(STATES):
                    arriving += forward[t - 1, i] * chain[i, j]
            else:
                for g in range(STATES):
                    arriving += gap[g] * chain[GAP + g, j]
            forward[t, j] = arriving * emission[t, j % KINDS]
            total += forward[t, j]
        scale[t] = total
        for j in range(STATES):
            forward[t, j] /= total
    return forward, scale


@kernel
def _backward(
    chain: Floats,
    emission: Floats,
    loops: Int64s,
    crossing: Floats,
    row: Int64s,
    forward: Floats,
    scale: Floats,
) -> Floats:
    """Count the expected transitions, and turn `forward` into posteriors."""
    counts = np.zeros_like(chain)
    backward, ahead = np.ones(STATES), np.empty(STATES)
    for t in range(len(loops) - 1, -1, -1):
        for j in range(STATES):
            forward[t, j] *= backward[j]
            ahead[j] = backward[j] * emission[t, j % KINDS] / scale[t]
            backward[j] = 0.0
        if loops[t] == NEW_CHUNK:
            for j in range(STATES):
                counts[START, j] += forward[t, j]
                backward[j] = 1.0
        elif loops[t] == ADJACENT:
            for i in range(STATES):
                for j in range(STATES):
                    backward[i] += chain[i, j] * ahead[j]
                    counts[i, j] += forward[t - 1, i] * chain[i, j] * ahead[j]
        else:
            for g in range(STATES):
                entering = leaving = 0.0
                for i in range(STATES):
                    entering += forward[t - 1, i] * chain[i, GAP + g]
                    leaving += chain[GAP + g, i] * ahead[i]
                entering *= crossing[row[t], g]
                counts[GAP + g, GAP + g] += loops[t] * entering * leaving
                leaving *= crossing[row[t], g]
                for i in range(STATES):
                    onward = chain[i, GAP + g] * leaving
                    backward[i] += onward
                    counts[i, GAP + g] += forward[t - 1, i] * onward
                    counts[GAP + g, i] += entering * chain[GAP + g, i] * ahead[i]
    return counts


def improve(trellis: Trellis, chain: Floats, prior: Floats) -> tuple[Floats, float]:
    """One round of EM: a better chain, and the log posterior of the one given.

    `prior` holds imagined transitions, which keep every possible one possible.
    """
    expectation = trellis.expect(chain)
    log_prior = prior[prior > 0] @ np.log(chain[prior > 0])
    return normalised(expectation.transitions + prior), expectation.log_likelihood + log_prior


def train(track: Track, initial: Floats, most_rounds: int) -> tuple[Floats, int]:
    """One chain for all chunks, so that their scores compare, and the rounds that it took.

    After every two rounds it leaps along their path (SQUAREM, Varadhan and Roland 2008).
    """
    trellis = Trellis(track)
    path, reached = [initial], -math.inf
    fallback = None
    for rounds in range(1, most_rounds + 1):
        better, fit = improve(trellis, path[-1], initial)
        if fallback is not None and not fit >= reached:
            path, fallback = [fallback], None
            continue
        if fallback is not None and fit - reached < _SETTLED * len(track.loops):
            return better, rounds
        path, reached = ([better] if fallback is not None else [*path, better]), fit
        fallback = None
        if len(path) == 3:
            path, fallback = [_leap(*path)], better
    return (path[-1] if fallback is None else fallback), most_rounds


def _leap(first: Floats, second: Floats, third: Floats) -> Floats:
    possible = first > 0
    a, b, c = (np.log(chain[possible]) for chain in (first, second, third))
    speed, turn = b - a, c - 2 * b + a
    length = max(np.linalg.norm(speed) / max(np.linalg.norm(turn), _FLOOR), 1)
    beyond = a + 2 * length * speed + length**2 * turn - c
    leapt = np.zeros_like(first)
    leapt[possible] = np.exp(c + np.clip(beyond, -_LONGEST_LEAP, _LONGEST_LEAP))
    return normalised(leapt)
