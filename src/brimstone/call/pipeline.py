"""Alignments in, counts for each cytosine out."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from brimstone.call.batches import UnsortedError
from brimstone.call.counting import Count, PlanChangedError
from brimstone.call.describe import summarise
from brimstone.call.memory import threads_that_convert, warn_if_under_floor
from brimstone.call.plan import first_plan
from brimstone.call.sample import Sample
from brimstone.call.settings import CallSettings
from brimstone.call.summary import CallSummary
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_input, check_output, scratch_folder
from brimstone.core.progress import say, tell
from brimstone.core.workers import Workers
from brimstone.counts.exporters.output_formats import choose_format
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.sites import SiteBlock
from brimstone.formats.bam.read import BamFile, is_bam, open_bam, read_header
from brimstone.formats.bam.samtools import convert_to_bam
from brimstone.formats.bam.sort import write_sorted
from brimstone.genome.contexts import CONTEXT_NAMES
from brimstone.genome.reference import Reference, load_reference


def call_methylation(
    reference: StrPath,
    alignments: StrPath | Sequence[StrPath],
    *,
    output: StrPath,
    threads: int | None = None,
    **options: Any,
) -> Path:
    """Count methylated and unmethylated calls in one sample's SAM, BAM or CRAM files.

    `options` are the fields of `CallSettings`, and `no_filters`. Beside `output` go the variants
    that were left out and a summary, which `CallSummary.read` loads.
    """
    output = Path(output)
    if choose_format(output, options.get("format")) == "cx-report":
        options.setdefault("contexts", CONTEXT_NAMES)
    settings = CallSettings.from_options(**options)
    lanes = [alignments] if isinstance(alignments, str | PathLike) else alignments
    paths = [check_input(lane) for lane in lanes]
    _check_files(Path(reference), paths, output, settings)
    summary = call_sample(load_reference(reference), paths, output, settings, threads)
    summary.write(summary_path(output))
    tell(summary.notes, summary.warnings)
    say(f"Wrote {output}, with {variants_path(output).name} and {summary_path(output).name}.")
    return output


def call_sample(
    reference: Reference,
    bams: Sequence[Path],
    output: Path,
    settings: CallSettings,
    threads: int | None,
) -> CallSummary:
    """Write one sample's counts, and the variants beside them. Its files may be in any order."""
    threads = Workers.local(threads).count
    warn_if_under_floor(settings)
    with scratch_folder(output.parent) as scratch:

        def convert(number: int) -> BamFile:
            copy = scratch / f"converted-{number}.bam"
            fitting = min(threads, threads_that_convert(settings))
            convert_to_bam(bams[number], reference.fasta, copy, fitting)
            return open_bam(copy, bams[number])

        # A pipe can be read only once. A file's header is checked before it is converted.
        opened = [read_header(it) if it.is_file() else convert(at) for at, it in enumerate(bams)]
        sample = Sample.open(opened, reference, settings)
        opened = [bam if is_bam(bam.path) else convert(at) for at, bam in enumerate(opened)]
        sample = replace(sample, bams=tuple(opened))
        plan = first_plan(sample)
        while True:
            count = Count(sample, plan, threads, scratch)
            try:
                _write_counts(count, output)
            except PlanChangedError as change:
                plan = change.plan
            except UnsortedError as unsorted:
                bam, copy = opened[unsorted.number], scratch / f"sorted-{unsorted.number}.bam"
                # Counting so far has left memory that the process will not give back.
                write_sorted([bam.path], copy, threads, settings.memory * 2 // 3)
                opened[unsorted.number] = open_bam(copy, bam.source)
                sample = replace(sample, bams=tuple(opened))
                plan = first_plan(sample)
            else:
                return summarise(count)


def check_alignments(reference: Reference, bams: Sequence[Path], settings: CallSettings) -> None:
    """Quickly refuse files, and the files that the settings name, that `call_sample` would."""
    if bams:
        headers = [read_header(check_input(path)) for path in bams]
    else:
        lengths = tuple(reference.lengths.tolist())
        headers = [BamFile(reference.fasta, reference.fasta, reference.names, lengths, ())]
    Sample.open(headers, reference, settings)


def variants_path(output: Path) -> Path:
    return _beside(output, "variants.tsv")


def summary_path(output: Path) -> Path:
    return _beside(output, "summary.json")


def _beside(output: Path, ending: str) -> Path:
    name = Path(output.stem if output.suffix in (".gz", ".bgz") else output.name)
    return output.with_name(f"{name.stem}.{ending}")


def _write_counts(count: Count, output: Path) -> None:
    settings = count.sample.settings

    def blocks_then_side_tables() -> Generator[SiteBlock, None, None]:
        yield from count.blocks()
        count.finisher.write_side_tables(variants_path(output))  # The counts appear last.

    with closing(blocks_then_side_tables()) as blocks:
        write_sites(
            blocks,
            output,
            format=settings.format,
            reference=count.sample.contigs.reference,
            contexts=settings.contexts,
            provenance={
                "alignments": [bam.source.name for bam in count.sample.bams],
                "settings": settings.in_force(),
            },
        )


def _check_files(reference: Path, lanes: list[Path], output: Path, settings: CallSettings) -> None:
    if not lanes:
        raise OptionError("Name at least one file of alignments.")
    if len({lane.resolve() for lane in lanes}) < len(lanes):
        raise OptionError("A file of alignments is named twice. Name each lane once.")
    given = (reference, settings.targets, settings.controls, settings.known_variants)
    inputs = [*lanes, *(check_input(path) for path in given if path)]
    tables = (settings.evidence, settings.evidence_sites, settings.bsf_levels)
    outputs = [output, variants_path(output), summary_path(output), *filter(None, tables)]
    if len({check_output(path, inputs).resolve() for path in outputs}) < len(outputs):
        raise OptionError("Two outputs have the same path. Give each its own.")
