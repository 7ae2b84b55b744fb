"""Sorts BAM records by position, in runs that fit in memory and are then merged.

pysam's samtools compresses with zlib, and would take twice as long to sort reads as we take to
align them. ISA-L is several times quicker.
"""

import os
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Literal

import numpy as np
from isal import isal_zlib

from brimstone.core import bgzf
from brimstone.core.files import atomic_output
from brimstone.core.progress import progress
from brimstone.core.workers import Workers
from brimstone.reads.bam import BLOCKS_AT_ONCE, BamFile, encode_header, open_bam
from brimstone.reads.bam_records import NOWHERE, PADDING, Records, copy_records, find_records
from brimstone.reads.bam_samtools import write_index

DEFAULT_MEMORY = 2 << 30
LONGEST_BAI_CONTIG = 1 << 29

_MEMORY_OF_PYTHON = 250 << 20
_RUNS_IN_MEMORY = 3  # A run is held as read and as joined, and with its order.
SHORTEST_RUN, _LONGEST_RUN = 32 << 20, 1 << 30  # in bytes; a longer one would hold up Ctrl-C
# A merge holds two pieces of each run. Run k has k times so many pieces, so that theirs add up to
# little more than one run, however many runs there are.
_PIECES_IN_FIRST_RUN, _LARGEST_PIECE = 16, 1 << 20
_LAST = np.iinfo(np.int64).max


def sort_alignments(
    inputs: Sequence[Path], output: Path, *, threads: int, memory: int = DEFAULT_MEMORY
) -> Path:
    """Join BAMs that share their contigs into one sorted, indexed BAM. Ties keep their order."""
    bams = [open_bam(path) for path in inputs]
    too_long = max(bams[0].lengths) > LONGEST_BAI_CONTIG
    index, other_index = (".csi", ".bai") if too_long else (".bai", ".csi")
    with atomic_output(output) as unfinished:
        write_sorted(bams, unfinished, threads, memory)
        write_index(unfinished, Path(f"{unfinished}{index}"), threads)
        Path(f"{output}{other_index}").unlink(missing_ok=True)
    return output


def write_sorted(bams: Sequence[BamFile], output: Path, threads: int, memory: int) -> None:
    workers = Workers(threads)
    room = min(max((memory - _MEMORY_OF_PYTHON) // _RUNS_IN_MEMORY, SHORTEST_RUN), _LONGEST_RUN)
    size = sum(bam.path.stat().st_size for bam in bams)
    with (
        progress("Sorting", 2 * size) as advance,
        tempfile.TemporaryFile(dir=output.parent) as spill,
        output.open("wb") as stream,
    ):
        chunks = (it for bam in bams for it in bam.records(workers, BLOCKS_AT_ONCE // 4, advance))
        runs = _Runs(spill, len(bams[0].contigs), room, workers)
        pieces = runs.sort(chunks)
        stream.write(bgzf.compress(_joint_header(bams)))
        for records, blocks in workers.map(_as_blocks, pieces):
            stream.write(blocks)
            advance(size * records / runs.records)
        stream.write(bgzf.END_OF_FILE)


class _Runs:
    """Sorted runs in one scratch file, each a list of compressed pieces."""

    def __init__(self, spill: IO[bytes], contigs: int, room: int, workers: Workers) -> None:
        self._spill, self._contigs = spill, contigs
        self._room, self._workers = room, workers
        self._runs: list[deque[tuple[int, int]]] = []  # each piece's size and offset
        self.records = 0

    def sort(self, chunks: Iterable[Records]) -> Iterator[Records]:
        held: list[Records] = []
        held_bytes = 0
        for chunk in chunks:
            held.append(_unplaced_last(chunk))
            held_bytes += chunk.data.size
            self.records += chunk.locus.size
            if held_bytes >= self._room:
                self._write_run(held)
                held_bytes = 0
        if not self._runs:
            return _in_order(held, _LARGEST_PIECE)
        self._write_run(held)
        return self._merge()

    def _write_run(self, parts: list[Records]) -> None:
        self._runs.append(deque())
        piece_bytes = min(self._room // (_PIECES_IN_FIRST_RUN * len(self._runs)), _LARGEST_PIECE)
        for piece in self._workers.map(_deflate, _in_order(parts, piece_bytes)):
            self._runs[-1].append((len(piece), self._spill.tell()))
            self._spill.write(piece)
        self._spill.flush()

    def _read_piece(self, place: tuple[int, int]) -> Records:
        data = bytearray(isal_zlib.decompress(os.pread(self._spill.fileno(), *place)))
        return _unplaced_last(find_records(np.frombuffer(data, np.uint8), self._contigs)[0])

    def _merge(self) -> Iterator[Records]:
        held: list[list[Records]] = [[] for _ in self._runs]
        while any(self._runs) or any(held):
            short = [at for at, run in enumerate(self._runs) if run and len(held[at]) < 2]
            pieces = self._workers.map(self._read_piece, [self._runs[at].popleft() for at in short])
            for at, piece in zip(short, pieces, strict=True):
                held[at].append(piece)
            # Nothing unread comes before the least of the last records held, with its run's number.
            unread = [(held[at][-1].locus[-1], at) for at, run in enumerate(self._runs) if run]
            locus, limiting_run = min(unread, default=(_LAST, len(held)))
            ready = []
            for at, parts in enumerate(held):
                side: Literal["left", "right"] = "left" if at > limiting_run else "right"
                cuts = [it.locus.searchsorted(locus, side) for it in parts]
                ready += [it.subset(slice(cut)) for it, cut in zip(parts, cuts, strict=True)]
                rest = (it.subset(slice(cut, None)) for it, cut in zip(parts, cuts, strict=True))
                held[at] = [it for it in rest if it.locus.size]
            yield from _in_order(ready, _LARGEST_PIECE)


def _in_order(parts: list[Records], piece_bytes: int) -> Iterator[Records]:
    """Yield the records in pieces. `parts` is emptied, to free its memory."""
    if not parts:
        return
    data, offsets = copy_records(parts)
    columns = map(np.concatenate, zip(*(part[2:] for part in parts), strict=True))
    joined = Records(data, offsets[:-1], *columns)
    parts.clear()
    order = np.argsort(joined.locus, kind="stable")
    piece = np.cumsum(joined.size[order]) // piece_bytes
    for rows in np.split(order, np.flatnonzero(np.diff(piece)) + 1) if order.size else ():
        yield joined.subset(rows)


def _unplaced_last(records: Records) -> Records:
    return records._replace(locus=np.where(records.locus == NOWHERE, _LAST, records.locus))


def _deflate(records: Records) -> bytes:
    return isal_zlib.compress(copy_records([records])[0].data, 1)


def _as_blocks(records: Records) -> tuple[int, bytes]:
    return records.locus.size, bgzf.compress(copy_records([records])[0].data[: -len(PADDING)])


def _joint_header(bams: Sequence[BamFile]) -> bytes:
    """The first file's header, with the read groups of all."""
    groups = [line for bam in bams for line in bam.header if line.startswith("@RG")]
    lines = dict.fromkeys([*bams[0].header, *groups])
    kinds = ("@SQ", "@RG", "@PG", "@CO")
    ordered = [line for kind in kinds for line in lines if line.startswith(kind)]
    contigs = zip(bams[0].contigs, bams[0].lengths, strict=True)
    return encode_header(["@HD\tVN:1.6\tSO:coordinate", *ordered], contigs)
