"""Keeps one fragment of each molecule.

Within a window the copy with the lowest hash of its name is kept, which is blind to methylation
and to the order of records. Across windows the first is kept. A molecule's key is the hash of its
ends XOR its packed UMI, so keys that differ in one base's bits are one miscall apart.
"""

from typing import NamedTuple

import numpy as np

from brimstone.call.decode.fragments import drop_fragments, leading_rows
from brimstone.call.fates import COPY
from brimstone.call.fragment_calls import Table
from brimstone.call.input.windows import MATE_REACH, Window
from brimstone.call.settings import AUTO, CallSettings
from brimstone.core.arrays import Bools, Int64s
from brimstone.core.kernels import lean_kernel
from brimstone.formats.bam.records import DUPLICATE
from brimstone.genome.loci import is_among
from brimstone.library.chemistries import LONG_READS
from brimstone.library.kinds import SHOTGUN
from brimstone.library.profile import LibraryProfile
from brimstone.library.umis import PACKED_BASES

_MISCALL = 0.01 / 3  # the chance that a UMI's base is read as one given other
_SPARED = -1  # in place of the row of a fragment that stays, whatever earlier windows held


class Molecules(NamedTuple):
    """A window's distinct keys, sorted, with the row of a read that stands for each."""

    keys: Int64s
    rows: Int64s
    reads: Int64s
    umi_bases: Int64s  # as packed


def removes_by_position(settings: CallSettings, profile: LibraryProfile) -> bool:
    """Whether fragments with no UMI are duplicates when they share their ends."""
    automatic = settings.duplicates == AUTO and profile.fragmentation == SHOTGUN
    automatic &= profile.chemistry != LONG_READS  # No PCR copies them.
    return automatic or settings.duplicates == "remove"


def removes_flagged(settings: CallSettings, profile: LibraryProfile) -> bool:
    automatic = settings.duplicates == AUTO and profile.chemistry == LONG_READS
    return automatic or settings.duplicates == "flagged"


def removes_by_umi(settings: CallSettings, profile: LibraryProfile) -> bool:
    return profile.use_umis and settings.duplicates in (AUTO, "remove")


def thins_stacks(settings: CallSettings, profile: LibraryProfile) -> bool:
    """Whether fixed ends hide so many copies that only a random share of each stack is counted."""
    return settings.duplicates == AUTO and profile.copies > 1


def drop_duplicates(settings: CallSettings, profile: LibraryProfile, rows: Table) -> Molecules:
    """A fragment with a UMI goes by that alone, since flags may have been set without it."""
    leaders, by_position = leading_rows(rows), removes_by_position(settings, profile)
    has_umi = (rows["umi_size"][leaders] > 0) & removes_by_umi(settings, profile)
    tagged, plain = leaders[has_umi], leaders[~has_umi]
    if by_position or removes_flagged(settings, profile):
        plain = _drop_flagged(rows, plain)
    spared = np.zeros(rows.size, np.bool_)
    if thins_stacks(settings, profile):
        spared[plain] = rows["name"][plain] < 2.0**63 * (2 / profile.copies - 1)
    elif not by_position:
        plain = plain[:0]
    keys = np.concatenate([rows["molecule"][tagged], rows["ends"][plain]])
    umi_bases = np.zeros(keys.size, np.int64)
    umi_bases[: tagged.size] = np.minimum(rows["umi_size"][tagged], PACKED_BASES)
    molecules, copies = _find_copies(rows, np.concatenate([tagged, plain]), keys, umi_bases)
    drop_fragments(rows, copies[~spared[copies]], COPY)
    if tagged.size:
        miscalled = _are_miscalls(molecules, molecules.keys, molecules.reads)
        drop_fragments(rows, molecules.rows[miscalled], COPY)
    molecules.rows[spared[molecules.rows]] = _SPARED
    return molecules


def _drop_flagged(rows: Table, leaders: Int64s) -> Int64s:
    """Drop the fragments that are marked as duplicates, and return the others."""
    flagged = rows["flag"][leaders] & DUPLICATE != 0
    drop_fragments(rows, leaders[flagged], COPY)
    return leaders[~flagged]


