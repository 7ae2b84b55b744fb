"""Kernels that find where reads differ from the reference, and the depth at those places."""

from typing import NamedTuple

import numpy as np

from brimstone.call.decode.reads import prefetch_read
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import (
    NO_MATE,
    Fragments,
    Reads,
    Row,
    Table,
    base_at,
    quality_at,
    unexpected_bases,
)
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES
from brimstone.genome.bases import N
from brimstone.genome.contexts import BOTTOM
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.genotypes.fingerprint import GROUP_SHIFT, PLACE_SHIFT, STRAND_SHIFT
from brimstone.genotypes.likelihoods import UNSURE

LEAST_QUALITY = 15
_SHORTEST_READ = 16
# What a read may show over A, C, G and T, a byte for each, in BAM's four bits for those letters.
_UNCHANGED, _ON_TOP, _ON_BOTTOM = 0x08040201, 0x0A040A01, 0x08050205


class Spans(NamedTuple):
    """Gapless stretches of reads, nearly in order. Where mates overlap, only one has a span."""

    start: Int64s  # loci
    end: Int64s
    source: Int64s  # the read group and strand, as in an event


def find_mismatches(fragments: Fragments, is_converted: bool) -> tuple[Int64s, Spans]:
    """The kept reads' mismatches that conversion can't explain, as sorted events at loci."""
    reads, genome = fragments.reads, fragments.genome
    spans = Spans(*np.empty((3, reads.blocks.size), np.int64))
    events = np.empty(reads.blocks["length"].sum(), np.int64)  # Only the used pages take memory.
    found, kept = _compare(reads, genome, fragments.shifts, is_converted, events, spans)
    return np.sort(events[:found]), Spans(*(it[:kept] for it in spans))


@lean_kernel
def _compare(
    reads: Reads,
    genome: UInt8s,
    shifts: Int64s,
    is_converted: bool,
    events: Int64s,
    spans: Spans,
) -> tuple[int, int]:
    data, rows, blocks = reads
    found = kept = 0
    for row in range(len(rows)):
        read = rows[row]
        prefetch_read(data, rows, row)
        if not _is_compared(read):
            continue
        bottom, shift = read["strand"] == BOTTOM, shifts[read["start"] >> CONTIG_SHIFT]
        source = np.int64(read["read_group"]) << GROUP_SHIFT | np.int64(bottom) << STRAND_SHIFT
        allowed = (_ON_BOTTOM if bottom else _ON_TOP) if is_converted else _UNCHANGED
        after_mate = _first_own_locus(rows, read)
        for index in range(read["first_block"], read["end_block"]):
            block = blocks[index]
            start, end = max(block["locus"], after_mate), block["locus"] + block["length"]
            if start >= end:
                continue
            spans.start[kept], spans.end[kept], spans.source[kept] = start, end, source
            kept += 1
            lag = block["locus"] - block["query"]
            span = start - lag, end - lag  # in SEQ
            for first in range(span[0] & ~1, span[1], VECTOR_BYTES):  # from a whole byte
                odd = unexpected_bases(data, read, first, span, genome, lag + shift, allowed)
                while odd:
                    query = first + trailing_zeros(odd)
                    odd &= odd - 1
                    is_sure = quality_at(data, read, query) >= LEAST_QUALITY
                    base = base_at(data, read["sequence"], query, N) if is_sure else UNSURE
                    events[found] = query + lag << PLACE_SHIFT | source | base
                    found += 1
    return found, kept


@inner_kernel
def _is_compared(read: Row) -> bool:
    return read["fate"] == KEPT and read["length"] >= _SHORTEST_READ


@inner_kernel
def _first_own_locus(rows: Table, read: Row) -> int:
    """Where the mate that comes first ends. Up to there, it speaks for the fragment."""
    if read["mate"] == NO_MATE:
        return 0
    mate = rows[read["mate"]]
    comes_first = mate["start"] < read["start"] or (
        mate["start"] == read["start"] and read["second"]
    )
    return mate["end"] if comes_first and _is_compared(mate) else 0


@lean_kernel
def add_depths(spans: Spans, loci: Int64s, depth: Int64s) -> None:
    """Count the spans over sorted loci, by strand."""
    first = 0
    for index in range(len(spans.start)):
        start = spans.start[index]
        while first > 0 and loci[first - 1] >= start:
            first -= 1
        while first < len(loci) and loci[first] < start:
            first += 1
        site = first
        while site < len(loci) and loci[site] < spans.end[index]:
            depth[site, spans.source[index] >> STRAND_SHIFT & 1] += 1
            site += 1
