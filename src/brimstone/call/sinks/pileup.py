"""Kernels that find where reads differ from the reference, and the depth at those places."""

from typing import NamedTuple

import numpy as np

from brimstone.call.decode.reads import prefetch_bases
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import (
    NO_MATE,
    Fragments,
    Reads,
    Row,
    Table,
    base_at,
    quality_at,
)
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import trailing_zeros, word_at
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import N
from brimstone.genome.contexts import BOTTOM
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.genotypes.fingerprint import GROUP_SHIFT, PLACE_SHIFT, STRAND_SHIFT
from brimstone.genotypes.likelihoods import UNSURE

LEAST_QUALITY = 15
_AT_ONCE = 16
_ONES, _LOW_HALVES = 0x1111111111111111, 0x0F0F0F0F0F0F0F0F
_READS_AHEAD = 8


class Spans(NamedTuple):
    """Gapless stretches of reads, nearly in order. Where mates overlap, only one has a span."""

    start: Int64s  # loci
    end: Int64s
    source: Int64s  # the read group and strand, as in an event


def find_mismatches(fragments: Fragments, is_converted: bool) -> tuple[Int64s, Spans]:
    """The kept reads' mismatches that conversion can't explain, as sorted events at loci."""
    reads, genome = fragments.reads, fragments.genome
    spans = Spans(*np.empty((3, reads.blocks.size), np.int64))
    if reads.data.size < _AT_ONCE:
        return np.empty(0, np.int64), Spans(*(it[:0] for it in spans))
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
        prefetch_bases(data, rows[min(row + _READS_AHEAD, len(rows) - 1)])
        if not _is_compared(read):
            continue
        bottom, shift = read["strand"] == BOTTOM, shifts[read["start"] >> CONTIG_SHIFT]
        source = np.int64(read["read_group"]) << GROUP_SHIFT | np.int64(bottom) << STRAND_SHIFT
        after_mate = _first_own_locus(rows, read)
        for index in range(read["first_block"], read["end_block"]):
            block = blocks[index]
            start, end = max(block["locus"], after_mate), block["locus"] + block["length"]
            if start >= end:
                continue
            spans.start[kept], spans.end[kept], spans.source[kept] = start, end, source
            kept += 1
            lag = block["locus"] - block["query"]
            for locus in range(start - (start - lag & 1), end, _AT_ONCE):  # from a whole byte
                bases = word_at(data, read["sequence"] + (locus - lag >> 1))
                bases = (bases & _LOW_HALVES) << 4 | bases >> 4 & _LOW_HALVES
                odd = bases & ~_expected(genome, locus + shift, is_converted, bottom)
                odd &= -1 if end - locus >= _AT_ONCE else (1 << 4 * (end - locus)) - 1
                odd = (odd | odd >> 1 | odd >> 2 | odd >> 3) & _ONES
                while odd:
                    at = locus + (trailing_zeros(odd) >> 2)
                    odd &= odd - 1
                    base = base_at(data, read["sequence"], at - lag, N)
                    is_sure = quality_at(data, read, at - lag) >= LEAST_QUALITY
                    events[found] = at << PLACE_SHIFT | source | (base if is_sure else UNSURE)
                    found += at >= start and genome[at + shift] != N
    return found, kept


@inner_kernel
def _is_compared(read: Row) -> bool:
    return read["fate"] == KEPT and read["length"] >= _AT_ONCE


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


@inner_kernel
def _expected(genome: UInt8s, offset: int, is_converted: bool, bottom: bool) -> int:
    """For sixteen bases, what a read may show there, in BAM's four bits for A, C, G and T."""
    first, second = word_at(genome, offset), word_at(genome, offset + 8)
    codes = _four_bits_each(first) | _four_bits_each(second) << 32
    low, high = codes & _ONES, codes >> 1 & _ONES
    a, c, g, t = (low | high) ^ _ONES, low & ~high, high & ~low, low & high
    if is_converted and bottom:
        a = g = a | g
    elif is_converted:
        c = t = c | t
    return a | c << 1 | g << 2 | t << 3


@inner_kernel
def _four_bits_each(eight_bytes: int) -> int:
    pairs = (eight_bytes | eight_bytes >> 4) & 0x00FF00FF00FF00FF
    fours = (pairs | pairs >> 8) & 0x0000FFFF0000FFFF
    return (fours | fours >> 16) & 0xFFFFFFFF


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
