"""Sorts fragments into two alleles, joining variants that the same fragments cover into blocks."""

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.core.kernels import inner_kernel, kernel

NO_BLOCK = -1
_LEAST_LINKS = 2
_AGREEMENT = 0.6  # those for one phase less those for the other, of all the links


@kernel
def phase_fragments(
    variant: Int64s, fragment: Int64s, side: Int64s, fragments: int
) -> tuple[Int64s, Int64s, Int64s]:
    """From the side, 1 or -1, that each fragment shows at each variant, in the variants' order.

    Gives each fragment's block and side in it, and each block's first variant. A variant that
    disagrees with its block is passed over as false, until more have disagreed than agreed.
    """
    block, votes = np.full(fragments, NO_BLOCK), np.zeros(fragments, np.int64)
    first_variant, support = np.empty(variant.size, np.int64), np.zeros(variant.size, np.int64)
    blocks = first = 0
    while first < variant.size:
        after = np.searchsorted(variant, variant[first], "right")
        own, shown = fragment[first:after], side[first:after]
        linked = _commonest_block(block, own)
        links = agreement = 0
        for row in range(own.size):
            if block[own[row]] == linked and votes[own[row]]:
                links += 1
                agreement += shown[row] * np.sign(votes[own[row]])
        joins = links >= _LEAST_LINKS and abs(agreement) >= _AGREEMENT * links
        disagrees = links >= _LEAST_LINKS and not joins
        support[linked] += int(joins) - int(disagrees)
        if not disagrees or support[linked] <= 0:
            chosen, phase = (linked, np.sign(agreement)) if joins else (blocks, 1)
            if not joins:
                first_variant[blocks], support[blocks], blocks = variant[first], 1, blocks + 1
            for row, it in enumerate(own):
                if block[it] == NO_BLOCK or (disagrees and block[it] == linked):
                    block[it], votes[it] = chosen, 0
                if block[it] == chosen:
                    votes[it] += phase * shown[row]
        first = after
    return np.where(votes == 0, NO_BLOCK, block), np.sign(votes), first_variant[:blocks]


@inner_kernel
def _commonest_block(block: Int64s, fragments: Int64s) -> int:
    """By Boyer and Moore's vote, which finds a block that has most of those in any."""
    commonest, lead = NO_BLOCK, 0
    for fragment in fragments:
        if block[fragment] != NO_BLOCK:
            commonest = commonest if lead else block[fragment]
            lead += 1 if block[fragment] == commonest else -1
    return commonest
