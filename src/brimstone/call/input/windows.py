"""Cuts sorted files into windows of records that keep nearby mates together.

A record belongs to the window that holds its anchor: its mate's start where that lies a little
before its own, and else its own. Mates further apart can't overlap, so nothing waits for them.
Cuts depend only on the records' loci, and so are the same for any compression, order of ties,
thread count or memory. A window too deep for memory (a pile) is shared out on disk by read name.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.call.decode.names import hash_names
from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import scratch_folder
from brimstone.formats.bam.inflate import Inflated
from brimstone.formats.bam.read import frame_records
from brimstone.formats.bam.records import BIN, NOWHERE, PADDING, Records, copy_records
from brimstone.formats.bam.stream import Header
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.loci import CONTIG_SHIFT

WINDOW_RECORDS = 1 << 15
PILE_RECORDS = 3 * WINDOW_RECORDS
MATE_REACH = 2 * LONGEST_READ
END = 1 << 62  # a locus past all others
FILE_NUMBER = BIN  # A record's index bin is of no use here, so its field notes the record's file.

_SHARE_BITS = 5
_MOST_SPLITS = 4  # Only records that have the same name can outlast so many.
_BYTES_READ_BACK = 1 << 22
_BASES_A_RECORD = 256


def weights(lengths: np.ndarray) -> Int64s:
    """How many records each read counts as, towards a window's size."""
    return np.where(lengths > LONGEST_READ, lengths // _BASES_A_RECORD, 1)


def _weighted_loci(records: Records) -> Int64s:
    """Each record's locus, as often as it counts."""
    is_short = records.length.max(initial=0) <= LONGEST_READ
    return records.locus if is_short else records.locus.repeat(weights(records.length))


class Window(NamedTuple):
    """Records with anchors from `start` up to `end`: all of them, or one share of a pile."""

    number: int
    parts: list[Records]
    start: int
    end: int
    settled: int  # no later window has records before this locus

    @property
    def first_contig(self) -> int:
        return self.start >> CONTIG_SHIFT


class Stream:
    """One file's mapped records, of which `held` are in memory."""

    def __init__(self, bams: Sequence[Header], number: int, records: Iterator[Records]) -> None:
        self.bam, self.number, self._records = bams[number], number, records
        self._has_company = len(bams) > 1
        self.held: list[Records] = []
        self.reached = 0  # every record before this locus has been read
        self.unmapped_reads = self.unmapped_bases = 0

    def read_more(self) -> None:
        if (records := next(self._records, None)) is None:
            self.reached = END
            return
        if (unmapped := records.locus == NOWHERE).any():
            self.unmapped_reads += int(unmapped.sum())
            self.unmapped_bases += int(records.length[unmapped].sum())
            records = records.subset(~unmapped)
        if records.locus.size == 0:
            return
        if records.locus[0] < self.reached or (records.locus[1:] < records.locus[:-1]).any():
            cause = "its header says that it is sorted by position, but some records are not"
            raise InputError(self.bam.source, cause, "Sort it with samtools sort.")
        if self._has_company:
            records.data[records.offset + FILE_NUMBER] = self.number & 0xFF
            records.data[records.offset + FILE_NUMBER + 1] = self.number >> 8
        self.held.append(records)
        self.reached = int(records.locus[-1])

    def release(self, locus: int) -> list[Records]:
        """Let go of the records before a locus, and return them."""
        cuts = [(records, np.searchsorted(records.locus, locus)) for records in self.held]
        self.held = [records.subset(slice(cut, None)) for records, cut in cuts]
        self.held = [records for records in self.held if records.locus.size]
        return [records.subset(slice(cut)) for records, cut in cuts if cut]


class Windows:
    """Cuts streams into windows. No window crosses one of the `boundaries`."""

    def __init__(self, streams: list[Stream], boundaries: list[int], scratch: Path) -> None:
        self._streams, self._boundaries, self._scratch = streams, [*boundaries, END], scratch
        self._start = self._end = 0

    def cut(self) -> Generator[Window, None, None]:
        for number, (parts, settled) in enumerate(self._cut()):
            yield Window(number, parts, self._start, self._end, settled)

    def _cut(self) -> Iterator[tuple[list[Records], int]]:
        for boundary in self._boundaries:
            while self._start < boundary:
                if self._extend(boundary):
                    yield self._take_window(), self._end
                else:
                    for share in self._share_out(self._take_pile(boundary), 0):
                        yield share, self._start
                    yield [], self._end
                self._start = self._end

    def _extend(self, boundary: int) -> bool:
        """Move the window's end on. True if that and its mates fit in memory."""
        while self._reached() < boundary and self._held(self._reached() + 1) <= WINDOW_RECORDS:
            self._read_more()
        held = [records for stream in self._streams for records in stream.held]
        loci = [_weighted_loci(records) for records in held]
        self._end = boundary
        if sum(map(len, loci)) > WINDOW_RECORDS:
            last = np.partition(np.concatenate(loci), WINDOW_RECORDS)[WINDOW_RECORDS]
            self._end = min(int(last) + 1, boundary)
        mates_end = min(self._end + MATE_REACH, boundary)
        while self._held(mates_end) <= PILE_RECORDS:
            if self._reached() >= mates_end:
                return True
            self._read_more()
        return False

    def _take_window(self) -> list[Records]:
        beyond = [
            records.subset(
                slice(*np.searchsorted(records.locus, [self._end, self._end + MATE_REACH]))
            )
            for stream in self._streams
            for records in stream.held
        ]
        return [self._anchored(it) for it in self._release() + beyond if it.locus.size]

    def _take_pile(self, boundary: int) -> Iterator[Records]:
        """Stream records, and move the window's end on until the depth there is ordinary."""
        while True:
            while self._reached() < self._end:
                yield from map(self._anchored, self._release())
                self._read_more()
            yield from map(self._anchored, self._release())
            if self._extend(boundary):
                yield from self._take_window()
                return

    def _share_out(self, parts: Iterable[Records], splits: int) -> Iterator[list[Records]]:
        """Write records to files by their names' hashes, and yield them in sets that fit."""
        with scratch_folder(self._scratch) as folder:
            paths = [folder / str(share) for share in range(1 << _SHARE_BITS)]
            counts = _write_shares(parts, paths, splits * _SHARE_BITS)
            waiting: list[Records] = []
            for path, count in zip(paths, counts, strict=True):
                if count > PILE_RECORDS and splits < _MOST_SPLITS:
                    yield from self._share_out(self._read_back(path), splits + 1)
                    continue
                if waiting and _weight(waiting) + count > WINDOW_RECORDS:
                    yield waiting
                    waiting = []
                waiting += self._read_back(path)
            yield waiting

    def _read_back(self, path: Path) -> Iterator[Records]:
        with path.open("rb") as stream:
            pieces = iter(lambda: stream.read(_BYTES_READ_BACK), b"")
            buffers = (np.frombuffer(bytearray(piece + PADDING), np.uint8) for piece in pieces)
            contigs = len(self._streams[0].bam.contigs)
            yield from frame_records(map(Inflated, buffers), contigs, path)
        path.unlink()

    def _anchored(self, records: Records) -> Records:
        loci = records.locus
        if not loci.size or (self._start + MATE_REACH <= loci[0] and loci[-1] < self._end):
            return records
        behind = records.locus - records.mate_locus
        follows = (records.mate_locus != NOWHERE) & (behind > 0) & (behind <= MATE_REACH)
        anchor = np.where(follows, records.mate_locus, records.locus)
        inside = (self._start <= anchor) & (anchor < self._end)
        return records if inside.all() else records.subset(inside)

    def _release(self) -> list[Records]:
        return [records for stream in self._streams for records in stream.release(self._end)]

    def _held(self, before: int) -> int:
        held = (records for stream in self._streams for records in stream.held)
        return sum(int(_weighted_loci(records).searchsorted(before)) for records in held)

    def _reached(self) -> int:
        return min(stream.reached for stream in self._streams)

    def _read_more(self) -> None:
        min(self._streams, key=lambda stream: stream.reached).read_more()


def _weight(parts: list[Records]) -> int:
    return sum(int(weights(part.length).sum()) for part in parts)


def _write_shares(parts: Iterable[Records], paths: list[Path], used_bits: int) -> Int64s:
    counts = np.zeros(len(paths), np.int64)
    with ExitStack() as files:
        streams = [files.enter_context(path.open("wb")) for path in paths]
        for records in parts:
            hashes = np.empty_like(records.offset)
            hash_names(records.data, records.offset, hashes)
            # The lowest bits are left for what samples and pairs the reads of one window.
            shares = (hashes >> (32 + used_bits) & len(paths) - 1).astype(np.uint8)
            data = copy_records(records.subset(np.argsort(shares, kind="stable")))
            cuts = np.bincount(shares, records.size, len(paths)).astype(np.int64).cumsum()
            for stream, share in zip(streams, np.split(data, cuts)[:-1], strict=True):
                stream.write(share.data)
            counts += np.bincount(shares, weights(records.length), len(paths)).astype(np.int64)
    return counts
