"""Reads a BAM file as buffers of records, inflating its blocks on all threads."""

import os
import struct
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip_lib

from brimstone.core.arrays import UInt8s
from brimstone.core.errors import InputError
from brimstone.core.truncation import check_bgzip_end
from brimstone.core.workers import Workers
from brimstone.formats.bam.records import PADDING, Records, find_records
from brimstone.formats.bam.stream import Header

BLOCKS_AT_ONCE = 64
_BLOCK_HEAD = struct.Struct("<4s6x6sH")
_BLOCK_MARKS = (b"\x1f\x8b\x08\x04", b"\x06\x00BC\x02\x00")
_BLOCK_BYTES = 1 << 16
COPY_AGAIN = "Copy the file again, or rerun the program that wrote it."
KEEP_MM_TAGS = (
    "To keep MM tags, align with: dorado aligner genome.fa reads.bam > aligned.bam, or with: "
    "samtools fastq -T MM,ML,MN reads.bam | minimap2 -a -y -Y -x map-ont genome.fa - > aligned.sam "
    "(map-hifi for PacBio)."
)


@dataclass(frozen=True)
class BamFile(Header):
    first_block: int = 0  # where the block with the header's end starts in the file
    first_record: int = 0  # and where the header ends in that block

    def records(
        self, workers: Workers, blocks: int, advance: Callable[[float], None]
    ) -> Generator[Records, None, None]:
        """Yield the records of up to so many blocks at a time, telling `advance` the bytes read."""
        with self.source.open("rb") as stream:
            stream.seek(self.first_block)
            runs = _read_blocks(stream, self.source, blocks, advance)
            buffers = workers.map(partial(_inflate, self.source), runs)
            yield from frame_records(buffers, len(self.contigs), self.source, self.first_record)


@contextmanager
def shared_threads(threads: int) -> Iterator[Workers]:
    """One pool for inflating records and for the work on them, so each needs only a short queue."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield Workers((threads + 1) // 2, pool if threads > 1 else None)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def is_bam(path: Path) -> bool:
    """Whether this is a BAM that can be read more than once, and so not SAM, CRAM or a pipe."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(_BLOCK_HEAD.size)
        if len(head) < _BLOCK_HEAD.size or _BLOCK_HEAD.unpack(head)[:2] != _BLOCK_MARKS:
            return False
        stream.seek(0)
        return _inflate(path, next(_read_blocks(stream, path, 1)))[:4].tobytes() == b"BAM\1"


def open_bam(path: Path) -> BamFile:
    """Read the header of a file that `is_bam`, and check that the file has its end."""
    check_bgzip_end(path)
    with path.open("rb") as stream:
        blocks = _HeaderReader(stream, path)
        header = decode_header(path, blocks.take)
    return BamFile(**vars(header), first_block=blocks.block_start, first_record=blocks.used)


def decode_header(path: Path, take: Callable[[int], bytes | bytearray]) -> Header:
    """From the bytes that start a BAM's content, of which `take` gives the next so many."""

    def number() -> int:
        return int.from_bytes(take(4), "little")

    take(4)
    text = take(number()).rstrip(b"\0").decode(errors="replace")
    contigs = [(take(number())[:-1].decode(errors="replace"), number()) for _ in range(number())]
    _check_aligned(path, len(contigs))
    names, lengths = zip(*contigs, strict=True)
    return Header(path, names, lengths, tuple(text.splitlines()))


def read_header(path: Path) -> Header:
    """The header of a SAM, BAM or CRAM file."""
    if is_bam(path):
        return open_bam(path)
    import pysam

    pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(str(path.absolute()), check_sq=False) as file:
            names, lengths, header = file.references, file.lengths, str(file.header)
    except (OSError, ValueError, NotImplementedError) as error:
        cause = f"it can't be read as SAM, BAM or CRAM ({error})"
        raise InputError(path, cause, "Give a complete file of aligned reads.") from error
    _check_aligned(path, len(names))
    return Header(path, names, lengths, tuple(header.splitlines()))


def _check_aligned(path: Path, contigs: int) -> None:
    if not contigs:
        cause = "it has no header that names contigs, so these are not alignments"
        remedy = "Align reads first. If this is SAM, keep its header (samtools view -h)."
        raise InputError(path, cause, f"{remedy} Are they long reads? {KEEP_MM_TAGS}")


def frame_records(
    buffers: Iterable[UInt8s], contigs: int, path: Path, skip: int = 0
) -> Iterator[Records]:
    """Find the records in a run of padded buffers, which may cut a record anywhere."""
    seen, unfinished = 0, np.empty(0, np.uint8)
    for buffer in buffers:
        data = (np.concatenate([unfinished, buffer]) if unfinished.size else buffer)[skip:]
        records, end, damaged = find_records(data, contigs)
        seen += records.offset.size
        if damaged:
            cause = "the record's fields are impossible, so the file is damaged"
            raise InputError(path, cause, COPY_AGAIN, place=f"record {seen + 1:,}")
        skip, unfinished = 0, data[end : -len(PADDING)]
        yield records
    if unfinished.size:
        cause = "the BAM is truncated: it stops inside this record"
        raise InputError(path, cause, COPY_AGAIN, place=f"record {seen + 1:,}")


class _HeaderReader:
    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self.stream, self.path, self.blocks = stream, path, _read_blocks(stream, path, 1)
        self.block, self.block_start, self.used = b"", 0, 0

    def take(self, size: int) -> bytearray:
        taken = bytearray()
        while len(taken) < size:
            if self.used == len(self.block):
                self.block_start, self.used = self.stream.tell(), 0
                if (block := next(self.blocks, None)) is None:
                    raise InputError(self.path, "the BAM's header is damaged", COPY_AGAIN)
                self.block = _inflate(self.path, block)[: -len(PADDING)].tobytes()
            piece = self.block[self.used : self.used + size - len(taken)]
            self.used += len(piece)
            taken += piece
        return taken


def _read_blocks(
    stream: IO[bytes], path: Path, blocks: int, advance: Callable[[float], None] = lambda _: None
) -> Iterator[list[memoryview]]:
    """Yield runs of up to so many whole blocks, and leave the stream at the end of each."""
    wanted = _BLOCK_BYTES
    while packed := stream.read(wanted):
        run: list[memoryview] = []
        used = 0
        while len(run) < blocks and used + _BLOCK_HEAD.size <= len(packed):
            *marks, last_byte = _BLOCK_HEAD.unpack_from(packed, used)
            end = used + last_byte + 1
            size = int.from_bytes(packed[end - 4 : end], "little")
            if end > len(packed) or tuple(marks) != _BLOCK_MARKS or size > _BLOCK_BYTES:
                break
            run.append(memoryview(packed)[used:end])
            used = end
        start = stream.seek(used - len(packed), os.SEEK_CUR)
        if not used:
            place = f"byte {start:,}"
            raise InputError(path, "the BAM is truncated or damaged", COPY_AGAIN, place=place)
        advance(used)
        wanted = max(used * blocks // len(run), _BLOCK_BYTES)
        yield run


def _inflate(path: Path, blocks: list[memoryview]) -> UInt8s:
    """Inflate and check blocks, and join them in a padded buffer."""
    gzip, room = igzip_lib.DECOMP_GZIP, _BLOCK_BYTES + 1
    try:
        parts = [igzip_lib.decompress(block, gzip, bufsize=room) for block in blocks]
    except igzip_lib.IsalError as error:  # type: ignore[misc]
        raise InputError(path, f"the compressed data are damaged ({error})", COPY_AGAIN) from error
    return np.frombuffer(bytearray().join([*parts, PADDING]), np.uint8)
