"""The forward-backward algorithm, with each gap crossed in one step, and Baum-Welch training."""

import math
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.dmr.commet.chain import (
    ADJACENT,
    DOWN,
    GAP,
    NEW_CHUNK,
    SAME,
    START,
    STATES,
    UP,
    Track,
    normalised,
)

_FLOOR = 1e-60  # on ratios of chances, so that no product of them underflows
_SETTLED = 2e-5  # the gain in log likelihood, for each site, at which training ends
_LONGEST_LEAP = 5.0  # in the log of any one probability


# A value for each state. Unlike small arrays, tuples stay in registers.
Six = tuple[float, float, float, float, float, float]
_NONE = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
_CERTAIN = (1.0, 1.0, 1.0, 1.0, 1.0, 1.0)


class _Steps(NamedTuple):
    emission: Floats  # sites by kinds, relative to each site's likeliest
    loops: Int64s
    crossing: Floats  # lengths by gap states: the relative chance of so many loops
    crossing_row: Int64s  # for each site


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
        steps = _Steps(self.emission, self.loops, crossing, self.length_row)
        states, scale = np.empty((len(self.loops), STATES)), np.empty(len(self.loops))
        uses = np.zeros_like(chain)
        _forward(chain, steps, states, scale)
        _backward(chain, chain.T.copy(), steps, states, scale, uses)
        factored_out = self.all_best + self.all_loops * math.log(stay.max())
        return Expectation(factored_out - np.log(scale).sum(), states, uses * chain)


@inner_kernel
def _row(table: Floats, row: int, first: int) -> Six:
    at = table[row, first:]
    return at[0], at[1], at[2], at[3], at[4], at[5]


@inner_kernel
def _emitted(emission: Floats, site: int) -> Six:
    up, down, same = emission[site, UP], emission[site, DOWN], emission[site, SAME]
    return up, down, same, up, down, same


@inner_kernel
def _product(a: Six, b: Six) -> Six:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3], a[4] * b[4], a[5] * b[5]


@inner_kernel
def _scaled(a: Six, factor: float) -> Six:
    return _product(a, (factor, factor, factor, factor, factor, factor))


@inner_kernel
def _sum(a: Six, b: Six) -> Six:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5]


@inner_kernel
def _through(chances: Six, matrix: Floats, sources: int, targets: int) -> Six:
    """Carry chances through the block of a matrix that starts at a given row and column."""
    result = _NONE
    for i in range(STATES):
        result = _sum(result, _scaled(_row(matrix, sources + i, targets), chances[i]))
    return result


@inner_kernel
def _put(table: Floats, row: int, first: int, values: Six) -> None:
    for j in range(STATES):
        table[row, first + j] = values[j]


@inner_kernel
def _add_pairs(table: Floats, sources: int, targets: int, before: Six, after: Six) -> None:
    """Add the outer product of two vectors to a block of a table."""
    for i in range(STATES):
        total = _sum(_row(table, sources + i, targets), _scaled(after, before[i]))
        _put(table, sources + i, targets, total)


@lean_kernel
def _forward(chain: Floats, steps: _Steps, forward: Floats, scale: Floats) -> None:
    """Fill in each state's chance given the sites so far, and what each site's were scaled by."""
    chances = _NONE
    for t in range(len(scale)):
        if steps.loops[t] == NEW_CHUNK:
            chances = _row(chain, START, 0)
        elif steps.loops[t] == ADJACENT:
            chances = _through(chances, chain, 0, 0)
        else:
            crossing = _row(steps.crossing, steps.crossing_row[t], 0)
            chances = _through(_product(_through(chances, chain, 0, GAP), crossing), chain, GAP, 0)
        chances = _product(chances, _emitted(steps.emission, t))
        scale[t] = 1 / sum(chances)
        chances = _scaled(chances, scale[t])
        _put(forward, t, 0, chances)


@lean_kernel
def _backward(
    chain: Floats, transposed: Floats, steps: _Steps, forward: Floats, scale: Floats, uses: Floats
) -> None:
    """Turn `forward` into posteriors, and add to `uses` each transition's count over its chance."""
    backward, looped = _CERTAIN, _NONE
    for t in range(len(scale) - 1, -1, -1):
        _put(forward, t, 0, _product(_row(forward, t, 0), backward))
        ahead = _scaled(_product(backward, _emitted(steps.emission, t)), scale[t])
        if steps.loops[t] == NEW_CHUNK:
            _put(uses, START, 0, _sum(_row(uses, START, 0), ahead))
            backward = _CERTAIN
            continue
        before = _row(forward, t - 1, 0)
        if steps.loops[t] == ADJACENT:
            _add_pairs(uses, 0, 0, before, ahead)
            backward = _through(ahead, transposed, 0, 0)
            continue
        crossing = _row(steps.crossing, steps.crossing_row[t], 0)
        entering = _through(before, chain, 0, GAP)
        leaving = _product(_through(ahead, transposed, 0, GAP), crossing)
        _add_pairs(uses, 0, GAP, before, leaving)
        _add_pairs(uses, GAP, 0, _product(entering, crossing), ahead)
        looped = _sum(looped, _scaled(_product(entering, leaving), steps.loops[t]))
        backward = _through(leaving, transposed, GAP, 0)
    for gap in range(GAP, START):
        if chain[gap, gap]:
            uses[gap, gap] = looped[gap - GAP] / chain[gap, gap]


def improve(trellis: Trellis, chain: Floats, prior: Floats) -> tuple[Floats, float]:
    """One step of EM: a better chain, and the log posterior of the one given.

    `prior` holds imagined transitions, which keep every possible one possible.
    """
    expectation = trellis.expect(chain)
    log_prior = float(prior[prior > 0] @ np.log(chain[prior > 0]))
    return normalised(expectation.transitions + prior), expectation.log_likelihood + log_prior


def train(track: Track, initial: Floats, most_rounds: int) -> tuple[Floats, int]:
    """One chain for all chunks, so that their scores compare, and the rounds that it took.

    A round is two steps of EM, a leap along their path and a third step (SQUAREM, Varadhan and
    Roland 2008). A leap that does harm is dropped.
    """
    trellis, chain = Trellis(track), initial
    for rounds in range(1, most_rounds + 1):
        second, first_fit = improve(trellis, chain, initial)
        third, second_fit = improve(trellis, second, initial)
        fourth, leap_fit = improve(trellis, _leap(chain, second, third), initial)
        chain = fourth if leap_fit >= second_fit else third
        if max(second_fit, leap_fit) - first_fit <= _SETTLED * len(track.loops):
            return chain, rounds
    return chain, most_rounds


def _leap(first: Floats, second: Floats, third: Floats) -> Floats:
    possible = first > 0
    a, b, c = (np.log(chain[possible]) for chain in (first, second, third))
    speed, turn = b - a, c - 2 * b + a
    length = max(math.hypot(*speed) / max(math.hypot(*turn), _FLOOR), 1)
    beyond = a + 2 * length * speed + length**2 * turn - c
    leapt = np.zeros_like(first)
    leapt[possible] = np.exp(c + np.clip(beyond, -_LONGEST_LEAP, _LONGEST_LEAP))
    return normalised(leapt)
