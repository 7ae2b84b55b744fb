"""A first pass on a few thousand fragments, so that a study's samples can be judged together."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from brimstone.call.first_pass import decide_library, take_sample
from brimstone.call.input.sources import open_sample
from brimstone.call.profiling.fragmentation import distinct_starts
from brimstone.call.settings import CallSettings
from brimstone.core.errors import InputError
from brimstone.core.files import scratch_folder
from brimstone.core.workers import Workers
from brimstone.formats.bam.cram import fasta_for_cram, is_cram
from brimstone.formats.bam.read import BamFile, read_header
from brimstone.formats.bam.records import Records
from brimstone.formats.bam.samtools import decoded, read_pieces
from brimstone.formats.bam.seek import SortedBam, is_sorted
from brimstone.formats.bam.sort import sort_records
from brimstone.formats.bam.stream import Header, SortedRecords
from brimstone.genome.reference import Reference
from brimstone.library.study import SHARED_DECISIONS, SampleSurvey

_BASES, _FIRST_RECORDS, _MOST_FILES = 2_000_000, 16_000, 4
_BLOCKS_AT_ONCE, _MEMORY = 8, 1 << 28


def survey_sample(
    reference: Reference, inputs: Sequence[Path | SortedRecords], settings: CallSettings, near: Path
) -> SampleSurvey:
    """Scratch files go in the folder `near`. What is wrong with the reads is for `call` to say."""
    settings = replace(settings, contexts=("CG",), known_variants=None)
    genomes = [reference.fasta, *settings.controls]
    with scratch_folder(near) as scratch:
        try:
            sources = [
                _open_part(it, genomes, scratch / str(number)) if isinstance(it, Path) else it
                for number, it in enumerate(inputs[:_MOST_FILES])
            ]
            sample = open_sample(sources, reference, settings, 1, scratch)
            sampled = take_sample(sample, Workers(1), scratch, _BASES)
            starts = distinct_starts(sample.contigs, sampled.leaders())[0]
            profile = decide_library(sampled, {})
        except InputError:
            return SampleSurvey()
    names = [name for name in SHARED_DECISIONS if name in profile.evidence]
    return SampleSurvey(
        {name: getattr(profile, name) for name in names},
        [name for name in names if name in profile.doubtful],
        profile.odds_of_fixed_ends,
        np.unique(starts).tolist(),
    )


def _open_part(path: Path, genomes: list[Path], scratch: Path) -> SortedRecords:
    """A sorted BAM can be sampled all along. Of any other file, the first records must do."""
    header = read_header(path)
    if isinstance(header, BamFile) and is_sorted(SortedBam(header)):
        return SortedBam(header, _BLOCKS_AT_ONCE)
    with closing(_records(header, genomes, scratch / "genome")) as stream:
        return sort_records(header, _first(stream), scratch / "sorted", Workers(1), _MEMORY)


def _records(header: Header, genomes: list[Path], scratch: Path) -> Generator[Records, None, None]:
    if isinstance(header, BamFile):
        yield from header.records(Workers(1), _BLOCKS_AT_ONCE, lambda _: None)
        return
    path = header.source
    fasta = fasta_for_cram(header, genomes, scratch) if is_cram(path) else None
    with decoded(path, read_pieces(path), 1, fasta) as (_, stream):
        yield from stream


def _first(stream: Iterator[Records]) -> Iterator[Records]:
    left = _FIRST_RECORDS
    while left > 0 and (records := next(stream, None)) is not None:
        yield records.subset(slice(left))
        left -= records.locus.size
