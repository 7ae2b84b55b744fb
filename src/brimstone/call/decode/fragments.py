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
_EMPTY, _ODD = -1, 0x9E3779B1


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
    """Names may repeat, so mates must first share their read group and give each other's place.

    For the rest either will do: mates may lie in two files, or have been clipped since.
    """
    for strictly in True, False:
        slots = np.full(2 << rows.size.bit_length(), _EMPTY, np.int32)
        _pair_mates(rows, strictly, slots, np.empty(rows.size, np.int32))


@lean_kernel
def _pair_mates(rows: Table, strictly: bool, slots: Int32s, below: Int32s) -> None:
    """`slots` is a hash table. Each holds a stack of alike reads, linked by `below`."""
    last_slot = len(slots) - 1
    for row, read in enumerate(rows):
        if read["mate"] != NO_MATE or read["fate"] != KEPT or not read["flag"] & PAIRED:
            continue
        slot = (read["name"] + (read["start"] + read["mate_locus"]) * strictly * _ODD) & last_slot
        while slots[slot] != _EMPTY and not _are_alike(read, rows[slots[slot]], strictly):
            slot = (slot + 1) & last_slot
        top = slots[slot]
        if top == _EMPTY or not _may_pair(read, rows[top]):
            below[row], slots[slot] = top, row
            continue
        rows[top]["mate"], read["mate"] = row, top
        if below[top] != _EMPTY:  # An emptied slot would hide those after it.
            slots[slot] = below[top]


@inner_kernel
def _are_alike(read: Row, other: Row, strictly: bool) -> bool:
    same_places, same_group = _places(read) == _places(other), other["group"] == read["group"]
    fits = same_group & same_places if strictly else same_group | same_places
    return (other["name"] == read["name"]) & fits


@inner_kernel
def _places(read: Row) -> tuple[int, int, bool]:
    """Where reads 1 and 2 start, and whether read 1 runs forward if they face each other."""
    own, mates, second = read["start"], read["mate_locus"], read["second"] == 1
    return mates if second else own, own if second else mates, read["forward"] != second


@inner_kernel
def _may_pair(read: Row, other: Row) -> bool:
    near = abs(other["start"] - read["start"]) <= MATE_REACH
    return near & (other["mate"] == NO_MATE) & (other["second"] != read["second"])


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
