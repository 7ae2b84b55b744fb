"""The fields of BAM records that have a fixed width, computed for a whole batch at once."""

from typing import NamedTuple

import numpy as np

from brimstone.align.placements import UNPLACED, Placements, reference_spans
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

    placed: Bools
    mapq: UInt8s
    spans: Int32s  # the reference bases covered
    template_length: Int32s
    core: UInt8s  # the bytes between a record's size and its name
    tags: UInt8s  # the bytes of XR, XG, XP and AS


def record_fields(batch: ReadBatch, placements: Placements) -> Fields:
    placed = placements.contig != UNPLACED
    chance = np.maximum(placements.mismap, 10 ** (-HIGHEST_MAPQ / 10))
    # A tie has MAPQ 0 in other aligners, and users filter on that.
    mapq = (np.rint(-10 * np.log10(chance)) * (placed & ~placements.tied)).astype(np.uint8)
    spans = reference_spans(placements)

    core = np.zeros(len(placed), _CORE)
    core["contig"] = placements.contig
    core["position"] = np.where(placed, placements.position, -1)
    core["name_length"] = np.repeat(np.diff(batch.name_offsets) + 1, batch.mates)
    core["mapq"] = mapq
    core["cigar_length"] = placements.cigar_length * placed
    core["flag"] = np.where(placed, placements.reverse * REVERSE, UNMAPPED)
    core["length"] = np.diff(batch.offsets)
    core["mate_contig"] = core["mate_position"] = -1
    if batch.mates == 2:
        _add_mates(core, placements, placed, spans)
    core["bin"] = _bins(core["position"], core["position"] + np.maximum(spans - 1, 0))

    tags = np.empty(len(placed), _TAGS)
    tags["XR"] = _XR.take(placements.bottom != placements.reverse)
    tags["XG"] = _XG.take(placements.bottom)
    tags["XP"], tags["mismap"] = b"XPf", placements.mismap
    tags["AS"], tags["score"] = b"ASi", placements.score
    return Fields(
        placed, mapq, spans, core["template_length"].copy(), _as_bytes(core), _as_bytes(tags)
    )


def _add_mates(core: np.ndarray, placements: Placements, placed: Bools, spans: Int32s) -> None:
    mate = np.arange(len(core)) ^ 1
    is_first, both = mate % 2 == 1, placed & placed[mate]
    core["flag"] |= (
        PAIRED
        | np.where(is_first, _FIRST_MATE, SECOND_MATE)
        | (placements.proper & both) * PROPER
        | np.where(placed[mate], placements.reverse[mate] * _MATE_REVERSE, MATE_UNMAPPED)
    ).astype(np.uint16)
    for field in ("contig", "position"):
        # By convention an unplaced read sits with its mate.
        core[field] = np.where(placed, core[field], core[field][mate])
        core[f"mate_{field}"] = core[field][mate]
    start, end, reverse = placements.position, placements.position + spans, placements.reverse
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
