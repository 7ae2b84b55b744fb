"""Finds the cytosines that a sample lacks, from its reads and from a VCF.

Bisulfite turns a C into T only on its own strand, so a T on the opposite strand is a variant. A
CpG with a variant at either base is left out on both strands.
"""

import numpy as np

from brimstone.call.counts import A_OR_G, OPPOSITE_C, OPPOSITE_T, Counts
from brimstone.core.arrays import Bools, Int64s, UInt8s, UInt32s
from brimstone.genome.contexts import CG
from brimstone.genome.loci import CONTIG_SHIFT, is_among

REASONS = ("", "C to T", "C to A or G", "known variant", "variant on the other strand")
NO_VARIANT, TRANSITION, TRANSVERSION, KNOWN, BESIDE = range(len(REASONS))

_ERROR_RATE = 0.004  # of a sure base, allowing for damage, PCR and misplaced reads
_PRIOR = 0.01  # about one human CpG in fifty differs from the reference, at one of its two bases
_FEWEST_FRAGMENTS = 2


def find_variants(counts: Counts, from_reads: bool, known: Int64s, shifts: Int64s) -> UInt8s:
    """For each site, the index of the reason to leave it out. `known` holds offsets, not loci."""
    reason = np.zeros(counts.locus.size, np.uint8)
    if from_reads:
        opposite_c, opposite_t, a_or_g = counts.reads[:, [OPPOSITE_C, OPPOSITE_T, A_OR_G]].T
        reason[_is_variant(a_or_g, counts.depth + opposite_c + opposite_t)] = TRANSVERSION
        reason[_is_variant(opposite_t, opposite_c)] = TRANSITION
        unit = counts.unit
        reason[(reason == NO_VARIANT) & np.isin(unit, unit[reason > 0])] = BESIDE
    if known.size:
        offset = counts.locus + shifts[counts.locus >> CONTIG_SHIFT]
        partner = offset + counts.strand * (counts.context == CG)
        listed = is_among(offset, known) | is_among(partner, known)
        reason[listed & (reason == NO_VARIANT)] = KNOWN
    return reason


def _is_variant(changed: UInt32s, unchanged: UInt32s) -> Bools:
    """Whether a change in one of two copies is likelier than errors."""
    support = changed * np.log(0.5 / _ERROR_RATE) + unchanged * np.log(0.5 / (1 - _ERROR_RATE))
    return (changed >= _FEWEST_FRAGMENTS) & (support > np.log((1 - _PRIOR) / _PRIOR))
