"""ComMet's region score, and the dynamic programme that takes out the best regions in turn.

A region's score is the log ratio of its chance as one run of the wanted kind to its chance as one
run of either other kind.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.kernels import inner_kernel, kernel
from brimstone.dmr.commet.chain import ADJACENT, DENSE, GAP, KINDS, NEW_CHUNK, SAME, STATES, Track

# Rows of the table of log chances, whose columns are the site states.
_IN, _IN_DIRECT, _OUT, _OUT_DIRECT, _THROUGH_GAP, _LOOP, _STAY_DIRECT = range(7)
_IMPOSSIBLE = 1e-300


class Scored(NamedTuple):
    """Regions, each from row `first` up to row `stop`, in the order in which they were taken."""

    first: Int64s
    stop: Int64s
    score: Floats


def best_regions(track: Track, chain: Floats, kind: int, min_score: float) -> Scored:
    """Disjoint regions of the kind UP or DOWN, single sites included."""
    ends, start, score = _take_regions(*track, _log_chances(chain), kind, float(min_score))
    return Scored(start[ends], ends + 1, score[ends])


def _log_chances(chain: Floats) -> Floats:
    background = [GAP + SAME, GAP + DENSE + SAME]
    direct = chain[:STATES, :STATES]
    rows = [
        chain[background, :STATES].sum(axis=0),
        direct.sum(axis=0) - np.diagonal(direct),
        chain[:STATES, background].sum(axis=1),
        direct.sum(axis=1) - np.diagonal(direct),
        np.diagonal(chain[:STATES, GAP:]) * np.diagonal(chain[GAP:, :STATES]),
        np.diagonal(chain)[GAP:],
        np.diagonal(direct),
    ]
    return np.log(np.maximum(rows, _IMPOSSIBLE))


@inner_kernel
def _log_sum(weights: Floats, exits: Floats, kind: int, of_kind: bool) -> float:
    """The log of the summed chances of the states that are, or are not, of a kind."""
    most, total = -math.inf, 0.0
    for state in range(STATES):
        if (state % KINDS == kind) == of_kind:
            most = max(most, weights[state] + exits[state])
    for state in range(STATES):
        if (state % KINDS == kind) == of_kind:
            total += math.exp(weights[state] + exits[state] - most)
    return most + math.log(total)


@inner_kernel
def _score(weights: Floats, exits: Floats, kind: int) -> float:
    return _log_sum(weights, exits, kind, True) - _log_sum(weights, exits, kind, False)


@kernel
def _scan(
    first: int,
    emission: Floats,
    loops: Int64s,
    chances: Floats,
    kind: int,
    taken: Bools,
    start: Int64s,
    score: Floats,
) -> int:
    """Record the start and score of the region that ends at each site, from `first` on.

    Returns where it stopped: at a site that is taken, or from which the old records hold again.
    """
    carried, fresh = np.zeros(STATES), np.zeros(STATES)
    for site in range(first, len(loops)):
        if taken[site]:
            return site
        adjacent = loops[site] == ADJACENT
        for state in range(STATES):
            seen = emission[site, state % KINDS]
            fresh[state] = chances[_IN_DIRECT if adjacent else _IN, state] + seen
            across = chances[_THROUGH_GAP, state] + loops[site] * chances[_LOOP, state]
            carried[state] += (chances[_STAY_DIRECT, state] if adjacent else across) + seen
        touches_next = site + 1 < len(loops) and loops[site + 1] == ADJACENT
        exits = chances[_OUT_DIRECT if touches_next else _OUT]
        alone, extended = _score(fresh, exits, kind), _score(carried, exits, kind)
        if site > first and loops[site] != NEW_CHUNK and extended > alone:
            start[site], score[site] = start[site - 1], extended
        elif start[site] == site:
            return site
        else:
            start[site], score[site] = site, alone
            for state in range(STATES):
                carried[state] = fresh[state]
    return len(loops)


@kernel
def _take_regions(
    emission: Floats, loops: Int64s, chances: Floats, kind: int, min_score: float
) -> tuple[Int64s, Int64s, Floats]:
    """The last site of each region, and the records of `_scan`."""
    sites = len(loops)
    taken, start, score = np.zeros(sites, np.bool_), np.full(sites, -1), np.empty(sites)
    ends, found = np.empty(sites, np.int64), 0
    queue = [(math.inf, -1)]  # the best score first; this entry stays to the last
    priority, last = queue[0]
    while True:
        stop = _scan(last + 1, emission, loops, chances, kind, taken, start, score)
        for site in range(last + 1, stop):
            if score[site] >= min_score:
                heapq.heappush(queue, (-score[site], site))
        priority, last = heapq.heappop(queue)
        while last >= 0 and (taken[last] or score[last] != -priority):
            priority, last = heapq.heappop(queue)
        if last < 0:
            return ends[:found], start, score
        taken[start[last] : last + 1] = True
        ends[found] = last
        found += 1
