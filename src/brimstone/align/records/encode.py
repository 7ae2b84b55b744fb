"""Writes a batch's BAM records into bytes, with the read's own bases and its methylation calls.

XM, XR and XG follow Bismark. NM and MD compare with the real reference, so each converted base is
a mismatch in them.
"""

from typing import NamedTuple

import numpy as np

from brimstone.align.genomes import GenomeBases
from brimstone.align.mappings import MOST_CIGAR_OPERATIONS, Mappings
from brimstone.align.records.fields import Fields
from brimstone.core.arrays import Int64s, UInt8s, UInt16s, UInt32s
from brimstone.core.intrinsics import prefetch
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.cigar import CODE_MASK, DELETION, INSERTION, LENGTH_SHIFT, MATCH
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import LETTERS, A, C, G, N, T
from brimstone.genome.cytosines import CONTEXT_AFTER_C, CONTEXT_BEFORE_G

_NO_CALL, _ZERO, _CARET = b".0^"
_OPERATION_LETTERS = np.frombuffer(b"MIDNSHP=X", np.uint8)
_NIBBLES, _NO_BASE = np.array([1, 2, 4, 8, 15, 0], np.uint8), N + 1
_BASE_PAIRS = _NIBBLES[:, None] << 4 | _NIBBLES
_XM, _MD, _NM, _MC, _MQ = (
    int.from_bytes(tag, "little") for tag in (b"XMZ", b"MDZ", b"NMS", b"MCZ", b"MQC")
)
# Room for all that doesn't grow with a record's bases, name, deletions or further tags.
_FIXED_BYTES = 128 + 16 * MOST_CIGAR_OPERATIONS
_BYTES_PER_BASE = 5
_READS_AHEAD = 4


def _call_letters() -> UInt8s:
    """XM's letter, by strand, the reference's base, its next two on that strand, and the read's."""
    letters = np.full((2, 5, 5, 5, 5), _NO_CALL, np.uint8)
    methylated, unmethylated = np.frombuffer(b"ZXHUzxhu", np.uint8).reshape(2, 4)
    letters[0, C, :, :, C] = methylated[CONTEXT_AFTER_C]
    letters[0, C, :, :, T] = unmethylated[CONTEXT_AFTER_C]
    letters[1, G, :, :, G] = methylated[CONTEXT_BEFORE_G]
    letters[1, G, :, :, A] = unmethylated[CONTEXT_BEFORE_G]
    return letters


_CALL_LETTERS = _call_letters()


class ExtraTags(NamedTuple):
    """Further tags of each read, ready encoded."""

    text: UInt8s
    offsets: Int64s  # reads + 1


def encode_records(
    batch: ReadBatch,
    mappings: Mappings,
    fields: Fields,
    genomes: GenomeBases,
    read_group: str,
    unmapped: bool,
    extra: ExtraTags | None = None,
) -> UInt8s:
    """The records of the mapped reads, and with `unmapped` of the others too, in input order."""
    reads = len(fields.mapped)
    extra = extra or ExtraTags(np.empty(0, np.uint8), np.zeros(reads + 1, np.int64))
    group = np.array(bytearray(f"RGZ{read_group}\0", "ascii"))
    room = reads * (_FIXED_BYTES + group.size) + batch.mates * batch.names.size + extra.text.size
    out = np.empty(room + _BYTES_PER_BASE * batch.bases.size + fields.spans.sum(), np.uint8)
    chosen = np.flatnonzero(fields.mapped | unmapped)
    scratch = np.empty(LONGEST_READ + 1, np.uint8), np.empty(LONGEST_READ + 1, np.uint16)
    return out[
        : _write_records(out, chosen, batch, mappings, fields, genomes, group, extra, *scratch)
    ]


@lean_kernel
def _write_records(
    out: UInt8s,
    chosen: Int64s,
    batch: ReadBatch,
    mappings: Mappings,
    fields: Fields,
    genomes: GenomeBases,
    group: UInt8s,
    extra: ExtraTags,
    oriented: UInt8s,
    mismatches: UInt16s,
) -> int:
    """Returns the bytes written. Like it, each helper takes and returns the end of `out`."""
    at = 0
    for read in chosen:
        _prefetch_genome(genomes, mappings, min(read + _READS_AHEAD, len(fields.mapped) - 1))
        start, fragment, mapped = at, read // batch.mates, fields.mapped[read]
        at = _put_bytes(out, at + 4, fields.core[read])
        name = batch.names[batch.name_offsets[fragment] : batch.name_offsets[fragment + 1]]
        at = _put_bytes(out, at, name)
        out[at] = 0
        at += 1
        cigar = mappings.cigar[read, : mappings.cigar_length[read] * mapped]
        for operation in cigar:
            at = _put_integer(out, at, operation, 4)
        first, end = batch.offsets[read], batch.offsets[read + 1]
        bases, qualities = batch.bases[first:end], batch.qualities[first:end]
        at = _put_sequence(out, at, bases, qualities, mapped & mappings.reverse[read], oriented)
        at = _put_bytes(out, at, group)
        if mapped:
            at = _put_bytes(out, at, fields.tags[read])
            contig = mappings.contig[read]
            genome = genomes.reference if contig < genomes.first_control else genomes.controls
            offset = genomes.starts[contig] + mappings.position[read]
            at = _put_calls(out, at, oriented, cigar, genome, offset, mappings.bottom[read])
            at = _put_differences(out, at, oriented, cigar, genome[offset:], mismatches)
        if batch.mates == 2 and fields.mapped[read ^ 1]:
            mate_cigar = mappings.cigar[read ^ 1, : mappings.cigar_length[read ^ 1]]
            at = _put_mate(out, at, mate_cigar, fields.mapq[read ^ 1])
        at = _put_bytes(out, at, extra.text[extra.offsets[read] : extra.offsets[read + 1]])
        _put_integer(out, start, at - start - 4, 4)
    return at


