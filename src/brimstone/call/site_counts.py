"""Calls added up by cytosine."""

from typing import Any, NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int8s, Int64s, UInt8s, UInt32s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.contexts import BOTTOM, CG, GCH, TOP

# The cytosine's own strand gives the first three, which are a call's states. Of the others, which
# count only sure bases, the opposite strand gives C and T, and both strands give A or G.
METHYLATED, UNMETHYLATED, OTHER, OPPOSITE_C, OPPOSITE_T, A_OR_G, FILLED = COLUMNS = range(7)
FILLED_UNIT = 256  # FILLED is the own calls that end repair is expected to have made, times this.
SURE_QUALITY = 20


class Counts(NamedTuple):
    """Cytosines, sorted and distinct."""

    locus: Int64s
    strand: Int8s
    context: UInt8s
    reads: UInt32s  # by COLUMNS
    weights: Floats  # Bisulfighter's, methylated and unmethylated; no columns unless asked for

    def subset(self, which: Bools | Int64s | slice) -> "Counts":
        columns: list[Any] = list(self)
        if isinstance(which, slice):
            return Counts(*(column[which] for column in columns))
        rows = np.flatnonzero(which) if which.dtype == np.bool_ else which
        return Counts(*(column.take(rows, axis=0) for column in columns))  # Indexing is slower.

    @property
    def depth(self) -> UInt32s:
        return self.reads[:, METHYLATED] + self.reads[:, UNMETHYLATED]

    @property
    def unit(self) -> Int64s:
        """The locus, but for a CpG's G that of its C."""
        return self.locus - ((self.context == CG) & (self.strand == BOTTOM))

    def summed_by(self, keys: Int64s) -> "Counts":
        """One row for each run of equal keys, at that locus."""
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        reads = np.add.reduceat(self.reads, starts, dtype=np.uint32)
        weights = np.add.reduceat(self.weights, starts)
        return Counts(keys[starts], self.strand[starts], self.context[starts], reads, weights)

    def levels(self) -> Int64s:
        """Methylated and unmethylated calls, by context."""
        sums = np.zeros((GCH + 1, len(COLUMNS)), np.int64)
        _add_by_context(self.context, self.reads, sums)
        sums[:, UNMETHYLATED] -= sums[:, FILLED] // FILLED_UNIT
        return sums[:, : UNMETHYLATED + 1].clip(0)


@lean_kernel
def _add_by_context(contexts: UInt8s, reads: UInt32s, sums: Int64s) -> None:
    for site, context in enumerate(contexts):
        for column in (METHYLATED, UNMETHYLATED, FILLED):
            sums[context, column] += reads[site, column]


class Ledger:
    """Holds counts until no later window can add to them."""

    def __init__(self) -> None:
        self._open: Counts | None = None

    def settle(self, counts: Counts, end: int) -> Counts:
        """Add a window's counts, and take out those before `end`, never parting a CpG's two."""
        if self._open is not None and self._open.locus.size:
            shared = np.searchsorted(counts.locus, self._open.locus[-1], "right")
            mixed = join_counts(self._open, counts.subset(slice(shared)))
            mixed = mixed.subset(np.argsort(mixed.locus, kind="stable"))
            counts = join_counts(mixed.summed_by(mixed.locus), counts.subset(slice(shared, None)))
        cut = np.searchsorted(counts.locus, end)
        if cut and counts.locus[cut - 1] == end - 1:
            cut -= counts.context[cut - 1] == CG and counts.strand[cut - 1] == TOP
        self._open = counts.subset(slice(cut, None))
        return counts.subset(slice(cut))


def join_counts(*parts: Counts) -> Counts:
    columns: list[Any] = list(zip(*parts, strict=True))
    return Counts(*(np.concatenate(column) for column in columns))
