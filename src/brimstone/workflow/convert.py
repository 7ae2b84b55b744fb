"""Rewrites one sample's counts in another format, or several samples' as a matrix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_input, check_output, open_input, scratch_folder
from brimstone.core.progress import progress, say
from brimstone.core.workers import Workers
from brimstone.counts.exporters.matrix import write_matrix
from brimstone.counts.exporters.output_formats import choose_format, default_contexts
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.importers.readers import SiteReader
from brimstone.counts.opening import open_cohort
from brimstone.counts.sites import SiteBlock
from brimstone.counts.store import is_parquet
from brimstone.counts.strands import merge_strands
from brimstone.formats.sheets import WORKBOOKS
from brimstone.genome.reference import Reference, load_reference
from brimstone.study.folder import ResultsFolder
from brimstone.study.manifest import with_results
from brimstone.study.record import RunRecord
from brimstone.study.sheet import read_sheet

_SHEET_HEADER = re.compile(r"(?im)^(?=.*\bsample)(?=.*\b(counts|bam|fastq.?1)\b)(?!track|.*=)")
_SHEET_TOP_BYTES = 1 << 13


@dataclass(frozen=True)
class ConvertSettings:
    format: str | None = None  # an output format or "matrix"; by default the output's name says
    reference: StrPath | None = None
    contexts: Sequence[str] | None = None  # by default those that the format is meant for
    layout: str | None = None
    merge_strands: bool = False


def convert_counts(
    counts: StrPath | Sequence[StrPath],
    *,
    output: StrPath,
    threads: int | None = None,
    **options: Any,
) -> Path:
    """Rewrite a count table. A run's folder, a sheet or several tables give sites by samples."""
    settings = ConvertSettings(**options)
    inputs = list(map(Path, [counts] if isinstance(counts, str | PathLike) else counts))
    is_run = len(inputs) == 1 and inputs[0].is_dir()
    is_study = is_run or (len(inputs) == 1 and _is_sheet(check_input(inputs[0])))
    samples = counts_of_study(inputs[0]) if is_study else _samples_of_files(inputs)
    if is_run and not settings.contexts:
        settings = replace(settings, contexts=[RunRecord.read(ResultsFolder(inputs[0])).context])
    read = [*inputs, *(file for own in samples.values() for file in own), settings.reference]
    output = check_output(output, with_results(read))
    with scratch_folder(output.parent) as scratch:
        if is_study or len(inputs) > 1 or settings.format == "matrix":
            _convert_study(samples, output, settings, scratch, Workers.local(threads))
        else:
            _convert_sample(inputs[0], output, settings, scratch)
    say(f"Wrote {output}")
    return output


def counts_of_study(source: Path) -> dict[str, tuple[Path, ...]]:
    """Each sample's count files, from a run's folder or a sheet."""
    if not source.is_dir():
        return read_sheet(source).counts()
    folder = ResultsFolder(source)
    return {it.name: (folder.store(it.name),) for it in RunRecord.read(folder).samples}


def _is_sheet(path: Path) -> bool:
    if not path.is_file() or is_parquet(path):
        return False
    with open_input(path) as stream:
        top = stream.read(_SHEET_TOP_BYTES)
    # The words that matter are ASCII, which UTF-16 only spaces out with zeros.
    text = top.replace(b"\0", b"").decode(errors="ignore")
    return top.startswith(WORKBOOKS) or bool(_SHEET_HEADER.search(text))


def _samples_of_files(files: list[Path]) -> dict[str, tuple[Path, ...]]:
    """A sample is named by its file: up to the first dot, unless that leaves two alike."""
    for names in ([it.name.partition(".")[0] for it in files], [it.name for it in files]):
        if len(set(names) - {""}) == len(files):
            return {name: (check_input(file),) for name, file in zip(names, files, strict=True)}
    raise OptionError("Two of the files have one name. List them in a sample sheet, with names.")


def _load_reference(settings: ConvertSettings) -> Reference | None:
    return load_reference(settings.reference) if settings.reference else None


def _convert_study(
    samples: dict[str, tuple[Path, ...]],
    output: Path,
    settings: ConvertSettings,
    scratch: Path,
    workers: Workers,
) -> None:
    is_named_so = output.name.lower().endswith((".parquet", ".tsv", ".tsv.gz"))
    if settings.format != "matrix" and (settings.format or not is_named_so):
        raise OptionError(
            "A run, a sample sheet or several files give a matrix, so name the output .parquet, "
            ".tsv or .tsv.gz. For any other format, convert one file at a time."
        )
    context, *others = settings.contexts or ["CG"]
    if others:
        raise OptionError("A matrix holds one context. Write one for each --context.")
    cohort = open_cohort(
        samples,
        context=context,
        reference=_load_reference(settings),
        layout=settings.layout,
        scratch=scratch,
        workers=workers,
    )
    write_matrix(cohort, output, workers)


def _convert_sample(source: Path, output: Path, settings: ConvertSettings, scratch: Path) -> None:
    format = choose_format(output, settings.format)
    reference, contexts = _load_reference(settings), settings.contexts or default_contexts(format)
    reader = SiteReader(source, reference, contexts, settings.layout)
    provenance = {"step": "convert", "source": source.name, "merge_strands": settings.merge_strands}

    def blocks() -> Iterator[SiteBlock]:
        with progress(f"Converting {source.name}", None) as advance:
            for block in reader.blocks(scratch):
                advance(block.position.size)
                yield block
        reader.refuse_if_empty()
        provenance["read"] = reader.account.in_words()
        reader.account.tell()

    write_sites(
        merge_strands(blocks()) if settings.merge_strands else blocks(),
        output,
        format=format,
        reference=reference,
        contexts=contexts,
        provenance=provenance,
    )
