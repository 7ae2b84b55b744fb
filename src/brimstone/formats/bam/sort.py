"""Sorts BAM records by position, in runs that fit in memory and are then merged.

pysam's samtools compresses with zlib, and would take twice as long to sort reads as we take to
align them. ISA-L is several times quicker.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from brimstone.core import bgzf
from brimstone.core.arrays import Int64s
from brimstone.core.files import atomic_output
from brimstone.core.progress import progress
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import BamFile, encode_header, open_bam, shared_threads
from brimstone.formats.bam.records import (
    NOWHERE,
    PADDING,
    Records,
    copy_into,
    copy_records,
    find_records,
)
from brimstone.formats.bam.samtools import write_index

DEFAULT_MEMORY = 2 << 30
LONGEST_BAI_CONTIG = 1 << 29

# All in bytes.
_MEMORY_OF_PYTHON, _MEMORY_OF_THREAD = 200 << 20, 16 << 20
_MEMORY_OF_RECORD = 400  # beside its own bytes: its columns, and sorting them
_SHORTEST_RUN, _LONGEST_RUN = 32 << 20, 1 << 30  # A longer one would hold up Ctrl-C.
_PIECE_MEMORY = 1 << 19

_BLOCKS_AT_ONCE = 16
_LAST = np.iinfo(np.int64).max  # the locus of records with no position
# Its first record's locus and its run, by which pieces sort, and its place in the scratch file.
_PIECE = np.dtype([("locus", "i8"), ("run", "i4"), ("offset", "i8"), ("size", "i4")])


def sort_alignments(
    inputs: Sequence[Path], output: Path, *, threads: int, memory: int = DEFAULT_MEMORY
) -> Path:
    """Join BAMs that share their contigs into one sorted, indexed BAM. Ties keep their order."""
    too_long = max(open_bam(inputs[0]).lengths) > LONGEST_BAI_CONTIG
    index, other_index = (".csi", ".bai") if too_long else (".bai", ".csi")
    with atomic_output(output) as unfinished:
        write_sorted(inputs, unfinished, threads, memory)
        write_index(unfinished, Path(f"{unfinished}{index}"), threads)
        Path(f"{output}{other_index}").unlink(missing_ok=True)
    return output


def write_sorted(inputs: Sequence[Path], output: Path, threads: int, memory: int) -> None:
    spare = memory - _MEMORY_OF_PYTHON
    threads = max(min(threads, spare // 3 // _MEMORY_OF_THREAD), 1)
    buffer = _Buffer(min(max(spare - threads * _MEMORY_OF_THREAD, _SHORTEST_RUN), _LONGEST_RUN))
    size = sum(path.stat().st_size for path in inputs)
    first, read_groups, total = open_bam(inputs[0]), [], 0
    with (
        progress("Sorting", 2 * size) as advance,
        shared_threads(threads) as workers,
        closing(_Runs(output.parent, len(first.contigs), workers)) as runs,
        output.open("wb") as stream,
    ):
        for bam in map(open_bam, inputs):
            read_groups += [line for line in bam.header if line.startswith("@RG")]
            for records in bam.records(workers, _BLOCKS_AT_ONCE, advance):
                if buffer.is_full:
                    runs.write([buffer.take()[0]])
                buffer.add(records)
                total += records.locus.size
        stream.write(bgzf.compress(_sorted_header(first, read_groups)))
        for records in runs.merge(buffer):
            stream.writelines(workers.map(_as_blocks, _in_pieces(records)))
            advance(size * records.locus.size / max(total, 1))
        stream.write(bgzf.END_OF_FILE)


class _Buffer:
    """Records end to end in one array, which is used again and again."""

    def __init__(self, room: int) -> None:
        self.room, self._data = room, np.empty(room, np.uint8)  # Untouched pages are free.
        self._parts: list[Records] = []
        self._runs: list[Int64s] = []  # the run that each record is from
        self._filled = self._memory = 0

    @property
    def is_full(self) -> bool:
        return self._memory >= self.room

    def add(self, records: Records, run: int | Int64s = 0) -> None:
        size = int(records.size.sum())
        if self._filled + size > self._data.size:
            filled = self._data[: self._filled]
            self._data = np.empty(2 * (self._filled + size), np.uint8)
            self._data[: self._filled] = filled
        offset = self._filled + np.cumsum(records.size) - records.size
        locus = np.where(records.locus == NOWHERE, _LAST, records.locus)
        self._filled = copy_into(records, self._data, self._filled)
        self._memory += size + _MEMORY_OF_RECORD * offset.size
        self._parts.append(records._replace(data=self._data, offset=offset, locus=locus))
        self._runs.append(np.broadcast_to(run, offset.size))

    def take(self) -> tuple[Records, Int64s]:
        """All the records in order, and their runs. The next `add` overwrites them."""
        columns = map(np.concatenate, zip(*(part[1:] for part in self._parts), strict=True))
        records, run = Records(self._data, *columns), np.concatenate(self._runs)
        self._parts, self._runs, self._filled, self._memory = [], [], 0, 0
        order = np.lexsort((run, records.locus))
        return records.subset(order), run[order]

    def put_back(self, records: Records, run: Int64s) -> None:
        """Add some of what was last taken, and leave room for as much again."""
        front_first = np.argsort(records.offset)  # so that none is overwritten before it moves
        self.add(records.subset(front_first), run[front_first])
        self.room = max(self.room, 2 * self._memory)


class _Runs:
    """Sorted runs in one scratch file, as compressed pieces."""

    def __init__(self, folder: Path, contigs: int, workers: Workers) -> None:
        self._folder, self._contigs, self._workers = folder, contigs, workers
        self._scratch = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._runs: list[NDArray[np.void]] = []  # of _PIECE

    def close(self) -> None:
        self._scratch.close()

    def write(self, run: Iterable[Records]) -> None:
        pieces = []
        for records in run:
            for locus, packed in self._workers.map(_deflate, _in_pieces(records)):
                pieces.append((locus, len(self._runs), self._scratch.tell(), len(packed)))
                self._scratch.write(packed)
        self._scratch.flush()
        if pieces:
            self._runs.append(np.array(pieces, _PIECE))

    def merge(self, buffer: _Buffer) -> Iterator[Records]:
        """Yield the runs' records and the buffer's in order, about a buffer at a time."""
        if not self._runs:
            yield buffer.take()[0]
            return
        self.write([buffer.take()[0]])
        yield from self._merge_all(buffer)

    def _merge_all(self, buffer: _Buffer) -> Iterator[Records]:
        # A merge keeps up to a piece of each run, which must leave it half of its room.
        most = max(buffer.room // 2 // _PIECE_MEMORY, 2)
        if len(self._runs) <= most:
            yield from self._merge_some(self._runs, buffer)
            return
        with closing(_Runs(self._folder, self._contigs, self._workers)) as longer:
            for first in range(0, len(self._runs), most):
                longer.write(self._merge_some(self._runs[first : first + most], buffer))
            self.close()
            yield from longer._merge_all(buffer)

    def _merge_some(self, runs: list[NDArray[np.void]], buffer: _Buffer) -> Iterator[Records]:
        pieces = np.concatenate(runs)
        pieces.sort()
        for piece, records in zip(pieces, self._workers.map(self._read, pieces), strict=True):
            if buffer.is_full:
                yield from _records_before(piece, buffer)
            buffer.add(records, piece["run"])
        yield buffer.take()[0]

    def _read(self, piece: np.void) -> Records:
        packed = os.pread(self._scratch.fileno(), piece["size"], piece["offset"])
        data = bytearray(igzip_lib.decompress(packed, igzip_lib.DECOMP_GZIP, bufsize=_PIECE_MEMORY))
        return find_records(np.frombuffer(data, np.uint8), self._contigs)[0]


def _records_before(piece: np.void, buffer: _Buffer) -> Iterator[Records]:
    """Pieces are read in the order of their first records, so no unread one comes before these."""
    held, run = buffer.take()
    is_tie = held.locus == piece["locus"]
    ready = np.count_nonzero((held.locus < piece["locus"]) | is_tie & (run <= piece["run"]))
    yield held.subset(slice(ready))
    buffer.put_back(held.subset(slice(ready, None)), run[ready:])


def _in_pieces(records: Records) -> Iterator[Records]:
    piece = np.cumsum(records.size + _MEMORY_OF_RECORD) // _PIECE_MEMORY
    starts = np.flatnonzero(np.diff(piece, prepend=-1)).tolist()
    return (records.subset(slice(*ends)) for ends in pairwise([*starts, piece.size]))


def _deflate(records: Records) -> tuple[int, bytes]:
    return records.locus[0], igzip_lib.compress(copy_records(records).data, 1, igzip_lib.COMP_GZIP)


def _as_blocks(records: Records) -> bytes:
    return bgzf.compress(copy_records(records).data[: -len(PADDING)])


def _sorted_header(first: BamFile, read_groups: list[str]) -> bytes:
    """The first file's header, with the read groups of all."""
    lines = dict.fromkeys([*first.header, *read_groups])
    kinds = ("@SQ", "@RG", "@PG", "@CO")
    ordered = [line for kind in kinds for line in lines if line.startswith(kind)]
    contigs = zip(first.contigs, first.lengths, strict=True)
    return encode_header(["@HD\tVN:1.6\tSO:coordinate", *ordered], contigs)
