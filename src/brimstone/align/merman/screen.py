"""Refuses most candidates in a few instructions, from bit planes of the read and of the strand.

It lets each colour choose the alleles of its Ys alone, overlooks Ns, and sees only a read's first
PLANE_WIDTH symbols. So it may rank a candidate too well, but never too badly.
"""

from typing import NamedTuple

import numpy as np

from brimstone.align.merman.hits import NO_HIT, Policy, Queries, rank_of
from brimstone.align.merman.index import SEED_LENGTH
from brimstone.align.merman.strands import PLANE_WIDTH, Alphabet, planes_at
from brimstone.core.arrays import Int64s
from brimstone.core.intrinsics import popcount
from brimstone.core.kernels import inner_kernel
from brimstone.genome.bases import N


class Probe(NamedTuple):
    """A read's first symbols, a bit each, in the strand's direction."""

    low: int  # of each symbol's two bits
    high: int
    uncalled: int
    cost_low: int  # of the two bits of each mismatch's cost
    cost_high: int
    required: int  # the symbols that may not be clipped
    seed_start: int  # the bit where the seed starts


@inner_kernel
def make_probe(reads: Queries, read: int, step: int, colours: bool, shortest: int) -> Probe:
    start = reads.starts[read]
    width = min(reads.ends[read] - start, PLANE_WIDTH)
    low = high = uncalled = cost_low = cost_high = 0
    for bit in range(width):
        at = np.uint64(start + (bit if step > 0 else width - 1 - bit))
        symbol, cost = reads.symbols[at], reads.costs[at]
        low |= (symbol & 1) << bit
        high |= (symbol >> 1 & 1) << bit
        uncalled |= (symbol == N) << bit
        cost_low |= (cost & 1) << bit
        cost_high |= (cost >> 1) << bit
    required = (1 << min(shortest, width)) - 1
    if step > 0:
        return Probe(low, high, uncalled, cost_low, cost_high, required, 0)
    if not colours:  # A complement has the same colours, but both bits of each base change.
        low, high = ~low, ~high
    required <<= max(width - shortest, 0)
    return Probe(low, high, uncalled, cost_low, cost_high, required, width - SEED_LENGTH)


@inner_kernel
def best_possible_rank(
    text: Int64s, alphabet: Alphabet, policy: Policy, probe: Probe, position: int
) -> int:
    """With the probe's first bit at `position`. It is NO_HIT or more if the policy is broken."""
    low, high, ys = planes_at(text, position, alphabet)
    either = ys | ys >> 1 if alphabet.colours else ys  # C and T differ in the high bit alone.
    wrong = (low ^ probe.low) | (high ^ probe.high) & ~either | probe.uncalled
    in_seed = popcount(wrong >> probe.seed_start & (1 << SEED_LENGTH) - 1)
    too_costly = _penalty(wrong & probe.required, probe) > policy.most_penalty
    return rank_of(in_seed, 0, _penalty(wrong, probe)) + too_costly * NO_HIT


@inner_kernel
def _penalty(wrong: int, probe: Probe) -> int:
    return popcount(wrong & probe.cost_low) + 2 * popcount(wrong & probe.cost_high)
