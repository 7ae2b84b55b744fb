"""Alignments in, counts for each cytosine out.

A first pass on a sample of the records makes the library's profile. The main pass then takes all
of them once: `input/` cuts them into windows, `decode/` makes `FragmentCalls` of each, `filters/`
thins those out, and `sinks/` makes the outputs.
"""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from brimstone.call.describe import summarise
from brimstone.call.fates import NOT_MAPPED
from brimstone.call.first_pass import profile_library
from brimstone.call.input.sample import Sample
from brimstone.call.input.sources import open_sample, open_streams
from brimstone.call.main_pass import Caller, feed_sinks
from brimstone.call.memory import threads_that_count, warn_if_under_floor
from brimstone.call.settings import CallSettings
from brimstone.call.sinks.outputs import Outputs
from brimstone.call.summary import CallSummary
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_input, check_output, scratch_folder
from brimstone.core.progress import progress, say, tell
from brimstone.core.workers import Workers
from brimstone.counts.exporters.output_formats import choose_format
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.sites import SiteBlock
from brimstone.formats.bam.read import read_header, shared_threads
from brimstone.formats.bam.stream import Header, SortedRecords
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
    files = [alignments] if isinstance(alignments, str | PathLike) else alignments
    paths = [check_input(file) for file in files]
    _check_files(Path(reference), paths, output, settings)
    summary = call_sample(load_reference(reference), paths, output, settings, threads)
    summary.write(summary_path(output))
    tell(summary.notes, summary.warnings)
    say(f"Wrote {output}, with {variants_path(output).name} and {summary_path(output).name}.")
    return output


def call_sample(
    reference: Reference,
    bams: Sequence[Path | SortedRecords],
    output: Path,
    settings: CallSettings,
    threads: int | None,
    study: Mapping[str, Any] | None = None,
) -> CallSummary:
    """Write one sample's counts, and the variants beside them. Its files may be in any order."""
    threads = Workers.local(threads).count
    warn_if_under_floor(settings)
    with scratch_folder(output.parent) as scratch:
        sample = open_sample(bams, reference, settings, threads, scratch)
        with shared_threads(min(threads, threads_that_count(sample))) as workers:
            profile = profile_library(sample, workers, scratch, study)
            outputs = Outputs(sample, profile, variants_path(output), scratch)
            with closing(_site_blocks(outputs, workers, scratch)) as blocks:
                write_sites(
                    blocks,
                    output,
                    format=settings.format,
                    reference=reference,
                    contexts=settings.contexts,
                    provenance={
                        "alignments": [bam.source.name for bam in sample.bams],
                        "settings": settings.in_force(),
                        "platform": profile.platform or profile.chemistry,
                    },
                )
        return summarise(outputs)


def check_alignments(reference: Reference, bams: Sequence[Path], settings: CallSettings) -> None:
    """Quickly refuse files, and the files that the settings name, that `call_sample` would."""
    if bams:
        headers = [read_header(check_input(path)) for path in bams]
    else:
        lengths = tuple(reference.lengths.tolist())
        headers = [Header(reference.fasta, reference.names, lengths, ())]
    Sample.open(headers, reference, settings)


def variants_path(output: Path) -> Path:
    return _beside(output, "variants.tsv")


def summary_path(output: Path) -> Path:
    return _beside(output, "summary.json")


def _beside(output: Path, ending: str) -> Path:
    name = Path(output.stem if output.suffix in (".gz", ".bgz") else output.name)
    return output.with_name(f"{name.stem}.{ending}")


def _site_blocks(
    outputs: Outputs, workers: Workers, scratch: Path
) -> Generator[SiteBlock, None, None]:
    """Run the main pass, as the writer of the counts asks for more."""
    sample, caller = outputs.sample, Caller(outputs.sample, outputs.profile)
    ahead = np.concatenate([source.landmarks() for source in sample.sources])
    with (
        progress("Counting", ahead.size) as advance,
        open_streams(sample, workers) as streams,
        closing(feed_sinks(caller, streams, outputs.sinks, workers, scratch)) as windows,
    ):
        for settled in windows:
            advance(int(np.sum(ahead < settled)))
            ahead = ahead[ahead >= settled]
            yield from outputs.counts.ready
            outputs.counts.ready.clear()
    outputs.tallies.reads[NOT_MAPPED] += sum(stream.unmapped_reads for stream in streams)
    outputs.tallies.bases[NOT_MAPPED] += sum(stream.unmapped_bases for stream in streams)
    for sink in outputs.sinks:
        sink.finish()


def _check_files(reference: Path, files: list[Path], output: Path, settings: CallSettings) -> None:
    if not files:
        raise OptionError("Name at least one file of alignments.")
    if len({file.resolve() for file in files}) < len(files):
        raise OptionError("A file of alignments is named twice. Name each once.")
    given = (reference, settings.targets, *settings.controls, settings.known_variants)
    inputs = [*files, *(check_input(path) for path in given if path)]
    tables = (settings.vcf, settings.evidence, settings.evidence_sites, settings.bsf_levels)
    outputs = [output, variants_path(output), summary_path(output), *filter(None, tables)]
    if len({check_output(path, inputs).resolve() for path in outputs}) < len(outputs):
        raise OptionError("Two outputs have the same path. Give each its own.")
