"""Reads a BAM file as buffers of records, inflating its blocks on all threads."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from brimstone.core.errors import InputError
from brimstone.core.truncation import check_bgzip_end
from brimstone.core.workers import Workers
from brimstone.formats.bam.inflate import (
    BLOCK_BYTES,
    COPY_AGAIN,
    Inflated,
    find_blocks,
    inflate,
    read_blocks,
)
from brimstone.formats.bam.records import PADDING, Records, find_records
from brimstone.formats.bam.stream import Header

BLOCKS_AT_ONCE = 128
_ROOM = 1 << 12  # before a buffer, for the record that the last one cut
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
            runs = read_blocks(stream, self.source, blocks, advance)
            contigs = len(self.contigs)
            buffers = workers.map(partial(inflate, self.source, room=_ROOM, contigs=contigs), runs)
            yield from frame_records(buffers, contigs, self.source, self.first_record, _ROOM)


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
        first = find_blocks(
            np.frombuffer(bytearray(stream.read(BLOCK_BYTES) + PADDING), np.uint8), 1
        )
    return first.ends.size > 0 and inflate(path, first).data[:4].tobytes() == b"BAM\1"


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
    buffers: Iterable[Inflated], contigs: int, path: Path, skip: int = 0, room: int = 0
) -> Iterator[Records]:
    """Find the records in a run of padded buffers, which may cut a record anywhere.

    Each starts with `room` spare bytes, which spare a copy of it.
    """
    seen, unfinished = 0, np.empty(0, np.uint8)
    for buffer, listed in buffers:
        if listed is not None and not (skip or unfinished.size):  # It does start with a record.
            seen += listed.offset.size
            yield listed
            continue
        if unfinished.size <= room:
            data = buffer[room - unfinished.size + skip :]
            data[: unfinished.size] = unfinished
        else:
            data = np.concatenate([unfinished, buffer[room:]])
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
        self.stream, self.path, self.blocks = stream, path, read_blocks(stream, path, 1)
        self.block, self.block_start, self.used = b"", 0, 0

    def take(self, size: int) -> bytearray:
        taken = bytearray()
        while len(taken) < size:
            if self.used == len(self.block):
                self.block_start, self.used = self.stream.tell(), 0
                if (block := next(self.blocks, None)) is None:
                    raise InputError(self.path, "the BAM's header is damaged", COPY_AGAIN)
                self.block = inflate(self.path, block).data[: -len(PADDING)].tobytes()
            piece = self.block[self.used : self.used + size - len(taken)]
            self.used += len(piece)
            taken += piece
        return taken
