"""Keeps one fragment of each molecule, and recognises libraries where that would be wrong.

Within a batch the copy with the lowest hash of its name is kept, which is blind to methylation
and to the order of records. Across batches the first is kept.
"""

from typing import NamedTuple

import numpy as np

from brimstone.call.batches import MATE_REACH, Batch
from brimstone.call.fates import COPY, KEPT
from brimstone.call.reads import NO_MATE, Table
from brimstone.call.settings import AMPLICON, RRBS, SHOTGUN
from brimstone.core.arrays import Bools, Int64s
from brimstone.formats.bam.records import DUPLICATE
from brimstone.genome.loci import is_among

# An amplicon's fragments form a stack: many with the same ends, and many of all that start nearby.
_SMALLEST_STACK = 30
_STACK_SHARE_NEARBY = 0.05
_NEARBY_BITS = 7
_AMPLICON_SHARE = 0.5
# By chance under 2% of reads start at a cut site, and in RRBS 60% or more.
_RRBS_SHARE = 0.3
_FEWEST_RRBS_FRAGMENTS = 10
UMI_BINS = 64
_SAMPLE_INDEX_SHARE = 0.8


class Molecules(NamedTuple):
    """A batch's distinct molecules, sorted, with the row of a read that stands for each."""

    keys: Int64s
    rows: Int64s


class Layout(NamedTuple):
    """Counts of fragments, before any is dropped as a duplicate."""

    fragments: int
    in_stacks: int
    at_cut_sites: int


def leading_rows(rows: Table) -> Int64s:
    """The row of one usable read of each fragment: read 1, if it is usable."""
    kept, mate = rows["fate"] == KEPT, rows["mate"]
    return np.flatnonzero(kept & ~((rows["second"] == 1) & (mate != NO_MATE) & kept[mate]))


def drop_fragments(rows: Table, leaders: Int64s, fate: int) -> None:
    mates = rows["mate"][leaders]
    both = np.concatenate([leaders, mates[mates != NO_MATE]])
    rows["fate"][both[rows["fate"][both] == KEPT]] = fate


def measure_layout(rows: Table, leaders: Int64s) -> Layout:
    places = rows["place"][leaders]
    in_stacks = 0
    if _runs_of(np.sort(places), _SMALLEST_STACK).any():
        stack, nearby = _group_sizes(places), _group_sizes(rows["start"][leaders] >> _NEARBY_BITS)
        in_stacks = int(np.sum(stack >= np.maximum(_SMALLEST_STACK, _STACK_SHARE_NEARBY * nearby)))
    return Layout(leaders.size, in_stacks, int(rows["at_cut_site"][leaders].sum()))


def recognise_protocol(layout: Layout) -> str:
    if layout.at_cut_sites >= max(_RRBS_SHARE * layout.fragments, _FEWEST_RRBS_FRAGMENTS):
        return RRBS
    return AMPLICON if layout.in_stacks > _AMPLICON_SHARE * layout.fragments else SHOTGUN


def umis_vary(umi_bins: Int64s) -> bool:
    """False where nearly all "UMIs" are one word, as a sample's index in the names would be."""
    return bool(umi_bins.max() <= max(_SAMPLE_INDEX_SHARE * umi_bins.sum(), _SMALLEST_STACK))


def drop_flagged(rows: Table, leaders: Int64s) -> Int64s:
    """Drop the fragments that are marked as duplicates, and return the others."""
    flagged = rows["flag"][leaders] & DUPLICATE != 0
    drop_fragments(rows, leaders[flagged], COPY)
    return leaders[~flagged]


def drop_copies(rows: Table, leaders: Int64s, keys: Int64s) -> Molecules:
    """Drop all but one of the fragments that share a key."""
    order = np.argsort(keys)
    leaders, keys = leaders[order], keys[order]
    repeats = np.flatnonzero(_runs_of(keys, 2))
    if repeats.size == 0:
        return Molecules(keys, leaders)
    shared = np.union1d(repeats, repeats + 1)
    rivals = leaders[shared]
    ranking = np.lexsort((rows["lane"][rivals], rows["name"][rivals], keys[shared]))
    leaders[shared] = rivals[ranking]
    drop_fragments(rows, leaders[repeats + 1], COPY)
    return Molecules(np.delete(keys, repeats + 1), np.delete(leaders, repeats + 1))


class SeenMolecules:
    """The molecules of recent batches. Copies that were clipped differently can be in the next."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, Int64s]] = []  # a window's end, and sorted keys from it

    def drop_seen(self, batch: Batch, rows: Table, molecules: Molecules) -> None:
        self._runs = [run for run in self._runs if run[0] + MATE_REACH > batch.start]
        seen = np.zeros(molecules.keys.size, np.bool_)
        for _, keys in self._runs:
            seen |= is_among(molecules.keys, keys)
        drop_fragments(rows, molecules.rows[seen], COPY)
        new = molecules.keys[~seen]
        # Merging runs of like size keeps them few, however many shares a pile has.
        while (
            self._runs and self._runs[-1][0] == batch.end and self._runs[-1][1].size <= 2 * new.size
        ):
            new = np.concatenate([self._runs.pop()[1], new])
            new.sort()
        if new.size:
            self._runs.append((batch.end, new))


def _runs_of(ordered: Int64s, length: int) -> Bools:
    """Where a run of so many equal values starts."""
    return ordered[length - 1 :] == ordered[: max(ordered.size - length + 1, 0)]


def _group_sizes(values: Int64s) -> Int64s:
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return sizes[group]
