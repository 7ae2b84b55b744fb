"""The index of a sorted BAM: BAI, or CSI if a contig is too long for that (SAM specification, 5).

Threads list the chunks of the records that they compress, so the file is never read again.
"""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from brimstone.core import bgzf
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import word_at
from brimstone.core.kernels import lean_kernel
from brimstone.formats.bam.cigar import CODE_MASK, CONSUME_REFERENCE, LENGTH_SHIFT
from brimstone.formats.bam.records import (
    FLAG,
    NAME,
    NAME_SIZE,
    NOWHERE,
    UNMAPPED,
    Records,
)
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK

INDEX_SUFFIXES = (".bai", ".csi")
WINDOW_BITS = 14
_BAI_LEVELS, _CSI_LEVELS = 5, 6
_LONGEST_BAI_CONTIG = 1 << WINDOW_BITS + 3 * _BAI_LEVELS

# A chunk spans the records that start in one window and end in one window. Its `start` and `end`
# are virtual offsets: a block's place in the file, times 65,536, plus the place in its content.
_CHUNK = np.dtype(
    [(name, "i8") for name in ("contig", "first", "last", "start", "end", "mapped", "unmapped")]
)
Chunks: TypeAlias = NDArray[np.void]


def bins_of(first: np.ndarray, last: np.ndarray, levels: int = _BAI_LEVELS) -> np.ndarray:
    """The smallest bin that holds each range of windows."""
    bins = np.zeros_like(first)
    for level in range(1, levels + 1):
        shift = 3 * (levels - level)
        bins = np.where(
            first >> shift == last >> shift, _bins_above(level) + (first >> shift), bins
        )
    return bins


def find_chunks(records: Records, block_sizes: list[int]) -> Chunks:
    """The chunks of records that were compressed end to end, as if they started the file."""
    nowhere = records.locus == NOWHERE
    spans = np.empty_like(records.locus)
    _measure_spans(records.data, records.offset, records.operations, spans)
    ends = np.cumsum(records.size)
    block, within = np.divmod(np.append(0, ends), bgzf.BLOCK_BYTES)
    block[-1], within[-1] = len(block_sizes), 0
    virtual = np.cumsum([0, *block_sizes])[block] << 16 | within
    position = np.where(nowhere, 0, records.locus & POSITION_MASK)
    rows = np.empty(ends.size, _CHUNK)
    rows["contig"] = records.locus >> CONTIG_SHIFT
    rows["first"] = position >> WINDOW_BITS
    rows["last"] = position + np.maximum(spans, 1) - 1 >> WINDOW_BITS
    rows["start"], rows["end"] = virtual[:-1], virtual[1:]
    rows["unmapped"] = records.data[records.offset + FLAG] & UNMAPPED != 0
    rows["mapped"] = 1 - rows["unmapped"]
    return _merged(rows)


def write_index(bam: Path, lengths: Sequence[int], parts: list[tuple[int, Chunks]]) -> None:
    """Write it beside the BAM, from the chunks of each part and the byte at which that starts."""
    for offset, part in parts:
        part["start"] += offset << 16
        part["end"] += offset << 16
    chunks = _merged(np.concatenate([np.empty(0, _CHUNK), *(part for _, part in parts)]))
    nowhere, *contigs = np.split(chunks, np.searchsorted(chunks["contig"], range(len(lengths))))
    is_csi = max(lengths) > _LONGEST_BAI_CONTIG
    mark = b"CSI\1" + struct.pack("<3i", WINDOW_BITS, _CSI_LEVELS, 0) if is_csi else b"BAI\1"
    body = [field for contig in contigs for field in _encode_contig(contig, is_csi)]
    last = struct.pack("<Q", nowhere["unmapped"].sum())
    index = b"".join([mark, struct.pack("<i", len(lengths)), *body, last])
    content = bgzf.compress(index) + bgzf.END_OF_FILE if is_csi else index
    Path(f"{bam}{INDEX_SUFFIXES[is_csi]}").write_bytes(content)


def _merged(rows: Chunks) -> Chunks:
    """One row for each contig and pair of windows, in their order. Rows come in the file's."""
    keys = rows["contig"] << 2 * 17 | rows["first"] << 17 | rows["last"]  # 17 bits hold a window.
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=keys[order[:1]] - 1))
    merged = rows[order[firsts]]
    for column, combine in ("end", np.maximum), ("mapped", np.add), ("unmapped", np.add):
        merged[column] = combine.reduceat(rows[column][order], firsts)
    return merged


def _encode_contig(chunks: Chunks, is_csi: bool) -> Iterator[bytes]:
    if not chunks.size:
        yield bytes(4 if is_csi else 8)
        return
    chunks, levels = np.sort(chunks, order="start"), _CSI_LEVELS if is_csi else _BAI_LEVELS
    reach = np.maximum.accumulate(chunks["last"])
    first_in_window = chunks["start"][np.searchsorted(reach, np.arange(reach[-1] + 1))]
    bins: dict[int, list[int]] = {}
    numbers = bins_of(chunks["first"], chunks["last"], levels).tolist()
    for number, offsets in zip(numbers, chunks[["start", "end"]].tolist(), strict=True):
        bins.setdefault(number, []).extend(offsets)
    yield struct.pack("<i", len(bins) + 1)
    for number, offsets in bins.items():
        least = first_in_window[_first_window(number, levels)] if is_csi else None
        yield _encode_bin(number, least, offsets)
    totals = [chunks["start"][0], chunks["end"].max()]
    totals += [chunks["mapped"].sum(), chunks["unmapped"].sum()]
    yield _encode_bin(_bins_above(levels + 1) + 1, 0 if is_csi else None, totals)
    if not is_csi:
        yield struct.pack("<i", first_in_window.size) + first_in_window.astype("<u8").tobytes()


def _encode_bin(number: int, least_offset: int | None, offsets: list[int]) -> bytes:
    least = b"" if least_offset is None else struct.pack("<Q", least_offset)
    pairs = struct.pack(f"<i{len(offsets)}Q", len(offsets) // 2, *offsets)
    return struct.pack("<I", number) + least + pairs


def _bins_above(level: int) -> int:
    return (8**level - 1) // 7


def _first_window(number: int, levels: int) -> int:
    level = max(it for it in range(levels + 1) if _bins_above(it) <= number)
    return number - _bins_above(level) << 3 * (levels - level)


@lean_kernel
def _measure_spans(data: UInt8s, offsets: Int64s, operations: Int64s, spans: Int64s) -> None:
    for index, record in enumerate(offsets):
        cigar, spans[index] = record + NAME + (word_at(data, record + NAME_SIZE) & 0xFF), 0
        for field in range(cigar, cigar + 4 * operations[index], 4):
            if CONSUME_REFERENCE >> (word_at(data, field) & CODE_MASK) & 1:
                spans[index] += (word_at(data, field) & 0xFFFFFFFF) >> LENGTH_SHIFT
