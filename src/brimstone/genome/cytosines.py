"""Finds the reference's cytosines, on both strands, and their contexts."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int8s, Int64s, UInt8s
from brimstone.genome.bases import COMPLEMENT, C, G, N
from brimstone.genome.contexts import BOTTOM, CG, CHG, CHH, GCH, NO_CYTOSINE, TOP, UNKNOWN_CONTEXT
from brimstone.genome.reference import Reference


def _contexts_by_next_bases() -> UInt8s:
    table = np.full((5, 5), CHH, np.uint8)
    table[:, G] = CHG
    table[:, N] = table[N, :] = UNKNOWN_CONTEXT
    table[G, :] = CG
    return table


# Indexed by the two reference bases after a C, or before a G with the nearest first.
CONTEXT_AFTER_C = _contexts_by_next_bases()
CONTEXT_BEFORE_G = np.ascontiguousarray(CONTEXT_AFTER_C[COMPLEMENT][:, COMPLEMENT])


class Cytosines(NamedTuple):
    position: Int64s
    strand: Int8s
    context: UInt8s


def describe_offsets(
    reference: Reference, offset: Int64s, with_gpc: Bools | bool = False
) -> tuple[Int8s, UInt8s]:
    """Strand and context at offsets inside contigs; NO_CYTOSINE where the base is no C or G."""
    bases = reference.bases
    base = bases[offset]
    strand = np.where(base == G, BOTTOM, TOP).astype(np.int8)
    first, second = bases[offset + strand], bases[offset + 2 * strand]
    context = np.where(base == G, CONTEXT_BEFORE_G[first, second], CONTEXT_AFTER_C[first, second])
    if np.any(with_gpc):
        context[
            with_gpc & (bases[offset - strand] == COMPLEMENT[base]) & (context != CG) & (first != N)
        ] = GCH
    context[(base != C) & (base != G)] = NO_CYTOSINE
    return strand, context


def find_cytosines(
    reference: Reference, contig: str, start: int, end: int, with_gpc: bool = False
) -> Cytosines:
    """Every cytosine of either strand in a half-open range of a contig."""
    bases = reference.sequence(contig)[start:end]
    position = np.flatnonzero((bases == C) | (bases == G)) + start
    offset = reference.starts[reference.contig_numbers[contig]] + position
    return Cytosines(position, *describe_offsets(reference, offset, with_gpc))


def find_cpgs(bases: UInt8s) -> Int64s:
    """The index of the C of each CpG."""
    return np.flatnonzero((bases[:-1] == C) & (bases[1:] == G))
