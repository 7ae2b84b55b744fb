"""The hidden Markov model that proposes regions from a track of differences and their variances.

State 0 is no difference. Each other state is a signed effect that lasts for a short or a long way.
A state is kept with a probability that fades with distance; otherwise the next is drawn afresh.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.kernels import lean_kernel
from brimstone.dmr.axis import Runs

EFFECT_SCATTER = 0.25  # the standard deviation of an effect about its state's, as a share of it
# Emissions and transitions are looked up on grids, which spares an exponential for each state.
# Differences lie evenly in d / (|d| + _FINE), so that precise studies can tell small ones apart.
_FINE, _STEPS = 0.25, 100
_WARPED = np.linspace(-1, 1, 2 * _STEPS + 1) / (1 + _FINE)
_DIFFERENCES = _FINE * _WARPED / (1 - abs(_WARPED))
_VARIANCES = np.geomspace(1e-5, 2, 72)
_GAPS = np.geomspace(1, 1e7, 100)
_MEMORIES = np.geomspace(30, 3e6, 80)
_STEP = 30  # bases added to every gap, so that a state can change between adjacent sites
_STRAY_SD = 0.5  # of single sites that differ for reasons of their own, such as a variant
_PRIOR_REGIONS = 2.0  # the starting values count as this many regions of each state
_FIRST_ENTRY = 0.3  # the chance that a fresh draw is an effect, before learning
_ROUNDS = 12
_HIGHEST_FLOOR = 0.05
# Posteriors at which a region ends, and above which it holds together. The first is under a half
# because the chain knows only abrupt edges, and would clip those that taper.
CORE, BRIDGE = 0.3, 0.15


class Track(NamedTuple):
    """Sites as cells of the grids. Gains and losses each have their own baseline."""

    gaps: Int64s  # from the site before
    gains: Int64s
    losses: Int64s


def make_track(coordinate: Int64s, gain: Floats, loss: Floats, variance: Floats) -> Track:
    row = _cell(_VARIANCES, variance) * len(_DIFFERENCES)
    gains = row + _difference_cell(gain)
    losses = gains if loss is gain else row + _difference_cell(loss)
    gaps = np.diff(coordinate, prepend=coordinate[:1] - int(_GAPS[-1])) + _STEP
    return Track(_cell(_GAPS, gaps), gains, losses)


def _difference_cell(difference: Floats) -> Int64s:
    warped = difference / (abs(difference) + _FINE) * (_STEPS * (1 + _FINE))
    return np.rint(warped.clip(-_STEPS, _STEPS)).astype(int) + _STEPS


def _cell(grid: Floats, values: Floats | Int64s) -> Int64s:
    steps = np.log(values.clip(grid[0], grid[-1]) / grid[0]) / np.log(grid[1] / grid[0])
    return np.rint(steps).astype(int)


@dataclass(frozen=True, eq=False)
class Chain:
    """One value for each state: no difference, then the gains, then as many losses."""

    effect: Floats
    entry: Floats  # the chance of the state at a fresh draw
    memory: Floats  # bases
    response: Floats  # the share of its sites that show the effect
    proposes: Bools  # False for effects that noise alone gives over whole regions
    strays: float = 0.002

    @classmethod
    def start(cls, kinds: list[tuple[float, float]], least: float) -> "Chain":
        """A chain with a gain and a loss for each (effect, memory), the first for no difference."""
        effect, memory = np.array([*kinds, *((-size, span) for size, span in kinds[1:])]).T
        entries = np.where(effect == 0, 1 - _FIRST_ENTRY, _FIRST_ENTRY / (len(effect) - 1))
        return cls(effect, entries, memory, np.full(len(effect), 0.9), abs(effect) >= least)

    @cached_property
    def _densities(self) -> tuple[Floats, Floats, Floats]:
        """Each cell's density with no effect, the strays' part of that, and with each effect."""
        difference, variance = (grid.ravel() for grid in np.meshgrid(_DIFFERENCES, _VARIANCES))
        stray = self.strays * normal_density(difference, variance + _STRAY_SD**2)
        null = (1 - self.strays) * normal_density(difference, variance) + stray
        widened = variance[:, None] + (EFFECT_SCATTER * self.effect) ** 2
        return null, stray, normal_density(difference[:, None] - self.effect, widened)

    @cached_property
    def emissions(self) -> Floats:
        """Cells by states, relative to no difference."""
        null, _, shifted = self._densities
        ratios = 1 - self.response + self.response * shifted / null[:, None]
        ratios[:, 0] = 1
        return ratios

    @cached_property
    def keeps(self) -> Floats:
        """Gaps by states: the chance of no fresh draw."""
        return np.exp(-_GAPS[:, None] / self.memory)

    @property
    def effect_prior(self) -> tuple[Floats, Floats]:
        """The effects of DMRs, and their shares."""
        shares = self.entry[self.proposes]
        return self.effect[self.proposes], shares / shares.sum()

    @property
    def floor(self) -> float:
        """The least difference that a region may have."""
        return min(abs(self.effect[self.proposes]).min() / 2, _HIGHEST_FLOOR)

    def posteriors(self, track: Track, tallies: "Tallies | None" = None) -> Floats:
        """Sites by states. Adds the expected counts of events to `tallies`, if given."""
        n_states = len(self.effect)
        posterior = np.empty((len(track.gaps), n_states))
        tallies = tallies or Tallies.empty(n_states, cells=0)
        work = np.empty((2, n_states))
        _forward(*track, self.emissions, self.keeps, self.entry, posterior)
        _backward(*track, self.emissions, self.keeps, self.entry, work, posterior, *tallies)
        return posterior


class Tallies(NamedTuple):
    cells: Floats  # cells by states
    kept: Floats  # gaps by states
    left: Floats  # gaps by states
    entered: Floats

    @classmethod
    def empty(cls, states: int, cells: int) -> "Tallies":
        by_gap = (len(_GAPS), states)
        return cls(np.zeros((cells, states)), np.zeros(by_gap), np.zeros(by_gap), np.zeros(states))


def normal_density(deviation: Floats, variance: Floats) -> Floats:
    return np.exp(-0.5 * deviation**2 / variance) / np.sqrt(2 * np.pi * variance)


@lean_kernel
def _forward(
    gaps: Int64s,
    gains: Int64s,
    losses: Int64s,
    emissions: Floats,
    keeps: Floats,
    entry: Floats,
    belief: Floats,
) -> None:
    """Fill `belief` with each site's distribution of states, given the sites up to it."""
    n_states = len(entry)
    for t in range(len(gaps)):
        drawn = 1.0
        for s in range(n_states):
            belief[t, s] = belief[t - 1, s] * keeps[gaps[t], s] if t else 0.0
            drawn -= belief[t, s]
        total = 0.0
        for s in range(n_states):
            cell = gains[t] if 2 * s < n_states else losses[t]
            belief[t, s] = (belief[t, s] + drawn * entry[s]) * emissions[cell, s]
            total += belief[t, s]
        scale = 1 / total
        for s in range(n_states):
            belief[t, s] *= scale


