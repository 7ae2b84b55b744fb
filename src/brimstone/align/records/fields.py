"""The fields of BAM records that have a fixed width, computed for a whole batch at once."""

from typing import NamedTuple

import numpy as np

from brimstone.align.mappings import NO_CONTIG, Mappings, reference_spans
from brimstone.core.arrays import Bools, Int32s, UInt8s
from brimstone.formats.bam.cigar import CODE_MASK, LENGTH_SHIFT, SOFT_CLIP
from brimstone.formats.bam.index import WINDOW_BITS, bins_of
from brimstone.formats.bam.records import (
    MATE_UNMAPPED,
    PAIRED,
    PROPER,
    REVERSE,
    SECOND_MATE,
    UNMAPPED,
)
from brimstone.formats.read_batch import ReadBatch

HIGHEST_MAPQ = 60

_MATE_REVERSE, _FIRST_MATE = 0x20, 0x40
_CORE = np.dtype(
    [
        ("contig", "<i4"),
        ("position", "<i4"),
        ("name_length", "u1"),
        ("mapq", "u1"),
        ("bin", "<u2"),
        ("cigar_length", "<u2"),
        ("flag", "<u2"),
        ("length", "<i4"),
        ("mate_contig", "<i4"),
        ("mate_position", "<i4"),
        ("template_length", "<i4"),
    ]
)
_TAGS = np.dtype([("XR", "S6"), ("XG", "S6"), ("XP", "S3"), ("mismap", "<f4")])
_CONVERSIONS = np.array([b"CT", b"GA"])
_XR, _XG = np.strings.add(b"XRZ", _CONVERSIONS), np.strings.add(b"XGZ", _CONVERSIONS)
STRAND_TAG_BYTES = _TAGS["XR"].itemsize + _TAGS["XG"].itemsize
GENOME_STRAND = 9  # where XG's first letter stands among a record's tags


class Fields(NamedTuple):
    """One row for each read."""

    mapped: Bools
    mapq: UInt8s
    spans: Int32s  # the reference bases covered
    clips: Int32s  # the bases that the record leaves out, before and after SEQ
    exchanged: Bools  # its flags name it as the other mate
    template_length: Int32s
    core: UInt8s  # the bytes between a record's size and its name
    tags: UInt8s  # the bytes of XR, XG and XP


def record_fields(batch: ReadBatch, mappings: Mappings, as_directional: bool = False) -> Fields:
    """`as_directional` gives a copy strand's fragment the flags that its original would have.

    That is Bismark's convention, on which programs rely that tell the strand from the flags alone.
    """
    mapped, reads = mappings.contig != NO_CONTIG, np.arange(len(mappings.contig))
    chance = np.maximum(mappings.mismap, np.float32(10 ** (-HIGHEST_MAPQ / 10)))
    # A tie has MAPQ 0 in other aligners, and users filter on that.
    mapq = (np.rint(-10 * np.log10(chance)) * (mapped & ~mappings.tied)).astype(np.uint8)
    spans, clips = reference_spans(mappings), _clips(mappings, mapped)
    is_copy, bottom = mappings.bottom != mappings.reverse, mappings.bottom
    second, reverse = reads % batch.mates == 1, mappings.reverse & mapped
    exchanged = np.zeros_like(mapped)
    if batch.mates == 2:
        is_copy = np.where(mapped, is_copy, ~is_copy[reads ^ 1])
        bottom = np.where(mapped, bottom, bottom[reads ^ 1])
        exchanged = (is_copy & (mapped | mapped[reads ^ 1]) & as_directional)[reads & ~1]
    if as_directional:
        second ^= exchanged
        reverse = (bottom != second) & mapped

    core = np.zeros(len(mapped), _CORE)
    core["contig"] = mappings.contig
    core["position"] = np.where(mapped, mappings.position, -1)
    core["name_length"] = np.repeat(np.diff(batch.name_offsets) + 1, batch.mates)
    core["mapq"] = mapq
    core["cigar_length"] = mappings.cigar_length * mapped - (clips[:, 0] > 0) - (clips[:, 1] > 0)
    core["flag"] = np.where(mapped, reverse * REVERSE, UNMAPPED)
    core["length"] = np.diff(batch.offsets) - clips[:, 0] - clips[:, 1]
    core["mate_contig"] = core["mate_position"] = -1
    if batch.mates == 2:
        _add_mates(core, mappings, second, reverse, spans)
    last = core["position"] + np.maximum(spans - 1, 0)
    core["bin"] = bins_of(core["position"] >> WINDOW_BITS, last >> WINDOW_BITS)

    tags = np.empty(len(mapped), _TAGS)
    tags["XR"], tags["XG"] = _XR.take(is_copy), _XG.take(bottom)
    tags["XP"], tags["mismap"] = b"XPf", chance
    lengths = core["template_length"].copy()
    return Fields(mapped, mapq, spans, clips, exchanged, lengths, _as_bytes(core), _as_bytes(tags))


def _clips(mappings: Mappings, mapped: Bools) -> Int32s:
    last = np.maximum(mappings.cigar_length, 1) - 1
    ends = np.column_stack([mappings.cigar[:, 0], mappings.cigar[np.arange(last.size), last]])
    is_clip = (ends & CODE_MASK == SOFT_CLIP) & mapped[:, None]
    return ((ends >> LENGTH_SHIFT) * is_clip).astype(np.int32)


def _add_mates(
    core: np.ndarray, mappings: Mappings, second: Bools, reverse: Bools, spans: Int32s
) -> None:
    mate, mapped = np.arange(len(core)) ^ 1, mappings.contig != NO_CONTIG
    both = mapped & mapped[mate]
    core["flag"] |= (
        PAIRED
        | np.where(second, SECOND_MATE, _FIRST_MATE)
        | (mappings.proper & both) * PROPER
        | np.where(mapped[mate], reverse[mate] * _MATE_REVERSE, MATE_UNMAPPED)
    ).astype(np.uint16)
    for field in ("contig", "position"):
        # By convention an unmapped read sits with its mate.
        core[field] = np.where(mapped, core[field], core[field][mate])
        core[f"mate_{field}"] = core[field][mate]
    start, end = mappings.position, mappings.position + spans
    extent = np.maximum(end, end[mate]) - np.minimum(start, start[mate])
    wins_tie = np.where(reverse == reverse[mate], ~second, ~reverse)
    leftmost = np.where(start == start[mate], wins_tie, start < start[mate])
    together = both & (core["contig"] == core["mate_contig"])
    core["template_length"] = np.where(leftmost, extent, -extent) * together


def _as_bytes(rows: np.ndarray) -> UInt8s:
    return rows.view(np.uint8).reshape(len(rows), rows.itemsize)
