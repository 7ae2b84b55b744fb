"""Adds to our records the tags that follow from the reference: XM, MD and NM.

Only other programs read them, so they are worked out last, on the way into a BAM file. XM follows
Bismark, with capitals for methylated in every chemistry. NM and MD compare with the real
reference, so each converted base is a mismatch in them.
"""

from typing import NamedTuple

import numpy as np

from brimstone.align.genomes import GenomeBases
from brimstone.align.records.fields import GENOME_STRAND
from brimstone.align.records.output import put_decimal, put_integer, tag_head
from brimstone.core.arrays import Int32s, Int64s, UInt8s
from brimstone.core.intrinsics import copy_bytes, prefetch, trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES, unequal_bytes
from brimstone.formats.bam.cigar import CODE_MASK, DELETION, INSERTION, LENGTH_SHIFT, MATCH
from brimstone.formats.bam.records import (
    FLAG,
    NAME,
    NAME_SIZE,
    NOWHERE,
    PADDING,
    UNMAPPED,
    Records,
)
from brimstone.formats.bam.stream import Header
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import LETTERS, A, C, G, N, T
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK
from brimstone.library.chemistries import CONVERT_METHYLATED
from brimstone.library.kinds import libraries_in_header

_NO_CALL, _CARET, _IN_CG, _IN_CHG, _IN_CHH, _IN_UNKNOWN, _BOTTOM = b".^ZXHUG"
_LOWER_CASE = 32
_XM, _MD, _NM = map(tag_head, (b"XMZ", b"MDZ", b"NMS"))
_UNLIKE_ANY = N + 1  # a read's N, which doesn't match even an N
# A byte of SEQ as two base codes, the first in the low byte.
_CODES = np.full(16, _UNLIKE_ANY, np.uint16)
_CODES[[1, 2, 4, 8]] = A, C, G, T
_CODE_PAIRS = (_CODES[:, None] | _CODES << 8).ravel()
# Room for a record's tags: for each base, for each operation (a deletion spans at most so many
# bases in any of our aligners), and for the rest.
_BYTES_PER_BASE, _BYTES_PER_OPERATION, _FIXED_BYTES = 3, 2 * LONGEST_READ, 32
_RECORDS_AHEAD = 4
_FLIPS = np.array([0, T], np.uint8)  # Read from a table, these stay bytes, 32 to a vector.


class _Scratch(NamedTuple):
    """One buffer for a read's base codes, seen in two ways."""

    pairs: np.ndarray
    bases: UInt8s


