"""Where fragments come from: anywhere, near targets, between MspI sites, or amplicons."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.formats.bed import read_intervals, rename_contigs
from brimstone.genome.bases import C, G, N
from brimstone.genome.reference import Reference
from brimstone.simulate.settings import LONGEST_FRAGMENT, SHORTEST_FRAGMENT, ReadSettings
from brimstone.simulate.sites import SCAN_BASES

RRBS_LENGTHS = (40, 220)
_INSERT_SHAPE = 16  # of a gamma distribution, whose deviation is then a quarter of its mean
_MOST_ROUNDS = 200


class Ranges(NamedTuple):
    """Half-open ranges of offsets, sorted by their starts."""

    start: Int64s
    end: Int64s

    def select(self, rows: Bools | Int64s) -> "Ranges":
        return Ranges(self.start[rows], self.end[rows])

    def contain(self, start: Int64s, end: Int64s) -> Bools:
        """Whether each given range lies inside one of these."""
        reach = np.maximum.accumulate(np.append(0, self.end))
        return reach[np.searchsorted(self.start, start, "right")] >= end


class FragmentSource:
    """Draws fragments of one genome. None holds an N, and so none crosses a contig's end."""

    def __init__(self, reference: Reference, cpgs: Int64s, settings: ReadSettings) -> None:
        self.reference = reference
        self.insert = settings.insert or settings.protocol.insert
        self.known = self.templates = _known_stretches(reference)
        self.fixed_ends = settings.protocol.fixed_ends
        if settings.library == "rrbs":
            self.templates = _mspi_fragments(reference, cpgs)
        elif settings.targets is not None:
            self.templates = _read_targets(reference, settings.targets)
            if (
                self.fixed_ends
                and (self.templates.end - self.templates.start > LONGEST_FRAGMENT).any()
            ):
                cause = f"an amplicon is longer than the limit of {LONGEST_FRAGMENT:,} bases"
                raise InputError(settings.targets, cause, "Give each amplicon a row of its own.")
        if self.fixed_ends:
            self.templates = self.templates.select(self.known.contain(*self.templates))
        self.running_length = np.cumsum(self.templates.end - self.templates.start)
        if not self.running_length.size:
            raise self._nothing_fits()

    def fragments_for(self, depth: float, bases_read: int) -> int:
        """How many fragments cover the templates so deep, if each is read for `bases_read`."""
        lengths = self.templates.end - self.templates.start
        if self.fixed_ends:
            return max(round(depth * lengths.size), 1)
        return max(round(depth * lengths.sum() / min(bases_read, self.insert)), 1)

    def draw(self, count: int, rng: Generator) -> Ranges:
        if self.fixed_ends:
            return self.templates.select(rng.integers(0, self.running_length.size, count))
        start, end = np.zeros((2, count), np.int64)
        missing = np.arange(count)
        for _ in range(_MOST_ROUNDS):
            along = rng.integers(0, self.running_length[-1], missing.size)
            template = np.searchsorted(self.running_length, along, "right")
            middle = self.templates.end[template] - (self.running_length[template] - along)
            length = rng.gamma(_INSERT_SHAPE, self.insert / _INSERT_SHAPE, missing.size)
            length = np.maximum(length.astype(np.int64), SHORTEST_FRAGMENT)
            start[missing] = middle - length // 2
            end[missing] = start[missing] + length
            missing = missing[~self.known.contain(start[missing], end[missing])]
            if not missing.size:
                return Ranges(start, end)
        raise self._nothing_fits()

    def _nothing_fits(self) -> InputError:
        return InputError(
            self.reference.fasta,
            "it has too few stretches without N that can hold this library's fragments",
            "Give a longer reference, other --targets or a shorter --insert.",
        )


def _known_stretches(reference: Reference) -> Ranges:
    edges = []
    for start in range(0, reference.bases.size, SCAN_BASES):
        unknown = reference.bases[start : start + SCAN_BASES + 1] == N
        edges.append(np.flatnonzero(unknown[1:] != unknown[:-1]) + start + 1)
    return Ranges(*np.concatenate(edges).reshape(-1, 2).T)


def _mspi_fragments(reference: Reference, cpgs: Int64s) -> Ranges:
    """MspI cuts C^CGG, and end repair fills in the CG at the far end of each strand."""
    cuts = cpgs[(reference.bases[cpgs - 1] == C) & (reference.bases[cpgs + 2] == G)]
    lengths = np.diff(cuts)
    selected = (lengths >= RRBS_LENGTHS[0]) & (lengths <= RRBS_LENGTHS[1])
    return Ranges(cuts[:-1], cuts[1:] + 2).select(selected)


def _read_targets(reference: Reference, bed: StrPath) -> Ranges:
    targets, ranges = rename_contigs(read_intervals(bed), reference.names), []
    for chrom, start, end in targets.select("chrom", "start", "end").iter_rows():
        number = reference.contig_numbers.get(chrom)
        if number is None or not start < end <= reference.lengths[number]:
            raise InputError(
                bed,
                f"{chrom}:{start}-{end} is not a stretch of {reference.fasta.name}",
                "Give targets on this reference, with its names for the contigs.",
            )
        ranges.append(reference.starts[number] + np.array([start, end]))
    return Ranges(*np.array(sorted(ranges, key=tuple), np.int64).reshape(-1, 2).T)
