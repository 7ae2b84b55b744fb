"""The fields of BAM records that have a fixed width, computed for a whole batch at once."""

from typing import NamedTuple

import numpy as np

from brimstone.align.mappings import NO_CONTIG, Mappings, reference_spans
from brimstone.core.arrays import Bools, Int32s, UInt8s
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
# In this order, the tags that repeat from read to read compress as one run.
_TAGS = np.dtype(
    [
        ("XR", "S6"),
        ("XG", "S6"),
        ("XP", "S3"),
        ("mismap", "<f4"),
        ("AS", "S3"),
        ("score", "<i4"),
    ]
)
_CONVERSIONS = np.array([b"CT", b"GA"])
_XR, _XG = np.strings.add(b"XRZ", _CONVERSIONS), np.strings.add(b"XGZ", _CONVERSIONS)


class Fields(NamedTuple):
    """One row for each read."""

    mapped: Bools
    mapq: UInt8s
    spans: Int32s  # the reference bases covered
    template_length: Int32s
    core: UInt8s  # the bytes between a record's size and its name
    tags: UInt8s  # the bytes of XR, XG, XP and AS


def record_fields(batch: ReadBatch, mappings: Mappings) -> Fields:
    mapped = mappings.contig != NO_CONTIG
    chance = np.maximum(mappings.mismap, 10 ** (-HIGHEST_MAPQ / 10))
    # A tie has MAPQ 0 in other aligners, and users filter on that.
    mapq = (np.rint(-10 * np.log10(chance)) * (mapped & ~mappings.tied)).astype(np.uint8)
    spans = reference_spans(mappings)

    core = np.zeros(len(mapped), _CORE)
    core["contig"] = mappings.contig
    core["position"] = np.where(mapped, mappings.position, -1)
    core["name_length"] = np.repeat(np.diff(batch.name_offsets) + 1, batch.mates)
    core["mapq"] = mapq
    core["cigar_length"] = mappings.cigar_length * mapped
    core["flag"] = np.where(mapped, mappings.reverse * REVERSE, UNMAPPED)
    core["length"] = np.diff(batch.offsets)
    core["mate_contig"] = core["mate_position"] = -1
    if batch.mates == 2:
        _add_mates(core, mappings, mapped, spans)
    core["bin"] = _bins(core["position"], core["position"] + np.maximum(spans - 1, 0))

    tags = np.empty(len(mapped), _TAGS)
    tags["XR"] = _XR.take(mappings.bottom != mappings.reverse)
    tags["XG"] = _XG.take(mappings.bottom)
    tags["XP"], tags["mismap"] = b"XPf", mappings.mismap
    tags["AS"], tags["score"] = b"ASi", mappings.score
    return Fields(
        mapped, mapq, spans, core["template_length"].copy(), _as_bytes(core), _as_bytes(tags)
    )


def _add_mates(core: np.ndarray, mappings: Mappings, mapped: Bools, spans: Int32s) -> None:
    mate = np.arange(len(core)) ^ 1
    is_first, both = mate % 2 == 1, mapped & mapped[mate]
    core["flag"] |= (
        PAIRED
        | np.where(is_first, _FIRST_MATE, SECOND_MATE)
        | (mappings.proper & both) * PROPER
        | np.where(mapped[mate], mappings.reverse[mate] * _MATE_REVERSE, MATE_UNMAPPED)
    ).astype(np.uint16)
    for field in ("contig", "position"):
        # By convention an unmapped read sits with its mate.
        core[field] = np.where(mapped, core[field], core[field][mate])
        core[f"mate_{field}"] = core[field][mate]
    start, end, reverse = mappings.position, mappings.position + spans, mappings.reverse
    extent = np.maximum(end, end[mate]) - np.minimum(start, start[mate])
    wins_tie = np.where(reverse == reverse[mate], is_first, ~reverse)
    leftmost = np.where(start == start[mate], wins_tie, start < start[mate])
    together = both & (core["contig"] == core["mate_contig"])
    core["template_length"] = np.where(leftmost, extent, -extent) * together


def _bins(first: Int32s, last: Int32s) -> Int32s:
    """The smallest bin of a BAI index that holds each range. Past 512 Mb, readers ignore it."""
    bins = np.zeros_like(first)
    for level, shift in enumerate((26, 23, 20, 17, 14), 1):
        first_of_level = (8**level - 1) // 7
        bins = np.where(first >> shift == last >> shift, first_of_level + (first >> shift), bins)
    return bins


def _as_bytes(rows: np.ndarray) -> UInt8s:
    return rows.view(np.uint8).reshape(len(rows), rows.itemsize)
