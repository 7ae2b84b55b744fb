"""Decodes a batch's records into a table of reads and a table of their gapless blocks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brimstone.call.batches import FILE_NUMBER
from brimstone.call.fates import KEPT, NO_BASES, NOT_IN_FASTA, NOT_MAPPED, NOT_PRIMARY, QC_FAILED
from brimstone.call.names import hash_bytes, split_name
from brimstone.call.tags import read_tags
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import CODES
from brimstone.reads.bam import COPY_AGAIN, BamFile
from brimstone.reads.bam_records import (
    CONTIG,
    CONTIG_SHIFT,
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
    copy_records,
    int32_at,
    locus_at,
    mate_locus_at,
    uint16_at,
)
from brimstone.reads.cigar import (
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

Table = NDArray[np.void]
Row = np.void

READ = np.dtype(
    [
        ("record", "i8"),  # offsets in the batch's data
        ("sequence", "i8"),
        ("umi_start", "i8"),
        ("name", "i8"),  # hashes
        ("umi", "i8"),
        ("group", "i8"),
        ("start", "i8"),  # loci: the aligned part, half-open
        ("end", "i8"),
        ("five_prime", "i8"),  # where the first base sequenced would lie, were it not clipped
        ("mate_locus", "i8"),
        ("fragment_start", "i8"),  # the converted strand's first base, and its last
        ("fragment_end", "i8"),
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
        ("at_cut_site", "?"),  # it starts where an enzyme of RRBS cuts
        ("strand_is_sure", "?"),
        ("from_abismal", "?"),
        ("has_mm_tag", "?"),
    ],
    align=True,
)
BLOCK = np.dtype([("locus", "i8"), ("read", "i4"), ("query", "i2"), ("length", "i2")], align=True)
NO_MATE = -1
_BASE_CODES = CODES[list(b"NACMGRSVTWYHKDBN")]


class Reads(NamedTuple):
    data: UInt8s
    rows: Table  # of READ
    blocks: Table  # of BLOCK, read by read


def decode_reads(parts: list[Records], contig_lengths: Int64s, bams: list[BamFile]) -> Reads:
    data, offsets = copy_records(parts)
    offsets, words = offsets[:-1], as_words(data)
    rows = np.zeros(offsets.size, READ)
    blocks = np.empty(int((words[offsets + OPERATIONS] & 0xFFFF).sum()), BLOCK)
    decoded, block_count = _decode(data, words, offsets, contig_lengths, rows, blocks)
    if decoded < rows.size:
        name = data[offsets[decoded] + NAME :][: data[offsets[decoded] + NAME_SIZE] - 1]
        raise InputError(
            bams[rows["file"][decoded]].source,
            "the record's tags are malformed, or its CIGAR doesn't fit its bases",
            COPY_AGAIN,
            place=f"read {name.tobytes().decode(errors='replace')!r}",
        )
    return Reads(data, rows, blocks[:block_count])


@inner_kernel
def base_at(data: UInt8s, sequence: int, query: int, reference_base: int) -> int:
    """The code of a read's base. SEQ may hold `=` for the reference's."""
    nibble = data[sequence + (query >> 1)] >> (4 - 4 * (query & 1)) & 15
    return _BASE_CODES[nibble] if nibble else reference_base


@lean_kernel
def _decode(
    data: UInt8s, words: Int64s, offsets: Int64s, lengths: Int64s, rows: Table, blocks: Table
) -> tuple[int, int]:
    """Returns how many records were sound, and the number of their blocks."""
    block_count = 0
    for row, record in enumerate(offsets):
        read = rows[row]
        flag, length = uint16_at(words, record + FLAG), int32_at(words, record + LENGTH)
        cigar = record + NAME + data[record + NAME_SIZE]
        read["record"], read["flag"], read["length"] = record, flag, length
        read["file"], read["mapq"] = uint16_at(words, record + FILE_NUMBER), data[record + MAPQ]
        read["sequence"] = cigar + 4 * uint16_at(words, record + OPERATIONS)
        read["start"] = read["end"] = locus_at(words, record + CONTIG)
        read["mate_locus"], read["mate"] = mate_locus_at(words, record), NO_MATE
        read["second"] = flag & (PAIRED | SECOND_MATE) == PAIRED | SECOND_MATE
        read["forward"] = not flag & REVERSE
        read["fate"] = _first_fate(flag, length)
        if read["fate"] != KEPT:
            continue
        name_end, umi_start, umi_end = split_name(data, record)
        read["name"] = hash_bytes(words, record + NAME, name_end)
        read["umi_start"], read["umi_size"] = umi_start, umi_end - umi_start
        tags = read["sequence"] + (length + 1) // 2 + length
        if not read_tags(data, words, tags, record + 4 + int32_at(words, record), read):
            return row, block_count
        read["umi"] = hash_bytes(words, read["umi_start"], read["umi_start"] + read["umi_size"])
        contig = read["start"] >> CONTIG_SHIFT
        contig_end = (contig << CONTIG_SHIFT) + lengths[contig]
        read["first_block"] = block_count
        if not _walk_cigar(words, cigar, contig_end, row, read, blocks):
            return row, block_count
        if read["end_block"] == block_count:
            read["fate"] = NOT_IN_FASTA if read["start"] >= contig_end else NO_BASES
        block_count = read["end_block"]
    return len(offsets), block_count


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
    words: Int64s, cigar: int, contig_end: int, row: int, read: Row, blocks: Table
) -> bool:
    """List a read's blocks, up to the contig's end, and set its ends. False if it is impossible."""
    locus, query, count = read["start"], 0, read["first_block"]
    left_clip = right_clip = 0
    for field in range(cigar, read["sequence"], 4):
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
    return query == read["length"] or cigar == read["sequence"]
