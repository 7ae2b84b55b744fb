"""The counts, as blocks of sites: without variants, pooled and filtered as asked."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.call.fates import END_REPAIR, FATE_NAMES, KEPT, TOO_SHALLOW, VARIANT
from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import Window
from brimstone.call.sinks.bisulfighter import weigh_calls, write_levels
from brimstone.call.sinks.end_repair import EndRepair
from brimstone.call.sinks.frames import Spool
from brimstone.call.sinks.sink import Called, Sink
from brimstone.call.sinks.variants import Variants
from brimstone.call.site_counts import (
    METHYLATED,
    UNMETHYLATED,
    Counts,
    Ledger,
)
from brimstone.core.arrays import Bools, Int64s
from brimstone.counts.levels import LevelTally
from brimstone.counts.sites import SiteBlock
from brimstone.genome.contexts import CG, EVERY_CONTEXT, POOLED
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK

DEEPEST = 500  # in the histogram of depths


class SiteCounts(Sink):
    """Blocks wait in `ready` for their writer. Bisulfighter's levels are of the same sites."""

    def __init__(self, sample: Sample, variants: Path, scratch: Path) -> None:
        self._sample, self._ledger, self._end_repair = sample, Ledger(), EndRepair()
        self._weighted: Spool[Counts] = Spool(scratch / "weighted")
        self.variants = Variants(sample, variants, scratch)
        self.ready: list[SiteBlock] = []
        self.calls = np.zeros(len(FATE_NAMES), np.int64)  # by fate
        # These leave out the controls.
        self.levels, self.global_levels = np.zeros((len(EVERY_CONTEXT), 2), np.int64), LevelTally()
        self.sites = np.zeros(len(EVERY_CONTEXT), np.int64)
        self.depths = np.zeros(DEEPEST + 1, np.int64)
        self.all_depths = np.zeros(DEEPEST + 1, np.int64)  # before --min-depth

    def digest(self, called: Called) -> tuple[Window, Counts, Int64s]:
        settings, (counts, fates) = self._sample.settings, called.written.sums()
        if settings.bsf_levels:
            counts = weigh_calls(called.written, settings.bsf_weights)
        return called.fragments.window, counts, fates

    def add(self, part: tuple[Window, Counts, Int64s]) -> None:
        window, counts, fates = part
        settings, contigs = self._sample.settings, self._sample.contigs
        if not contigs.is_written(window.first_contig):
            return
        self.calls += fates
        counts = self._ledger.settle(counts, window.settled)
        counts = self._without(counts, self.variants.find(counts), VARIANT)
        if settings.bsf_levels:
            self._weighted.append(counts)
        filled = self._end_repair.take_off(counts)
        self.calls[[KEPT, END_REPAIR]] += -filled, filled
        counts = counts.subset(counts.depth > 0)
        if settings.pool_strands:
            counts = counts.summed_by(counts.unit)
            counts.strand[counts.context == CG] = POOLED
        depths = in_all = _cpgs_by_depth(counts)
        if settings.min_depth > 1:
            counts = self._without(counts, counts.depth < settings.min_depth, TOO_SHALLOW)
            depths = _cpgs_by_depth(counts)
        if window.first_contig not in contigs.controls:
            self.levels += counts.levels()
            self.global_levels.add_sites(counts.context, counts.reads[:, METHYLATED], counts.depth)
            self.sites += np.bincount(counts.context, minlength=len(EVERY_CONTEXT))
            self.depths += depths
            self.all_depths += in_all
        contig = counts.locus >> CONTIG_SHIFT
        edges = np.flatnonzero(np.diff(contig, prepend=-1, append=-1))
        for start, end in pairwise(edges):
            locus, strand, context, reads, _ = counts.subset(slice(start, end))
            states = reads[:, METHYLATED].copy(), reads[:, UNMETHYLATED].copy()
            name = contigs.names[contig[start]]
            self.ready.append(SiteBlock(name, locus & POSITION_MASK, strand, context, *states))

    def finish(self) -> None:
        settings, names = self._sample.settings, pl.Series(self._sample.contigs.names)
        self.variants.write()
        if path := settings.bsf_levels:
            write_levels(self._weighted, names, settings.bsf_formula, settings.min_depth, path)

    def _without(self, counts: Counts, dropped: Bools, fate: int) -> Counts:
        calls = int(counts.depth[dropped].sum())
        self.calls[[KEPT, fate]] += -calls, calls
        return counts.subset(~dropped)


def _cpgs_by_depth(counts: Counts) -> Int64s:
    cpgs = counts.context == CG
    starts = np.flatnonzero(np.diff(counts.unit[cpgs], prepend=-1))
    depths = np.add.reduceat(counts.depth[cpgs], starts, dtype=np.int64)
    return np.bincount(np.minimum(depths, DEEPEST), minlength=DEEPEST + 1)
