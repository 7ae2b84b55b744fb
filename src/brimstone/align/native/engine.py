"""Our aligner as the pipeline sees it.

A fragment is first sought on the primary contigs, as the strand that its library or its bases
suggest. Only if it fits badly there is it tried as the other strand, on ALT contigs or on controls.
"""

import math

import numpy as np

from brimstone.align.mappings import NO_CONTIG, Mappings
from brimstone.align.mates import insert_sizes
from brimstone.align.native.index import Index, index_folder, open_index
from brimstone.align.native.pairing import InsertSizes
from brimstone.align.native.scores import DECIBEL
from brimstone.align.native.search import Result, Task, search
from brimstone.core.arrays import Floats, Int32s, Int64s
from brimstone.core.workers import Workers
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import C, G
from brimstone.genome.reference import Reference
from brimstone.library.chemistries import CONVERT_METHYLATED
from brimstone.library.kinds import Library

_POOR_FIT = 0.2  # share of a fragment's possible score that it lost
_SAME_PLACE = 50  # bases, by which clipping may move a read's start
_DECISIVE = 60 * DECIBEL
_POINTS_PER_BASE = 4 * DECIBEL  # for the original strand, from each G more than there are Cs


class NativeEngine:
    """Meets `align.engine.Engine`."""

    def __init__(
        self, reference: Reference, controls: Reference | None, library: Library, workers: Workers
    ) -> None:
        self.reference, self.controls, self.library = reference, controls, library
        self.insert_sizes = InsertSizes()
        folders = [index_folder(genome, workers) for genome in (reference, controls) if genome]
        self.index_bytes = sum(file.stat().st_size for f in folders for file in f.iterdir())

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        if batch.mates == 2:
            self.insert_sizes = InsertSizes.fitted(_fragment_lengths(self.map(batch, kept)))

    def map(self, batch: ReadBatch, kept: Int32s) -> Mappings:
        primary, alt = open_index(self.reference)
        everything = np.arange(len(kept) // batch.mates)
        best = self._search(batch, kept, everything, primary)
        if alt is not None:
            # A read of an ALT haplotype stays on the primary contig if it fits there at all well.
            handicap = _POOR_FIT * best.possible.astype(float)
            poor = np.flatnonzero(best.lost > handicap)
            _keep_better(best, self._search(batch, kept, poor, alt), poor, handicap)
        if self.controls is not None:
            poor = np.flatnonzero(best.lost > _DECISIVE)
            other = self._search(batch, kept, poor, open_index(self.controls)[0])
            contigs = other.mappings.contig
            contigs[contigs != NO_CONTIG] += len(self.reference.names)
            _keep_better(best, other, poor, np.zeros(len(everything)))
        if batch.mates == 2:
            contigs = best.mappings.contig.reshape(-1, 2)
            together = (contigs[:, 0] == contigs[:, 1]) & (contigs[:, 0] != NO_CONTIG)
            best.mappings.proper[~together.repeat(2)] = False
        return best.mappings

    def _search(self, batch: ReadBatch, kept: Int32s, fragments: Int64s, index: Index) -> Result:
        """Map some fragments on one index, as whichever strands the library has."""
        both_strands = 2 * len(self.reference.bases)
        chance_score = round(10 * DECIBEL * math.log10(both_strands))
        pairing = self.insert_sizes.pairing(both_strands)
        four_letters = self.library.chemistry in CONVERT_METHYLATED
        if not (self.library.originals and self.library.copies):
            copies = np.full(len(kept) // batch.mates, self.library.copies)
            return search(
                Task(batch, kept, fragments, copies, chance_score, four_letters), index, pairing
            )
        evidence = _POINTS_PER_BASE * _excess_of_gs(batch, kept) * (not four_letters)
        task = Task(batch, kept, fragments, evidence < 0, chance_score, four_letters)
        best = search(task, index, pairing)
        in_doubt = (best.lost > _POOR_FIT * best.possible) | (abs(evidence) < _DECISIVE + best.lost)
        unsure = fragments[in_doubt[fragments]]
        other = search(task._replace(fragments=unsure, copies=~task.copies), index, pairing)
        if four_letters:
            unsure = _merge_alike(best, other, unsure)
        _keep_better(best, other, unsure, np.minimum(abs(evidence), _DECISIVE).astype(float))
        return best


def _excess_of_gs(batch: ReadBatch, kept: Int32s) -> Int64s:
    """By fragment, how many more Gs than Cs it has, in the direction of read 1."""
    signs = (batch.bases == G).view(np.int8) - (batch.bases == C).view(np.int8)
    running = np.append(0, np.cumsum(signs, dtype=np.int32))[batch.offsets[:-1, None] + kept]
    return np.diff(running).reshape(-1, batch.mates) @ np.array([1, -1])[: batch.mates]


def _merge_alike(best: Result, other: Result, tried: Int64s) -> Int64s:
    """A TAPS read fits its place as either strand, and that is no rival. Returns the fragments
    whose two places differ; the others keep the strand that fits better."""
    mates = len(best.mappings.contig) // len(best.lost)
    one, two = best.mappings, other.mappings
    same = (one.contig == two.contig) & (abs(one.position - two.position) < _SAME_PLACE)
    alike = (same & (one.contig != NO_CONTIG)).reshape(-1, mates).any(axis=1)[tried]
    _take(best, other, tried[alike & (other.lost < best.lost)[tried]])
    return tried[~alike]


def _take(best: Result, other: Result, fragments: Int64s) -> None:
    mates = len(best.mappings.contig) // len(best.lost)
    rows = fragments[:, None] * mates + np.arange(mates)
    for column in Mappings._fields:
        getattr(best.mappings, column)[rows] = getattr(other.mappings, column)[rows]
    best.lost[fragments] = other.lost[fragments]


def _keep_better(best: Result, other: Result, tried: Int64s, handicap: Floats) -> None:
    """Take the fragments that `other` fits better despite a handicap. Close calls lose MAPQ."""
    mates = len(best.mappings.contig) // len(best.lost)
    found = tried[other.lost[tried] < other.possible[tried]]
    lead = best.lost[found] - other.lost[found] - handicap[found]
    lead[best.lost[found] == best.possible[found]] = np.inf
    rows = found[:, None] * mates + np.arange(mates)
    _take(best, other, found[lead > 0])
    odds = 10 ** (-abs(lead) / (10 * DECIBEL))
    mismap = best.mappings.mismap
    mismap[rows] = np.maximum(mismap[rows], (odds / (1 + odds))[:, None])
    best.mappings.tied[rows[lead == 0]] = True


def _fragment_lengths(mappings: Mappings) -> Int64s:
    """The lengths of the proper pairs that are surely mapped."""
    sure = (mappings.proper & (mappings.mismap < 0.01)).reshape(-1, 2).all(axis=1)
    return insert_sizes(mappings)[sure]
