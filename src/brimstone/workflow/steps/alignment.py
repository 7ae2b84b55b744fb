"""The steps that take one sample from reads to a sorted, indexed BAM."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from brimstone.align.chunks import Chunk, Lane, split_lanes, whole_lanes
from brimstone.align.pipeline import align_chunks
from brimstone.align.plan import AlignmentPlan, check_lanes, plan_alignment
from brimstone.align.summary import AlignmentSummary
from brimstone.core.errors import InputError
from brimstone.core.files import check_input
from brimstone.core.progress import tell
from brimstone.core.truncation import check_bgzip_end
from brimstone.core.wording import listed
from brimstone.formats.bam.sort import sort_alignments
from brimstone.formats.colour import colour_files
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Sample
from brimstone.workflow import needs
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Job, Step, recipe

# A minute or two of one core: long enough to hide a task's start, and little to lose with a worker.
FRAGMENTS_PER_CHUNK = 4_000_000
ALIGN_VERSION = 1
_SUMMARY = "summary.json"


def alignment_steps(
    sample: Sample, fasta: Path, settings: RunSettings, folder: ResultsFolder
) -> list[Step]:
    # A csfasta's qualities may lie in a file beside it, which the sheet doesn't name.
    lanes = [lane.files for lane in whole_lanes(sample.fastqs)]
    fastqs = tuple(path for files in lanes for path in colour_files(files) or files)
    options, files = recipe(settings.align)
    unsorted = folder.work / f"unsorted {sample.name}"
    align = Step(
        "align",
        sample.name,
        partial(_align, sample, fasta, settings, unsorted),
        version=ALIGN_VERSION,
        outputs=(unsorted,),
        needs=needs.to_align(fasta, fastqs),
        settings=(options, [r2 is not None for _, r2 in sample.fastqs]),
        inputs=(fasta, *fastqs, *files),
        check=partial(check_lanes, sample.fastqs, settings.align),
        intermediate=True,
    )
    bam, summary = folder.alignments(sample.name), folder.alignment_summary(sample.name)
    sort = Step(
        "sort",
        sample.name,
        partial(_sort, unsorted, sample.name),
        version=ALIGN_VERSION,
        outputs=(bam, summary),
        extras=tuple(bam.with_name(f"{bam.name}.{index}") for index in ("bai", "csi")),
        needs=needs.to_sort(fastqs, settings.call.memory),
        after=(align,),
        deletable=(bam,),
    )
    return [align, sort]


def _align(
    sample: Sample,
    fasta: Path,
    settings: RunSettings,
    unsorted: Path,
    job: Job,
) -> None:
    machines, work = job.machines, job.work
    own = replace(settings.align, sample=sample.name)
    plan = machines.call(plan_alignment, fasta, sample.fastqs, own, machines.threads)
    tell(warnings=plan.warnings, about=sample.name)
    # Each way of working has its own folder, since a run may be resumed in the other.
    parts = work / ("chunks" if machines.is_cluster else "whole")
    if machines.is_cluster:
        split = partial(_split, sample.fastqs, work / "reads", FRAGMENTS_PER_CHUNK)
        chunks = machines.call(split, machines.threads)
        align_part = partial(_align_part, plan, parts, machines.threads)
        # All chunks are queued at once, for the workers that have yet to join.
        workers = replace(machines.workers, count=len(chunks))
        summaries = list(workers.map(align_part, enumerate([it] for it in chunks)))
    else:
        summaries = [_align_part(plan, parts, machines.threads, (0, whole_lanes(sample.fastqs)))]
    total = sum(summaries[1:], summaries[0])
    total.write(parts / _SUMMARY)
    shutil.rmtree(unsorted, ignore_errors=True)
    parts.rename(unsorted)
    mapped = f"{total.mapping_rate:.1%} of {total.reads:,} reads were mapped"
    library = listed(list(dict.fromkeys(total.libraries)))
    tell([f"{mapped} ({library})."], total.warnings_since(plan.warnings), sample.name)


def _split(lanes: Sequence[Lane], folder: Path, fragments: int, threads: int) -> list[Chunk]:
    return list(split_lanes(lanes, folder, fragments, threads))


def _align_part(
    plan: AlignmentPlan, folder: Path, threads: int, numbered: tuple[int, list[Chunk]]
) -> AlignmentSummary:
    """Align some chunks, unless an interrupted run has done so and its files are whole."""
    number, chunks = numbered
    bam, summary = folder / f"{number:06}.bam", folder / f"{number:06}.json"
    with suppress(InputError):
        check_bgzip_end(check_input(bam))
        return AlignmentSummary.read(summary)
    align_chunks(plan, chunks, bam, threads).write(summary)
    return AlignmentSummary.read(summary)


def _sort(unsorted: Path, name: str, job: Job) -> None:
    parts, bam = sorted(unsorted.glob("*.bam")), job.into.alignments(name)
    machines, memory, summary = job.machines, job.machines.memory, job.into.alignment_summary(name)
    machines.call(partial(sort_alignments, parts, bam, threads=machines.threads, memory=memory))
    AlignmentSummary.read(unsorted / _SUMMARY).write(summary)
