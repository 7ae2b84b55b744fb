"""Divides a cohort into shards of bounded size, and loads the counts that are fit to compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from brimstone.core.arrays import Bools, Floats
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Partition, Shard
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.axis import end_to_end
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.study.design import Design

_MOST_SITES, _MOST_CELLS = 125_000, 3_000_000  # in a shard; a cell is one site in one sample
_FEWEST_SITES = 1000
_SAMPLED_SHARDS = 16
_SAMPLE_SITES, _SAMPLE_CELLS = 500_000, 6_000_000  # that the model is fitted on
_DEEP_QUANTILE, _TOO_DEEP = 0.98, 8  # so many times that quantile of a sample's depths
_USABLE_DEPTH, _ON_TARGET = 4, 0.1


@dataclass(frozen=True, eq=False)
class Loader:
    """Small and picklable: workers get a copy."""

    cohort: Cohort
    settings: HmmSettings
    membership: Bools
    deepest: Floats  # the most reads that each sample may have at a site

    def load(self, shard: Shard, margin: int) -> Stretch:
        wider = (Partition(c, max(a - margin, 0), b + margin) for c, a, b in shard.partitions)
        parts = self.cohort.load_all(list(wider))
        owned = [
            (partition.start <= part.position) & (part.position < partition.end)
            for part, partition in zip(parts, shard.partitions, strict=True)
        ]
        return self.join(parts, np.concatenate(owned))

    def join(self, parts: Sequence[SiteCounts], owned: Bools) -> Stretch:
        coordinate, methylated, coverage = end_to_end(parts)
        contradictory, too_deep = ~coverage.any(axis=1), coverage > self.deepest
        usable = (coverage >= self.settings.min_coverage) & ~too_deep
        kept = np.count_nonzero(usable, axis=1) >= 2
        for members in self.membership if self.settings.min_samples else ():
            kept &= usable[:, members].sum(axis=1) >= min(self.settings.min_samples, members.sum())
        reads = (coverage * usable)[kept].astype(float)
        level = (methylated * usable)[kept] / np.maximum(reads, 1)
        left_out = int(too_deep[owned].any(axis=1).sum()), int((contradictory & owned).sum())
        chroms = tuple(part.chrom for part in parts)
        return Stretch(chroms, coordinate[kept], owned[kept], reads, level, *left_out)


def plan_shards(cohort: Cohort, workers: Workers) -> list[Shard]:
    most = min(_MOST_SITES, max(_MOST_CELLS // len(cohort.samples), _FEWEST_SITES))
    return cohort.shards(most, workers)


def load_sample(
    cohort: Cohort, shards: list[Shard], design: Design, settings: HmmSettings, workers: Workers
) -> tuple[Loader, Stretch]:
    """How to load the study, and all of a small one or pieces from all over a large one."""
    cohort = replace(cohort, strands_must_agree=True)
    chosen = shards[:: -(-len(shards) // _SAMPLED_SHARDS)]
    wanted = min(_SAMPLE_SITES, _SAMPLE_CELLS // len(cohort.samples))
    share = wanted / max(sum(shard.sites for shard in chosen), 1)
    loaded = workers.map(partial(_load_share, cohort, share), chosen)
    parts = [part for pieces in loaded for part in pieces]
    coverage = np.concatenate([part.coverage for part in parts])
    deepest = [settings.max_coverage or _greatest_depth(own[own > 0]) for own in coverage.T]
    loader = Loader(cohort, settings, design.membership, np.array(deepest, float))
    return loader, loader.join(parts, np.ones(len(coverage), bool))


def _greatest_depth(depths: Floats) -> float:
    """Far beyond it lie collapsed repeats and organelles, unless they are a panel's targets."""
    usual, high = np.quantile(depths, [0.5, _DEEP_QUANTILE]) if len(depths) else (0, np.inf)
    limit = _TOO_DEEP * high
    is_panel = usual < _USABLE_DEPTH and depths[depths > limit].sum() > _ON_TARGET * depths.sum()
    return np.inf if is_panel else limit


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
