"""Keeps one fragment of each molecule.

Within a window the copy with the lowest hash of its name is kept, which is blind to methylation
and to the order of records. Across windows the first is kept.
"""

from typing import NamedTuple

import numpy as np

from brimstone.call.decode.fragments import drop_fragments, leading_rows
from brimstone.call.fates import COPY
from brimstone.call.fragment_calls import Table
from brimstone.call.input.windows import MATE_REACH, Window
from brimstone.call.settings import AUTO, CallSettings
from brimstone.core.arrays import Int64s
from brimstone.formats.bam.records import DUPLICATE
from brimstone.genome.loci import is_among
from brimstone.library.chemistries import LONG_READS
from brimstone.library.fragmentation import SMALLEST_STACK
from brimstone.library.kinds import SHOTGUN
from brimstone.library.profile import LibraryProfile

_SAMPLE_INDEX_SHARE = 0.8


class Molecules(NamedTuple):
    """A window's distinct molecules, sorted, with the row of a read that stands for each."""

    keys: Int64s
    rows: Int64s


def umis_vary(umis: Int64s) -> bool:
    """False where nearly all "UMIs" are one word, as a sample's index in the names would be."""
    commonest = np.unique(umis, return_counts=True)[1].max()
    return bool(commonest <= max(_SAMPLE_INDEX_SHARE * umis.size, SMALLEST_STACK))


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


def drop_duplicates(settings: CallSettings, profile: LibraryProfile, rows: Table) -> Molecules:
    """A fragment with a UMI goes by that alone, since flags may have been set without it."""
    leaders, by_position = leading_rows(rows), removes_by_position(settings, profile)
    has_umi = (rows["umi_size"][leaders] > 0) & removes_by_umi(settings, profile)
    tagged, plain = leaders[has_umi], leaders[~has_umi]
    if by_position or removes_flagged(settings, profile):
        plain = _drop_flagged(rows, plain)
    plain = plain if by_position else plain[:0]
    keys = np.concatenate([rows["molecule"][tagged], rows["ends"][plain]])
    return _drop_copies(rows, np.concatenate([tagged, plain]), keys)


def _drop_flagged(rows: Table, leaders: Int64s) -> Int64s:
    """Drop the fragments that are marked as duplicates, and return the others."""
    flagged = rows["flag"][leaders] & DUPLICATE != 0
    drop_fragments(rows, leaders[flagged], COPY)
    return leaders[~flagged]


def _drop_copies(rows: Table, leaders: Int64s, keys: Int64s) -> Molecules:
    """Drop all but one of the fragments that share a key."""
    order = np.argsort(keys)
    leaders, keys = leaders[order], keys[order]
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    if repeats.size == 0:
        return Molecules(keys, leaders)
    shared = np.union1d(repeats, repeats + 1)
    rivals = leaders[shared]
    ranking = np.lexsort((rows["read_group"][rivals], rows["name"][rivals], keys[shared]))
    leaders[shared] = rivals[ranking]
    drop_fragments(rows, leaders[repeats + 1], COPY)
    return Molecules(np.delete(keys, repeats + 1), np.delete(leaders, repeats + 1))


class SeenMolecules:
    """The molecules of recent windows. Copies that were clipped differently can be in the next."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, Int64s]] = []  # a window's end, and sorted keys from it

    def drop_seen(self, window: Window, rows: Table, molecules: Molecules) -> None:
        self._runs = [run for run in self._runs if run[0] + MATE_REACH > window.start]
        seen = np.zeros(molecules.keys.size, np.bool_)
        for _, keys in self._runs:
            seen |= is_among(molecules.keys, keys)
        drop_fragments(rows, molecules.rows[seen], COPY)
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
