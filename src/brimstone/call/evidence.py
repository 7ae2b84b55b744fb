"""Lists calls: each read base that lies on a cytosine of the reference, and what becomes of it.

A call is `own` where the read is of the cytosine's strand, and so shows its methylation. Reads of
the opposite strand show the unconverted base, and so any variant. The filters on calls run in
BSmooth's order (Hansen 2012): position, read length, other allele, MAPQ, base quality.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from brimstone.call.fates import (
    FILLED_IN,
    KEPT,
    LOW_MAPQ,
    LOW_QUALITY,
    MASKED,
    OFF_TARGET,
    OTHER_BASE,
    OVERLAP,
)
from brimstone.call.reads import CACHE_LINE, NO_MATE, READS_AHEAD, Reads, Row, Table, base_at
from brimstone.call.summary import ORIGINS
from brimstone.core.arrays import Bools, Int8s, Int32s, Int64s, UInt8s
from brimstone.core.intrinsics import prefetch
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import COMPLEMENT, C, G, T
from brimstone.genome.contexts import BOTTOM, NO_CYTOSINE, TOP
from brimstone.genome.cytosines import CONTEXT_AFTER_C, CONTEXT_BEFORE_G
from brimstone.genome.loci import CONTIG_SHIFT

CALL = np.dtype(
    [
        ("site", "i4"),
        ("read", "i4"),
        ("query", "i2"),  # its index in SEQ
        ("base", "u1"),  # on the cytosine's strand: C is methylated, and T unmethylated
        ("quality", "u1"),
        ("fate", "u1"),
        ("own", "?"),
        ("usable", "?"),  # it passes every filter, unless that on other bases
    ],
    align=True,
)
FAR = LONGEST_READ  # stands for every greater distance from an end
FRAGMENT_START, FRAGMENT_END = ORIGINS.index("fragment start"), ORIGINS.index("fragment end")


class Sites(NamedTuple):
    """Cytosines, sorted and distinct."""

    locus: Int64s
    strand: Int8s
    context: UInt8s


class Coverage(NamedTuple):
    """The cytosines under some reads, and the range of them under each block."""

    readers: Int64s  # the reads' rows
    sites: Sites
    first_site: Int64s
    end_site: Int64s


class Rules(NamedTuple):
    masks: Bools  # by lane, origin and distance
    min_quality: int
    with_opposite: bool


def _contexts_of_five() -> UInt8s:
    """The context at the middle of five bases, indexed by their codes at three bits each."""
    far_left, left, base, right, far_right = np.minimum(np.indices((8,) * 5).reshape(5, -1), 4)
    contexts = [CONTEXT_AFTER_C[right, far_right], CONTEXT_BEFORE_G[left, far_left]]
    return np.select([base == C, base == G], contexts, NO_CYTOSINE).astype(np.uint8)


_CONTEXT_OF_FIVE = _contexts_of_five()


def find_covered(
    reads: Reads, chosen: Bools, contexts: tuple[int, ...], bases: UInt8s, shifts: Int64s
) -> Coverage:
    blocks = reads.blocks
    order = np.flatnonzero(chosen[blocks["read"]])
    order = order[np.argsort(blocks["locus"][order], kind="stable")]
    room = int(blocks["length"][order].sum()) + 1
    if order.size:
        room = min(room, blocks["locus"][order[-1]] - blocks["locus"][order[0]] + LONGEST_READ + 1)
    loci, fives = np.empty(room, np.int64), np.empty(room, np.int16)
    first, end = np.zeros((2, blocks.size), np.int64)
    count = _scan(blocks, order, bases, shifts, _fives_in(contexts), loci, fives, first, end)
    strand = np.where(fives[:count] >> 6 & 7 == C, TOP, BOTTOM).astype(np.int8)
    sites = Sites(loci[:count].copy(), strand, _CONTEXT_OF_FIVE[fives[:count]])
    return Coverage(np.flatnonzero(chosen), sites, first, end)


@cache
def _fives_in(contexts: tuple[int, ...]) -> Bools:
    return np.isin(_CONTEXT_OF_FIVE, contexts)


def list_calls(
    reads: Reads, coverage: Coverage, wanted: Bools, rules: Rules, overlap: str
) -> Table:
    """The calls at the covered sites, read by read. Those not `wanted` are off target."""
    calls = np.empty(int(coverage.end_site.sum() - coverage.first_site.sum()), CALL)
    spans = np.zeros((reads.rows.size, 2), np.int32)  # each read's first call, and its end
    count = _list_calls(reads, coverage, wanted, rules, calls, spans)
    if overlap != "both":
        by_quality = overlap == "best"
        _settle_overlaps(reads.rows, coverage.readers, calls, spans, by_quality, rules.min_quality)
    return calls[:count]


@inner_kernel
def distances(read: Row, query: int, locus: int) -> tuple[int, int, int, int]:
    """A base's distance from its read's start and aligned end, and its fragment's start and end.

    Where one mate overhangs the other's start, the overhang counts as the fragment's last base.
    """
    forward = read["forward"]
    cycle = query if forward else read["length"] - 1 - query
    from_end = read["end_aligned"] - 1 - query if forward else query - read["first_aligned"]
    # The read starts at one end of the fragment, and there its cycle is right despite indels.
    original = forward == (read["strand"] == TOP)
    from_other = max(min((read["far_end"] - locus) * (1 if forward else -1), FAR), 0)
    return cycle, from_end, cycle if original else from_other, from_other if original else cycle


@lean_kernel
def _scan(
    blocks: Table,
    order: Int64s,
    bases: UInt8s,
    shifts: Int64s,
    wanted: Bools,
    loci: Int64s,
    fives: np.ndarray,
    first_site: Int64s,
    end_site: Int64s,
) -> int:
    """Walk the blocks from left to right, looking at each covered base of the reference once."""
    count = first = scanned = five = 0
    for index in order:
        start = blocks[index]["locus"]
        end, shift = start + blocks[index]["length"], shifts[start >> CONTIG_SHIFT]
        if start >= scanned:
            scanned = start
            for base in bases[start + shift - 2 : start + shift + 2]:
                five = (five << 3 | base) & 0x7FFF
        for base in bases[scanned + shift + 2 : end + shift + 2]:
            five = (five << 3 | base) & 0x7FFF
            loci[count], fives[count] = scanned, five
            count += wanted[five]
            scanned += 1
        while first < count and loci[first] < start:
            first += 1
        last = count
        while last > first and loci[last - 1] >= end:
            last -= 1
        first_site[index], end_site[index] = first, last
    return count


@lean_kernel
def _list_calls(
    reads: Reads, coverage: Coverage, wanted: Bools, rules: Rules, calls: Table, spans: Int32s
) -> int:
    data, rows, blocks = reads
    readers, sites, first_site, end_site = coverage
    count = 0
    for number, row in enumerate(readers):
        coming = rows[readers[min(number + READS_AHEAD, len(readers) - 1)]]
        for line in range(0, coming["length"] * 3 // 2 + CACHE_LINE, CACHE_LINE):
            prefetch(data, coming["sequence"] + line)
        read = rows[row]
        spans[row, 0] = count
        for index in range(read["first_block"], read["end_block"]):
            for site in range(first_site[index], end_site[index]):
                own = sites.strand[site] == read["strand"]
                if not (own or rules.with_opposite):
                    continue
                locus, call = sites.locus[site], calls[count]
                query = blocks[index]["query"] + locus - blocks[index]["locus"]
                top = sites.strand[site] == TOP
                base = base_at(data, read["sequence"], query, C if top else G)
                call["site"], call["read"], call["query"], call["own"] = site, row, query, own
                call["base"] = base if top else COMPLEMENT[base]
                call["quality"] = data[read["sequence"] + (read["length"] + 1) // 2 + query]
                _judge(call, read, locus, wanted[site], rules)
                count += 1
        spans[row, 1] = count
    return count


@inner_kernel
def _judge(call: Row, read: Row, locus: int, wanted: bool, rules: Rules) -> None:
    cycle, from_end, into_fragment, left_in_fragment = distances(read, call["query"], locus)
    lane, origin = read["lane"], 2 * read["second"]
    masked = (
        rules.masks[lane, origin, cycle]
        | rules.masks[lane, origin + 1, from_end]
        | rules.masks[lane, FRAGMENT_START, into_fragment]
        | rules.masks[lane, FRAGMENT_END, left_in_fragment]
    )
    poor = call["quality"] < rules.min_quality
    # Off target, the opposite strand still tells of a CpG that straddles the target's edge.
    if call["own"] and not wanted:
        fate = OFF_TARGET
    elif masked or locus == read["filled_in"]:
        fate = MASKED if masked else FILLED_IN
    elif read["fate"] != KEPT:
        fate = read["fate"]
    else:
        fate = LOW_QUALITY if poor else KEPT
    call["usable"] = fate == KEPT
    shows_state = (call["base"] == C) | (call["base"] == T)
    comes_later = (fate == KEPT) | (fate == LOW_MAPQ) | (fate == LOW_QUALITY)
    call["fate"] = OTHER_BASE if comes_later and not shows_state else fate


@lean_kernel
def _settle_overlaps(
    rows: Table, readers: Int64s, calls: Table, spans: Int32s, by_quality: bool, min_quality: int
) -> None:
    """Leave one call where both mates have one. If they differ, it is only as sure as its lead."""
    for row in readers:
        read = rows[row]
        if read["mate"] == NO_MATE or read["second"]:
            continue
        index, end = spans[read["mate"], 0], spans[read["mate"], 1]
        for first in calls[spans[row, 0] : spans[row, 1]]:
            while index < end and calls[index]["site"] < first["site"]:
                index += 1
            if index == end:
                break
            second = calls[index]
            if second["site"] != first["site"] or not (first["usable"] and second["usable"]):
                continue
            if first["base"] == second["base"] or not by_quality:
                # Quality depends on the base, so choosing a mate by it would make each look biased.
                first["quality"] = max(first["quality"], second["quality"] * by_quality)
                _reject(second, OVERLAP)
                continue
            second_wins = second["quality"] > first["quality"]
            winner, loser = (second, first) if second_wins else (first, second)
            _reject(loser, OVERLAP)
            winner["quality"] -= loser["quality"]
            if winner["quality"] < min_quality:
                _reject(winner, LOW_QUALITY)


@inner_kernel
def _reject(call: Row, fate: int) -> None:
    call["usable"] = False
    if call["fate"] == KEPT:
        call["fate"] = fate
