"""Inflates runs of BGZF blocks straight into one buffer, with no Python between the blocks.

libdeflate is a third faster at this than ISA-L. Its Python wrapper would allocate and copy each
block, so the kernel calls the C function that the wrapper's library exports.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from deflate import _deflate

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.intrinsics import call_address, word_at
from brimstone.core.kernels import lean_kernel
from brimstone.formats.bam.records import (
    PADDING,
    Records,
    empty_columns,
    int32_at,
    list_records,
    uint16_at,
)

COPY_AGAIN = "Copy the file again, or rerun the program that wrote it."
BLOCK_BYTES = 1 << 16
_HEAD_BYTES, _TAIL_BYTES = 18, 8
_GZIP_MARK = int.from_bytes(b"\x1f\x8b\x08\x04", "little")
_BGZF_MARK = int.from_bytes(b"\x06\x00BC\x02\x00", "little")

_LIBRARY = ctypes.CDLL(_deflate.__file__)
_LIBRARY.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
_LIBRARY.libdeflate_free_decompressor.argtypes = [ctypes.c_void_p]
_DECOMPRESS = ctypes.cast(_LIBRARY.libdeflate_gzip_decompress, ctypes.c_void_p).value or 0


class Blocks(NamedTuple):
    packed: UInt8s
    ends: Int64s  # of each block: in `packed`, and once inflated


class Inflated(NamedTuple):
    data: UInt8s  # padded
    records: Records | None = None  # if the content reads as whole records, from start to end


def find_blocks(packed: UInt8s, most: int) -> Blocks:
    """The whole blocks that a padded buffer starts with."""
    ends = np.empty((most, 2), np.int64)
    return Blocks(packed, ends[: _find_blocks(packed, ends)])


def read_blocks(
    stream: IO[bytes], path: Path, most: int, advance: Callable[[float], None] = lambda _: None
) -> Iterator[Blocks]:
    """Yield runs of whole blocks, and leave the stream at the end of each."""
    wanted = BLOCK_BYTES
    while True:
        packed = np.empty(wanted + len(PADDING), np.uint8)
        if not (size := stream.readinto(packed[:wanted])):  # type: ignore[attr-defined]
            return
        blocks = find_blocks(packed[: size + len(PADDING)], most)
        used = int(blocks.ends[-1, 0]) if blocks.ends.size else 0
        start = stream.seek(used - size, os.SEEK_CUR)
        if not used:
            place = f"byte {start:,}"
            raise InputError(path, "the BAM is truncated or damaged", COPY_AGAIN, place=place)
        advance(used)
        wanted = max(used * most // len(blocks.ends), BLOCK_BYTES)
        yield blocks


def inflate(path: Path, blocks: Blocks, room: int = 0, contigs: int = 0) -> Inflated:
    """The blocks' checked content, after so many spare bytes.

    htslib starts each block with a record. On that guess, records are listed while each block is
    still in the processor's cache, where it takes a fraction of the time.
    """
    data = np.empty(room + blocks.ends[-1, 1] + len(PADDING), np.uint8)
    data[-len(PADDING) :] = 0
    if not (state := _LIBRARY.libdeflate_alloc_decompressor()):
        raise MemoryError
    content, columns = data[room:], empty_columns(data.size)
    is_sound, count, end = _inflate(_DECOMPRESS, state, *blocks, content, contigs, columns)
    _LIBRARY.libdeflate_free_decompressor(state)
    if not is_sound:
        raise InputError(path, "the compressed data are damaged", COPY_AGAIN)
    is_whole = end + len(PADDING) == content.size
    return Inflated(data, Records(content, *columns[:, :count]) if is_whole else None)


@lean_kernel
def _find_blocks(data: UInt8s, ends: Int64s) -> int:
    count = start = inflated = 0
    size = len(data) - len(PADDING)
    while count < len(ends) and start + _HEAD_BYTES <= size:
        end = start + uint16_at(data, start + _HEAD_BYTES - 2) + 1
        marks = int32_at(data, start), word_at(data, start + 10) & (1 << 48) - 1
        fits = start + _HEAD_BYTES + _TAIL_BYTES <= end <= size
        if marks != (_GZIP_MARK, _BGZF_MARK) or not fits:
            break
        if not 0 <= int32_at(data, end - 4) <= BLOCK_BYTES:
            break
        start, inflated = end, inflated + int32_at(data, end - 4)
        ends[count, 0], ends[count, 1] = start, inflated
        count += 1
    return count


@lean_kernel
def _inflate(
    decompress: int,
    state: int,
    packed: UInt8s,
    ends: Int64s,
    data: UInt8s,
    contigs: int,
    columns: Int64s,
) -> tuple[bool, int, int]:
    """Whether the blocks are sound, how many records were listed, and where those end.

    libdeflate fails unless a block has just the size and the checksum that it states.
    """
    source, target = np.int64(packed.ctypes.data), np.int64(data.ctypes.data)
    start = filled = count = record = 0
    for block in range(len(ends)):
        end, full = ends[block, 0], ends[block, 1]
        arguments = (
            state,
            source + start,
            end - start,
            target + filled,
            full - filled,
            np.int64(0),
        )
        if call_address(decompress, arguments):
            return False, count, record
        count, record, _ = list_records(
            data[: full + len(PADDING)], contigs, columns, count, record
        )
        start, filled = end, full
    return True, count, record
