"""Reads to a BAM file: one thread cuts the input and writes the output, and workers do the rest.

A worker parses, trims and aligns a slice of reads, and encodes and compresses its records. Slices
are written in the order that they were read, so the records are the same for any thread count.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from brimstone.align.chunks import Chunk, Lane, whole_lanes
from brimstone.align.engines import check_aligner, open_engine, with_version
from brimstone.align.genomes import Genomes
from brimstone.align.opening import open_lane
from brimstone.align.plan import AlignmentPlan, plan_alignment
from brimstone.align.records.encode import encode_records
from brimstone.align.records.fields import record_fields
from brimstone.align.records.header import bam_header, read_group
from brimstone.align.settings import AlignSettings
from brimstone.align.summary import AlignmentSummary, summarise_batch
from brimstone.core import bgzf
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, atomic_output, check_input, check_output
from brimstone.core.progress import progress, say, tell
from brimstone.core.workers import Workers
from brimstone.formats.fastq_slices import Slice
from brimstone.genome.derived import find_derived
from brimstone.genome.reference import PACKED_FOLDER
from brimstone.library.kinds import Library

Files = StrPath | Sequence[StrPath]

_STRANDS_CHANGED = (
    "Some stretches of reads came from strands that the first reads lacked, and were aligned to "
    "all four. If the library is not non-directional, check that no other was mixed in."
)


def build_index(fasta: StrPath, *, aligner: str | None = None, threads: int | None = None) -> Path:
    """Build an aligner's index of a reference, unless it exists. Returns the folder it lies in."""
    settings = AlignSettings(aligner=aligner)
    check_aligner(settings, settings.base_aligner)
    genomes = Genomes.load(fasta, None)
    open_engine(settings, genomes, Library(), Workers.local(threads))
    reference = genomes.reference
    return cast(Path, find_derived(reference.fasta, reference.digest, PACKED_FOLDER)).parent


def align_reads(
    reference: StrPath,
    r1: Files,
    r2: Files | None = None,
    *,
    output: StrPath,
    summary: StrPath | None = None,
    threads: int | None = None,
    **options: Any,
) -> Path:
    """Trim and align reads into a BAM file, in input order. Several files of a mate are lanes.

    `options` are the fields of `AlignSettings`. The counts go to the JSON file `summary`, if given.
    """
    settings, lanes, workers = AlignSettings(**options), _lanes(r1, r2), Workers.local(threads)
    chunks = whole_lanes(lanes)
    inputs = [reference, *(path for chunk in chunks for path in chunk.files)]
    output = _check_paths([*inputs, *filter(None, [settings.controls])], output, summary)
    with ExitStack() as stack:
        # A pipe can be read only once, so each lane stays open from its first slice on.
        opened = [stack.enter_context(closing(it.slices(workers.count))) for it in chunks]
        openings = [open_lane(it.files, opened[it.lane]) for it in chunks]
        best_slices = [it.best for it in openings]
        plan = plan_alignment(reference, lanes, settings, workers.count, best_slices)
        _announce(plan, workers.count)
        pieces = (
            (lane, piece)
            for lane, slices in enumerate(opened)
            for piece in chain(openings[lane].slices, slices)
        )
        counts = _write_bam(plan, pieces, _file_bytes(chunks), output, workers)
    tell(counts.describe(), counts.warnings_since(plan.warnings))
    if summary is not None:
        counts.write(summary)
    return output


def align_chunks(
    plan: AlignmentPlan, chunks: Sequence[Chunk], output: StrPath, threads: int | None = None
) -> AlignmentSummary:
    """Align chunks into one BAM file. A read's record doesn't depend on how lanes were split."""
    workers = Workers.local(threads)
    pieces = ((chunk.lane, piece) for chunk in chunks for piece in chunk.slices(workers.count))
    return _write_bam(plan, pieces, _file_bytes(chunks), Path(output), workers)


def _announce(plan: AlignmentPlan, threads: int) -> None:
    tell(plan.notes, plan.warnings)
    say(f"Threads: {threads}. Memory needed: about {plan.memory(threads) / 1e9:.1f} GB.")


def _write_bam(
    plan: AlignmentPlan,
    pieces: Iterator[tuple[int, Slice]],
    file_bytes: int | None,
    output: Path,
    workers: Workers,
) -> AlignmentSummary:
    libraries = [lane.library for lane in plan.lanes]
    total = AlignmentSummary(
        aligners=[with_version(it) for it in dict.fromkeys(lane.aligner for lane in plan.lanes)],
        libraries=[f"{it.strands} {it.protocol}" for it in libraries],
        notes=plan.notes,
        warnings=plan.warnings,
    )
    header = bam_header(plan.genomes, plan.sample, libraries, plan.lanes[0].aligner)
    with (
        atomic_output(output) as unfinished,
        unfinished.open("wb") as bam,
        progress(f"Aligning {plan.sample}", file_bytes) as advance,
    ):
        bam.write(bgzf.compress(header))
        for blocks, counts, done in workers.map(partial(_align_slice, plan), pieces):
            bam.write(blocks)
            total += counts
            advance(done)
        bam.write(bgzf.END_OF_FILE)
    return total


def _align_slice(
    plan: AlignmentPlan, numbered: tuple[int, Slice]
) -> tuple[bytes, AlignmentSummary, int]:
    number, piece = numbered
    lane, genomes = plan.lanes[number], plan.genomes.bases
    batch, library, trimmed, mappings, extra = lane.align(piece)
    fields = record_fields(batch, mappings)
    group = read_group(plan.sample, number)
    records = encode_records(batch, mappings, fields, genomes, group, plan.unmapped, extra)
    counts = summarise_batch(batch, trimmed, mappings, fields, library, genomes.first_control)
    if library != lane.library:
        counts.warnings.append(_STRANDS_CHANGED)
    return bgzf.compress(records.data), counts, piece.file_bytes


def _lanes(r1: Files, r2: Files | None) -> list[Lane]:
    firsts, seconds = _paths(r1), _paths(r2 or [])
    if not firsts or len(seconds) not in (0, len(firsts)):
        raise OptionError(
            f"There are {len(firsts)} files of read 1 and {len(seconds)} of read 2. "
            "Give one of each for every lane."
        )
    files = [path.resolve() for path in firsts + seconds]
    if repeated := next((path for path in files if files.count(path) > 1), None):
        raise OptionError(f"{repeated} is given twice. Give each file of reads once.")
    return [(first, seconds[lane] if seconds else None) for lane, first in enumerate(firsts)]


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [Path(it) for it in files]


def _check_paths(inputs: list[StrPath], output: StrPath, summary: StrPath | None) -> Path:
    for path in inputs:
        check_input(path)
    if Path(output).suffix.lower() in (".sam", ".cram") or str(output) == "-":
        raise OptionError(f"Alignments are written to a BAM file, which {output} is not. Use .bam.")
    if summary is not None and check_output(summary, inputs).resolve() == Path(output).resolve():
        raise OptionError("--summary and --output name the same file. Choose two names.")
    return check_output(output, inputs)


def _file_bytes(chunks: Iterable[Chunk]) -> int | None:
    files = [path for chunk in chunks for path in chunk.files]
    return sum(it.stat().st_size for it in files) if all(it.is_file() for it in files) else None
