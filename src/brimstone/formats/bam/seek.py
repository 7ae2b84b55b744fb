"""Reads records in order of position from any locus on, with no index."""

import re
from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from isal import igzip_lib

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import BLOCKS_AT_ONCE, BamFile
from brimstone.formats.bam.records import (
    CONTIG,
    LAST,
    MATE_CONTIG,
    NAME,
    NOWHERE,
    PADDING,
    Records,
    find_records,
)
from brimstone.formats.bam.stream import LANDMARKS

_BLOCK_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(..)", re.DOTALL)
_STEP, _SMALL_FILE = 1 << 16, 16 << 20
_BLOCKS_AFTER_SEEKING = 32  # Whoever seeks takes a sample, and soon stops.


@dataclass(frozen=True)
class SortedBam:
    header: BamFile
    blocks: int = BLOCKS_AT_ONCE

    def records(self, workers: Workers, start: int = 0) -> Generator[Records, None, None]:
        if not start:
            return self.header.records(workers, self.blocks, lambda _: None)
        blocks = min(self.blocks, _BLOCKS_AFTER_SEEKING)
        return _starting_at(self.header, start).records(workers, blocks, lambda _: None)

    def landmarks(self) -> Int64s:
        return self._found

    @cached_property
    def _found(self) -> Int64s:
        return _landmarks(self.header)


def is_sorted(source: SortedBam) -> bool:
    """A small file is read through. A large one must say so, and its landmarks must agree."""
    bam = source.header
    if bam.source.stat().st_size > _SMALL_FILE:
        return bam.claims_order and bool(np.all(np.diff(source.landmarks()) >= 0))
    with closing(bam.records(Workers(1), BLOCKS_AT_ONCE, lambda _: None)) as stream:
        loci = [records.locus[records.locus != NOWHERE] for records in stream]
    return bool(np.all(np.diff(np.concatenate(loci)) >= 0))


def _landmarks(bam: BamFile) -> Int64s:
    size = bam.source.stat().st_size
    offsets = range(bam.first_block + _STEP, size, max(size // LANDMARKS, _STEP))
    found = (_first_record(bam, offset) for offset in offsets)
    loci = np.array(list({rest.first_block: locus for locus, rest in found}.values()), np.int64)
    return loci[loci != LAST]


def _starting_at(bam: BamFile, locus: int) -> BamFile:
    """The file from a little before its first record at or after the locus."""
    offsets = range(bam.first_block + _STEP, bam.source.stat().st_size, _STEP)
    before = bisect_left(offsets, locus, key=lambda offset: _first_record(bam, offset)[0])
    return _first_record(bam, offsets[before - 1])[1] if before else bam


def _first_record(bam: BamFile, offset: int) -> tuple[int, BamFile]:
    """The locus of the first record that starts after a byte of the file, and the file from it."""
    with bam.source.open("rb") as stream:
        stream.seek(offset)
        packed = stream.read(_STEP)
        blocks: list[tuple[int, int]] = []  # where each starts in the file, and in the data
        data, at = bytearray(), 0
        while True:
            found = _BLOCK_START.search(packed, at)
            end = found.start() + int.from_bytes(found[1], "little") + 1 if found else None
            if not found or not end or end > len(packed):
                if not (more := stream.read(_STEP)):
                    return LAST, bam
                packed += more
                continue
            try:
                inflated = igzip_lib.decompress(packed[found.start() : end], igzip_lib.DECOMP_GZIP)
            except igzip_lib.IsalError:  # type: ignore[misc]
                return LAST, bam  # Reading the file will name the damage.
            blocks.append((offset + found.start(), len(data)))
            data, at = data + inflated, end
            if record := _guess_record(np.frombuffer(data + PADDING, np.uint8), len(bam.contigs)):
                start, locus = record
                block, skipped = next(it for it in reversed(blocks) if it[1] <= start)
                rest = replace(bam, first_block=block, first_record=start - skipped)
                return LAST if locus == NOWHERE else locus, rest


def _guess_record(data: UInt8s, contigs: int) -> tuple[int, int] | None:
    """The start and locus of the first record from which sound records run to the buffer's end."""
    for start in _likely_starts(data, contigs):
        records, _, damaged = find_records(data[start:], contigs)
        if records.locus.size > 1 and not damaged:
            return start, int(records.locus[0])
    return None


def _likely_starts(data: UInt8s, contigs: int) -> Iterator[int]:
    yield 0  # htslib starts each block with a record.
    fields = np.ndarray((data.size - 7,), "<i4", data, strides=(1,)).copy()  # at every byte
    if fields.size > NAME:
        size, contig, mate = (fields[at:][: fields.size - NAME] for at in (0, CONTIG, MATE_CONTIG))
        likely = (size >= NAME - 4) & (size < data.size) & (np.minimum(contig, mate) >= -1)
        yield from np.flatnonzero(likely & (np.maximum(contig, mate) < contigs)).tolist()
