"""A sample's fingerprint: its whole pileup, by read group, in some tiles of the reference.

To compare two samples, each must be known where only the other has a variant. So the fingerprint
holds every mismatch, and where every read starts and ends. Tiles are chosen by a hash of their
place, and each `thinning` keeps half of them, until the fingerprint is small enough. Any two
samples therefore share the tiles of the thinner one.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.files import atomic_output
from brimstone.genotypes.likelihoods import UNSURE, Pileup, Reading

FORMAT_VERSION = 1
TILE_BITS = 14
# An event is one number: its place, its read group, its strand (1 for bottom) and its kind.
PLACE_SHIFT, GROUP_SHIFT, STRAND_SHIFT, KIND_MASK = 8, 4, 3, 7
FIRST_BASE, LAST_BASE = UNSURE + 1, UNSURE + 2  # kinds, after those of a mismatch
_GROUP_MASK = (1 << PLACE_SHIFT - GROUP_SHIFT) - 1


def fingerprint_beside(variants: Path) -> Path:
    return variants.with_suffix(".fingerprint.parquet")


def is_in_tiles(offsets: Int64s, thinning: int) -> Bools:
    scattered = (offsets >> TILE_BITS) * 0x9E3779B1 & 0xFFFFFFFF
    return scattered >> 32 - thinning == 0


def count_mismatches(events: Int64s, counts: Int64s | int, places: Int64s) -> Int64s:
    """For sorted places, the mismatches among sorted events, as a `Pileup` holds them."""
    first, after = (np.searchsorted(events, places + it << PLACE_SHIFT) for it in (0, 1))
    site = np.repeat(np.arange(places.size), after - first)
    rows = np.arange(site.size) + (after - np.cumsum(after - first))[site]
    cells = np.zeros((places.size, 1 << GROUP_SHIFT), np.int64)
    weights = np.broadcast_to(counts, events.shape)[rows]
    np.add.at(cells, (site, events[rows] & (1 << GROUP_SHIFT) - 1), weights)
    return cells.reshape(-1, 2, KIND_MASK + 1)[..., : UNSURE + 1]


def repeated_places(events: Int64s) -> Int64s:
    """The places with two or more sure mismatches, among sorted events."""
    places = events[events & KIND_MASK < UNSURE] >> PLACE_SHIFT
    return np.unique(places[1:][places[1:] == places[:-1]])


@dataclass(frozen=True)
class Fingerprint:
    events: Int64s  # sorted and distinct, at offsets in the reference
    counts: Int64s
    thinning: int
    reading: Reading
    read_groups: list[str]

    def of_read_group(self, number: int) -> "Fingerprint":
        own = self.events >> GROUP_SHIFT & _GROUP_MASK == number
        return replace(self, events=self.events[own], counts=self.counts[own])

    def variable_offsets(self) -> Int64s:
        is_mismatch = self.events & KIND_MASK < UNSURE
        times = np.minimum(self.counts[is_mismatch], 2)
        return repeated_places(np.repeat(self.events[is_mismatch], times))

    def bases_at_depth(self, depth: int) -> int:
        """About how many bases have so many reads or more."""
        kind = self.events & KIND_MASK
        steps = self.counts * ((kind == FIRST_BASE).astype(np.int64) - (kind == LAST_BASE))
        return int(np.diff(self.events >> PLACE_SHIFT)[np.cumsum(steps)[:-1] >= depth].sum())

    def pileup(self, offsets: Int64s) -> Pileup:
        """At sorted offsets. Outside the tiles the depth is 0."""
        kind, depth = self.events & (1 << GROUP_SHIFT) - 1, np.zeros((offsets.size, 2), np.int64)
        for strand in range(2):
            for edge, sign, reach in (FIRST_BASE, 1, 1), (LAST_BASE, -1, 0):
                rows = np.flatnonzero(kind == strand << STRAND_SHIFT | edge)
                passed = np.searchsorted(self.events[rows], offsets + reach << PLACE_SHIFT)
                depth[:, strand] += sign * np.append(0, np.cumsum(self.counts[rows]))[passed]
        return Pileup(count_mismatches(self.events, self.counts, offsets), depth)

    def write(self, path: Path) -> None:
        from pyarrow import parquet

        about = {
            "format_version": FORMAT_VERSION,
            "thinning": self.thinning,
            "reading": self.reading,
            "read_groups": self.read_groups,
        }
        # PyArrow would import pandas to convert arrays itself.
        table = pl.DataFrame({"event": self.events, "count": self.counts}).to_arrow()
        with atomic_output(path) as unfinished:
            parquet.write_table(
                table.replace_schema_metadata({"brimstone": json.dumps(about)}),
                unfinished,
                use_dictionary=False,
                column_encoding="DELTA_BINARY_PACKED",
                compression="none",
            )

    @classmethod
    def read(cls, path: Path) -> "Fingerprint":
        from pyarrow import parquet

        table = parquet.ParquetFile(path).read(use_threads=False)
        about = json.loads(table.schema.metadata[b"brimstone"])
        events, counts = (column.to_numpy() for column in pl.DataFrame(table))
        reading = Reading(*about["reading"])
        return cls(events, counts, about["thinning"], reading, about["read_groups"])
