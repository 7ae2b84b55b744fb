"""The sites that get a level: a reference's, or made-up ones. All contigs share one array."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from brimstone.core.arrays import Int8s, Int64s
from brimstone.genome.contexts import CG, CONTEXT_NAMES, POOLED, site_width
from brimstone.genome.cytosines import find_cpgs, find_cytosines
from brimstone.genome.reference import Reference
from brimstone.simulate.genome import contig_lengths, made_up_cpgs

SCAN_BASES = 1 << 22


class Contigs(NamedTuple):
    """Contigs laid end to end. An offset counts along them all, as in a `Reference`."""

    names: tuple[str, ...]
    starts: Int64s

    def number_at(self, offset: Int64s) -> Int64s:
        return np.searchsorted(self.starts, offset, "right") - 1

    def intervals(self, start: Int64s, end: Int64s) -> pl.DataFrame:
        """Ranges of offsets as chrom, start and end."""
        contig = self.number_at(start)
        origin = self.starts[contig]
        chrom = pl.Series(self.names).gather(contig)
        return pl.DataFrame({"chrom": chrom, "start": start - origin, "end": end - origin})


class Sites(NamedTuple):
    contigs: Contigs
    context: int
    offset: Int64s  # sorted; a CpG is one site, at its C
    strand: Int8s

    @classmethod
    def of_cpgs(cls, contigs: Contigs, offset: Int64s) -> "Sites":
        return cls(contigs, CG, offset, np.full(offset.size, POOLED, np.int8))

    @property
    def width(self) -> int:
        return site_width(CONTEXT_NAMES[self.context])

    def by_contig(self) -> Iterator[tuple[str, slice, Int64s]]:
        """Each contig's name, its rows, and their positions."""
        bounds = [*np.searchsorted(self.offset, self.contigs.starts), self.offset.size]
        for number, name in enumerate(self.contigs.names):
            rows = slice(bounds[number], bounds[number + 1])
            yield name, rows, self.offset[rows] - self.contigs.starts[number]


def contigs_of(reference: Reference) -> Contigs:
    return Contigs(reference.names, reference.starts)


def windows(reference: Reference) -> Iterator[tuple[str, int, int]]:
    """The reference as half-open ranges of contigs, small enough to scan."""
    for name, length in zip(reference.names, reference.lengths.tolist(), strict=True):
        for start in range(0, length, SCAN_BASES):
            yield name, start, min(start + SCAN_BASES, length)


def reference_sites(reference: Reference, context: int = CG) -> Sites:
    if context == CG:
        cpgs = [
            find_cpgs(reference.bases[start : start + SCAN_BASES + 1]) + start
            for start in range(0, reference.bases.size, SCAN_BASES)
        ]
        return Sites.of_cpgs(contigs_of(reference), np.concatenate(cpgs))
    offsets, strands = [], []
    for name, start, end in windows(reference):
        found = find_cytosines(reference, name, start, end)
        wanted = found.context == context
        offsets.append(found.position[wanted] + reference.starts[reference.contig_numbers[name]])
        strands.append(found.strand[wanted])
    return Sites(contigs_of(reference), context, np.concatenate(offsets), np.concatenate(strands))


def made_up_sites(length: int, contigs: int, rng: Generator) -> Sites:
    """CpGs spaced as in a made-up genome, without the cost of its sequence."""
    lengths = contig_lengths(length, contigs)
    starts = np.cumsum([0, *lengths.values()])[:-1]
    cpgs = [
        made_up_cpgs(bases, rng) + start
        for bases, start in zip(lengths.values(), starts, strict=True)
    ]
    return Sites.of_cpgs(Contigs(tuple(lengths), starts), np.concatenate(cpgs))
