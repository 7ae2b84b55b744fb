"""A lane's files, cut into slices of whole records that threads can parse independently.

Inflating and cutting are the only steps that can't be shared out, so nothing else is done here.
"""

import codecs
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from itertools import takewhile, zip_longest
from pathlib import Path
from queue import Queue
from threading import Event, Thread
from typing import IO, NamedTuple

import numpy as np

from brimstone.core.errors import InputError
from brimstone.core.files import open_input
from brimstone.reads.batch import LONGEST_READ

RECORDS_PER_SLICE = 4096  # even, so that interleaved mates stay together
LINES_PER_RECORD = 4
NEWLINE = ord("\n")

_LINES_PER_SLICE = LINES_PER_RECORD * RECORDS_PER_SLICE
_MOST_SLICE_BYTES = 2 * LONGEST_READ * _LINES_PER_SLICE
_PIECE_BYTES = 1 << 17
_THREADS_TO_READ_AHEAD = 4
_SLICES_AHEAD = 2


class Slice(NamedTuple):
    """The text of the same records from each of a lane's files."""

    texts: tuple[bytes, ...]
    first_record: int  # how many records of each file came before
    file_bytes: int = 0  # how much of the files it took, as they lie on disk


_Texts = Generator[tuple[bytes, int], None, None]


def read_slices(
    files: tuple[Path, ...], threads: int = 1, first_record: int = 0
) -> Generator[Slice, None, None]:
    """Cut a lane's files into at least one slice."""
    # A program that writes to two pipes in turn stalls unless both are read at once.
    two_pipes = sum(not path.is_file() for path in files) > 1
    manage: Callable[[_Texts], AbstractContextManager[Iterator[tuple[bytes, int]]]]
    manage = _read_ahead if threads >= _THREADS_TO_READ_AHEAD or two_pipes else closing
    with ExitStack() as stack:
        cuts = [stack.enter_context(manage(_cut(path))) for path in files]
        for number, together in enumerate(zip_longest(*cuts, fillvalue=(b"", 0))):
            texts, sizes = zip(*together, strict=True)
            yield Slice(texts, first_record + number * RECORDS_PER_SLICE, sum(sizes))


@contextmanager
def _read_ahead(cut: _Texts) -> Iterator[Iterator[tuple[bytes, int]]]:
    """Run `cut` in a thread of its own. That is a daemon, since a pipe can block it for good."""
    ready: Queue[tuple[bytes, int] | Exception | None] = Queue(_SLICES_AHEAD)
    abandoned = Event()

    def fill() -> None:
        try:
            with closing(cut):
                for text in takewhile(lambda _: not abandoned.is_set(), cut):
                    ready.put(text)
            ready.put(None)
        except Exception as error:
            ready.put(error)

    def drain() -> Iterator[tuple[bytes, int]]:
        while text := ready.get():
            if isinstance(text, Exception):
                raise text
            yield text

    Thread(target=fill, daemon=True).start()
    try:
        yield drain()
    finally:
        abandoned.set()
        while not ready.empty():
            ready.get()


def _cut(path: Path) -> _Texts:
    with open_input(path) as stream:
        rest, before = stream.read(_PIECE_BYTES).removeprefix(codecs.BOM_UTF8), 0
        on_disk = path.is_file()
        while True:
            text, rest = _take_slice(path, stream, rest)
            position = os.lseek(stream.fileno(), 0, os.SEEK_CUR) if on_disk else 0
            yield text, position - before
            before = position
            if not rest:
                return


def _take_slice(path: Path, stream: IO[bytes], piece: bytes) -> tuple[bytes, bytes]:
    """A slice's text, which starts with `piece`, and what was read beyond it."""
    pieces: list[bytes] = []
    missing = _LINES_PER_SLICE
    while piece:
        is_newline = np.frombuffer(piece, np.uint8) == NEWLINE
        lines = int(np.count_nonzero(is_newline))
        if lines >= missing:
            end = np.flatnonzero(is_newline)[missing - 1] + 1
            pieces.append(piece[:end])
            rest = piece[end:]
            if not rest.strip():
                rest += stream.read(_PIECE_BYTES)
            if rest.strip():
                return b"".join(pieces), rest
            break
        pieces.append(piece)
        missing -= lines
        if len(pieces) * _PIECE_BYTES > _MOST_SLICE_BYTES:
            raise InputError(
                path,
                f"its lines are far longer than the limit of {LONGEST_READ:,} bases a read",
                "Give a FASTQ file of short reads.",
            )
        piece = stream.read(_PIECE_BYTES)
    if stream.read(1):
        raise InputError(path, "a long stretch of it is blank", "Copy or make the file again.")
    return _end_of_file(b"".join(pieces)), b""


def _end_of_file(text: bytes) -> bytes:
    """Drop blank lines at the end, and end the last record, which may be an empty read's."""
    if not text or text.isspace():
        return b""
    text += b"\n"
    text = text[: text.index(b"\n", len(text.rstrip())) + 1]
    return text + b"\n" * (-text.count(b"\n") % LINES_PER_RECORD)