@lean_kernel
def _backward(
    gaps: Int64s,
    gains: Int64s,
    losses: Int64s,
    emissions: Floats,
    keeps: Floats,
    entry: Floats,
    work: Floats,
    belief: Floats,
    cells: Floats,
    kept: Floats,
    left: Floats,
    entered: Floats,
) -> None:
    """Turn the forward beliefs into posteriors, from the last site back."""
    n_states = len(entry)
    ahead, emitted = work[0], work[1]  # the likelihood of later sites, without and with the next
    for s in range(n_states):
        ahead[s] = 1
    for t in range(len(gaps) - 2, -1, -1):
        gap, fresh = gaps[t + 1], 0.0
        for s in range(n_states):
            cell = gains[t + 1] if 2 * s < n_states else losses[t + 1]
            emitted[s] = ahead[s] * emissions[cell, s]
            fresh += entry[s] * emitted[s]
        total = 0.0
        for s in range(n_states):
            ahead[s] = keeps[gap, s] * emitted[s] + (1 - keeps[gap, s]) * fresh
            total += belief[t, s] * ahead[s]
        scale = 1 / total
        if len(cells):
            drawn = 0.0
            for s in range(n_states):
                share = belief[t, s] * scale
                cells[gains[t] if 2 * s < n_states else losses[t], s] += share * ahead[s]
                kept[gap, s] += share * keeps[gap, s] * emitted[s]
                left[gap, s] += share * (1 - keeps[gap, s]) * fresh
                drawn += share * (1 - keeps[gap, s])
            for s in range(n_states):
                entered[s] += drawn * entry[s] * emitted[s]
        for s in range(n_states):
            ahead[s] *= scale
            belief[t, s] *= ahead[s]


def fit_chain(start: Chain, track: Track) -> Chain:
    """Baum-Welch, with the starting values as a weak prior, which small panels fall back on."""
    chain = start
    for _ in range(_ROUNDS):
        tallies = Tallies.empty(len(chain.effect), len(chain.emissions))
        chain.posteriors(track, tallies)
        chain = _maximise(start, chain, tallies)
    return chain


def _maximise(start: Chain, chain: Chain, tallies: Tallies) -> Chain:
    entered = tallies.entered + _PRIOR_REGIONS * start.entry / start.entry[1]

    rates = _GAPS[:, None] / _MEMORIES
    fits = tallies.left.T @ np.log(-np.expm1(-rates)) - tallies.kept.T @ rates
    fits -= _PRIOR_REGIONS * (np.log(_MEMORIES) + start.memory[:, None] / _MEMORIES)

    null, stray, _ = chain._densities
    unmoved = tallies.cells * (1 - chain.response) / chain.emissions
    prior_sites = 10 * _PRIOR_REGIONS
    sites = tallies.cells.sum(axis=0)
    response = (sites - unmoved.sum(axis=0) + prior_sites * start.response) / (sites + prior_sites)
    strays = (tallies.cells[:, 0] @ (stray / null) + 1) / (sites[0] + 1 / start.strays)
    return replace(
        chain,
        entry=entered / entered.sum(),
        memory=_MEMORIES[fits.argmax(axis=1)],
        response=response.clip(0.3, 0.99),
        strays=max(strays, 1e-4),
    )


def propose(effects: Floats, posterior: Floats, breaks: Bools) -> tuple[Runs, Int64s]:
    """Runs of two or more sites that probably differ one way, and their signs.

    `effects` has one for each state, 0 for those that don't count. `breaks` marks the sites that
    no run may reach from the site before.
    """
    found = []
    for sign in (1, -1):
        chance = posterior @ (sign * effects > 0)
        core = np.flatnonzero(chance > CORE)
        # Core sites are of one run if no break and no improbable site lies between them.
        island = np.cumsum((chance < BRIDGE) | breaks)[core]
        first, last = core[np.diff(island, prepend=-1) > 0], core[np.diff(island, append=-1) != 0]
        found.append(np.stack([first, last + 1, np.full(len(first), sign)])[:, last > first])
    first, stop, signs = np.concatenate(found, axis=1)
    return Runs(first, stop), signs
