"""BAM records in byte buffers: their layout (SAM specification, 4.2), finding and copying them."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import copy_bytes, prefetch, word_at
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.loci import CONTIG_SHIFT

# Where each field stands, from the start of a record's own size.
CONTIG, POSITION, NAME_SIZE, MAPQ, BIN, OPERATIONS, FLAG, LENGTH = 4, 8, 12, 13, 14, 16, 18, 20
MATE_CONTIG, NAME = 24, 36

PAIRED, PROPER, UNMAPPED, MATE_UNMAPPED, REVERSE = 0x1, 0x2, 0x4, 0x8, 0x10
SECOND_MATE, SECONDARY, FAILED_QC, DUPLICATE, SUPPLEMENTARY = 0x80, 0x100, 0x200, 0x400, 0x800

NOWHERE = -1
_USUAL_RECORD = 150  # bytes, or more
_RECORDS_AHEAD, _LINES_AHEAD = 4, 4
LAST = np.iinfo(np.int64).max  # where records with no position sort
LARGEST_RECORD = 1 << 26
PADDING = bytes(8)  # ends every buffer, so that a whole word can be read at its last byte


class Records(NamedTuple):
    """Some of the records in a buffer. Their fixed fields have been checked."""

    data: UInt8s
    offset: Int64s
    size: Int64s
    locus: Int64s  # or NOWHERE
    mate_locus: Int64s  # NOWHERE unless there is a mapped mate
    length: Int64s  # of the read
    operations: Int64s  # in its CIGAR

    def subset(self, which: np.ndarray | slice) -> "Records":
        return Records(self.data, *(column[which] for column in self[1:]))


def empty_columns(size: int, smallest: int = _USUAL_RECORD) -> Int64s:
    """Room for the columns of `Records`, if so many bytes hold none but records of this size."""
    return np.empty((len(Records._fields) - 1, size // smallest + 1), np.int64)


def find_records(data: UInt8s, contigs: int) -> tuple[Records, int, bool]:
    """The whole records that a buffer starts with, where they end, and whether damage follows."""
    for smallest in (_USUAL_RECORD, NAME):  # Room that is not needed would still cost time.
        columns = empty_columns(data.size, smallest)
        count, end, damaged = list_records(data, contigs, columns, 0, 0)
        if count < columns.shape[1]:
            break
    return Records(data, *columns[:, :count].copy()), end, damaged


def copy_records(records: Records) -> UInt8s:
    """The records end to end in a new, padded buffer."""
    data = np.empty(records.size.sum() + len(PADDING), np.uint8)
    data[copy_into(records, data, 0) :] = 0
    return data


def record_bytes(records: Records) -> memoryview:
    """The records end to end. They are copied only if they don't lie so."""
    ends = records.offset + records.size
    if ends.size and np.array_equal(ends[:-1], records.offset[1:]):
        return records.data[records.offset[0] : ends[-1]].data
    return copy_records(records)[: -len(PADDING)].data


def copy_into(records: Records, data: UInt8s, start: int) -> int:
    """Copy the records end to end into a buffer that has room, and return where they end."""
    return _copy_records(records.data, records.offset, records.size, data, start)


@inner_kernel
def int32_at(data: UInt8s, offset: int) -> int:
    return word_at(data, offset) << 32 >> 32


@inner_kernel
def uint16_at(data: UInt8s, offset: int) -> int:
    return word_at(data, offset) & 0xFFFF


@inner_kernel
def locus_at(data: UInt8s, offset: int) -> int:
    """The locus of a contig field and the position field that follows it."""
    contig, position = int32_at(data, offset), word_at(data, offset) >> 32
    return NOWHERE if contig < 0 or position < 0 else (contig << CONTIG_SHIFT) + position


@inner_kernel
def mate_locus_at(data: UInt8s, record: int) -> int:
    has_mate = uint16_at(data, record + FLAG) & (PAIRED | MATE_UNMAPPED) == PAIRED
    return locus_at(data, record + MATE_CONTIG) if has_mate else NOWHERE


@lean_kernel
def list_records(
    data: UInt8s, contigs: int, columns: Int64s, count: int, record: int
) -> tuple[int, int, bool]:
    """Add to the `count` records in the columns, from the offset `record` on."""
    end = len(data) - len(PADDING)
    while record + NAME <= end and count < columns.shape[1]:
        size = 4 + int32_at(data, record)
        for line in range(_LINES_AHEAD):  # Records have much the same size.
            prefetch(data, record + _RECORDS_AHEAD * size + 64 * (line - 1))
        name_size, length = data[record + NAME_SIZE], int32_at(data, record + LENGTH)
        operations = uint16_at(data, record + OPERATIONS)
        before_tags = NAME + name_size + 4 * operations + (length + 1) // 2 + length
        if not (
            name_size > 0
            and length >= 0
            and before_tags <= size <= LARGEST_RECORD
            and -1 <= int32_at(data, record + CONTIG) < contigs
            and -1 <= int32_at(data, record + MATE_CONTIG) < contigs
            and int32_at(data, record + POSITION) >= -1
        ):
            return count, record, True
        if record + size > end:
            break
        columns[0, count] = record
        columns[1, count] = size
        columns[2, count] = locus_at(data, record + CONTIG)
        columns[3, count] = mate_locus_at(data, record)
        columns[4, count] = length
        columns[5, count] = operations
        count += 1
        record += size
    return count, record, False


@lean_kernel
def _copy_records(source: UInt8s, offset: Int64s, size: Int64s, data: UInt8s, filled: int) -> int:
    first = 0
    for last in range(len(offset)):
        end = offset[last] + size[last]
        if last + 1 == len(offset) or offset[last + 1] != end:  # Neighbours go in one run.
            filled = copy_bytes(source, offset[first], end, data, filled)
            first = last + 1
    return filled
