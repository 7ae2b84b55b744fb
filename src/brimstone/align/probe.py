"""Tells TAPS and 5-base reads from untreated ones, which takes a trial alignment of a few.

Their own bases can't tell, as so few are changed. The same trial shows a UMI at the reads' starts.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.align.genomes import Genomes
from brimstone.align.mappings import NO_CONTIG, Mappings, reference_spans
from brimstone.core.arrays import Bools, UInt8s
from brimstone.formats.bam.cigar import CODE_MASK, LENGTH_SHIFT, SOFT_CLIP
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import COMPLEMENT, LETTERS, A, C, G, N, T
from brimstone.library.changes import Changes, check_chemistry
from brimstone.library.chemistries import CHEMISTRY_LABELS, CONVERT_METHYLATED, FIVE_BASE, TAPS
from brimstone.library.kinds import DIRECTIONAL, NON_DIRECTIONAL, PBAT, Library
from brimstone.library.settings import LibrarySettings
from brimstone.library.survey import Survey

TRIAL_READS, _FEWEST_READS = 4000, 20
_SURELY_MAPPED = 0.01
_SHORTEST_START, _LONGEST_START = 4, 20
_RANDOM_BASES = 0.4  # Random ones mismatch at 0.75, less where the aligner found a way.
_FIVE_BASE_START = 8  # a UMI and a spacer
_ORIGINAL_STRAND = {DIRECTIONAL: "read 1", PBAT: "read 2", NON_DIRECTIONAL: "either read"}


class _Compared(NamedTuple):
    """Reads by cycles, as sequenced. The reference has two more cycles at each end."""

    bases: UInt8s
    reference: UInt8s
    aligned: Bools
    is_copy: Bools  # by read: it was mapped as one with A for G


def resurvey(
    survey: Survey,
    batch: ReadBatch,
    mappings: Mappings,
    genomes: Genomes,
    settings: LibrarySettings,
    source: Path,
) -> Survey:
    """The survey of reads that look unconverted, in the light of their alignments."""
    compared = _compare(batch, mappings, genomes)
    changes, start = _count_changes(compared), _foreign_start(compared)
    if settings.given_chemistry:
        check_chemistry(settings.given_chemistry, changes, source)
    elif changes.verdict != TAPS:
        return survey
    chemistry = settings.given_chemistry or (FIVE_BASE if start == _FIVE_BASE_START else TAPS)
    if chemistry not in CONVERT_METHYLATED:
        return survey
    library = Library(settings.strands or changes.orientation, chemistry=chemistry)
    notes = [
        f"Library, {'as given' if settings.given_chemistry else 'from the reads'}: "
        f"{CHEMISTRY_LABELS[chemistry]}, in which {_ORIGINAL_STRAND[library.strands]} is the "
        f"original strand. Seen: {changes}.",
        *survey.adapter_notes,
    ]
    if start:
        notes.append(f"Each read starts with a UMI of {start - 1} bases, which goes to the RX tag.")
    trimming = replace(survey.trimming, tail=0, filled_in=False, inline_umi=start)
    return Survey(library, trimming, notes, [])


def inline_umi_tags(batch: ReadBatch, start: int) -> tuple[UInt8s, np.ndarray]:
    """Each read's RX tag, and the tags' offsets. It holds both mates' UMIs, without the spacers."""
    cycles = batch.offsets[:-1, np.newaxis] + np.arange(start)
    inside = cycles < batch.offsets[1:, np.newaxis]
    letters = LETTERS[np.where(inside, np.append(batch.bases, N).take(cycles, mode="clip"), N)]
    letters[:, -1] = ord("-")
    umis = letters.reshape(-1, batch.mates * start)
    umis[:, -1] = 0
    head = np.broadcast_to(np.frombuffer(b"RXZ", np.uint8), (len(umis), 3))
    tags = np.hstack([head, umis]).repeat(batch.mates, axis=0)
    return tags.ravel(), np.arange(len(tags) + 1) * tags.shape[1]


def _compare(batch: ReadBatch, mappings: Mappings, genomes: Genomes) -> _Compared:
    """The reads that are mapped surely and with no gap, beside the reference."""
    rows = np.flatnonzero((mappings.contig != NO_CONTIG) & (mappings.mismap < _SURELY_MAPPED))
    lengths, spans = np.diff(batch.offsets)[rows], reference_spans(mappings)[rows]
    ends = mappings.cigar[rows, 0], mappings.cigar[rows, mappings.cigar_length[rows] - 1]
    left, right = (np.where(it & CODE_MASK == SOFT_CLIP, it >> LENGTH_SHIFT, 0) for it in ends)
    gapless = np.flatnonzero(mappings.cigar_length[rows] == 1 + (left > 0) + (right > 0))
    chosen = gapless[:, np.newaxis]
    rows, lengths, spans, left = rows[chosen], lengths[chosen], spans[chosen], left[chosen]
    cycles, reverse = np.arange(-2, lengths.max(initial=0) + 2), mappings.reverse[rows]
    along = np.where(reverse, lengths - 1 - cycles, cycles) - left
    bases = genomes.bases
    offsets = bases.starts[mappings.contig[rows]] + mappings.position[rows] + along
    reference = np.where(
        mappings.contig[rows] < bases.first_control,
        bases.reference.take(offsets, mode="clip"),
        bases.controls.take(offsets, mode="clip"),
    )
    read = batch.bases.take(batch.offsets[rows] + cycles[2:-2], mode="clip")
    return _Compared(
        np.where(cycles[2:-2] < lengths, read, N),
        np.where(reverse, COMPLEMENT[reference], reference),
        ((along >= 0) & (along < spans))[:, 2:-2],
        reverse != mappings.bottom[rows],
    )


def _count_changes(compared: _Compared) -> Changes:
    bases, reference, aligned, is_copy = compared
    counts, here = np.zeros((2, 2, 2), np.int64), reference[:, 2:-2]
    for as_copy, cytosine, guanine, changed, near, far in (
        (False, C, G, T, reference[:, 3:-1], reference[:, 4:]),
        (True, G, C, A, reference[:, 1:-3], reference[:, :-4]),
    ):
        seen = aligned & (here == cytosine) & ((bases == cytosine) | (bases == changed))
        seen &= (near == guanine) | (far != guanine)  # not CHG
        cell = 4 * (near != guanine) + 2 * (is_copy != as_copy) + (bases == changed)
        counts += np.bincount(cell[seen], minlength=8).reshape(2, 2, 2)
    return Changes(counts)


def _foreign_start(compared: _Compared) -> int:
    """How many bases at the start of every read are not from the genome."""
    if len(compared.bases) < _FEWEST_READS or compared.bases.shape[1] <= _LONGEST_START:
        return 0
    differing = (compared.bases != compared.reference[:, 2:-2])[:, : _LONGEST_START + 1]
    length = int(np.argmin(differing.mean(axis=0) > _RANDOM_BASES))
    return length if length >= _SHORTEST_START else 0
