"""A sample's calls in each context over its whole genome, also in those that a store leaves out."""

import numpy as np

from brimstone.core.arrays import Int64s
from brimstone.counts.batches import SiteBatch
from brimstone.counts.sites import is_new
from brimstone.counts.store import Store
from brimstone.genome.contexts import CONTEXT_NAMES, UNKNOWN_CONTEXT
from brimstone.genome.contig_names import is_control

Levels = dict[str, list[int]]  # methylated calls and all calls, by context

# Indels give a table of CpGs under 1% of rows in other contexts, as methylated as its CpGs.
# The rarest context that a table really holds, a mammal's CpGs, has 4% of its calls.
_MOST_STRAY_CALLS = 0.02


class LevelTally:
    """Adds up calls, but not those of spike-ins and chloroplasts."""

    def __init__(self) -> None:
        self._calls = np.zeros((len(CONTEXT_NAMES), 2), np.int64)

    def add(self, batch: SiteBatch) -> None:
        (names, sites), contig = batch, batch.contig
        present = np.unique(contig[is_new(contig)]).tolist()
        if aside := [number for number in present if is_control(names[number], names)]:
            sites = sites.take(~np.isin(contig, aside))
        for column, calls in enumerate((sites.methylated, sites.methylated + sites.unmethylated)):
            sums = np.bincount(sites.context, calls, UNKNOWN_CONTEXT)[:UNKNOWN_CONTEXT]
            self._calls[:, column] += sums.astype(np.int64)

    def levels(self) -> Levels:
        return _without_strays(self._calls)


def stored_levels(store: Store) -> Levels:
    """The levels of the tables that a store was made from, or else those of its own sites."""
    if "levels" in store.provenance:
        return store.provenance["levels"]
    own = [not is_control(chrom, store.contigs) for chrom in store.contigs]
    return _without_strays(store.totals[own].sum(axis=0)[:, 1:])


def add_levels(lanes: list[Levels]) -> Levels:
    return {
        name: np.sum(calls, axis=0).tolist()
        for name in CONTEXT_NAMES
        if (calls := [levels[name] for levels in lanes if name in levels])
    }


def _without_strays(calls: Int64s) -> Levels:
    least = _MOST_STRAY_CALLS * calls[:, 1].sum()
    return {
        name: own for name, own in zip(CONTEXT_NAMES, calls.tolist(), strict=True) if own[1] > least
    }
