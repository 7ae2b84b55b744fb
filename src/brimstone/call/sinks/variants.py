"""Finds the cytosines that a sample lacks, from its reads and from a VCF.

Bisulfite turns a C into T only on its own strand, so a T on the opposite strand is a variant. A
CpG with a variant at either base is left out on both strands.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.call.input.sample import Sample
from brimstone.call.sinks.frames import Spool, locate, spell
from brimstone.call.site_counts import (
    A_OR_G,
    METHYLATED,
    OPPOSITE_C,
    OPPOSITE_T,
    UNMETHYLATED,
    Counts,
    join_counts,
)
from brimstone.core.arrays import Bools, Int64s, UInt8s, UInt32s
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import CG
from brimstone.genome.loci import CONTIG_SHIFT, is_among

REASONS = ("", "C to T", "C to A or G", "known variant", "variant on the other strand")
NO_VARIANT, TRANSITION, TRANSVERSION, KNOWN, BESIDE = range(len(REASONS))

_ERROR_RATE = 0.004  # of a sure base, allowing for damage, PCR and misplaced reads
_PRIOR = 0.01  # about one human CpG in fifty differs from the reference, at one of its two bases
_FEWEST_FRAGMENTS = 2
_WINDOWS_IN_A_FRAME = 256
_VARIANT_COLUMNS = {
    "methylated": METHYLATED,
    "unmethylated": UNMETHYLATED,
    "opposite_c": OPPOSITE_C,
    "opposite_t": OPPOSITE_T,
    "a_or_g": A_OR_G,
}


class Variants:
    """Takes settled counts, and keeps a table of the sites that are left out."""

    def __init__(self, sample: Sample, path: Path, scratch: Path) -> None:
        self._sample, self._path = sample, path
        self._rows: Spool[tuple[Counts, UInt8s]] = Spool(scratch / "variants")
        self.by_source = Counter({"reads": 0, "vcf": 0})

    def find(self, counts: Counts) -> Bools:
        sample, from_reads = self._sample, self._sample.settings.variant_filter
        reason = _reasons(counts, from_reads, sample.known_variants, sample.contigs.shifts)
        dropped = reason != NO_VARIANT
        found, reason = counts.subset(dropped), reason[dropped]
        unit = found.unit
        listed = is_among(unit, unit[found.depth > 0])
        found, reason = found.subset(listed), reason[listed]
        self._rows.append((found, reason))
        self.by_source["vcf"] += len(set(unit[listed][reason == KNOWN].tolist()))
        self.by_source["reads"] += len(set(unit[listed][reason != KNOWN].tolist()))
        return dropped

    def write(self) -> None:
        write_table(_tables(iter(self._rows), pl.Series(self._sample.contigs.names)), self._path)


def _tables(parts: Iterator[tuple[Counts, UInt8s]], names: pl.Series) -> Iterator[pl.DataFrame]:
    while some := list(islice(parts, _WINDOWS_IN_A_FRAME)):
        sites, reasons = zip(*some, strict=True)
        counts = join_counts(*sites)
        reads = {name: counts.reads[:, column].copy() for name, column in _VARIANT_COLUMNS.items()}
        table = locate(counts.locus, counts.strand, counts.context, names)
        yield table.with_columns(reason=spell(np.concatenate(reasons), REASONS), **reads)


def _reasons(counts: Counts, from_reads: bool, known: Int64s, shifts: Int64s) -> UInt8s:
    """For each site, the index of the reason to leave it out. `known` holds offsets, not loci."""
    reason = np.zeros(counts.locus.size, np.uint8)
    if from_reads:
        changed = np.maximum(counts.reads[:, OPPOSITE_T], counts.reads[:, A_OR_G])
        rows = np.flatnonzero(changed >= _FEWEST_FRAGMENTS)
        suspects = counts.subset(rows)
        opposite_c, opposite_t, a_or_g = suspects.reads[:, [OPPOSITE_C, OPPOSITE_T, A_OR_G]].T
        reason[rows[_is_variant(a_or_g, suspects.depth + opposite_c + opposite_t)]] = TRANSVERSION
        reason[rows[_is_variant(opposite_t, opposite_c)]] = TRANSITION
        _mark_partners(counts, np.flatnonzero(reason), reason)
    if known.size:
        offset = counts.locus + shifts[counts.locus >> CONTIG_SHIFT]
        partner = offset + counts.strand * (counts.context == CG)
        listed = is_among(offset, known) | is_among(partner, known)
        reason[listed & (reason == NO_VARIANT)] = KNOWN
    return reason


def _mark_partners(counts: Counts, variants: Int64s, reason: UInt8s) -> None:
    found = counts.subset(variants)
    partners = (found.locus + found.strand)[found.context == CG]
    rows = np.searchsorted(counts.locus, partners[is_among(partners, counts.locus)])
    reason[rows[reason[rows] == NO_VARIANT]] = BESIDE


def _is_variant(changed: UInt32s, unchanged: UInt32s) -> Bools:
    """Whether a change in one of two copies is likelier than errors."""
    support = changed * np.log(0.5 / _ERROR_RATE) + unchanged * np.log(0.5 / (1 - _ERROR_RATE))
    return (changed >= _FEWEST_FRAGMENTS) & (support > np.log((1 - _PRIOR) / _PRIOR))
