"""Pairs mates, and finds each fragment's ends and what its duplicates would share."""

import numpy as np

from brimstone.call.decode.names import mix
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import NO_MATE, Row, Table
from brimstone.call.input.windows import MATE_REACH
from brimstone.core.arrays import Bools, Int32s, Int64s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.records import PAIRED
from brimstone.library.umis import PACKED_BASES

_OUT_OF_SIGHT = 1 << 30  # how far away a fragment's end is put when no read shows it
_EMPTY = -1


def leading_rows(rows: Table, usable: Bools | None = None) -> Int64s:
    """The row of one usable read of each fragment: read 1, if it is usable."""
    leaders = np.empty(rows.size, np.int64)
    usable = rows["fate"] == KEPT if usable is None else usable
    return leaders[: _find_leaders(rows, usable, leaders)]


@lean_kernel
def _find_leaders(rows: Table, usable: Bools, leaders: Int64s) -> int:
    count = 0
    for row, read in enumerate(rows):
        follows = (read["second"] == 1) & (read["mate"] != NO_MATE)
        leaders[count] = row
        count += usable[row] & ~(follows & usable[read["mate"]])
    return count


def drop_fragments(rows: Table, leaders: Int64s, fate: int) -> None:
    mates = rows["mate"][leaders]
    both = np.concatenate([leaders, mates[mates != NO_MATE]])
    rows["fate"][both[rows["fate"][both] == KEPT]] = fate


def pair_mates(rows: Table) -> None:
    _pair_mates(rows, np.full(2 << rows.size.bit_length(), _EMPTY, np.int32))


@lean_kernel
def _pair_mates(rows: Table, slots: Int32s) -> None:
    """`slots` is a hash table of the reads that have been seen, by name."""
    last_slot = len(slots) - 1
    for row, read in enumerate(rows):
        if read["fate"] != KEPT or not read["flag"] & PAIRED:
            continue
        slot = read["name"] & last_slot
        while slots[slot] != _EMPTY:
            other = rows[slots[slot]]
            if other["name"] == read["name"] and other["group"] == read["group"]:
                near = abs(other["start"] - read["start"]) <= MATE_REACH
                if near and other["mate"] == NO_MATE and other["second"] != read["second"]:
                    other["mate"], read["mate"] = row, slots[slot]
                break
            slot = (slot + 1) & last_slot
        slots[slot] = row


@lean_kernel
def describe_fragments(rows: Table) -> None:
    """Fill in each read's fields for its fragment. Mates of different strands are parted."""
    for read in rows:
        if read["fate"] != KEPT:
            continue
        if read["mate"] != NO_MATE and rows[read["mate"]]["strand"] != read["strand"]:
            read["mate"] = NO_MATE
        mate = read if read["mate"] == NO_MATE else rows[read["mate"]]
        read["far_end"] = _far_end(read, mate)

        first, second = (mate, read) if read["second"] else (read, mate)
        other_end = first["mate_locus"] if read["mate"] == NO_MATE else second["five_prime"]
        kind = read["strand"] * 4 + first["second"] * 2 + first["forward"]
        read["ends"] = mix(mix(mix(kind, 0), first["five_prime"]), other_end)
        read["molecule"] = read["ends"] ^ _umi(first, second)
        read["umi_size"] = read["umi_size"] or mate["umi_size"]


@inner_kernel
def _far_end(read: Row, mate: Row) -> int:
    forward, reverse = (read, mate) if read["forward"] else (mate, read)
    if mate["forward"] != read["forward"] and forward["start"] < reverse["end"]:
        return mate["five_prime"]
    return read["end"] + _OUT_OF_SIGHT if read["forward"] else read["start"] - _OUT_OF_SIGHT


@inner_kernel
def _umi(first: Row, second: Row) -> int:
    """Mates nearly always have the same one, but each may have its own half of a dual UMI."""
    if first["umi"] == second["umi"]:
        return first["umi"]
    return first["umi"] ^ second["umi"] << PACKED_BASES
