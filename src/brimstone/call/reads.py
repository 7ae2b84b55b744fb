"""Decodes a batch's records into a table of reads and a table of their gapless blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brimstone.call.batches import FILE_NUMBER
from brimstone.call.fates import KEPT, NO_BASES, NOT_IN_FASTA, NOT_MAPPED, NOT_PRIMARY, QC_FAILED
from brimstone.call.names import hash_bytes, split_name
from brimstone.call.tags import read_tags
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.intrinsics import prefetch
from brimstone.core.kernels import inner_kernel, lean_kernel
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
from brimstone.formats.bam.read import COPY_AGAIN, BamFile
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
    as_words,
    copy_bytes,
    int32_at,
    locus_at,
    mate_locus_at,
    uint16_at,
)
from brimstone.genome.bases import CODES
from brimstone.genome.loci import CONTIG_SHIFT

Table = NDArray[np.void]
Row = np.void

READ = np.dtype(
    [
        ("record", "i8"),  # offsets in the batch's data
        ("sequence", "i8"),
        ("name", "i8"),  # hashes
        ("umi", "i8"),
        ("group", "i8"),
        ("start", "i8"),  # loci: the aligned part, half-open
        ("end", "i8"),
        ("five_prime", "i8"),  # where the first base sequenced would lie, were it not clipped
        ("mate_locus", "i8"),
        ("far_end", "i8"),  # the fragment's base furthest from that one; far off if not known
        ("filled_in", "i8"),  # the cytosine that end repair made, if this is RRBS
        ("place", "i8"),  # a hash of all that duplicates share, but for the UMI
        ("molecule", "i8"),  # and with it
        ("mate", "i4"),  # its row, or NO_MATE
        ("first_block", "i4"),
        ("end_block", "i4"),
        ("umi_size", "i4"),
        ("score", "i4"),
        ("mismap", "f4"),  # negative if the aligner gave none
        ("length", "i2"),
        ("first_aligned", "i2"),  # indexes in SEQ, half-open
        ("end_aligned", "i2"),
        ("flag", "u2"),
        ("file", "u2"),
        ("lane", "u1"),
        ("mapq", "u1"),
        ("fate", "u1"),
        ("strand", "i1"),  # TOP, BOTTOM, or 0 while unknown
        ("lean", "i1"),  # C-to-T changes less G-to-A changes, up to DECISIVE_LEAN
        ("second", "u1"),  # 1 for read 2
        ("forward", "?"),  # it was sequenced from left to right
        ("umi_in_tag", "?"),
        ("at_cut_site", "?"),  # it starts where an enzyme of RRBS cuts
        ("strand_is_sure", "?"),
        ("from_abismal", "?"),
        ("has_mm_tag", "?"),
    ],
    align=True,
)
BLOCK = np.dtype([("locus", "i8"), ("read", "i4"), ("query", "i2"), ("length", "i2")], align=True)
NO_MATE = -1
CACHE_LINE = 64
_BYTES_AHEAD, READS_AHEAD = 2048, 4  # how early kernels ask for memory
_BASE_CODES = CODES[list(b"NACMGRSVTWYHKDBN")]


class Reads(NamedTuple):
    data: UInt8s  # the usable records, without their tags
    rows: Table  # of READ
    blocks: Table  # of BLOCK, read by read


def decode_reads(parts: list[Records], contig_lengths: Int64s, bams: Sequence[BamFile]) -> Reads:
    rows = np.zeros(sum(part.offset.size for part in parts), READ)
    data = np.empty(sum(part.size.sum() for part in parts), np.uint8)
    reads = Reads(data, rows, np.empty(sum(part.operations.sum() for part in parts), BLOCK))
    filled = (0, 0, 0)
    for part in parts:
        first_row = filled[0]
        filled = _decode(part.data, as_words(part.data), part.offset, contig_lengths, reads, filled)
        if filled[0] - first_row < part.offset.size:
            record = part.data[part.offset[filled[0] - first_row] :]
            name = record[NAME : NAME + int(record[NAME_SIZE]) - 1].tobytes()
            raise InputError(
                bams[rows["file"][filled[0]]].source,
                "the record's tags are malformed, or its CIGAR doesn't fit its bases",
                COPY_AGAIN,
                place=f"read {name.decode(errors='replace')!r}",
            )
    return Reads(reads.data[: filled[1]], rows, reads.blocks[: filled[2]])


@inner_kernel
def base_at(data: UInt8s, sequence: int, query: int, reference_base: int) -> int:
    """The code of a read's base. SEQ may hold `=` for the reference's."""
    nibble = data[sequence + (query >> 1)] >> (4 - 4 * (query & 1)) & 15
    return _BASE_CODES[nibble] if nibble else reference_base


@lean_kernel
def _decode(
    source: UInt8s,
    words: Int64s,
    offsets: Int64s,
    lengths: Int64s,
    reads: Reads,
    filled: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Add records to the rows, bytes and blocks `filled` so far. Stops at a malformed record."""
    data, rows, blocks = reads
    row, byte, block = filled
    for record in offsets:
        end = record + 4 + int32_at(words, record)
        for line in range(record, end, CACHE_LINE):
            prefetch(source, line + _BYTES_AHEAD)
        read = rows[row]
        _read_fixed_fields(words, record, read)
        if read["fate"] == KEPT:
            cigar = record + NAME + source[record + NAME_SIZE]
            sequence = cigar + 4 * uint16_at(words, record + OPERATIONS)
            tags = sequence + (read["length"] + 1) // 2 + read["length"]
            name_end, umi_start, umi_end = split_name(source, record)
            read["name"] = hash_bytes(words, record + NAME, name_end)
            read["umi"], read["umi_size"] = (
                hash_bytes(words, umi_start, umi_end),
                umi_end - umi_start,
            )
            contig = read["start"] >> CONTIG_SHIFT
            contig_end = (contig << CONTIG_SHIFT) + lengths[contig]
            read["first_block"] = block
            if not (
                read_tags(source, words, tags, end, read)
                and _walk_cigar(words, cigar, sequence, contig_end, row, read, blocks)
            ):
                break
            if read["end_block"] == block:
                read["fate"] = NOT_IN_FASTA if read["start"] >= contig_end else NO_BASES
            block = read["end_block"]
            read["record"], read["sequence"] = byte, byte + sequence - record
            byte = copy_bytes(source, record, tags, data, byte)
        row += 1
    return row, byte, block


