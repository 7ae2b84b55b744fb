"""Decodes a window's records into a table of reads and a table of their gapless blocks."""

from collections.abc import Sequence

import numpy as np

from brimstone.call.decode.names import hash_bytes, shared_name_end
from brimstone.call.decode.tags import NO_SCORE, note_umi, read_tags
from brimstone.call.fates import KEPT, NO_BASES, NOT_IN_FASTA, NOT_MAPPED, NOT_PRIMARY, QC_FAILED
from brimstone.call.fragment_calls import (
    BLOCK,
    CACHE_LINE,
    NO_MATE,
    NO_TAG,
    READ,
    Reads,
    Row,
    Table,
)
from brimstone.call.input.windows import END, FILE_NUMBER
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.intrinsics import copy_bytes, prefetch, word_at
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES
from brimstone.formats.bam.cigar import (
    CODE_MASK,
    DELETION,
    DIFFERENT,
    EQUAL,
    HARD_CLIP,
    INSERTION,
    LENGTH_SHIFT,
    MATCH,
    SKIP,
    SOFT_CLIP,
)
from brimstone.formats.bam.inflate import COPY_AGAIN
from brimstone.formats.bam.records import (
    CONTIG,
    FAILED_QC,
    FLAG,
    LENGTH,
    MAPQ,
    NAME,
    NAME_SIZE,
    OPERATIONS,
    PAIRED,
    REVERSE,
    SECOND_MATE,
    SECONDARY,
    SUPPLEMENTARY,
    UNMAPPED,
    Records,
    int32_at,
    locus_at,
    mate_locus_at,
    uint16_at,
)
from brimstone.formats.bam.stream import Header
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.library.umis import find_umi

_BYTES_AHEAD, _READS_AHEAD = 2048, 12  # how early kernels ask for memory
_BLANK_ROWS = np.zeros(1, READ)  # Clearing each row as it is filled saves a pass over them.
_BLANK_ROWS[["mm", "ml", "cg", "mn"]] = NO_TAG
_BLANK_ROWS[["mate", "own_end", "mismap", "score"]] = NO_MATE, END, -1, NO_SCORE


def decode_reads(
    parts: list[Records], contig_lengths: Int64s, bams: Sequence[Header], with_umis: bool
) -> Reads:
    rows = _empty_rows(sum(part.offset.size for part in parts))
    data = np.empty(sum(part.size.sum() for part in parts) + VECTOR_BYTES, np.uint8)
    reads = Reads(data, rows, np.empty(sum(map(_most_blocks, parts)), BLOCK))
    filled = (0, 0, 0)
    for part in parts:
        first_row = filled[0]
        filled = _decode(
            part.data, part.offset, contig_lengths, reads, filled, len(bams) > 1, with_umis
        )
        if filled[0] - first_row < part.offset.size:
            record = part.data[part.offset[filled[0] - first_row] :]
            name = record[NAME : NAME + int(record[NAME_SIZE]) - 1].tobytes()
            raise InputError(
                bams[rows["file"][filled[0]]].source,
                "the record's tags are malformed, or its CIGAR doesn't fit its bases",
                COPY_AGAIN,
                place=f"read {name.decode(errors='replace')!r}",
            )
    return Reads(reads.data[: filled[1] + VECTOR_BYTES], rows, reads.blocks[: filled[2]])


@inner_kernel
def prefetch_read(data: UInt8s, rows: Table, row: int, lines: int = 4) -> None:
    """Ask for what a pass at this row will soon need: four lines hold a usual SEQ and QUAL."""
    prefetch(rows, row + 2 * _READS_AHEAD)
    sequence = rows[np.uint64(min(row + _READS_AHEAD, len(rows) - 1))]["sequence"]
    for line in range(lines):
        prefetch(data, sequence + CACHE_LINE * line)


def _empty_rows(count: int) -> Table:
    """Each starts a line of the cache."""
    room = np.empty(count * READ.itemsize + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][: count * READ.itemsize].view(READ)


