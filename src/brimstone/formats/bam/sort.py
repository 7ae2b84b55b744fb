"""Sorts a stream of records by position, in runs that are merged as they are read.

A run stays in memory while there is room. Otherwise it is spilled in compressed pieces, each a
region of the genome, so that a stream can start anywhere. Spilled runs outlive a killed process,
and a new sorter takes them up. Ties keep their order, so the result is the same however the stream
was cut into runs.
"""

import json
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.files import atomic_output
from brimstone.core.intrinsics import copy_bytes, prefetch
from brimstone.core.kernels import lean_kernel
from brimstone.core.workers import Workers
from brimstone.formats.bam.records import (
    LAST,
    NOWHERE,
    PADDING,
    Records,
    copy_into,
    find_records,
)
from brimstone.formats.bam.stream import LANDMARKS, Header

CHECKPOINT_SECONDS = 120  # No record stays in memory alone for longer.

# All in bytes.
_SHORTEST_RUN, _LONGEST_RUN = 16 << 20, 512 << 20
_PIECE_BYTES = 128 << 10
_ROUND_BYTES = 4 << 20  # that a merge takes in at a time, at least
_BATCH_BYTES = 2 << 20
_MEMORY_OF_RECORD = 24  # in a run, beside its own bytes

_RUNS_IN_MEMORY = 4
_RECORDS_AHEAD = 8
# Its first record's locus, its records' bytes, and its range: of a file's bytes, or of a `_Part`.
_PIECE = np.dtype([("locus", "i8"), ("size", "i8"), ("start", "i8"), ("end", "i8")])


class _Part(NamedTuple):
    """Records anywhere in a buffer, listed in order of locus."""

    data: UInt8s
    offset: Int64s
    size: Int64s
    locus: Int64s

    @classmethod
    def of(cls, records: Records) -> "_Part":
        locus = np.where(records.locus == NOWHERE, LAST, records.locus)
        return cls(records.data, records.offset, records.size, locus)

    def subset(self, which: np.ndarray | slice) -> "_Part":
        return _Part(self.data, *(column[which] for column in self[1:]))


class Run(NamedTuple):
    """Sorted records. One that is spilled pickles small."""

    pieces: NDArray[np.void]  # of _PIECE
    home: _Part | Path

    @property
    def memory(self) -> int:
        if isinstance(self.home, Path):
            return 0
        return int(self.pieces["size"].sum()) + _MEMORY_OF_RECORD * self.home.locus.size