@inner_kernel
def _read_fixed_fields(words: Int64s, record: int, read: Row) -> None:
    flag, length = uint16_at(words, record + FLAG), int32_at(words, record + LENGTH)
    read["flag"], read["length"], read["fate"] = flag, length, _first_fate(flag, length)
    read["file"], read["mapq"] = uint16_at(words, record + FILE_NUMBER), words[record + MAPQ] & 0xFF
    read["start"] = read["end"] = locus_at(words, record + CONTIG)
    read["mate_locus"], read["mate"] = mate_locus_at(words, record), NO_MATE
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


@lean_kernel
def _walk_cigar(
    words: Int64s, cigar: int, cigar_end: int, contig_end: int, row: int, read: Row, blocks: Table
) -> bool:
    """List a read's blocks, up to the contig's end, and set its ends. False if it is impossible."""
    locus, query, count = read["start"], 0, read["first_block"]
    left_clip = right_clip = 0
    for field in range(cigar, cigar_end, 4):
        code, size = words[field] & CODE_MASK, (words[field] & 0xFFFFFFFF) >> LENGTH_SHIFT
        aligns = code in (MATCH, EQUAL, DIFFERENT)
        if aligns and size > 0 and locus < contig_end:
            block = blocks[count]
            block["locus"], block["length"] = locus, min(size, contig_end - locus)
            block["read"], block["query"] = row, query
            read["end"], read["end_aligned"] = locus + block["length"], query + size
            count += 1
        if code in (SOFT_CLIP, HARD_CLIP):
            left_clip += size if locus == read["start"] else 0
            right_clip += 0 if locus == read["start"] else size
        if aligns or code in (DELETION, SKIP):
            locus += size
        if aligns or code in (INSERTION, SOFT_CLIP):
            query += size
        if code > DIFFERENT:
            return False
    read["end_block"] = count
    if count > read["first_block"]:
        read["first_aligned"] = blocks[read["first_block"]]["query"]
    read["five_prime"] = read["start"] - left_clip if read["forward"] else locus - 1 + right_clip
    return query == read["length"] or cigar == cigar_end
