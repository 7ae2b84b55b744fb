"""Merman as an aligner of base reads and of colour reads: from hits to mappings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from brimstone.align.mappings import NO_CONTIG, Mappings
from brimstone.align.mates import mark_proper_pairs
from brimstone.align.merman.decode import decode_reads
from brimstone.align.merman.hits import (
    ANCHOR,
    COST_OF_QUALITY,
    NO_HIT,
    QUALITY_STEP,
    RANK,
    STEP,
    Policy,
    Queries,
    draw_lot,
    unpack_ranks,
)
from brimstone.align.merman.index import MermanIndex, open_index
from brimstone.align.merman.search import find_hits
from brimstone.align.merman.strands import Alphabet
from brimstone.core.arrays import Bools, Int32s, Int64s, UInt8s
from brimstone.core.kernels import kernel
from brimstone.core.workers import Workers
from brimstone.formats.bam.cigar import LENGTH_SHIFT, MATCH, SOFT_CLIP
from brimstone.formats.colour import COLOUR_LETTERS
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import LETTERS
from brimstone.genome.reference import Reference
from brimstone.library.kinds import Library

MOST_QUALITY = 70  # of a hit's mismatches, summed
MISMAP_IF_UNIQUE = 1e-4  # MAPQ 40
MISMAP_IF_TIED = 0.5  # at least, as only one rival is sought

_DROPPED = 2  # the primer, and the colour that joins it to the genome
_CS, _CQ = np.frombuffer(b"CSZCQZ", np.uint8).reshape(2, 3)


@dataclass(frozen=True)
class MermanSettings:
    all_c: bool = False  # any cytosine may be methylated, not only that of a CpG
    iterative_trimming: int | None = None  # the least length that a read may be clipped to
    total_mismatches: int | None = None  # a limit on their number, in place of their qualities


class _Best(NamedTuple):
    """Each read's best hit."""

    genome: Int64s  # 0 for the reference, 1 for the controls, or NO_CONTIG
    anchor: Int64s
    step: Int64s
    symbols: Int64s  # that align, from the read's 5' end
    score: Int64s
    tied: Bools


