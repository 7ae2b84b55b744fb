"""A lane's files, cut into slices of whole records that threads can parse independently.

Inflating and cutting are the only steps that can't be shared out, so nothing else is done here.
"""

import codecs
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import zip_longest
from pathlib import Path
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


class Slice(NamedTuple):
    """The text of the same records from each of a lane's files."""

    texts: tuple[bytes, ...]
    first_record: int  # how many records of each file came before


def read_slices(files: tuple[Path, ...], threads: int = 1) -> Generator[Slice, None, None]:
    """Cut one file, or two mate files, into slices. With threads to spare, both inflate at once."""
    with ExitStack() as stack:
        texts: list[Iterator[bytes]] = [stack.enter_context(closing(_cut(it))) for it in files]
        if threads > 2:
            texts = [stack.enter_context(closing(_read_ahead(text))) for text in texts]
        for number, together in enumerate(zip_longest(*texts, fillvalue=b"")):
            yield Slice(together, number * RECORDS_PER_SLICE)


def _read_ahead(texts: Iterator[bytes]) -> Generator[bytes, None, None]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, texts, b"")
        while text := coming.result():
            coming = reader.submit(next, texts, b"")
            yield text


def _cut(path: Path) -> Generator[bytes, None, None]:
    with open_input(path) as stream:
        rest = stream.read(_PIECE_BYTES).removeprefix(codecs.BOM_UTF8)
        if not rest.strip():
            raise InputError(path, "it holds no reads", "Check the step that made the file.")
        while rest:
            text, rest = _take_slice(path, stream, rest)
            yield text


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
    text = text.rstrip(b"\r\n") + b"\n"
    return text + b"\n" * (-text.count(b"\n") % LINES_PER_RECORD)