def add_calls(records: Records, genomes: GenomeBases, header: Header) -> Records:
    """The same records, end to end, with the tags. An unmapped mate gets an XM with no calls."""
    gaps = np.maximum(records.operations - 1, 0).sum()
    room = records.size.sum() + _FIXED_BYTES * records.size.size + _BYTES_PER_OPERATION * gaps
    out = np.empty(room + _BYTES_PER_BASE * records.length.sum() + len(PADDING), np.uint8)
    pairs = np.zeros(LONGEST_READ // 2 + VECTOR_BYTES, np.uint16)
    ends = np.zeros(records.size.size + 1, np.int64)
    scratch = _Scratch(pairs, pairs.view(np.uint8))
    libraries = libraries_in_header({"RG": header.read_groups})
    methylated = T if any(it.chemistry in CONVERT_METHYLATED for it in libraries) else C
    _add_calls(records, genomes, np.uint8(methylated), scratch, out, ends)
    return records._replace(data=out, offset=ends[:-1], size=np.diff(ends))


@lean_kernel
def _add_calls(
    records: Records,
    genomes: GenomeBases,
    methylated: np.uint8,
    scratch: _Scratch,
    out: UInt8s,
    ends: Int64s,
) -> None:
    data, bases = records.data, scratch.bases
    for index, record in enumerate(records.offset):
        coming = max(records.locus[min(index + _RECORDS_AHEAD, len(records.locus) - 1)], 0)
        for line in range(4):
            prefetch(genomes.reference, _offset_of(genomes, coming) + 64 * line)
        at = copy_bytes(data, record, record + records.size[index], out, ends[index])
        locus, length = records.locus[index], records.length[index]
        cigar = record + NAME + data[record + NAME_SIZE]
        sequence = cigar + 4 * records.operations[index]
        if not data[record + FLAG] & UNMAPPED:
            packed = data[sequence : sequence + (length + 1) // 2]
            for i in range(len(packed)):
                scratch.pairs[i] = _CODE_PAIRS[packed[i]]
            is_control = locus >> CONTIG_SHIFT >= genomes.first_control
            genome = genomes.controls if is_control else genomes.reference
            offset, operations = _offset_of(genomes, locus), data[cigar:sequence].view(np.int32)
            bottom = data[sequence + len(packed) + length + GENOME_STRAND] == _BOTTOM
            at = _put_calls(out, at, bases, operations, genome, offset, bottom, methylated)
            at = _put_differences(out, at, bases, operations, genome[offset:])
        elif locus != NOWHERE:  # methylKit stops at a record without the tag.
            at = put_integer(out, _put_no_calls(out, put_integer(out, at, _XM, 3), length), 0, 1)
        put_integer(out, ends[index], at - ends[index] - 4, 4)
        ends[index + 1] = at


@inner_kernel
def _offset_of(genomes: GenomeBases, locus: int) -> int:
    return genomes.starts[locus >> CONTIG_SHIFT] + (locus & POSITION_MASK)


@inner_kernel
def _put_calls(
    out: UInt8s,
    at: int,
    bases: UInt8s,
    cigar: Int32s,
    genome: UInt8s,
    offset: int,
    bottom: bool,
    methylated: np.uint8,
) -> int:
    """XM, with contexts from the reference."""
    at = put_integer(out, at, _XM, 3)
    # On the bottom strand, the same rules hold for the complements and leftwards.
    flip, step = _FLIPS[np.uint8(bottom)], -1 if bottom else 1
    read_flip = flip ^ methylated ^ np.uint8(C)  # It exchanges C and T if T is the methylated one.
    for operation in cigar:
        code, length = operation & CODE_MASK, operation >> LENGTH_SHIFT
        if code == MATCH:
            here, near, far = genome[offset:], genome[offset + step :], genome[offset + 2 * step :]
            calls = out[at : at + length]
            for i in range(length):
                calls[i] = _call(
                    bases[i] ^ read_flip, here[i] ^ flip, near[i] ^ flip, far[i] ^ flip
                )
        elif code == INSERTION:
            _put_no_calls(out, at, length)
        if code != INSERTION:
            offset += length
        if code != DELETION:
            bases, at = bases[length:], at + length
    return put_integer(out, at, 0, 1)


@inner_kernel
def _call(base: int, here: int, near: int, far: int) -> int:
    """XM's letter, from the read's base, the reference's, and the reference's next two."""
    letter = _IN_UNKNOWN if (near | far) >= N else _IN_CHG if far == G else _IN_CHH
    letter = _IN_CG if near == G else letter
    letter = letter if base == C else letter | _LOWER_CASE if base == T else _NO_CALL
    return letter if here == C else _NO_CALL


@inner_kernel
def _put_no_calls(out: UInt8s, at: int, length: int) -> int:
    out[at : at + length] = _NO_CALL
    return at + length


@inner_kernel
def _put_differences(out: UInt8s, at: int, bases: UInt8s, cigar: Int32s, genome: UInt8s) -> int:
    """MD and NM. `genome` starts at the first aligned base."""
    at = put_integer(out, at, _MD, 3)
    edits = previous = 0  # where, in this operation, the run of matches began
    for operation in cigar:
        code, length = operation & CODE_MASK, operation >> LENGTH_SHIFT
        if code == MATCH:
            for first in range(0, length, VECTOR_BYTES):
                differing = unequal_bytes(bases, first, genome, first)
                differing &= -1 if length - first >= VECTOR_BYTES else (1 << length - first) - 1
                while differing:
                    place = first + trailing_zeros(differing)
                    differing &= differing - 1
                    at = put_decimal(out, at, place - previous)
                    out[np.uint64(at)] = LETTERS[genome[np.uint64(place)]]
                    at, edits, previous = at + 1, edits + 1, place + 1
            previous -= length
        elif code == DELETION:
            at = put_integer(out, put_decimal(out, at, -previous), _CARET, 1)
            for i in range(length):
                out[at + i] = LETTERS[genome[i]]
            at, previous = at + length, 0
        if code != MATCH:
            edits += length
        if code != INSERTION:
            genome = genome[length:]
        if code != DELETION:
            bases = bases[length:]
    at = put_integer(out, put_decimal(out, at, -previous), 0, 1)
    return put_integer(out, at, _NM | edits << 24, 5)
