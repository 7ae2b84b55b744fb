"""Turns a batch of mapped reads into BAM records, with each read's own bases.

A record holds only the aligned bases, because methylKit takes no CIGAR with a clip of either kind.
The tag XC says how many were left out, so that calls keep their cycles.
"""

from typing import NamedTuple

import numpy as np

from brimstone.align.mappings import MOST_CIGAR_OPERATIONS, Mappings
from brimstone.align.records.fields import STRAND_TAG_BYTES, Fields
from brimstone.align.records.output import put_bytes, put_decimal, put_integer, tag_head
from brimstone.core.arrays import Int64s, UInt8s, UInt32s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.cigar import CODE_MASK, LENGTH_SHIFT
from brimstone.formats.bam.records import PADDING, Records, find_records
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import N, T

_OPERATION_LETTERS = np.frombuffer(b"MIDNSHP=X", np.uint8)
_AS, _MC, _MQ, _YM, _XC = map(tag_head, (b"ASi", b"MCZ", b"MQC", b"YMA", b"XCBS\2"))
_ONE = ord("1")
# Room for all that doesn't grow with a record's bases, name or further tags.
_FIXED_BYTES = 128 + 16 * MOST_CIGAR_OPERATIONS
_ANY_CONTIG = 2**31 - 1


class ExtraTags(NamedTuple):
    """Further tags of each read, ready encoded."""

    text: UInt8s
    offsets: Int64s  # reads + 1


def encode_records(
    batch: ReadBatch,
    mappings: Mappings,
    fields: Fields,
    read_group: str,
    unmapped: bool,
    extra: ExtraTags | None = None,
) -> Records:
    """The records of the fragments with a mapped read, or with `unmapped` of all, in order."""
    reads = len(fields.mapped)
    extra = extra or ExtraTags(np.empty(0, np.uint8), np.zeros(reads + 1, np.int64))
    group = np.array(bytearray(f"RGZ{read_group}\0", "ascii"))
    room = reads * (_FIXED_BYTES + group.size) + batch.mates * batch.names.size + extra.text.size
    out = np.empty(room + 2 * batch.bases.size + len(PADDING), np.uint8)
    mate = np.arange(reads) ^ batch.mates - 1
    chosen = np.flatnonzero(fields.mapped | fields.mapped[mate] | unmapped)
    nibbles = np.empty(LONGEST_READ + 1, np.uint8)
    end = _write_records(out, chosen, batch, mappings, fields, group, extra, nibbles)
    return find_records(out[: end + len(PADDING)], _ANY_CONTIG)[0]


@lean_kernel
def _write_records(
    out: UInt8s,
    chosen: Int64s,
    batch: ReadBatch,
    mappings: Mappings,
    fields: Fields,
    group: UInt8s,
    extra: ExtraTags,
    nibbles: UInt8s,
) -> int:
    """Returns the bytes written. Tags that repeat from read to read stand together, to compress."""
    at = 0
    for read in chosen:
        start, fragment, mapped = at, read // batch.mates, fields.mapped[read]
        at = put_bytes(out, at + 4, fields.core[read])
        name = batch.names[batch.name_offsets[fragment] : batch.name_offsets[fragment + 1]]
        at = put_integer(out, put_bytes(out, at, name), 0, 1)
        for operation in mappings.cigar[read, _unclipped(mappings, fields, read)]:
            at = put_integer(out, at, operation, 4)
        left, right, reverse = fields.clips[read, 0], fields.clips[read, 1], mappings.reverse[read]
        first = batch.offsets[read] + (right if reverse else left)
        end = batch.offsets[read + 1] - (left if reverse else right)
        bases, qualities = batch.bases[first:end], batch.qualities[first:end]
        at = _put_sequence(out, at, bases, qualities, mapped & reverse, nibbles)
        has_mapped_mate = batch.mates == 2 and fields.mapped[read ^ 1]
        if mapped or has_mapped_mate:
            at = put_bytes(out, at, fields.tags[read, : len(out) if mapped else STRAND_TAG_BYTES])
        at = put_bytes(out, at, group)
        if has_mapped_mate:
            at = _put_mate(
                out, at, mappings.cigar[read ^ 1, _unclipped(mappings, fields, read ^ 1)]
            )
            at = put_integer(out, at, _MQ | fields.mapq[read ^ 1] << 24, 4)
        if fields.exchanged[read]:
            at = put_integer(out, at, _YM | _ONE + (read & 1) << 24, 4)
        if mapped:
            at = put_integer(out, at, _AS | mappings.score[read] << 24, 7)
        if left or right:
            at = put_integer(out, put_integer(out, at, _XC, 8), left | right << 16, 4)
        at = put_bytes(out, at, extra.text[extra.offsets[read] : extra.offsets[read + 1]])
        put_integer(out, start, at - start - 4, 4)
    return at


@inner_kernel
def _unclipped(mappings: Mappings, fields: Fields, read: int) -> slice:
    """The operations of a read's CIGAR that its record has."""
    end = mappings.cigar_length[read] * fields.mapped[read] - (fields.clips[read, 1] > 0)
    return slice(int(fields.clips[read, 0] > 0), end)


@inner_kernel
def _put_sequence(
    out: UInt8s, at: int, bases: UInt8s, qualities: UInt8s, reverse: bool, nibbles: UInt8s
) -> int:
    """SEQ and QUAL, along the reference. Unlike tables, sums and choices are vectorised."""
    length, pairs = len(bases), (len(bases) + 1) // 2
    packed, marks = out[at:], out[at + pairs :]
    if reverse:
        for i in range(length):
            nibbles[i] = _nibble(T ^ bases[np.uint64(length - 1 - i)])
        for i in range(length):
            marks[i] = qualities[np.uint64(length - 1 - i)]
    else:
        for i in range(length):
            nibbles[i] = _nibble(bases[i])
        put_bytes(out, at + pairs, qualities)
    nibbles[length] = 0
    for i in range(pairs):
        packed[i] = nibbles[np.uint64(2 * i)] << 4 | nibbles[np.uint64(2 * i + 1)]
    return at + pairs + length


@inner_kernel
def _nibble(base: int) -> int:
    return 15 if base >= N else 8 if base == T else 4 if base == T - 1 else base + 1


@inner_kernel
def _put_mate(out: UInt8s, at: int, cigar: UInt32s) -> int:
    """MC, which spares those who read a sorted file from finding the mate."""
    at = put_integer(out, at, _MC, 3)
    for operation in cigar:
        at = put_decimal(out, at, operation >> LENGTH_SHIFT)
        at = put_integer(out, at, _OPERATION_LETTERS[operation & CODE_MASK], 1)
    return put_integer(out, at, 0, 1)
