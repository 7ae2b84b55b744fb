"""Divides a cohort into shards of bounded size, and loads them as stretches."""

from functools import partial

import numpy as np

from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Partition, Shard
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.hmm.stretch import Stretch

_MOST_SITES, _MOST_CELLS = 125_000, 3_000_000  # in a shard; a cell is one site in one sample
_FEWEST_SITES = 1000
_SAMPLED_BATCHES = 16
_SAMPLE_SITES, _SAMPLE_CELLS = 500_000, 6_000_000  # that the model is fitted on


def plan_shards(cohort: Cohort, workers: Workers) -> list[Shard]:
    most = min(_MOST_SITES, max(_MOST_CELLS // len(cohort.samples), _FEWEST_SITES))
    return cohort.shards(most, workers)


def load_shard(cohort: Cohort, shard: Shard, margin: int) -> Stretch:
    parts = cohort.load_all(
        [Partition(c, max(start - margin, 0), end + margin) for c, start, end in shard.partitions]
    )
    owned = [
        (partition.start <= part.position) & (part.position < partition.end)
        for part, partition in zip(parts, shard.partitions, strict=True)
    ]
    return Stretch.join(parts, owned)


def load_sample(cohort: Cohort, shards: list[Shard], workers: Workers) -> Stretch:
    """All of a small study, or pieces from all over a large one."""
    chosen = shards[:: -(-len(shards) // _SAMPLED_BATCHES)]
    wanted = min(_SAMPLE_SITES, _SAMPLE_CELLS // len(cohort.samples))
    share = wanted / max(sum(shard.sites for shard in chosen), 1)
    loaded = workers.map(partial(_load_share, cohort, share), chosen)
    parts = [part for pieces in loaded for part in pieces]
    return Stretch.join(parts, [np.ones(len(part.position), bool) for part in parts])


def _load_share(cohort: Cohort, share: float, shard: Shard) -> list[SiteCounts]:
    """The middle of a shard, unbroken."""
    parts = cohort.load_all(shard.partitions)
    starts = np.cumsum([0, *(len(part.position) for part in parts)])
    skipped = int(starts[-1] * max(1 - share, 0) / 2)
    pieces = []
    for start, (chrom, position, methylated, coverage) in zip(starts, parts, strict=False):
        rows = np.arange(max(skipped - start, 0), min(starts[-1] - skipped - start, len(position)))
        pieces.append(SiteCounts(chrom, position[rows], methylated[rows], coverage[rows]))
    return pieces
