"""Splits lanes into chunk files, so that the machines of a cluster can align them side by side."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from brimstone.core import bgzf
from brimstone.core.files import atomic_output
from brimstone.core.workers import Workers
from brimstone.formats.colour import colour_files, read_colour_slices
from brimstone.formats.fastq_slices import RECORDS_PER_SLICE, Slice, read_slices

Lane = tuple[Path, Path | None]  # read 1's file, and read 2's if there is one


class Chunk(NamedTuple):
    """Consecutive records of one lane."""

    lane: int
    files: tuple[Path, ...]
    first_record: int | None = None  # in the lane's own files; None if `files` are those

    def slices(self, threads: int) -> Generator[Slice, None, None]:
        if self.first_record is None and (colours := colour_files(self.files)):
            return read_colour_slices(colours)
        return read_slices(self.files, threads, self.first_record or 0)


def whole_lanes(lanes: Sequence[Lane]) -> list[Chunk]:
    """Each lane as one chunk, read where it lies."""
    return [Chunk(number, tuple(filter(None, lane))) for number, lane in enumerate(lanes)]


def file_bytes(chunks: Sequence[Chunk]) -> int | None:
    """Their size on disk, unless some come through a pipe."""
    files = [path for chunk in chunks for path in chunk.files]
    return sum(it.stat().st_size for it in files) if all(it.is_file() for it in files) else None


def split_lanes(
    lanes: Sequence[Lane], folder: Path, fragments: int, threads: int | None = None
) -> Iterator[Chunk]:
    """Write chunks of about so many fragments, and yield each as soon as it is whole."""
    workers = Workers.local(threads)
    size = max(fragments // RECORDS_PER_SLICE, 1) * RECORDS_PER_SLICE
    for whole in whole_lanes(lanes):
        with closing(whole.slices(workers.count)) as slices:
            compressed = workers.map(_compress, slices)
            for number, pieces in groupby(compressed, lambda piece: piece.first_record // size):
                files = _write_chunk(folder / f"{whole.lane}-{number}", pieces)
                yield Chunk(whole.lane, files, number * size)


def _compress(piece: Slice) -> Slice:
    return piece._replace(texts=tuple(map(bgzf.compress, piece.texts)))


def _write_chunk(stem: Path, pieces: Iterator[Slice]) -> tuple[Path, ...]:
    first = next(pieces)
    files = tuple(Path(f"{stem}_{mate + 1}.fq.gz") for mate in range(len(first.texts)))
    with ExitStack() as stack:
        streams = [
            stack.enter_context(stack.enter_context(atomic_output(it)).open("wb")) for it in files
        ]
        for piece in chain([first], pieces):
            for stream, text in zip(streams, piece.texts, strict=True):
                stream.write(text)
        for stream in streams:
            stream.write(bgzf.END_OF_FILE)
    return files
