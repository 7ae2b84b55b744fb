"""How the library covers the genome or the targets: insert sizes, GC bias, and the CpGs in all."""

from collections.abc import Iterator

import numpy as np

from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import NO_MATE, Table
from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import MATE_REACH
from brimstone.call.sinks.sink import Called, Sink
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import A, C, G, N, T
from brimstone.genome.contig_names import is_control
from brimstone.genome.loci import CONTIG_SHIFT

# The genome is tiled by offset. A tile is on target if its middle is, and of no use if it has an N.
_TILE = 100
_ONE_READ_IN, _SMALL_WINDOW = 16, 4096
_FEWEST_EXPECTED = 20
_BASES_AT_ONCE = 1 << 26


class Inserts(Sink):
    """Counted pairs whose mates face each other, by the fragment's length."""

    def __init__(self) -> None:
        self.pairs = np.zeros(2 * MATE_REACH, np.int64)

    def digest(self, called: Called) -> Int64s:
        pairs = np.zeros_like(self.pairs)
        if not called.fragments.on_control:
            _count_inserts(called.fragments.rows, pairs)
        return pairs

    def add(self, part: Int64s) -> None:
        self.pairs += part


class Composition(Sink):
    """The reference's CpGs and tiles, and the counted reads by the GC content of their tile."""

    def __init__(self, sample: Sample, nome: bool) -> None:
        self._sample, self._nome = sample, nome
        self._reads, self._tiles = np.zeros((2, _TILE + 2), np.int64)
        self.cpgs = 0

    def digest(self, called: Called) -> Int64s:
        fragments, targets = called.fragments, self._sample.targets
        rows, reads = fragments.rows, np.zeros(_TILE + 2, np.int64)
        if fragments.on_control:
            return reads
        step = _ONE_READ_IN if rows.size > _SMALL_WINDOW else 1
        chosen = np.flatnonzero(rows["name"] >> 16 & step - 1 == 0)
        chosen = chosen[rows["fate"][chosen] == KEPT]
        middle = (rows["start"][chosen] + rows["end"][chosen]) // 2
        shift = fragments.shifts[middle >> CONTIG_SHIFT]
        tiles = (middle + shift) // _TILE
        if targets:
            centre = tiles * _TILE + _TILE // 2 - shift
            tiles = tiles[targets.touch(centre, centre + 1)]
        _count_tiles(fragments.genome, tiles, reads)
        return reads * step

    def add(self, part: Int64s) -> None:
        self._reads += part

    def finish(self) -> None:
        reference = self._sample.contigs.reference
        for starts, ends in self._ranges():
            self.cpgs += _survey(reference.bases, starts, ends, self._nome, self._tiles)
            reference.unmap_pages()

    def gc_bias(self) -> dict[str, float]:
        """Depth relative to the mean, at each percentage of GC that is common enough to tell."""
        reads, tiles = self._reads[:-1], self._tiles[:-1]
        expected = tiles * reads.sum() / max(tiles.sum(), 1)
        shown = np.flatnonzero(expected >= _FEWEST_EXPECTED)
        return {
            str(percent): round(float(reads[percent] / expected[percent]), 3) for percent in shown
        }

    def _ranges(self) -> Iterator[tuple[Int64s, Int64s]]:
        """Offsets in the reference, a bounded number of bases at a time."""
        contigs, targets = self._sample.contigs, self._sample.targets
        if targets:
            contig = targets.starts >> CONTIG_SHIFT
            own = ~np.isin(contig, list(contigs.controls)) & (targets.ends > targets.starts)
            starts, ends = (
                (it + contigs.shifts[contig])[own] for it in (targets.starts, targets.ends)
            )
        else:
            genome = contigs.reference
            own = np.array([not is_control(name, genome.contig_numbers) for name in genome.names])
            starts, ends = genome.starts[own], (genome.starts + genome.lengths)[own]
        cuts = np.flatnonzero(np.diff(ends // _BASES_AT_ONCE)) + 1
        return zip(np.split(starts, cuts), np.split(ends, cuts), strict=True)


@lean_kernel
def _count_inserts(rows: Table, pairs: Int64s) -> None:
    for read in rows:
        if read["fate"] == KEPT and read["mate"] != NO_MATE and not read["second"]:
            length = abs(read["far_end"] - read["five_prime"]) + 1
            if length < len(pairs):
                pairs[length] += 1


@lean_kernel
def _count_tiles(bases: UInt8s, tiles: Int64s, counts: Int64s) -> None:
    for tile in tiles:
        counts[_gc_content(bases, tile)] += 1


@lean_kernel
def _survey(bases: UInt8s, starts: Int64s, ends: Int64s, nome: bool, tiles: Int64s) -> int:
    """Tally the ranges' tiles, and count the CpGs with a base in them that can have counts."""
    cpgs = 0
    for index in range(len(starts)):
        start, end = starts[index], ends[index]
        for tile in range((start + _TILE // 2 - 1) // _TILE, (end + _TILE // 2 - 1) // _TILE):
            tiles[_gc_content(bases, tile)] += 1
        before, first, second, after = (
            bases[start - 2 :],
            bases[start - 1 : end],
            bases[start:],
            bases[start + 1 :],
        )
        for at in range(len(first)):
            plain = (before[at] == A) | (before[at] == T) | (after[at] == A) | (after[at] == T)
            cpgs += (first[at] == C) & (second[at] == G) & (plain | (not nome))
    return cpgs


@inner_kernel
def _gc_content(bases: UInt8s, tile: int) -> int:
    """The percentage, or one more than 100 if there is an N."""
    stretch = bases[tile * _TILE : (tile + 1) * _TILE]
    strong = unknown = np.uint8(0)
    for at in range(len(stretch)):
        strong = np.uint8(strong + ((stretch[at] == C) | (stretch[at] == G)))
        unknown = np.uint8(unknown | (stretch[at] == N))
    return _TILE + 1 if unknown else int(strong)