@dataclass(frozen=True)
class SortedRuns:
    """Runs as one stream in order of position. Meets `SortedRecords`."""

    header: Header
    runs: tuple[Run, ...]

    @classmethod
    def of(cls, header: Header, runs: Sequence[Run]) -> "SortedRuns":
        rest = [line for line in header.lines if not line.startswith("@HD")]
        return cls(replace(header, lines=("@HD\tVN:1.6\tSO:coordinate", *rest)), tuple(runs))

    @property
    def size(self) -> int:
        """The bytes of all the records."""
        return sum(int(run.pieces["size"].sum()) for run in self.runs)

    @property
    def memory(self) -> int:
        return sum(run.memory for run in self.runs)

    def landmarks(self) -> Int64s:
        loci = self._pieces_in_order()[0]["locus"]
        return loci[loci != LAST][:: loci.size // LANDMARKS + 1]

    def records(self, workers: Workers, start: int = 0) -> Generator[Records, None, None]:
        with closing(self._merge(workers, start)) as rounds:
            for records in map(self._find, rounds):
                for first, after in _cuts(records.size, _BATCH_BYTES):
                    yield records.subset(slice(first, after))

    def within(self, memory: int, folder: Path, workers: Workers) -> "SortedRuns":
        """The same records in so few runs that a merge, which holds a piece of each, fits."""
        most = max(memory // (4 * _PIECE_BYTES), 2)
        if len(self.runs) <= most:
            return self
        longer = []
        for first in range(0, len(self.runs), most):
            some = replace(self, runs=self.runs[first : first + most])
            parts = map(_Part.of, some.records(workers))
            longer.append(_spill(parts, folder / f"merged-{len(self.runs)}-{first}", workers))
        return replace(self, runs=tuple(longer)).within(memory, folder, workers)

    def _pieces_in_order(self, start: int = 0) -> tuple[NDArray[np.void], Int64s]:
        """Those that may hold records from the start on, and the run of each."""
        firsts = (np.searchsorted(run.pieces["locus"], start) - 1 for run in self.runs)
        own = [run.pieces[max(at, 0) :] for run, at in zip(self.runs, firsts, strict=True)]
        pieces = np.concatenate([np.empty(0, _PIECE), *own])
        order = np.argsort(pieces["locus"], kind="stable")
        return pieces[order], np.repeat(np.arange(len(own)), [*map(len, own)])[order]

    def _merge(self, workers: Workers, start: int) -> Generator[UInt8s, None, None]:
        """Pieces are read in the order of their first records. So in each round, all that sorts
        before the next piece can go, and less than a piece of each run has to stay."""
        pieces, runs = self._pieces_in_order(start)
        wanted = zip((self.runs[run] for run in runs), pieces, strict=True)
        held: list[tuple[int, _Part]] = []
        with closing(workers.map(self._load, wanted)) as loaded:  # type: ignore[type-var]
            room = max(_ROUND_BYTES, len(self.runs) * _PIECE_BYTES)
            for first, after in _cuts(pieces["size"], room):
                held += zip(runs[first:after].tolist(), loaded, strict=False)
                held.sort(key=lambda it: it[0])
                is_last = after == len(pieces)
                locus, its_run = (LAST, LAST) if is_last else (pieces["locus"][after], runs[after])
                ready, waiting = [], []
                for run, part in held:
                    cut = part.locus.searchsorted(locus, "right" if run <= its_run else "left")
                    ready.append(part.subset(slice(part.locus.searchsorted(start), cut)))
                    if cut < part.locus.size:
                        waiting.append((run, part.subset(slice(cut, None))))
                held = waiting
                yield _join(ready)

    def _load(self, wanted: tuple[Run, np.void]) -> _Part:
        (_, home), (_, size, start, end) = wanted[0], wanted[1].item()
        if not isinstance(home, Path):
            return home.subset(slice(start, end))
        with home.open("rb") as file:
            file.seek(start)
            packed = file.read(end - start)
        try:
            data = igzip_lib.decompress(packed, igzip_lib.DECOMP_GZIP, bufsize=size + 64)
        except igzip_lib.IsalError as error:  # type: ignore[misc]
            cause = "this file of sorted reads is damaged"
            raise InputError(home, cause, "Delete it, and run the same command again.") from error
        return _Part.of(self._find(np.frombuffer(bytearray(data), np.uint8)))

    def _find(self, data: UInt8s) -> Records:
        return find_records(data, len(self.header.contigs))[0]


class Sorter:
    """Takes records into runs, in about so many bytes of memory, and spills them into a folder.

    With each batch its giver may note a `mark`, as JSON: how far it has come. A sorter on the
    folder of a killed one starts from the last `mark` up to which all records were spilled.
    """

    def __init__(self, folder: Path, memory: int, workers: Workers) -> None:
        self._folder, self._workers = folder, workers
        self._run_bytes = min(max(memory // _RUNS_IN_MEMORY, _SHORTEST_RUN), _LONGEST_RUN)
        self._memory = max(memory, self._run_bytes)
        self.runs, self._marks = _spilled_runs(folder)
        self.mark: Any = self._marks[-1] if self.runs else None
        self._spilled, self._checkpoint = len(self.runs), time.monotonic() + CHECKPOINT_SECONDS
        self._parts: list[_Part] = []
        self._data, self._filled, self._records = np.empty(0, np.uint8), 0, 0

    def add(self, records: Records, mark: Any = None) -> None:
        size = int(records.size.sum())
        if self._filled + size > self._data.size:
            self._end_run()
            self._data = np.empty(max(self._run_bytes, size), np.uint8)  # Unused pages are free.
        filling = self._filled + size + _MEMORY_OF_RECORD * (self._records + records.size.size)
        while self._spilled < len(self.runs) and filling + self._held() > self._memory:
            self._spill_oldest()
        offset = self._filled + np.cumsum(records.size) - records.size
        self._filled = copy_into(records, self._data, self._filled)
        self._parts.append(_Part.of(records._replace(data=self._data, offset=offset)))
        self._records += offset.size
        self.mark = mark
        if time.monotonic() > self._checkpoint:
            self.spill_all()

    def finish(self) -> list[Run]:
        """Where most is on disk the rest follows, to leave the memory to the next stage."""
        self._end_run()
        if 2 * self._spilled > len(self.runs):
            self.spill_all()
        return self.runs

    def spill_all(self) -> None:
        self._end_run()
        while self._spilled < len(self.runs):
            self._spill_oldest()
        self._checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    def _held(self) -> int:
        return sum(run.memory for run in self.runs[self._spilled :])

    def _end_run(self) -> None:
        if self._parts:
            columns = zip(*(part[1:] for part in self._parts), strict=True)
            part = _Part(self._data, *map(np.concatenate, columns))
            self._parts, self._data, self._filled, self._records = [], np.empty(0, np.uint8), 0, 0
            part = part.subset(np.argsort(part.locus, kind="stable"))
            cuts = _cuts(part.size, _PIECE_BYTES)
            pieces = [(part.locus[at], part.size[at:end].sum(), at, end) for at, end in cuts]
            self.runs.append(Run(np.array(pieces, _PIECE), part))
            self._marks.append(self.mark)

    def _spill_oldest(self) -> None:
        number, part = self._spilled, self.runs[self._spilled].home
        assert not isinstance(part, Path)
        path = _run_path(self._folder, number)
        self.runs[number] = run = _spill(iter([part]), path, self._workers)
        with atomic_output(path.with_suffix(".json")) as table:
            table.write_text(json.dumps([run.pieces.tolist(), self._marks[number]]))
        self._spilled += 1


def sort_records(
    header: Header, stream: Iterable[Records], folder: Path, workers: Workers, memory: int
) -> SortedRuns:
    """Sort in about so much memory. The folder must be new, and outlive the result."""
    sorter = Sorter(folder, memory, workers)
    for records in stream:
        sorter.add(records)
    return SortedRuns.of(header, sorter.finish()).within(memory, folder, workers)


def _run_path(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.records"


def _spilled_runs(folder: Path) -> tuple[list[Run], list[Any]]:
    """The first runs in a folder, so far as they are whole, and their marks. Later ones go."""
    runs, marks = [], []
    with suppress(OSError, ValueError):
        for path in (_run_path(folder, number) for number in count()):
            pieces, mark = json.loads(path.with_suffix(".json").read_text())
            if path.stat().st_size != (pieces[-1][-1] if pieces else 0):
                break
            runs.append(Run(np.array([*map(tuple, pieces)], _PIECE), path))
            marks.append(mark)
    for table in folder.glob("*.json"):
        if table.stem >= _run_path(folder, len(runs)).stem:
            table.unlink()
    return runs, marks


def _spill(parts: Iterator[_Part], path: Path, workers: Workers) -> Run:
    def deflate(piece: _Part) -> tuple[int, int, bytes]:
        packed = igzip_lib.compress(_join([piece]).data, 1, igzip_lib.COMP_GZIP)
        return piece.locus[0], piece.size.sum(), packed

    cut = (part.subset(slice(*it)) for part in parts for it in _cuts(part.size, _PIECE_BYTES))
    pieces = []
    with atomic_output(path) as unfinished, unfinished.open("wb") as file:
        for locus, size, packed in workers.map(deflate, cut):
            pieces.append((locus, size, file.tell(), file.tell() + len(packed)))
            file.write(packed)
    return Run(np.array(pieces, _PIECE), path)


def _cuts(sizes: Int64s, most: int) -> Iterator[tuple[int, int]]:
    """Ranges of items, whose sizes add up to about `most` in each."""
    starts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // most, prepend=-1))
    return pairwise([*starts.tolist(), sizes.size])


def _join(parts: list[_Part]) -> UInt8s:
    """The records end to end in order of locus, in a padded buffer. Ties go by their parts."""
    order = np.argsort(np.concatenate([part.locus for part in parts]), kind="stable")
    sizes = np.concatenate([part.size for part in parts])[order]
    targets = np.empty_like(order)
    targets[order] = np.cumsum(sizes) - sizes
    data = np.empty(sizes.sum() + len(PADDING), np.uint8)
    data[-len(PADDING) :] = first = 0
    for part in parts:
        _scatter(part.data, part.offset, part.size, data, targets[first:])
        first += part.size.size
    return data


@lean_kernel
def _scatter(source: UInt8s, offset: Int64s, size: Int64s, data: UInt8s, targets: Int64s) -> None:
    for index in range(len(offset)):
        coming = min(index + _RECORDS_AHEAD, len(offset) - 1)
        for line in range(offset[coming], offset[coming] + size[coming] + 63, 64):
            prefetch(source, line)
        copy_bytes(source, offset[index], offset[index] + size[index], data, targets[index])
