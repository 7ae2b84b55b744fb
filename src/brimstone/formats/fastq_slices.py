"""A lane's files, cut into slices of whole records that threads can parse independently.

Inflating and cutting are the only steps that can't be shared out, so nothing else is done here.
With many threads, each of the two gets a thread of its own for each file.
"""

import codecs
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from itertools import takewhile, zip_longest
from pathlib import Path
from queue import Queue
from threading import Event, Thread
from typing import NamedTuple

import numpy as np

from brimstone.core.errors import InputError
from brimstone.core.files import open_input
from brimstone.core.truncation import check_bgzip_end
from brimstone.formats.read_batch import LONGEST_READ

RECORDS_PER_SLICE = 4096  # even, so that interleaved mates stay together
LINES_PER_RECORD = 4
NEWLINE = ord("\n")

_LINES_PER_SLICE = LINES_PER_RECORD * RECORDS_PER_SLICE
_MOST_SLICE_BYTES = LONGEST_READ * _LINES_PER_SLICE
_PIECE_BYTES = 1 << 18
_THREADS_TO_READ_AHEAD = 4
_TEXTS_AHEAD = 3
# Illumina's bcl2fastq writes bgzip's blocks, but never the mark that ends them.
_BCL2FASTQ_HEADER = re.compile(rb"@([^\s:]*:){6}\S+ \d:[YN]:")

_Text = tuple[bytes, int]  # and how many of the file's bytes on disk it stands for
_Texts = Generator[_Text, None, None]
_Runner = Callable[[_Texts], AbstractContextManager[Iterator[_Text]]]


class Slice(NamedTuple):
    """The text of the same records from each of a lane's files."""

    texts: tuple[bytes, ...]
    first_record: int  # how many records of each file came before
    file_bytes: int = 0  # how much of the files it took, as they lie on disk


def read_slices(
    files: tuple[Path, ...], threads: int = 1, first_record: int = 0
) -> Generator[Slice, None, None]:
    """Cut a lane's files into at least one slice."""
    # A program that writes to two pipes in turn stalls unless both are read at once.
    two_pipes = sum(not path.is_file() for path in files) > 1
    run: _Runner = _in_own_thread if threads >= _THREADS_TO_READ_AHEAD or two_pipes else closing
    with ExitStack() as stack:
        cuts = [stack.enter_context(run(_cut(path, run))) for path in files]
        for number, together in enumerate(zip_longest(*cuts, fillvalue=(b"", 0))):
            texts, sizes = zip(*together, strict=True)
            yield Slice(texts, first_record + number * RECORDS_PER_SLICE, sum(sizes))


def inflate(path: Path) -> _Texts:
    """A file's content, in pieces."""
    with open_input(path) as stream:
        on_disk, before = path.is_file(), 0
        piece = stream.read(_PIECE_BYTES).removeprefix(codecs.BOM_UTF8)
        if not _BCL2FASTQ_HEADER.match(piece):
            check_bgzip_end(path)
        while piece:
            position = os.lseek(stream.fileno(), 0, os.SEEK_CUR) if on_disk else 0
            yield piece, position - before
            piece, before = stream.read(_PIECE_BYTES), position


def _cut(path: Path, run: _Runner) -> _Texts:
    held: list[bytes] = []
    blank, missing, size = b"", _LINES_PER_SLICE, 0
    with run(inflate(path)) as pieces:
        for piece, file_bytes in pieces:
            # Blank lines wait for what follows them, since at the end of a file they don't count.
            piece, size, start = blank + piece, size + file_bytes, 0
            content = piece.rstrip()
            blank = piece[len(content) :]
            is_newline = np.frombuffer(content, np.uint8) == NEWLINE
            if (lines := int(np.count_nonzero(is_newline))) >= missing:
                for end in np.flatnonzero(is_newline)[missing - 1 :: _LINES_PER_SLICE] + 1:
                    yield b"".join([*held, content[start:end]]), size
                    held, size, start = [], 0, end
            held.append(content[start:])
            missing = (missing - lines - 1) % _LINES_PER_SLICE + 1
            if len(held) * _PIECE_BYTES > _MOST_SLICE_BYTES:
                raise InputError(
                    path,
                    f"its lines are far longer than the limit of {LONGEST_READ:,} bases a read",
                    "Give a FASTQ file of short reads.",
                )
    if text := b"".join(held):
        # The last record may be cut short, or an empty read's: the parser can tell.
        text += blank.partition(b"\n")[0] + b"\n" * ((missing - 1) % LINES_PER_RECORD + 1)
    yield text, size


@contextmanager
def _in_own_thread(texts: _Texts) -> Iterator[Iterator[_Text]]:
    """Make the texts ahead of their use. The thread is a daemon, since a pipe can block it."""
    ready: Queue[_Text | Exception | None] = Queue(_TEXTS_AHEAD)
    abandoned = Event()

    def fill() -> None:
        try:
            with closing(texts):
                for text in takewhile(lambda _: not abandoned.is_set(), texts):
                    ready.put(text)
            ready.put(None)
        except Exception as error:
            ready.put(error)

    def drain() -> Iterator[_Text]:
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
