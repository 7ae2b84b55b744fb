"""ComMet's Markov chain, which takes one step a base.

A site is in one of six states: up, down or unchanged, each with sparse or with dense spacing. The
bases between two sites all lie in one of six matching gap states. A chain is one matrix of
transition probabilities, whose rows are the site states, the gap states and the start. The naive
architecture never reaches the dense states.
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.axis import after_gaps

UP, DOWN, SAME = range(3)
KINDS = 3
DENSE = KINDS  # add to a state for its densely spaced twin
STATES = 2 * KINDS
GAP = STATES  # add to a state for its gap
START = 2 * STATES
STATE_NAMES = ("U", "D", "N", "U'", "D'", "N'", "gU", "gD", "gN", "gU'", "gD'", "gN'", "start")

# How a site is reached when there is no gap before it.
ADJACENT, NEW_CHUNK = -1, -2

_Rows = dict[str, dict[str, float]]

# Initial values. Each row for D mirrors that for U.
_NAIVE: _Rows = {
    "start": {"U": 1, "D": 1, "N": 1},
    "U": {"gU": 0.9, "gN": 0.1},
    "N": {"gN": 1},
    "gU": {"gU": 0.99, "U": 0.01},
    "gN": {"gN": 0.9999, "U": 5e-6, "D": 5e-6, "N": 9e-5},
}
_DUAL: _Rows = _NAIVE | {
    "start": dict.fromkeys(STATE_NAMES[:STATES], 1),
    "gN": {"gN": 0.9999, "N": 4e-5, "N'": 4e-5} | dict.fromkeys(["U", "D", "U'", "D'"], 5e-6),
    "U'": {"gU'": 0.9, "gN": 0.1},
    "N'": {"gN'": 0.9, "gN": 0.1},
    "gU'": {"gU'": 0.9, "U'": 0.1},
    "gN'": {"gN'": 0.99, "N'": 0.01},
}
_DIRECT = dict.fromkeys("UDN", 0.25 / 3)
_NON_CPG: _Rows = _NAIVE | {
    "U": _DIRECT | {"gU": 0.65, "gN": 0.1},
    "N": _DIRECT | {"gN": 0.75},
    "gU": {"gU": 0.9999, "U": 1e-4},
}


class Track(NamedTuple):
    """What the chain sees of a run of sites."""

    log_emission: Floats  # sites by UP, DOWN and SAME
    loops: Int64s  # steps inside the gap before each site, or ADJACENT or NEW_CHUNK


def initial_chain(architecture: str, context: str) -> Floats:
    rows = _NON_CPG if context != "CG" else _DUAL if architecture == "dual" else _NAIVE
    chain = np.zeros((START + 1, START))
    mirror = str.maketrans("UD", "DU")
    for source, targets in rows.items():
        for target, chance in targets.items():
            for names in ((source, target), (source.translate(mirror), target.translate(mirror))):
                chain[tuple(map(STATE_NAMES.index, names))] = chance
    return normalised(chain)


def normalised(weights: Floats) -> Floats:
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals, totals, 1)


def describe_chain(chain: Floats) -> dict[str, dict[str, float]]:
    """The transitions that can happen, by the names of their states."""
    return {
        source: {STATE_NAMES[target]: float(row[target]) for target in np.flatnonzero(row)}
        for source, row in zip(STATE_NAMES, chain, strict=True)
        if row.any()
    }


def count_loops(coordinate: Int64s, chunk_gap: int, context: str) -> Int64s:
    """A track's `loops`. Two CpGs can't be adjacent, so a table that says so gets a gap of one."""
    loops = np.maximum(np.diff(coordinate, prepend=0) - 2, 0 if context == "CG" else ADJACENT)
    return np.where(after_gaps(coordinate, chunk_gap), NEW_CHUNK, loops)
