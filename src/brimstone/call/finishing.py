"""Turns settled counts into blocks of sites: without variants, pooled and filtered as asked."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.call.bisulfighter import write_levels
from brimstone.call.bsmooth import evidence_table, site_table
from brimstone.call.counts import (
    A_OR_G,
    METHYLATED,
    OPPOSITE_C,
    OPPOSITE_T,
    UNMETHYLATED,
    Counts,
    Ledger,
    join_counts,
)
from brimstone.call.fates import FATE_NAMES, KEPT, TOO_SHALLOW, VARIANT
from brimstone.call.frames import Spool, locate, spell
from brimstone.call.sample import Sample
from brimstone.call.variants import KNOWN, NO_VARIANT, REASONS, find_variants
from brimstone.call.work import Counted
from brimstone.core.arrays import UInt8s
from brimstone.counts.sites import SiteBlock
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import CG, CONTEXT_NAMES, POOLED
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK

DEEPEST = 500  # in the histogram of depths
_BATCHES_IN_A_FRAME = 256
_VARIANT_COLUMNS = {
    "methylated": METHYLATED,
    "unmethylated": UNMETHYLATED,
    "opposite_c": OPPOSITE_C,
    "opposite_t": OPPOSITE_T,
    "a_or_g": A_OR_G,
}


class Finisher:
    """Takes the batches in order. It tallies what it passes on, and keeps the side tables' rows."""

    def __init__(self, sample: Sample, scratch: Path) -> None:
        self._sample, self._ledger = sample, Ledger()
        self._variant_rows: Spool[tuple[Counts, UInt8s]] = Spool(scratch / "variants")
        self._weighted: Spool[Counts] = Spool(scratch / "weighted")
        self._evidence: Spool[tuple[int, pl.DataFrame]] = Spool(scratch / "evidence")
        self.moved_calls = np.zeros(len(FATE_NAMES), np.int64)  # from KEPT to a later fate
        self.variants = Counter({"reads": 0, "vcf": 0})
        # These three leave out the controls.
        self.levels = np.zeros((len(CONTEXT_NAMES), 2), np.int64)
        self.sites = np.zeros(len(CONTEXT_NAMES), np.int64)
        self.depths = np.zeros(DEEPEST + 1, np.int64)

    def blocks(self, counted: Counted) -> Iterator[SiteBlock]:
        batch, settings, contigs = counted.batch, self._sample.settings, self._sample.contigs
        if not contigs.is_written(batch.first_contig):
            return
        if counted.evidence is not None:
            self._evidence.append((batch.settled, counted.evidence))
        counts = self._without_variants(self._ledger.settle(counted.counts, batch.settled))
        if settings.bsf_levels:
            self._weighted.append(counts)
        counts = counts.subset(counts.depth > 0)
        if settings.pool_strands:
            counts = counts.summed_by(counts.unit)
            counts.strand[counts.context == CG] = POOLED
        if settings.min_depth > 1:
            counts = self._without(counts, counts.depth < settings.min_depth, TOO_SHALLOW)
        if batch.first_contig not in contigs.controls:
            self._tally(counts)
        contig = counts.locus >> CONTIG_SHIFT
        edges = np.flatnonzero(np.diff(contig, prepend=-1, append=-1))
        for start, end in pairwise(edges):
            locus, strand, context, reads, _ = counts.subset(slice(start, end))
            states = reads[:, METHYLATED].copy(), reads[:, UNMETHYLATED].copy()
            name = contigs.names[contig[start]]
            yield SiteBlock(name, locus & POSITION_MASK, strand, context, *states)

    def write_side_tables(self, variants: Path) -> None:
        settings, names = self._sample.settings, pl.Series(self._sample.contigs.names)
        write_table(_variant_tables(iter(self._variant_rows), names), variants)
        if path := settings.bsf_levels:
            write_levels(self._weighted, names, settings.bsf_formula, settings.min_depth, path)
        if path := settings.evidence:
            write_table((evidence_table(rows, names) for _, rows in self._evidence), path)
        if path := settings.evidence_sites:
            write_table(site_table(self._evidence, self._sample, names), path)

    def _without_variants(self, counts: Counts) -> Counts:
        sample, from_reads = self._sample, self._sample.settings.variant_filter
        reason = find_variants(counts, from_reads, sample.known_variants, sample.contigs.shifts)
        dropped = reason != NO_VARIANT
        found, reason = counts.subset(dropped), reason[dropped]
        listed = np.isin(found.unit, found.unit[found.depth > 0])
        found, reason = found.subset(listed), reason[listed]
        self._variant_rows.append((found, reason))
        self.variants["vcf"] += np.unique(found.unit[reason == KNOWN]).size
        self.variants["reads"] += np.unique(found.unit[reason != KNOWN]).size
        return self._without(counts, dropped, VARIANT)

    def _without(self, counts: Counts, dropped: np.ndarray, fate: int) -> Counts:
        calls = int(counts.depth[dropped].sum())
        self.moved_calls[[KEPT, fate]] += -calls, calls
        return counts.subset(~dropped)

    def _tally(self, counts: Counts) -> None:
        self.levels += counts.levels()
        self.sites += np.bincount(counts.context, minlength=len(CONTEXT_NAMES))
        cpgs = counts.context == CG
        starts = np.flatnonzero(np.diff(counts.unit[cpgs], prepend=-1))
        depths = np.add.reduceat(counts.depth[cpgs], starts, dtype=np.int64)
        self.depths += np.bincount(np.minimum(depths, DEEPEST), minlength=DEEPEST + 1)


def _variant_tables(
    parts: Iterator[tuple[Counts, UInt8s]], names: pl.Series
) -> Iterator[pl.DataFrame]:
    while some := list(islice(parts, _BATCHES_IN_A_FRAME)):
        sites, reasons = zip(*some, strict=True)
        counts = join_counts(*sites)
        reads = {name: counts.reads[:, column].copy() for name, column in _VARIANT_COLUMNS.items()}
        table = locate(counts.locus, counts.strand, counts.context, names)
        yield table.with_columns(reason=spell(np.concatenate(reasons), REASONS), **reads)
