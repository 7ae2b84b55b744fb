"""Splits lanes into chunk files, so that the machines of a cluster can align them side by side."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from brimstone.align.plan import Lane, lane_files
from brimstone.core.files import atomic_output
from brimstone.core.workers import Workers
from brimstone.reads import bgzf
from brimstone.reads.lanes import RECORDS_PER_SLICE, Slice, read_slices


class Chunk(NamedTuple):
    """Consecutive records of one lane."""

    lane: int
    files: tuple[Path, ...]
    first_record: int = 0  # lets an error name its place in the lane's own files


def whole_lanes(lanes: Sequence[Lane]) -> list[Chunk]:
    """Each lane as one chunk, read where it lies."""
    return [Chunk(number, lane_files(lane)) for number, lane in enumerate(lanes)]


def split_lanes(
    lanes: Sequence[Lane], folder: Path, fragments: int, threads: int | None = None
) -> Iterator[Chunk]:
    """Write chunks of about so many fragments, and yield each as soon as it is whole."""
    workers = Workers.local(threads)
    size = max(fragments // RECORDS_PER_SLICE, 1) * RECORDS_PER_SLICE
    for lane, files, _ in whole_lanes(lanes):
        with closing(read_slices(files, workers.count)) as slices:
            compressed = workers.map(_compress, slices)
            for number, pieces in groupby(compressed, lambda piece: piece.first_record // size):
                names = (f"{lane}-{number}_{mate + 1}.fq.gz" for mate in range(len(files)))
                chunk = Chunk(lane, tuple(folder / name for name in names), number * size)
                _write_chunk(chunk, pieces)
                yield chunk


def _compress(piece: Slice) -> Slice:
    return piece._replace(texts=tuple(map(bgzf.compress, piece.texts)))


def _write_chunk(chunk: Chunk, pieces: Iterable[Slice]) -> None:
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic_output(path)) for path in chunk.files]
        streams = [stack.enter_context(path.open("wb")) for path in paths]
        for piece in pieces:
            for stream, text in zip(streams, piece.texts, strict=True):
                stream.write(text)
        for stream in streams:
            stream.write(bgzf.END_OF_FILE)