def _most_blocks(part: Records) -> int:
    """Two operations may stand in for a CIGAR that is too long for its field, and is in a tag."""
    if part.length.max(initial=0) <= LONGEST_READ:
        return int(part.operations.sum())
    stands_in = (part.operations == 2) & (part.length > LONGEST_READ)
    return int(part.operations.sum() + part.size[stands_in].sum() // 4)


@lean_kernel
def _decode(
    data: UInt8s,
    offsets: Int64s,
    lengths: Int64s,
    reads: Reads,
    filled: tuple[int, int, int],
    has_files: bool,
    with_umis: bool,
) -> tuple[int, int, int]:
    """Add records to the rows, bytes and blocks `filled` so far. Stops at a malformed record."""
    kept, rows, blocks = reads
    row, byte, block = filled
    for record in offsets:
        end = record + 4 + int32_at(data, record)
        for line in range(record, end, CACHE_LINE):
            prefetch(data, line + _BYTES_AHEAD)
        rows[row] = _BLANK_ROWS[0]
        read = rows[row]
        _read_fixed_fields(data, record, read)
        read["file"] = uint16_at(data, record + FILE_NUMBER) if has_files else 0
        if read["fate"] == KEPT:
            cigar = record + NAME + data[record + NAME_SIZE]
            sequence = cigar + 4 * uint16_at(data, record + OPERATIONS)
            tags = sequence + (read["length"] + 1) // 2 + read["length"]
            read["name"] = hash_bytes(data, record + NAME, shared_name_end(data, record))
            contig = read["start"] >> CONTIG_SHIFT
            contig_end = (contig << CONTIG_SHIFT) + lengths[contig]
            read["first_block"] = block
            if not read_tags(data, tags, end, read):
                break
            read["group"] ^= read["file"]
            if with_umis and not read["umi_in_tag"]:
                umi_start, umi_end = find_umi(data, record + NAME, cigar - 1)
                note_umi(data, umi_start, umi_end, read)
            cigar_end = sequence
            if read["cg"] != NO_TAG and sequence - cigar == 8 and read["length"] > LONGEST_READ:
                cigar = tags + read["cg"] + 4
                cigar_end = cigar + 4 * int32_at(data, cigar - 4)
            if not _walk_cigar(data, cigar, cigar_end, contig_end, row, read, blocks):
                break
            if read["end_block"] == block:
                read["fate"] = NOT_IN_FASTA if read["start"] >= contig_end else NO_BASES
            block = read["end_block"]
            read["record"], read["sequence"] = byte, byte + sequence - record
            byte = copy_bytes(data, record, tags if read["mm"] == NO_TAG else end, kept, byte)
        row += 1
    return row, byte, block


@inner_kernel
def _read_fixed_fields(data: UInt8s, record: int, read: Row) -> None:
    flag, length = uint16_at(data, record + FLAG), int32_at(data, record + LENGTH)
    read["flag"], read["length"], read["fate"] = flag, length, _first_fate(flag, length)
    read["mapq"] = word_at(data, record + MAPQ) & 0xFF
    read["start"] = read["end"] = locus_at(data, record + CONTIG)
    read["mate_locus"] = mate_locus_at(data, record)
    read["second"] = flag & (PAIRED | SECOND_MATE) == PAIRED | SECOND_MATE
    read["forward"] = not flag & REVERSE


@inner_kernel
def _first_fate(flag: int, length: int) -> int:
    if flag & UNMAPPED:
        return NOT_MAPPED
    if flag & (SECONDARY | SUPPLEMENTARY):
        return NOT_PRIMARY
    if flag & FAILED_QC:
        return QC_FAILED
    return KEPT if length else NO_BASES


@inner_kernel
def _walk_cigar(
    data: UInt8s, cigar: int, cigar_end: int, contig_end: int, row: int, read: Row, blocks: Table
) -> bool:
    """List a read's blocks, up to the contig's end, and set its ends. False if it is impossible."""
    locus, query, count = read["start"], 0, read["first_block"]
    left_clip = right_clip = 0
    for field in range(cigar, cigar_end, 4):
        operation = word_at(data, field) & 0xFFFFFFFF
        code, size = operation & CODE_MASK, operation >> LENGTH_SHIFT
        aligns = code in (MATCH, EQUAL, DIFFERENT)
        if aligns and size > 0 and locus < contig_end:
            block = blocks[count]
            block["locus"], block["length"] = locus, min(size, contig_end - locus)
            block["read"], block["query"] = row, query
            read["end"], read["end_aligned"] = locus + block["length"], query + size
            count += 1
        if code == SOFT_CLIP:
            left_clip += size if locus == read["start"] else 0
            right_clip += 0 if locus == read["start"] else size
        read["hard_clipped"] |= code == HARD_CLIP
        if code == HARD_CLIP and (field == cigar) == read["forward"]:
            read["hard_clip"] += size
        if aligns or code in (DELETION, SKIP):
            locus += size
        if aligns or code in (INSERTION, SOFT_CLIP):
            query += size
        if code > DIFFERENT:
            return False
    read["end_block"] = count
    if count > read["first_block"]:
        read["first_aligned"] = blocks[read["first_block"]]["query"]
    before = read["hard_clip"] + (left_clip if read["forward"] else right_clip)
    read["five_prime"] = read["start"] - before if read["forward"] else locus - 1 + before
    return query == read["length"] or cigar == cigar_end
