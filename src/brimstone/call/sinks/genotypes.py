"""A sample's variants along the whole genome, and its fingerprint."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.call.input.sample import Sample
from brimstone.call.sinks.frames import Spool
from brimstone.call.sinks.pileup import Spans, add_depths, find_mismatches
from brimstone.call.sinks.sink import Called, Sink
from brimstone.core.arrays import Int64s
from brimstone.core.files import atomic_output
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.counts.parquet import write_parquet
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.genotypes.fingerprint import (
    FIRST_BASE,
    LAST_BASE,
    PLACE_SHIFT,
    TILE_BITS,
    Fingerprint,
    count_mismatches,
    fingerprint_beside,
    is_in_tiles,
    repeated_places,
)
from brimstone.genotypes.likelihoods import CONVERTED, UNCONVERTED, Pileup, Reading
from brimstone.genotypes.variants import VARIANT_SCHEMA, call_variants, write_vcf
from brimstone.library.chemistries import LONG_READS
from brimstone.library.profile import LibraryProfile

MOST_EVENTS = 1 << 21  # in a fingerprint: about 5 Mb of a genome at 30x
_SITES_AT_ONCE = 1 << 14

_is_in_tiles: Callable[..., Any] = inner_kernel(is_in_tiles)

Tally = tuple[Int64s, Int64s]  # distinct events, and how often each came


class _Part(NamedTuple):
    mismatches: Int64s
    spans: Spans
    in_tiles: Tally
    thinning: int
    settled: int


def reading_of(profile: LibraryProfile) -> Reading:
    return UNCONVERTED if profile.chemistry == LONG_READS else CONVERTED


class Genotypes(Sink):
    def __init__(self, sample: Sample, reading: Reading, scratch: Path) -> None:
        self._sample, self._reading, self._shifts = sample, reading, sample.contigs.shifts
        self._mismatches, self._spans = np.empty(0, np.int64), Spans(*np.empty((3, 0), np.int64))
        self._sites: list[tuple[Int64s, Int64s, Int64s]] = []
        self._variants: Spool[pl.DataFrame] = Spool(scratch / "genotypes")
        self._tallies: list[Tally] = [(self._mismatches, self._mismatches)]
        self._thinning = 0

    def digest(self, called: Called) -> _Part | None:
        if called.fragments.on_control:
            return None
        mismatches, spans = find_mismatches(called.fragments, self._reading.is_converted)
        # The thinning may be out of date, but it only rises, and `add` then applies it again.
        thinning = self._thinning
        in_tiles = _tally_tiles(mismatches, spans, self._shifts, thinning)
        return _Part(mismatches, spans, in_tiles, thinning, called.fragments.window.settled)

    def add(self, part: _Part | None) -> None:
        if part is not None:
            self._mismatches = np.sort(np.append(self._mismatches, part.mismatches), kind="stable")
            self._settle(part.settled, part.spans)
            is_current = part.thinning == self._thinning
            self._tallies.append(
                part.in_tiles if is_current else _thinned(part.in_tiles, self._thinning)
            )
            if sum(events.size for events, _ in self._tallies) > MOST_EVENTS:
                self._shrink()

    def finish(self) -> None:
        settings, reference = self._sample.settings, self._sample.contigs.reference
        self._settle(1 << 62, Spans(*np.empty((3, 0), np.int64)))
        self._call_sites()
        if settings.vcf:
            write_vcf(self.variants(), reference, settings.vcf.name.split(".")[0], settings.vcf)
        if settings.genotypes:
            with atomic_output(settings.genotypes) as unfinished:
                write_parquet(self.variants(), unfinished, VARIANT_SCHEMA, dict)
                events, counts = _merged(self._tallies)
                groups = self._sample.read_groups.names
                fingerprint = Fingerprint(events, counts, self._thinning, self._reading, groups)
                fingerprint.write(fingerprint_beside(unfinished))

    def variants(self) -> Iterator[pl.DataFrame]:
        return iter(self._variants)

    def _settle(self, settled: int, new: Spans) -> None:
        """Pile up the sites that no later window can add to."""
        cut = np.searchsorted(self._mismatches >> PLACE_SHIFT, settled)
        done, self._mismatches = np.split(self._mismatches, [cut])
        loci = repeated_places(done)
        depth = np.zeros((loci.size, 2), np.int64)
        waiting = []
        for spans in self._spans, new:
            add_depths(spans, loci, depth)
            rows = np.flatnonzero(spans.end > settled)
            waiting.append([column[rows] for column in spans])
        self._spans = Spans(*np.hstack(waiting))
        self._sites.append((loci, count_mismatches(done, 1, loci), depth))
        if sum(len(it[0]) for it in self._sites) > _SITES_AT_ONCE:
            self._call_sites()

    def _call_sites(self) -> None:
        if self._sites:
            loci, *pileup = map(np.concatenate, zip(*self._sites, strict=True))
            offsets = loci + self._shifts[loci >> CONTIG_SHIFT]
            ref = self._sample.contigs.reference.bases[offsets]
            self._variants.append(call_variants(offsets, ref, Pileup(*pileup), self._reading))
            self._sites.clear()

    def _shrink(self) -> None:
        tally = _merged(self._tallies)
        while tally[0].size > 0.75 * MOST_EVENTS:
            self._thinning += 1
            tally = _thinned(tally, self._thinning)
        self._tallies = [tally]


def _tally_tiles(mismatches: Int64s, spans: Spans, shifts: Int64s, thinning: int) -> Tally:
    """The events in the chosen tiles, at offsets. A span is cut where a tile ends."""
    mismatches = mismatches + (shifts[mismatches >> PLACE_SHIFT + CONTIG_SHIFT] << PLACE_SHIFT)
    lengths = spans.end - spans.start
    edges = np.empty(2 * (2 * lengths.size + (lengths.sum() >> TILE_BITS)), np.int64)
    edges = edges[: _list_edges(spans, shifts, thinning, edges)]
    events = np.append(mismatches[is_in_tiles(mismatches >> PLACE_SHIFT, thinning)], edges)
    return np.unique(events, return_counts=True)


@lean_kernel
def _list_edges(spans: Spans, shifts: Int64s, thinning: int, edges: Int64s) -> int:
    count = 0
    for index, start in enumerate(spans.start):
        shift, source = shifts[start >> CONTIG_SHIFT], spans.source[index]
        first, last = start + shift, spans.end[index] - 1 + shift
        while first <= last:
            tile_end = first | (1 << TILE_BITS) - 1
            if _is_in_tiles(first, thinning):
                edges[count] = first << PLACE_SHIFT | source | FIRST_BASE
                edges[count + 1] = min(last, tile_end) << PLACE_SHIFT | source | LAST_BASE
                count += 2
            first = tile_end + 1
    return count


def _thinned(tally: Tally, thinning: int) -> Tally:
    rows = np.flatnonzero(is_in_tiles(tally[0] >> PLACE_SHIFT, thinning))
    return tally[0][rows], tally[1][rows]


def _merged(tallies: list[Tally]) -> Tally:
    events, counts = map(np.concatenate, zip(*tallies, strict=True))
    order = np.argsort(events, kind="stable")
    events, totals = events.take(order), counts.take(order).cumsum()
    is_last = events != np.append(events[1:], -1)
    return events[is_last], np.diff(totals[is_last], prepend=0)
