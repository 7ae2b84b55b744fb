"""Merman as an aligner of base reads and of colour reads: from hits to placements."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brimstone.align.merman.decode import ROUNDED_QUALITY, decode_reads
from brimstone.align.merman.index import MermanIndex, open_index
from brimstone.align.merman.search import (
    ANCHOR,
    CLIPPED,
    MISMATCHES,
    NO_HIT,
    PENALTY,
    STEP,
    Policy,
    Queries,
    find_hits,
)
from brimstone.align.placements import UNPLACED, Placements
from brimstone.core.arrays import Int32s, Int64s, UInt8s
from brimstone.core.workers import Workers
from brimstone.genome.bases import LETTERS
from brimstone.genome.reference import Reference
from brimstone.reads.batch import LONGEST_READ, ReadBatch
from brimstone.reads.cigar import LENGTH_SHIFT, MATCH, SOFT_CLIP
from brimstone.reads.colour import COLOUR_LETTERS
from brimstone.reads.library import Library

MOST_PENALTY = 70
MISMAP_IF_UNIQUE = 1e-4  # MAPQ 40
LONGEST_FRAGMENT = 1000

_GENOME = STEP + 1  # a column that we add to hits: 0 for the reference and 1 for the controls
_DROPPED = 2  # the primer, and the colour that joins it to the genome


@dataclass(frozen=True)
class MermanSettings:
    all_c: bool = False  # any cytosine may be methylated, not only that of a CpG
    iterative_trimming: int | None = None  # the least length that a read may be clipped to
    total_mismatches: int | None = None  # a limit on their number, in place of their qualities


class MermanEngine:
    """Aligns base reads without gaps. Mates are placed one by one."""

    colours = False

    def __init__(
        self,
        reference: Reference,
        controls: Reference | None,
        library: Library,
        workers: Workers,
        settings: MermanSettings | None = None,
    ) -> None:
        self.genomes = [genome for genome in (reference, controls) if genome is not None]
        self.library, self.settings = library, settings or MermanSettings()
        self.indexes = self._open_indexes(workers)

    @cached_property
    def indexes(self) -> list[MermanIndex]:
        return self._open_indexes(Workers(1))

    @property
    def index_bytes(self) -> int:
        return sum(it.strands.nbytes + it.buckets.nbytes + it.places.nbytes for it in self.indexes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "indexes"}

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        """Merman learns nothing from the reads."""

    def place(self, batch: ReadBatch, kept: Int32s) -> Placements:
        hits = self._best_two(self._queries(batch, kept))
        aligned = kept[:, 1] - kept[:, 0] - hits[:, 0, CLIPPED]
        after = np.diff(batch.offsets) - kept[:, 0] - aligned
        placements = self._placements(hits, hits[:, 0, ANCHOR], kept[:, 0], aligned, after)
        if batch.mates == 2:
            _mark_proper_pairs(placements)
        return placements

    def _open_indexes(self, workers: Workers) -> list[MermanIndex]:
        return [open_index(it, self.colours, self.settings.all_c, workers) for it in self.genomes]

    def _queries(self, batch: ReadBatch, kept: Int32s) -> Queries:
        by_quality = self.settings.total_mismatches is None
        costs = ROUNDED_QUALITY[batch.qualities] if by_quality else np.ones_like(batch.qualities)
        first_mate = [self.library.originals, self.library.copies]
        directions = np.array([first_mate, first_mate[::-1]][: batch.mates])
        return Queries(
            symbols=batch.bases,
            costs=costs,
            starts=batch.offsets[:-1] + kept[:, 0],
            ends=batch.offsets[:-1] + kept[:, 1],
            directions=np.tile(directions, (len(kept) // batch.mates, 1)),
            tickets=np.repeat(_hash_names(batch), batch.mates),
        )

    def _best_two(self, reads: Queries) -> Int64s:
        limit = self.settings.total_mismatches
        policy = Policy(
            most_penalty=MOST_PENALTY if limit is None else limit,
            shortest=self.settings.iterative_trimming or LONGEST_READ,
        )
        hits = np.hstack(
            [
                np.insert(find_hits(index, policy, reads, 2), _GENOME, genome, axis=2)
                for genome, index in enumerate(self.indexes)
            ]
        )
        order = np.lexsort(hits[:, :, :ANCHOR].transpose(2, 0, 1)[::-1])
        return np.take_along_axis(hits, order[:, :2, None], axis=1)

    def _placements(
        self, hits: Int64s, anchor: Int64s, before: Any, aligned: Int64s, after: Any
    ) -> Placements:
        """`aligned` bases run from `anchor`, with clips `before` and `after` them as sequenced."""
        best, second = hits[:, 0], hits[:, 1]
        placements = Placements.unplaced(len(hits))
        lowest = np.where(best[:, STEP] > 0, anchor, anchor - aligned + 1)
        first_contig = 0
        for number, genome in enumerate(self.genomes):
            here = (best[:, MISMATCHES] != NO_HIT) & (best[:, _GENOME] == number)
            crick = lowest[here] >= genome.bases.size
            mirrored = 2 * genome.bases.size - lowest[here] - aligned[here]
            offset = np.where(crick, mirrored, lowest[here])
            contig = np.searchsorted(genome.starts, offset, side="right") - 1
            placements.contig[here] = first_contig + contig
            placements.position[here] = offset - genome.starts[contig]
            placements.bottom[here] = crick
            placements.reverse[here] = crick != (best[here, STEP] < 0)
            first_contig += len(genome.names)
        # A runner-up that only ranks lower, while it fits the read as well, is as good a place.
        rivalled = (second[:, MISMATCHES] != NO_HIT) & (second[:, CLIPPED] <= best[:, CLIPPED])
        rivalled &= second[:, PENALTY] <= best[:, PENALTY]
        placements.mismap[(placements.contig != UNPLACED) & ~rivalled] = MISMAP_IF_UNIQUE
        placements.score[:] = -best[:, PENALTY]
        _write_cigars(placements, before, aligned, after)
        return placements


class ColourEngine(MermanEngine):
    colours = True

    def place_colours(self, batch: ReadBatch) -> tuple[ReadBatch, Placements, UInt8s, Int64s]:
        """The decoded reads, their places, and each one's CS and CQ tags with their offsets."""
        lengths = np.diff(batch.offsets)
        reads = self._queries(batch, np.column_stack([np.minimum(lengths, _DROPPED), lengths]))
        hits = self._best_two(reads)
        best = np.ascontiguousarray(hits[:, 0])
        placed = best[:, MISMATCHES] != NO_HIT
        # n colours join n + 1 bases, of which the outer two are dropped.
        aligned = np.where(placed, reads.ends - reads.starts - best[:, CLIPPED] - 1, 0)
        offsets = np.concatenate([[0], np.cumsum(aligned)])
        bases, qualities = np.empty((2, offsets[-1]), np.uint8)
        for number, index in enumerate(self.indexes):
            chosen = np.flatnonzero(placed & (best[:, _GENOME] == number))
            decode_reads(
                index.strands, reads, batch.qualities, chosen, best, offsets, bases, qualities
            )
        decoded = batch._replace(bases=bases, qualities=qualities, offsets=offsets)
        placements = self._placements(hits, best[:, ANCHOR] + best[:, STEP], 0, aligned, 0)
        return decoded, placements, *_colour_tags(batch)


