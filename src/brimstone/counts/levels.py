"""A sample's global level in each context: methylated calls over all calls.

Spike-ins and organelles are left out, and a site that is far deeper than nearly all others (a
collapsed repeat, an organelle under another name) weighs only as much as an average site.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from brimstone.core.arrays import Floats, UInt8s
from brimstone.counts.batches import SiteBatch
from brimstone.counts.sites import is_new
from brimstone.genome.contexts import EVERY_CONTEXT, NO_CYTOSINE
from brimstone.genome.contig_names import is_control, is_mitochondrion

Levels = dict[str, list[int]]  # methylated calls and all calls, by context

# A site is very deep at over five times the depth that nine sites in ten don't exceed.
_ORDINARY_SHARE, _VERY_DEEP = 0.9, 5
_BINS_PER_DOUBLING = 8
_DEPTH_BINS = 33 * _BINS_PER_DOUBLING
# Indels give a table of CpGs under 1% of rows in other contexts, as methylated as its CpGs.
# The rarest context that a table really holds, a mammal's CpGs, has 4% of its calls.
_MOST_STRAY_CALLS = 0.02


class LevelTally:
    """Adds up sites by context and depth. `contigs` are the genome's, as far as they are known."""

    def __init__(self, contigs: Iterable[str] = ()) -> None:
        self._contigs = set(contigs)
        # Sites, methylated calls and all calls. Mitochondria count only if they are all there is.
        self._nuclear, self._mitochondrial = np.zeros((2, 3, NO_CYTOSINE + 1, _DEPTH_BINS))

    def add(self, batch: SiteBatch) -> None:
        (names, sites), contig = batch, batch.contig
        self._contigs.update(names)
        present = contig[is_new(contig)].tolist()
        controls = [it for it in present if is_control(names[it], self._contigs)]
        mitochondria = [it for it in present if is_mitochondrion(names[it])]
        if mitochondria:
            own = sites.take(np.isin(contig, mitochondria))
            self._mitochondrial += _by_depth(own.context, own.methylated, own.coverage)
        if controls or mitochondria:
            sites = sites.take(~np.isin(contig, controls + mitochondria))
        self.add_sites(sites.context, sites.methylated, sites.coverage)

    def add_sites(self, context: UInt8s, methylated: NDArray[Any], coverage: NDArray[Any]) -> None:
        """Add sites of the nuclear genome."""
        self._nuclear += _by_depth(context, methylated, coverage)

    def __iadd__(self, other: Self) -> Self:
        self._nuclear += other._nuclear
        self._mitochondrial += other._mitochondrial
        return self

    def levels(self) -> Levels:
        """The contexts that have calls. Those of very deep sites are scaled down."""
        sums = self._nuclear if self._nuclear[2].any() else self._mitochondrial
        return {
            name: _weighed(*sums[:, code])
            for code, name in enumerate(EVERY_CONTEXT)
            if sums[2, code].any()
        }


def without_strays(levels: Levels) -> Levels:
    """The contexts that a table really holds."""
    least = _MOST_STRAY_CALLS * sum(calls for _, calls in levels.values())
    return {name: own for name, own in levels.items() if own[1] > least}


def _by_depth(context: UInt8s, methylated: NDArray[Any], coverage: NDArray[Any]) -> Floats:
    depth_bin = _BINS_PER_DOUBLING * np.log2(np.maximum(coverage, 1), dtype=np.float32)
    cell = context.astype(np.intp) * _DEPTH_BINS + depth_bin.astype(np.intp)
    cells = (NO_CYTOSINE + 1) * _DEPTH_BINS
    sums = [np.bincount(cell, weights, cells) for weights in (coverage > 0, methylated, coverage)]
    return np.reshape(sums, (3, -1, _DEPTH_BINS))


def _weighed(sites: Floats, methylated: Floats, calls: Floats) -> list[int]:
    depth = calls / np.maximum(sites, 1)
    ordinary = depth[np.searchsorted(sites.cumsum(), _ORDINARY_SHARE * sites.sum())]
    is_deep = depth > _VERY_DEEP * ordinary
    average = calls[~is_deep].sum() / sites[~is_deep].sum()
    weight = np.where(is_deep, average / np.maximum(depth, 1), 1)
    return [round(float(weight @ it)) for it in (methylated, calls)]
