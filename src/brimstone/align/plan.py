"""The first pass of an alignment: all that is learnt from each lane's first reads.

With the plan fixed, every slice of reads can be aligned on its own, by any thread or machine.
"""

import re
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from brimstone.align.engine import Engine
from brimstone.align.engines import open_engine
from brimstone.align.placements import Placements
from brimstone.align.records import ExtraTags
from brimstone.align.settings import DEFAULT_ALIGNER, AlignSettings
from brimstone.align.survey import survey_reads
from brimstone.align.targets import Targets
from brimstone.align.trimming import Trimmed, Trimming
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.reads.batch import ReadBatch
from brimstone.reads.fastq import FastqLayout, detect_layout
from brimstone.reads.lanes import Slice, read_slices
from brimstone.reads.library import Library

_PROCESS_BYTES, _THREAD_BYTES = 200_000_000, 40_000_000

Lane = tuple[Path, Path | None]  # read 1's file, and read 2's if there is one


class Aligned(NamedTuple):
    """All that a slice's BAM records are written from."""

    batch: ReadBatch
    trimmed: Trimmed
    placements: Placements
    extra: ExtraTags | None = None


class LanePlan(Protocol):
    """How a lane's slices become placed reads. It pickles small."""

    @property
    def aligner(self) -> str: ...

    @property
    def library(self) -> Library: ...

    @property
    def index_bytes(self) -> int: ...

    def align(self, piece: Slice) -> Aligned: ...


@dataclass(frozen=True)
class FastqLanePlan:
    aligner: str
    layout: FastqLayout
    trimming: Trimming
    engine: Engine

    @property
    def library(self) -> Library:
        return self.trimming.library

    @property
    def index_bytes(self) -> int:
        return self.engine.index_bytes

    def align(self, piece: Slice) -> Aligned:
        batch = self.layout.parse(piece)
        trimmed = self.trimming.apply(batch)
        return Aligned(batch, trimmed, self.engine.place(batch, trimmed.kept))


class PlannedLane(NamedTuple):
    plan: LanePlan
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class AlignmentPlan:
    targets: Targets
    sample: str
    unmapped: bool
    lanes: tuple[LanePlan, ...]
    notes: list[str]  # what was seen, as sentences for the user
    warnings: list[str]

    def memory(self, threads: int) -> int:
        """About how many bytes a process needs to align. Processes share the genome and index."""
        genomes = sum(genome.bases.size for genome in self.targets.genomes)
        index = max(lane.index_bytes for lane in self.lanes)
        return _PROCESS_BYTES + threads * _THREAD_BYTES + genomes + index


def lane_files(lane: Lane) -> tuple[Path, ...]:
    return tuple(path for path in lane if path is not None)


def plan_alignment(
    reference: StrPath,
    lanes: Sequence[Lane],
    settings: AlignSettings,
    threads: int | None = None,
    first_slices: Sequence[Slice] | None = None,
) -> AlignmentPlan:
    """Look at each lane's first slice, which is read here unless given. Builds missing indexes."""
    files = [lane_files(lane) for lane in lanes]
    first_slices = first_slices or [_first_slice(read_slices(it)) for it in files]
    targets = Targets.load(reference, settings.controls)
    planned = [
        _plan_lane(targets, *lane, settings, Workers.local(threads))
        for lane in zip(files, first_slices, strict=True)
    ]
    labels = [f"{it[0].name}: " if len(files) > 1 else "" for it in files]
    labelled = list(zip(labels, planned, strict=True))
    return AlignmentPlan(
        targets,
        settings.sample or _sample_name(files[0][0]),
        settings.unmapped,
        tuple(lane.plan for lane in planned),
        notes=[label + note for label, lane in labelled for note in lane.notes],
        warnings=[label + warning for label, lane in labelled for warning in lane.warnings],
    )


def _first_slice(slices: Generator[Slice, None, None]) -> Slice:
    with closing(slices):
        return next(slices)


def _plan_lane(
    targets: Targets,
    files: tuple[Path, ...],
    first: Slice,
    settings: AlignSettings,
    workers: Workers,
) -> PlannedLane:
    layout = detect_layout(files, first, settings.quality_offset)
    if layout.mates == 1 and (settings.adapter2 or settings.clip_r2 or settings.clip_r2_end):
        raise OptionError(f"{files[0]} holds single reads. Leave out the options for read 2.")
    batch = layout.parse(first)
    trimming, notes, warnings = survey_reads(batch, settings)
    aligner = settings.aligner or DEFAULT_ALIGNER
    engine = open_engine(settings, targets, trimming.library, workers)
    engine.fit(batch, trimming.apply(batch).kept)
    plan = FastqLanePlan(aligner, layout, trimming, engine)
    return PlannedLane(plan, [layout.describe(), *notes], warnings)


def _sample_name(fastq: Path) -> str:
    """A file's name up to its mate number or its suffixes."""
    return re.sub(r"(?<=.)([._]R?1(_001)?)?(\.[A-Za-z]\w*)+(\.\d+)?$", "", fastq.name)