def _hash_names(batch: ReadBatch) -> Int64s:
    starts, lengths = batch.name_offsets[:-1], np.diff(batch.name_offsets)
    column = np.arange(batch.names.size) - np.repeat(starts, lengths)
    weights = np.cumprod(np.full(lengths.max(initial=0), 0x100000001B3))
    return np.add.reduceat(batch.names * weights[column], starts)


def _write_cigars(placements: Placements, before: Any, aligned: Int64s, after: Any) -> None:
    left = np.where(placements.reverse, after, before)
    right = np.where(placements.reverse, before, after)
    operations = np.column_stack([left, aligned, right]) << LENGTH_SHIFT
    operations |= [SOFT_CLIP, MATCH, SOFT_CLIP]
    operations[left == 0] = np.roll(operations[left == 0], -1, axis=1)
    placements.cigar[:, :3] = operations
    placements.cigar_length[:] = (placements.contig != UNPLACED) * (1 + (left > 0) + (right > 0))


def _mark_proper_pairs(placements: Placements) -> None:
    contig, position, reverse, bottom = (column.reshape(-1, 2).T for column in placements[:4])
    distance = np.where(reverse[0], 1, -1) * (position[0] - position[1])
    proper = (contig[0] != UNPLACED) & (contig[0] == contig[1]) & (bottom[0] == bottom[1])
    # Mates that were trimmed unevenly may start a little past each other.
    proper &= (reverse[0] != reverse[1]) & (distance > -50) & (distance <= LONGEST_FRAGMENT)
    placements.proper[:] = np.repeat(proper, 2)


def _colour_tags(batch: ReadBatch) -> tuple[UInt8s, Int64s]:
    """BAM's bytes for CS (the primer and colours) and CQ (the colours' qualities)."""
    starts, lengths = batch.offsets[:-1], np.diff(batch.offsets)
    letters = np.frombuffer(COLOUR_LETTERS, np.uint8)[batch.bases]
    letters[starts] = LETTERS[batch.bases[starts]]
    offsets = np.concatenate([[0], np.cumsum(2 * lengths + len(b"CSZ\0CQZ\0") - 1)])
    tags = np.zeros(offsets[-1], np.uint8)
    at = np.arange(batch.bases.size) + np.repeat(offsets[:-1] + len(b"CSZ") - starts, lengths)
    tags[at] = letters
    # The primer's quality lands on the last letter of the second tag's name, and is overwritten.
    tags[at + np.repeat(lengths + len(b"\0CQ"), lengths)] = batch.qualities + 33
    for start, name in ((offsets[:-1], b"CSZ"), (offsets[:-1] + lengths + len(b"CSZ\0"), b"CQZ")):
        tags[start[:, None] + np.arange(3)] = list(name)
    return tags, offsets
