"""Finds the strand of reads with no strand tag, from their conversions and then their flags."""

import numpy as np

from brimstone.call.decode.reads import prefetch_read
from brimstone.call.fates import KEPT, STRAND_UNKNOWN
from brimstone.call.fragment_calls import NO_MATE, Fragments, Row, Table, base_at, unexpected_bases
from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.intrinsics import prefetch, trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES
from brimstone.genome.bases import A, C, G, T
from brimstone.genome.contexts import BOTTOM, TOP
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, PBAT

# What flags say in a library, as a factor on the strand that they give in a directional one.
_FLAG_FACTORS = {DIRECTIONAL: 1, PBAT: -1, NON_DIRECTIONAL: 0}
DECISIVE_LEAN = 4
_TELLING_LEAN = 2

_LEANS = np.zeros((5, 5), np.int8)  # by the reference's base and the read's
_LEANS[C, T], _LEANS[G, A] = TOP, BOTTOM
_UNCONVERTED = 0x0F04020F  # for `unexpected_bases`: only a C or a G can change
_COMPLEMENT_NIBBLE = np.array([int(f"{nibble:04b}"[::-1], 2) for nibble in range(16)], np.uint8)


def find_strands(fragments: Fragments, flags: str) -> None:
    """Give each paired-up read its strand."""
    measure_leans(fragments)
    _choose_strands(fragments.rows, _FLAG_FACTORS[flags])


def vote_on_flags(fragments: Fragments) -> Int64s:
    """How many untagged reads convert against their flags, and how many as they say."""
    measure_leans(fragments)
    rows = fragments.rows
    lean = rows["lean"] + np.where(rows["mate"] == NO_MATE, 0, rows["lean"][rows["mate"]])
    votes = (rows["strand"] == 0) & (rows["fate"] == KEPT) & (np.abs(lean) >= _TELLING_LEAN)
    return np.bincount(((lean > 0) == (rows["forward"] != rows["second"]))[votes], minlength=2)


def contradict_their_tags(rows: Table) -> Bools:
    """Reads that an aligner forced onto the wrong strand, where they would look unconverted."""
    return rows["lean"] == -DECISIVE_LEAN * rows["strand"]


def restore_sequences(fragments: Fragments) -> None:
    if fragments.rows["from_abismal"].any():
        _restore_sequences(*fragments.reads, fragments.genome, fragments.shifts)


def measure_leans(fragments: Fragments) -> None:
    restore_sequences(fragments)
    _measure_leans(*fragments.reads, fragments.genome, fragments.shifts)


@lean_kernel
def _measure_leans(data: UInt8s, rows: Table, blocks: Table, bases: UInt8s, shifts: Int64s) -> None:
    for row, read in enumerate(rows):
        if read["strand_is_sure"]:
            read["lean"] = read["strand"] * DECISIVE_LEAN
            continue
        prefetch_read(data, rows, row, 2)
        prefetch(bases, read["start"] + shifts[max(read["start"], 0) >> CONTIG_SHIFT] + 1024)
        mate_lean = rows[read["mate"]]["lean"] if NO_MATE < read["mate"] < row else 0
        if read["fate"] == KEPT and (read["strand"] or abs(mate_lean) < DECISIVE_LEAN):
            read["lean"] = _lean(data, read, blocks, bases, shifts[read["start"] >> CONTIG_SHIFT])


@lean_kernel
def _choose_strands(rows: Table, flag_factor: int) -> None:
    for read in rows:
        if read["strand"] or read["fate"] != KEPT:
            continue
        lean = read["lean"] + (0 if read["mate"] == NO_MATE else rows[read["mate"]]["lean"])
        by_flags = TOP if read["forward"] != read["second"] else BOTTOM
        trust_flags = abs(lean) < DECISIVE_LEAN and flag_factor != 0
        read["strand"] = by_flags * flag_factor if trust_flags else np.sign(lean)
        if not read["strand"]:
            read["fate"] = STRAND_UNKNOWN


@inner_kernel
def _lean(data: UInt8s, read: Row, blocks: Table, bases: UInt8s, shift: int) -> int:
    lean = 0
    for index in range(read["first_block"], read["end_block"]):
        start, end = blocks[index]["query"], blocks[index]["query"] + blocks[index]["length"]
        lag = blocks[index]["locus"] + shift - start
        for first in range(start & ~1, end, VECTOR_BYTES):  # from a whole byte
            changed = unexpected_bases(data, read, first, (start, end), bases, lag, _UNCONVERTED)
            while changed:
                query = first + trailing_zeros(changed)
                changed &= changed - 1
                expected = bases[np.uint64(query + lag)]
                lean += _LEANS[expected, base_at(data, read["sequence"], query, expected)]
                if abs(lean) == DECISIVE_LEAN:
                    return lean
    return lean


@lean_kernel
def _restore_sequences(
    data: UInt8s, rows: Table, blocks: Table, bases: UInt8s, shifts: Int64s
) -> None:
    """Until 3.3.0, abismal left SEQ as sequenced. Keep whichever way round fits the reference."""
    for read in rows:
        if read["from_abismal"] and not read["forward"] and read["fate"] == KEPT:
            shift = shifts[read["start"] >> CONTIG_SHIFT]
            as_stored = _mismatches(data, read, blocks, bases, shift)
            _reverse_complement(data, read["sequence"], read["length"])
            if _mismatches(data, read, blocks, bases, shift) >= as_stored:
                _reverse_complement(data, read["sequence"], read["length"])


@lean_kernel
def _mismatches(data: UInt8s, read: Row, blocks: Table, bases: UInt8s, shift: int) -> int:
    count = 0
    for block in blocks[read["first_block"] : read["end_block"]]:
        for step in range(block["length"]):
            expected = bases[block["locus"] + shift + step]
            seen = base_at(data, read["sequence"], block["query"] + step, expected)
            count += seen != expected and _LEANS[expected, seen] != read["strand"]
    return count


@lean_kernel
def _reverse_complement(data: UInt8s, sequence: int, length: int) -> None:
    for left in range((length + 1) // 2):
        right = length - 1 - left
        left_byte, left_shift = sequence + left // 2, 4 - 4 * (left % 2)
        right_byte, right_shift = sequence + right // 2, 4 - 4 * (right % 2)
        new_right = _COMPLEMENT_NIBBLE[data[left_byte] >> left_shift & 15]
        new_left = _COMPLEMENT_NIBBLE[data[right_byte] >> right_shift & 15]
        data[left_byte] = data[left_byte] & ~(15 << left_shift) | new_left << left_shift
        data[right_byte] = data[right_byte] & ~(15 << right_shift) | new_right << right_shift
