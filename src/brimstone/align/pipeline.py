"""Reads to a BAM file: one thread cuts the input and writes the output, and workers do the rest.

A worker parses, trims and aligns a slice of reads, and encodes and compresses its records. Slices
are written in the order that they were read, so the records are the same for any thread count.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any, cast

from brimstone.align.chunks import Lane, file_bytes, whole_lanes
from brimstone.align.engines import check_aligner, open_engine
from brimstone.align.genomes import Genomes
from brimstone.align.opening import open_lane
from brimstone.align.plan import AlignmentPlan, plan_alignment
from brimstone.align.records.calls import add_calls
from brimstone.align.settings import AlignSettings
from brimstone.align.stream import Slices, align_slice, empty_summary
from brimstone.align.summary import AlignmentSummary
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_input, check_output
from brimstone.core.progress import progress, say, tell
from brimstone.core.workers import Workers
from brimstone.formats.bam.write import Blocks, compress_records, write_bam
from brimstone.formats.fastq_slices import Slice
from brimstone.genome.derived import find_derived
from brimstone.genome.reference import PACKED_FOLDER
from brimstone.library.kinds import Library

Files = StrPath | Sequence[StrPath]


def build_index(fasta: StrPath, *, aligner: str | None = None, threads: int | None = None) -> Path:
    """Build an aligner's index of a reference, unless it exists. Returns the folder it lies in."""
    settings = AlignSettings(aligner=aligner)
    check_aligner(settings, settings.base_aligner)
    genomes = Genomes.load(fasta, ())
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
    output = _check_paths([*inputs, *settings.controls], output, summary)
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
        counts = _write_bam(plan, pieces, file_bytes(chunks), output, workers)
    tell(counts.describe(), counts.warnings_since(plan.warnings))
    if summary is not None:
        counts.write(summary)
    return output


def _announce(plan: AlignmentPlan, threads: int) -> None:
    tell(plan.notes, plan.warnings)
    say(f"Threads: {threads}. Memory needed: about {plan.memory(threads) / 1e9:.1f} GB.")


def _write_bam(
    plan: AlignmentPlan, slices: Slices, size: int | None, output: Path, workers: Workers
) -> AlignmentSummary:
    total, header = empty_summary(plan), plan.header

    def work(numbered: tuple[int, Slice]) -> tuple[Blocks, AlignmentSummary, int]:
        records, counts = align_slice(plan, *numbered)
        blocks = compress_records(add_calls(records, plan.genomes.bases, header))
        return blocks, counts, numbered[1].file_bytes

    def stream() -> Iterator[Blocks]:
        nonlocal total
        with progress(f"Aligning {plan.sample}", size) as advance:
            for blocks, counts, done in workers.map(work, slices):
                yield blocks
                total += counts
                advance(done)

    write_bam(output, plan.header, stream())
    return total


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