class MermanEngine:
    """Aligns base reads without gaps. Mates are mapped one by one."""

    colours = False

    def __init__(
        self,
        reference: Reference,
        controls: Reference | None,
        library: Library,
        workers: Workers,
        settings: MermanSettings,
    ) -> None:
        self.both = [genome for genome in (reference, controls) if genome is not None]
        self.library, self.settings = library, settings
        self.alphabet = Alphabet(self.colours, settings.all_c)
        self.index_bytes = sum(open_index(it, self.alphabet, workers).nbytes for it in self.both)

    @cached_property
    def indexes(self) -> list[MermanIndex]:
        return [open_index(genome, self.alphabet, Workers(1)) for genome in self.both]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "indexes"}

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        """Merman learns nothing from the reads."""

    def map(self, batch: ReadBatch, kept: Int32s) -> Mappings:
        best = self._best_hits(self._queries(batch, kept))
        before = kept[:, 0].astype(np.int64)
        mappings = self._mappings(best, before, np.diff(batch.offsets) - before - best.symbols)
        if batch.mates == 2:
            mark_proper_pairs(mappings)
        return mappings

    def _queries(self, batch: ReadBatch, kept: Int32s) -> Queries:
        by_quality = self.settings.total_mismatches is None
        costs = COST_OF_QUALITY[batch.qualities] if by_quality else np.ones_like(batch.qualities)
        first_mate = [self.library.originals, self.library.copies]
        directions = np.array([first_mate, first_mate[::-1]][: batch.mates])
        return Queries(
            symbols=batch.bases,
            costs=costs,
            starts=batch.offsets[:-1] + kept[:, 0],
            ends=batch.offsets[:-1] + kept[:, 1],
            directions=np.tile(directions, (len(kept) // batch.mates, 1)),
            tickets=np.repeat(_hash_names(batch.names, batch.name_offsets), batch.mates),
        )

    def _best_hits(self, reads: Queries) -> _Best:
        limit = self.settings.total_mismatches
        policy = Policy(
            most_penalty=MOST_QUALITY // QUALITY_STEP if limit is None else limit,
            shortest=self.settings.iterative_trimming or LONGEST_READ,
        )
        hits = np.hstack([find_hits(index, policy, reads, 2) for index in self.indexes])
        order = np.argsort(hits[:, :, RANK], kind="stable")[:, :2].T
        both = hits[np.arange(len(hits)), order]
        found = both[:, :, RANK] < NO_HIT
        _, clipped, penalty = unpack_ranks(both[:, :, RANK])
        # A runner-up that only ranks lower, while it fits the read as well, is as good a place.
        rivalled = found[1] & (clipped[1] <= clipped[0]) & (penalty[1] <= penalty[0])
        return _Best(
            genome=np.where(found[0], order[0] // 2, NO_CONTIG),
            anchor=both[0, :, ANCHOR].copy(),
            step=both[0, :, STEP].copy(),
            symbols=(reads.ends - reads.starts - clipped[0]) * found[0],
            score=-penalty[0] * (QUALITY_STEP if limit is None else 1),
            tied=rivalled,
        )

    def _mappings(self, best: _Best, before: Int64s, after: Int64s) -> Mappings:
        """Of hits whose symbols are bases, with clips `before` and `after` them as sequenced."""
        mappings = Mappings.unmapped(len(best.genome))
        lowest = np.where(best.step > 0, best.anchor, best.anchor - best.symbols + 1)
        first_contig = 0
        for number, index in enumerate(self.indexes):
            here, length = best.genome == number, index.strands.size
            crick = lowest[here] >= length // 2
            on_watson = np.where(crick, length - lowest[here] - best.symbols[here], lowest[here])
            contig = np.searchsorted(index.contig_starts, on_watson, side="right") - 1
            mappings.contig[here] = first_contig + contig
            mappings.position[here] = on_watson - index.contig_starts[contig]
            mappings.bottom[here] = crick
            mappings.reverse[here] = crick != (best.step[here] < 0)
            first_contig += len(self.both[number].names)
        mappings.mismap[:] = np.where(best.tied, MISMAP_IF_TIED, MISMAP_IF_UNIQUE)
        mappings.tied[:] = best.tied
        mappings.score[:] = best.score
        _write_cigars(mappings, before, best.symbols, after)
        return mappings


class ColourEngine(MermanEngine):
    colours = True

    def map_colours(self, batch: ReadBatch) -> tuple[ReadBatch, Mappings, UInt8s, Int64s]:
        """The decoded reads, their places, and each one's CS and CQ tags with their offsets."""
        lengths = np.diff(batch.offsets)
        reads = self._queries(batch, np.column_stack([np.minimum(lengths, _DROPPED), lengths]))
        best = self._best_hits(reads)
        # n colours join n + 1 bases, of which the outer two are dropped.
        inner = best._replace(anchor=best.anchor + best.step, symbols=(best.symbols - 1).clip(0))
        offsets = np.append(0, np.cumsum(inner.symbols))
        bases, qualities = np.empty((2, offsets[-1]), np.uint8)
        decoded = batch._replace(bases=bases, qualities=qualities, offsets=offsets)
        for number, index in enumerate(self.indexes):
            chosen = np.flatnonzero(best.genome == number)
            decode_reads(
                index.strands, reads, batch.qualities, chosen, best.anchor, best.step, decoded
            )
        no_clips = np.zeros_like(lengths)
        return decoded, self._mappings(inner, no_clips, no_clips), *_colour_tags(batch)


@kernel
def _hash_names(names: UInt8s, offsets: Int64s) -> Int64s:
    hashes = np.zeros(offsets.size - 1, np.int64)
    for name in range(hashes.size):
        for character in names[offsets[name] : offsets[name + 1]]:
            hashes[name] = draw_lot(hashes[name] << 8, character)
    return hashes


def _write_cigars(mappings: Mappings, before: Int64s, aligned: Int64s, after: Int64s) -> None:
    left = np.where(mappings.reverse, after, before)
    right = np.where(mappings.reverse, before, after)
    operations = np.column_stack([left, aligned, right]) << LENGTH_SHIFT
    operations |= [SOFT_CLIP, MATCH, SOFT_CLIP]
    operations[left == 0] = np.roll(operations[left == 0], -1, axis=1)
    mappings.cigar[:, :3] = operations
    mappings.cigar_length[:] = (mappings.contig != NO_CONTIG) * (1 + (left > 0) + (right > 0))


@kernel
def _colour_tags(batch: ReadBatch) -> tuple[UInt8s, Int64s]:
    """BAM's bytes for CS (the primer and colours) and CQ (the colours' qualities)."""
    reads = batch.offsets.size - 1
    # Each tag has three letters before it and a zero after it, and the primer has no quality.
    offsets = 2 * batch.offsets + (2 * 4 - 1) * np.arange(reads + 1)
    tags = np.zeros(offsets[-1], np.uint8)
    for read in range(reads):
        start, length = batch.offsets[read], batch.offsets[read + 1] - batch.offsets[read]
        cs, cq = tags[offsets[read] :], tags[offsets[read] + length + 4 :]
        for letter in range(3):
            cs[letter], cq[letter] = _CS[letter], _CQ[letter]
        cs[3] = LETTERS[batch.bases[start]]
        for colour in range(1, length):
            cs[3 + colour] = COLOUR_LETTERS[batch.bases[start + colour]]
            cq[2 + colour] = batch.qualities[start + colour] + 33
    return tags, offsets
