"""A slice of reads in, its `Records` out: the work that any thread or machine can do."""

from collections.abc import Iterator

from brimstone.align.engines import with_version
from brimstone.align.plan import AlignmentPlan
from brimstone.align.records.encode import encode_records
from brimstone.align.records.fields import record_fields
from brimstone.align.records.header import read_group
from brimstone.align.settings import BISMARK_FLAGS
from brimstone.align.summary import AlignmentSummary, summarise_batch
from brimstone.formats.bam.records import Records
from brimstone.formats.fastq_slices import Slice

Slices = Iterator[tuple[int, Slice]]  # each with the number of its lane

_STRANDS_CHANGED = (
    "Some stretches of reads came from strands that the first reads lacked, and were aligned to "
    "all four. If the library is not non-directional, check that no other was mixed in."
)
_FLAGS_MISLEAD = (
    "Some pairs are from copy strands, as in PBAT and non-directional libraries. IGV's bisulfite "
    "mode and wgbstools would take them for the other strand: for those, give --flags bismark."
)


def empty_summary(plan: AlignmentPlan) -> AlignmentSummary:
    return AlignmentSummary(
        aligners=[with_version(it) for it in dict.fromkeys(lane.aligner for lane in plan.lanes)],
        libraries=[str(lane.library) for lane in plan.lanes],
        notes=plan.notes,
        warnings=plan.warnings,
    )


def align_slice(plan: AlignmentPlan, number: int, piece: Slice) -> tuple[Records, AlignmentSummary]:
    """The records are in the reads' order, and lack the tags that `add_calls` gives them."""
    lane = plan.lanes[number]
    batch, library, trimmed, mappings, extra = lane.align(piece)
    as_directional = plan.flags == BISMARK_FLAGS if plan.flags else batch.mates == 1
    fields = record_fields(batch, mappings, as_directional)
    group, first_control = read_group(plan.sample, number), plan.genomes.bases.first_control
    counts = summarise_batch(batch, trimmed, mappings, fields, library, first_control)
    if library != lane.library:
        counts.warnings.append(_STRANDS_CHANGED)
    if library.copies and not (plan.flags or as_directional):
        counts.warnings.append(_FLAGS_MISLEAD)
    return encode_records(batch, mappings, fields, group, plan.unmapped, extra), counts
