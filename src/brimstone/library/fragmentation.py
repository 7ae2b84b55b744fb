"""Weighs how a library's fragments were made: at random, by an enzyme (RRBS), or by primers.

Each kind of evidence adds to the log odds that the ends are fixed. None may add more than its
limit, since each has a way to mislead.
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.library.digests import Digest
from brimstone.library.kinds import AMPLICON, RRBS, SHOTGUN
from brimstone.library.stacks import Likeness, Stacks

_PRIOR = -2.0
# Identical stacks alone leave a doubt, as amplicons of very little DNA have them too.
CLEARLY_SHOTGUN, CLEARLY_FIXED = -9.0, 6.0
# The log odds that one observation adds, and the most that all of a kind may.
_CUT_SITES, _DIFFERING = (1.0, 60.0), (1.0, 12.0)
_SCATTERED, _LONE, _IDENTICAL = (0.25, 12.0), (0.002, 12.0), (0.5, 6.0)
_DEEP_STACK, _DEEP_STACKS, _PILES = 30, 3.0, 30.0

_ISLAND_REACH, _LEAST_ENRICHMENT, _LEAST_IN_ISLANDS, _FEWEST_IN_ISLANDS = 250, 3, 0.35, 200


class Verdict(NamedTuple):
    fragmentation: str
    odds: float
    evidence: str

    @property
    def is_clear(self) -> bool:
        return not CLEARLY_SHOTGUN < self.odds < CLEARLY_FIXED


def weigh_fragmentation(
    digest: Digest, stacks: Stacks, likeness: Likeness, in_piles: float
) -> Verdict:
    """`in_piles` is the share of the library in stacks so deep that a sample can miss them."""
    total, stacked = max(stacks.size.size, 1), int(stacks.stacked.sum())
    scattered = int(stacks.scattered.sum())
    lone = stacks.size.size - stacked - scattered
    odds = _PRIOR + _weight(digest.odds, _CUT_SITES)
    odds -= _weight(scattered - stacked, _SCATTERED) + _weight(lone - stacked, _LONE)
    if likeness.odds:
        odds += _weight(likeness.odds, _DIFFERING) * (stacked > scattered)
    else:
        odds -= _weight(likeness.identical_stacks, _IDENTICAL)
    odds += _DEEP_STACKS * (np.sum(stacks.stacked & (stacks.size >= _DEEP_STACK)) > total / 2)
    evidence = [
        digest.describe(),
        f"of {stacks.size.size:,} looked at, {stacked / total:.0%} share both ends beyond chance "
        f"and {scattered / total:.0%} overlap others at random",
    ]
    if likeness.pairs:
        share = likeness.differing / likeness.pairs
        evidence.append(f"{share:.0%} of pairs with the same ends differ in their methylation")
    if in_piles > 0.5 > stacked / total:
        odds += _PILES
        evidence.append(f"{in_piles:.0%} of all reads lie in a few very deep stacks")
    kind = SHOTGUN if odds <= 0 else RRBS if digest.sites else AMPLICON
    return Verdict(kind, float(odds), "; ".join(evidence))


def is_saturated(stacks: Stacks) -> bool:
    """Whether most stacks of a shotgun library arise by chance, as nearly all starts are taken."""
    return bool(
        2 * np.sum((stacks.size > 1) & (2 * stacks.by_chance > stacks.size)) > stacks.size.size
    )


def recognise_capture(starts: Int64s, densities: Floats) -> tuple[bool, str, bool]:
    """Whether the library was captured, the evidence, and whether that is clear.

    `starts` are those of distinct molecules, sorted, each with the mean density of its stretch.
    """
    reach = np.searchsorted(starts, starts + np.array([[-_ISLAND_REACH], [_ISLAND_REACH]]))
    usual = 2 * _ISLAND_REACH * densities
    crowded = reach[1] - reach[0] - 1 > np.maximum(
        _LEAST_ENRICHMENT * usual, usual + 3 * usual**0.5
    )
    share = crowded.sum() / max(starts.size, 1)
    evidence = (
        f"{share:.0%} of molecules lie where the depth is over {_LEAST_ENRICHMENT} times the mean"
    )
    if share >= _LEAST_IN_ISLANDS and crowded.sum() >= _FEWEST_IN_ISLANDS:
        return True, evidence, True
    return False, evidence, bool(np.sum(usual >= 1) >= _FEWEST_IN_ISLANDS / _LEAST_IN_ISLANDS)


def _weight(observations: float, scale: tuple[float, float]) -> float:
    return min(max(observations, 0) * scale[0], scale[1])
