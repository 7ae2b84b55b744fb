"""The first pass of an alignment: all that is learnt from each lane's first reads.

With the plan fixed, every slice of reads can be aligned on its own, by any thread or machine.
"""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from brimstone.align.chunks import Chunk, Lane, whole_lanes
from brimstone.align.genomes import Genomes
from brimstone.align.lane_plans import BaseLanePlan, ColourLanePlan, examine_lane, plan_lane
from brimstone.align.opening import open_lane
from brimstone.align.records.header import bam_header
from brimstone.align.settings import AlignSettings
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.formats.bam.stream import Header
from brimstone.formats.fastq_slices import Slice
from brimstone.genome.copies import describe_copies
from brimstone.library.chemistries import CONVERT_METHYLATED

_PROCESS_BYTES, _THREAD_BYTES = 200_000_000, 30_000_000


@dataclass(frozen=True)
class AlignmentPlan:
    genomes: Genomes
    sample: str
    unmapped: bool
    flags: str | None
    lanes: tuple[BaseLanePlan | ColourLanePlan, ...]
    notes: list[str]  # what was seen, as sentences for the user
    warnings: list[str]

    @cached_property
    def header(self) -> Header:
        lanes = [(lane.library, lane.platform) for lane in self.lanes]
        return bam_header(self.genomes, self.sample, lanes, self.lanes[0].aligner)

    def memory(self, threads: int) -> int:
        """About how many bytes a process needs to align. Processes share the genome and index."""
        genomes = sum(genome.bases.size for genome in self.genomes.both)
        index = max(lane.engine.index_bytes for lane in self.lanes)
        return _PROCESS_BYTES + threads * _THREAD_BYTES + genomes + index


def check_lanes(lanes: Sequence[Lane], settings: AlignSettings) -> None:
    """Raise at once what `plan_alignment` would about the reads, the options or the aligner."""
    for chunk in whole_lanes(lanes):
        examine_lane(chunk.files, best_slice(chunk), settings)


def plan_alignment(
    reference: StrPath,
    lanes: Sequence[Lane],
    settings: AlignSettings,
    threads: int | None = None,
    best_slices: Sequence[Slice] | None = None,
) -> AlignmentPlan:
    """Look at each lane's best opening slice, read here unless given. Builds missing indexes."""
    chunks = whole_lanes(lanes)
    pieces = best_slices or [best_slice(chunk) for chunk in chunks]
    layouts = [examine_lane(it.files, pieces[it.lane], settings) for it in chunks]
    genomes, workers = Genomes.load(reference, settings.controls), Workers.local(threads)
    plans = [
        plan_lane(layouts[it.lane], pieces[it.lane], settings, genomes, workers) for it in chunks
    ]
    methylated_as_t = [plan.library.chemistry in CONVERT_METHYLATED for plan in plans]
    if len(set(methylated_as_t)) > 1:
        taps, other = (chunks[methylated_as_t.index(it)].files[0] for it in (True, False))
        cause = f"these are TAPS or 5-base reads, and those of {other} don't seem to be"
        raise InputError(taps, cause, "Make them two samples, or give --chemistry.")
    labels = [f"{it.files[0].name}: " if len(chunks) > 1 else "" for it in chunks]
    labelled = list(zip(labels, plans, strict=True))
    return AlignmentPlan(
        genomes,
        settings.sample or _sample_name(chunks[0].files[0]),
        settings.unmapped,
        settings.flags,
        tuple(plans),
        notes=[
            *(label + note for label, plan in labelled for note in plan.notes),
            *describe_copies(genomes.reference),
        ],
        warnings=[label + warning for label, plan in labelled for warning in plan.warnings],
    )


def best_slice(chunk: Chunk) -> Slice:
    with closing(chunk.slices(1)) as slices:
        return open_lane(chunk.files, slices).best


def _sample_name(fastq: Path) -> str:
    """A file's name up to its mate number or its suffixes."""
    return re.sub(r"(?<=.)([._]R?1(_001)?)?(\.[A-Za-z]\w*)+(\.\d+)?$", "", fastq.name)