def _find_copies(
    rows: Table, leaders: Int64s, keys: Int64s, umi_bases: Int64s
) -> tuple[Molecules, Int64s]:
    """One of the fragments that share each key, and all the others."""
    molecules, copies = Molecules(*np.empty((4, keys.size), np.int64)), np.empty_like(leaders)
    count = _keep_one_of_each(rows, leaders, keys, umi_bases, np.argsort(keys), molecules, copies)
    return Molecules(*(column[:count] for column in molecules)), copies[: keys.size - count]


@lean_kernel
def _keep_one_of_each(
    rows: Table,
    leaders: Int64s,
    keys: Int64s,
    umi_bases: Int64s,
    order: Int64s,
    molecules: Molecules,
    copies: Int64s,
) -> int:
    last = -1
    for seen, index in enumerate(order):
        row = leaders[index]
        if last < 0 or keys[index] != molecules.keys[last]:
            last += 1
            molecules.keys[last], molecules.rows[last] = keys[index], row
            molecules.reads[last], molecules.umi_bases[last] = 1, umi_bases[index]
            continue
        read, kept = rows[row], rows[molecules.rows[last]]
        if (read["name"], read["read_group"]) < (kept["name"], kept["read_group"]):
            molecules.rows[last], row = row, molecules.rows[last]
        molecules.reads[last] += 1
        copies[seen - last - 1] = row
    return last + 1


def _are_miscalls(molecules: Molecules, keys: Int64s, reads: Int64s | None = None) -> Bools:
    """Which molecules' UMIs are misread copies of others. With no `reads`, those came earlier."""
    found = np.zeros(molecules.keys.size, np.bool_)
    if molecules.umi_bases.any():
        _find_miscalls(molecules, keys, keys[:0] if reads is None else reads, found)
    return found


@lean_kernel
def _find_miscalls(molecules: Molecules, keys: Int64s, reads: Int64s, found: Bools) -> None:
    """The parent must have about twice the reads, as in UMI-tools (Smith 2017). A miscall of it
    must also be likelier than a molecule with that UMI, or a deep stack would merge into a few.
    """
    for index, key in enumerate(molecules.keys):
        bits, own = 2 * molecules.umi_bases[index], molecules.reads[index]
        lowest = key >> bits << bits
        first = np.searchsorted(keys, lowest)
        stack = keys[first : np.searchsorted(keys, lowest + (1 << bits) - 1, side="right")]
        others = len(stack) - (len(reads) > 0)
        for change in range(3 * bits // 2 if others else 0):
            neighbour = key ^ (1 + change % 3) << 2 * (change // 3)
            at = np.searchsorted(stack, neighbour)
            if at == len(stack) or stack[at] != neighbour:
                continue
            parent = reads[first + at] if len(reads) else 2 * own
            outranks = parent >= 2 * own - 1 and (parent > own or neighbour < key)
            found[index] |= outranks and parent * _MISCALL > own * others / (1 << bits)


class SeenMolecules:
    """The molecules of recent windows. Copies that were clipped differently can be in the next."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, Int64s]] = []  # a window's end, and sorted keys from it

    def drop_seen(self, window: Window, rows: Table, molecules: Molecules) -> None:
        self._runs = [run for run in self._runs if run[0] + MATE_REACH > window.start]
        seen, miscalled = np.zeros((2, molecules.keys.size), np.bool_)
        for _, keys in self._runs:
            seen |= is_among(molecules.keys, keys)
            miscalled |= _are_miscalls(molecules, keys)
        drop_fragments(rows, molecules.rows[(seen | miscalled) & (molecules.rows != _SPARED)], COPY)
        new = molecules.keys[~seen]
        # Merging runs of like size keeps them few, however many shares a pile has.
        while (
            self._runs
            and self._runs[-1][0] == window.end
            and self._runs[-1][1].size <= 2 * new.size
        ):
            new = np.concatenate([self._runs.pop()[1], new])
            new.sort()
        if new.size:
            self._runs.append((window.end, new))