@inner_kernel
def _prefetch_genome(genomes: GenomeBases, mappings: Mappings, read: int) -> None:
    offset = genomes.starts[mappings.contig[read]] + mappings.position[read]
    for line in range(4):
        prefetch(genomes.reference, offset + 64 * line)


@inner_kernel
def _put_sequence(
    out: UInt8s, at: int, bases: UInt8s, qualities: UInt8s, reverse: bool, oriented: UInt8s
) -> int:
    """SEQ and QUAL, along the reference. `oriented` is left holding the bases of SEQ."""
    length, pairs = len(bases), (len(bases) + 1) // 2
    packed, marks = out[at:], out[at + pairs :]
    if reverse:
        for i in range(length):
            base = bases[np.uint64(length - 1 - i)]
            oriented[i] = base if base == N else T - base  # unlike a table, this is vectorised
        for i in range(length):
            marks[i] = qualities[np.uint64(length - 1 - i)]
    else:
        for i in range(length):
            oriented[i] = bases[i]
        _put_bytes(out, at + pairs, qualities)
    oriented[length] = _NO_BASE
    for i in range(pairs):
        packed[i] = _BASE_PAIRS[oriented[np.uint64(2 * i)], oriented[np.uint64(2 * i + 1)]]
    return at + pairs + length


@inner_kernel
def _put_calls(
    out: UInt8s, at: int, bases: UInt8s, cigar: UInt32s, genome: UInt8s, offset: int, bottom: bool
) -> int:
    """XM, with contexts from the reference."""
    at = _put_integer(out, at, _XM, 3)
    letters, step = _CALL_LETTERS[1 if bottom else 0], -1 if bottom else 1
    for operation in cigar:
        code, length = operation & CODE_MASK, operation >> LENGTH_SHIFT
        if code == DELETION:
            offset += length
            continue
        calls = out[at : at + length]
        if code == MATCH:
            here, near, far = genome[offset:], genome[offset + step :], genome[offset + 2 * step :]
            for i in range(length):
                calls[i] = letters[here[i], near[i], far[i], bases[i]]
            offset += length
        else:
            for i in range(length):
                calls[i] = _NO_CALL
        bases, at = bases[length:], at + length
    out[at] = 0
    return at + 1


@inner_kernel
def _put_differences(
    out: UInt8s, at: int, bases: UInt8s, cigar: UInt32s, genome: UInt8s, mismatches: UInt16s
) -> int:
    """MD and NM. `genome` starts at the first aligned base."""
    at = _put_integer(out, at, _MD, 3)
    edits = matching = 0
    for operation in cigar:
        code, length = operation & CODE_MASK, operation >> LENGTH_SHIFT
        if code == MATCH:
            # A fifth of the bases differ, so they are listed without a branch to mispredict.
            count = previous = 0
            for i in range(length):
                mismatches[np.uint64(count)] = i
                count += (bases[i] != genome[i]) | (bases[i] == N)
            for place in mismatches[:count]:
                at = _put_decimal(out, at, matching + place - previous)
                out[np.uint64(at)] = LETTERS[genome[place]]
                at, matching, previous = at + 1, 0, place + 1
            edits, matching = edits + count, matching + length - previous
        elif code == DELETION:
            at = _put_decimal(out, at, matching)
            out[at] = _CARET
            for i in range(length):
                out[at + 1 + i] = LETTERS[genome[i]]
            at, matching = at + 1 + length, 0
        if code in (INSERTION, DELETION):
            edits += length
        if code in (MATCH, DELETION):
            genome = genome[length:]
        if code != DELETION:
            bases = bases[length:]
    at = _put_decimal(out, at, matching)
    out[at] = 0
    return _put_integer(out, at + 1, _NM | edits << 24, 5)


@inner_kernel
def _put_mate(out: UInt8s, at: int, cigar: UInt32s, mapq: int) -> int:
    """MC and MQ, which spare those who read a sorted file from finding the mate."""
    at = _put_integer(out, at, _MC, 3)
    for operation in cigar:
        at = _put_decimal(out, at, operation >> LENGTH_SHIFT)
        out[at] = _OPERATION_LETTERS[operation & CODE_MASK]
        at += 1
    out[at] = 0
    return _put_integer(out, at + 1, _MQ | mapq << 24, 4)


@inner_kernel
def _put_bytes(out: UInt8s, at: int, source: UInt8s) -> int:
    target = out[at:]
    for i in range(len(source)):
        target[i] = source[i]
    return at + len(source)


@inner_kernel
def _put_integer(out: UInt8s, at: int, value: int, width: int) -> int:
    for i in range(width):
        out[np.uint64(at + i)] = value >> 8 * i & 255
    return at + width


@inner_kernel
def _put_decimal(out: UInt8s, at: int, value: int) -> int:
    if value < 100:
        tens = value * 103 >> 10
        out[np.uint64(at)] = _ZERO + tens
        at += value >= 10
        out[np.uint64(at)] = _ZERO + value - 10 * tens
        return at + 1
    power = 100
    while 10 * power <= value:
        power *= 10
    while power:
        out[at] = _ZERO + value // power % 10
        at, power = at + 1, power // 10
    return at
