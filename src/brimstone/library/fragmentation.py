"""Tells how a library's fragments were made: at random, by an enzyme (RRBS), or by primers."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.kernels import inner_kernel
from brimstone.genome.bases import A, C, G, T
from brimstone.library.kinds import AMPLICON, RRBS, SHOTGUN

# The bases on either side of the CpG that each enzyme cuts before.
ENZYMES = {"MspI": (C, G), "TaqI": (T, A)}
_FLANKS = tuple(ENZYMES.values())
# Random fragments start as if cut in up to 5% of reads; digests with diversity bases in 25%.
_LEAST_CUT_SHARE, _FEWEST_CUT = 0.2, 10
# An amplicon's fragments form a stack: many with the same ends, and many of all that start nearby.
SMALLEST_STACK = 30
_STACK_SHARE_NEARBY = 0.05
_NEARBY_BITS = 7
_AMPLICON_SHARE = 0.5
_FEWEST_LANDMARKS = 30


class MappedFragments(NamedTuple):
    """A sample of usable fragments, before any is dropped as a duplicate."""

    start: Int64s  # a locus
    ends: Int64s  # a hash of the strand and both ends
    at_cut_site: Bools
    landmarks: Int64s  # the loci of reads at even steps through the whole library


def is_digest(at_cut_site: Bools) -> bool:
    """Whether so many reads, mapped or not, start at a cut site that this is RRBS."""
    return bool(at_cut_site.sum() >= max(_FEWEST_CUT, _LEAST_CUT_SHARE * at_cut_site.size))


def recognise_fragmentation(fragments: MappedFragments) -> tuple[str, str]:
    """The verdict, and its evidence."""
    total = max(fragments.start.size, 1)
    cut = f"{fragments.at_cut_site.sum() / total:.0%} of fragments start at a cut site"
    if is_digest(fragments.at_cut_site):
        return RRBS, cut
    stack, nearby = _group_sizes(fragments.ends), _group_sizes(fragments.start >> _NEARBY_BITS)
    stacked = np.sum(stack >= np.maximum(SMALLEST_STACK, _STACK_SHARE_NEARBY * nearby)) / total
    if fragments.landmarks.size >= _FEWEST_LANDMARKS:  # A sample can miss a few huge stacks.
        stacked = max(stacked, np.mean(_group_sizes(fragments.landmarks) > 1))
    verdict = AMPLICON if stacked > _AMPLICON_SHARE else SHOTGUN
    return verdict, f"{cut}, and {stacked:.0%} share both ends with many others"


@inner_kernel
def is_cut_site(bases: UInt8s, offset: int) -> bool:
    """Whether this is the C of the CpG in an enzyme's site."""
    is_cpg = bases[offset] == C and bases[offset + 1] == G
    return is_cpg and (bases[offset - 1], bases[offset + 2]) in _FLANKS


def _group_sizes(values: Int64s) -> Int64s:
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return sizes[group]
