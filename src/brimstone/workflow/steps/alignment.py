"""The step that takes one sample from reads to sorted records, and writes them as BAM or CRAM.

It hands the records on to the sample's next step, which so needs no file of alignments.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from brimstone.align.chunks import Chunk, Lane, split_lanes, whole_lanes
from brimstone.align.plan import AlignmentPlan, check_lanes, plan_alignment
from brimstone.align.settings import BISMARK_FLAGS, AlignSettings
from brimstone.align.sorting import align_and_sort, sorting_memory, write_alignments
from brimstone.align.summary import AlignmentSummary
from brimstone.core.errors import InputError
from brimstone.core.progress import tell
from brimstone.core.wording import listed
from brimstone.core.workers import Workers
from brimstone.formats.bam.sort import Run, SortedRuns
from brimstone.formats.colour import colour_files
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Sample
from brimstone.workflow import needs
from brimstone.workflow.ledger import short_hash
from brimstone.workflow.settings import NO_ALIGNMENTS, RunSettings
from brimstone.workflow.step import Job, Step, recipe

# A minute or two of one core: long enough to hide a task's start, and little to lose with a worker.
FRAGMENTS_PER_CHUNK = 4_000_000
ALIGN_VERSION = 2
SORTED_RECORDS = "sorted records"  # their key in `Job.handed`

_COLLAPSE = 0.25  # of the last mapping rate; another assembly of the species stays far above it
_INDEXES = {"bam": ("bai", "csi"), "cram": ("crai",)}


def align_step(sample: Sample, fasta: Path, settings: RunSettings, folder: ResultsFolder) -> Step:
    # A csfasta's qualities may lie in a file beside it, which the sheet doesn't name.
    lanes = [lane.files for lane in whole_lanes(sample.fastqs)]
    fastqs = tuple(path for files in lanes for path in colour_files(files) or files)
    options, files = recipe(settings.align)
    kind = settings.alignments
    written = () if kind == NO_ALIGNMENTS else (folder.alignments(sample.name, kind),)
    own = replace(settings.align, sample=sample.name, flags=settings.align.flags or BISMARK_FLAGS)
    return Step(
        "align",
        sample.name,
        partial(_align, sample, fasta, own, written),
        version=ALIGN_VERSION,
        outputs=(*written, folder.alignment_summary(sample.name)),
        extras=tuple(Path(f"{path}.{index}") for path in written for index in _INDEXES[kind]),
        needs=needs.to_align(fasta, fastqs, kind, settings.call.memory),
        settings=(options, [r2 is not None for _, r2 in sample.fastqs]),
        inputs=(fasta, *fastqs, *files),
        check=partial(check_lanes, sample.fastqs, settings.align),
        deletable=written,
        only_hands_on=not written,
    )


def spill_folder(sample: str, folder: ResultsFolder) -> Path:
    """Where a sample's sorted records wait, if not in memory, until they have been counted."""
    return folder.work / f"sorted-{short_hash(sample)}"


def _align(
    sample: Sample, fasta: Path, settings: AlignSettings, written: Sequence[Path], job: Job
) -> None:
    machines, threads, memory = job.machines, job.machines.threads, job.machines.memory
    plan = machines.call(plan_alignment, fasta, sample.fastqs, settings, threads)
    tell(warnings=plan.warnings, about=sample.name)
    # Each way of working has its own folder, since a run may be resumed in the other.
    name = f"{job.work.name}-{'chunks' if machines.is_cluster else 'whole'}"
    spills = spill_folder(sample.name, machines.folder) / name
    for outdated in {*spills.parent.glob("*")} - {spills}:
        shutil.rmtree(outdated)
    if machines.is_cluster:
        split = partial(_split, sample.fastqs, job.work / "reads", FRAGMENTS_PER_CHUNK)
        chunks = machines.call(split, threads)
        # All chunks are queued at once, for the workers that have yet to join.
        workers = replace(machines.workers, count=len(chunks))
        parts = list(workers.map(partial(_align_chunk, plan, spills, threads, memory), chunks))
    else:
        parts = [align_and_sort(plan, whole_lanes(sample.fastqs), spills, threads, memory)]
    total = sum((summary for _, summary in parts[1:]), parts[0][1])
    _refuse_collapse(total, machines.folder.alignment_summary(sample.name), fasta)
    header = replace(plan.header, source=written[0] if written else sample.fastqs[0][0])
    runs = SortedRuns.of(header, [run for own, _ in parts for run in own])
    runs = machines.call(runs.within, sorting_memory(memory, threads), spills, Workers(threads))
    for path in written:
        machines.call(write_alignments, runs, plan.genomes, job.staged(path), threads)
    total.write(job.into.alignment_summary(sample.name))
    job.handed[SORTED_RECORDS] = runs
    mapped = f"{total.mapping_rate:.1%} of {total.reads:,} reads were mapped"
    library = listed(list(dict.fromkeys(lane.library.strands for lane in plan.lanes)))
    tell([f"{mapped} ({library})."], total.warnings_since(plan.warnings), sample.name)


def _refuse_collapse(now: AlignmentSummary, earlier: Path, fasta: Path) -> None:
    """One slip in --reference must not replace days of good alignments, sample after sample."""
    before = AlignmentSummary.read(earlier) if earlier.exists() and earlier.stat().st_size else now
    if now.mapping_rate < _COLLAPSE * before.mapping_rate:
        raise InputError(
            fasta,
            f"only {now.mapping_rate:.1%} of the reads of {earlier.stem} map to it, where "
            f"{before.mapping_rate:.1%} did in the last run, whose results are kept",
            f"Check --reference and the sample's files. To go on with them, delete {earlier}.",
        )


def _split(lanes: Sequence[Lane], folder: Path, fragments: int, threads: int) -> list[Chunk]:
    return list(split_lanes(lanes, folder, fragments, threads))


def _align_chunk(
    plan: AlignmentPlan, spills: Path, threads: int, memory: int, chunk: Chunk
) -> tuple[list[Run], AlignmentSummary]:
    folder = spills / f"{chunk.lane}-{chunk.first_record}"
    return align_and_sort(plan, [chunk], folder, threads, memory, all_on_disk=True)
