"""Reads SOLiD colour reads: csfasta with its qual file, and both kinds of colour FASTQ.

In a batch, a read is its primer's base code and then its colours (0 to 3, or N for no call).
The primer has a quality of 0.
"""

import codecs
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.files import open_input
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.truncation import check_bgzip_end
from brimstone.formats.fastq import LONGEST_NAME, empty_batch, find_lines, name_length
from brimstone.formats.fastq_slices import LINES_PER_RECORD, RECORDS_PER_SLICE, Slice, read_slices
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import CODES, NOT_A_BASE, N

COLOUR_LETTERS = np.frombuffer(b"0123.", np.uint8)
HIGHEST_QUALITY = 93

_FIRST_READ = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:#.*)?\r?\n)*"
    rb"(?:[>@].*\n[ACGT]\.+\r?\n(?:\+.*\n.*\n)?)*+"  # Reads with no call could be of either kind.
    rb"([>@]).*\n[ACGT]\.*[0-3][0-3.]*\r?$",
    re.M,
)
_COMMENT = re.compile(rb"\n#.*")
_SNIFFED_BYTES = 1 << 20
_LONGEST_LINE = 4 * LONGEST_READ + 2  # qualities of up to two digits and a sign, with spaces
_COMPRESSED = ("", ".gz", ".bz2", ".xz", ".zst")
_QUAL_SUFFIXES = (".qual", "_QV.qual", ".QV.qual", ".qualsolid")

_COLOUR_CODES = np.full(256, NOT_A_BASE, np.uint8)
_COLOUR_CODES[COLOUR_LETTERS] = range(N + 1)
_AT, _GREATER, _PLUS, _MINUS, _SPACE, _TAB, _TILDE, _ZERO, _ONE, _NINE = b"@>+- \t~019"

_FINE, _BAD_NAME, _TOO_LONG, _BAD_COLOUR, _NO_PLUS, _STRANGER, _BAD_QUALITY, _UNEVEN = range(8)
# Each fault is in the lane's first file, or in its last.
_FAULTS = {
    _BAD_NAME: (0, f"the read's name is missing, or is not 1 to {LONGEST_NAME} ASCII characters"),
    _TOO_LONG: (0, f"the read is past the limit of {LONGEST_READ - 1:,} colours"),
    _BAD_COLOUR: (0, "this is not a primer base and colours"),
    _NO_PLUS: (0, "the third line must start with '+'"),
    _STRANGER: (-1, "the read of this number in the csfasta file has another name, or none"),
    _BAD_QUALITY: (-1, "these are not qualities"),
    _UNEVEN: (-1, "the numbers of colours and qualities differ"),
}


def colour_files(files: tuple[Path, ...]) -> tuple[Path, ...] | None:
    """A colour FASTQ, or a csfasta and its qual file; None if the lane doesn't hold colours."""
    if not files[0].is_file():
        return None  # A pipe can't be read twice.
    with open_input(files[0]) as stream:
        first = _FIRST_READ.match(stream.read(_SNIFFED_BYTES))
    if first is None:
        return None
    if first[1] == b">":
        return files if len(files) == 2 else (files[0], _qual_beside(files[0]))
    if len(files) == 2:
        raise InputError(files[1], "colour reads can't be aligned in pairs", "Give one file a run.")
    return files


def _qual_beside(csfasta: Path) -> Path:
    stem = re.sub(r"(\.(csfasta|csfa|fasta|fa))?(\.(gz|bz2|xz|zst))?$", "", csfasta.name)
    names = (f"{stem}{suffix}{packed}" for suffix in _QUAL_SUFFIXES for packed in _COMPRESSED)
    for path in filter(Path.exists, map(csfasta.with_name, names)):
        return path
    raise InputError(
        csfasta,
        f"its qualities are missing: there is no {stem}.qual or {stem}_QV.qual beside it",
        "Give the qual file as the second file of reads.",
    )


def read_colour_slices(files: tuple[Path, ...]) -> Generator[Slice, None, None]:
    """Slices of four-line records. A csfasta's two lines are followed by the qual file's two."""
    if len(files) == 1:
        yield from read_slices(files)
        return
    for path in files:
        check_bgzip_end(path)
    with open_input(files[0]) as colours, open_input(files[1]) as qualities:
        reads, scores = _lines(colours), _lines(qualities)
        lines = chain.from_iterable(zip_longest(reads, reads, scores, scores, fillvalue=b""))
        first_record = 0
        while piece := list(islice(lines, LINES_PER_RECORD * RECORDS_PER_SLICE)):
            yield Slice((b"\n".join(piece) + b"\n",), first_record)
            first_record += RECORDS_PER_SLICE


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Without blank lines and comments, which files that were joined have in their middle too."""
    first = stream.readline(_SNIFFED_BYTES).removeprefix(codecs.BOM_UTF8)
    pieces = iter(lambda: stream.read(_SNIFFED_BYTES) + stream.readline(_LONGEST_LINE), b"")
    texts = (_COMMENT.sub(b"", b"\n" + piece) for piece in chain([first], pieces))
    return filter(None, chain.from_iterable(map(bytes.splitlines, texts)))


@dataclass(frozen=True)
class ColourLayout:
    """Parses the slices of a lane of colour reads, checking every record."""

    files: tuple[Path, ...]
    mates = 1

    def parse(self, piece: Slice) -> ReadBatch:
        text = np.frombuffer(piece.texts[0], np.uint8)
        lines = find_lines(text)
        batch = empty_batch(lines, np.arange(len(lines))[:, None])
        fault, record = _parse(text, lines, len(self.files) == 1, batch)
        if fault != _FINE:
            file, cause = _FAULTS[fault]
            remedy = "Check that the files are whole and belong together."
            place = f"record {piece.first_record + record + 1}"
            raise InputError(self.files[file], cause, remedy, place=place)
        return batch._replace(names=batch.names[: batch.name_offsets[-1]])


@lean_kernel
def _parse(text: UInt8s, lines: Int64s, is_fastq: bool, batch: ReadBatch) -> tuple[int, int]:
    """Fill the batch, whose `offsets` are set. Returns the first fault and its record."""
    for record in range(len(lines)):
        edges, start, end = lines[record], batch.offsets[record], batch.offsets[record + 1]
        header, letters = text[edges[0, 0] : edges[0, 1]], text[edges[1, 0] : edges[1, 1]]
        third, scores = text[edges[2, 0] : edges[2, 1]], text[edges[3, 0] : edges[3, 1]]
        name = header[1 : _name_end(header, _AT if is_fastq else _GREATER)]
        fault = _parse_colours(letters, batch.bases[start:end]) if len(name) else _BAD_NAME
        if fault != _FINE:
            return fault, record
        batch.qualities[start] = 0
        qualities = batch.qualities[start + 1 : end]
        if is_fastq:
            fault = _parse_marks(scores, qualities) if text[edges[2, 0]] == _PLUS else _NO_PLUS
        else:
            same = _equal(name, third[1 : _name_end(third, _GREATER)])
            fault = _parse_numbers(scores, qualities) if same else _STRANGER
        if fault != _FINE:
            return fault, record
        kept = batch.names[batch.name_offsets[record] :]
        for i in range(len(name)):
            kept[i] = name[i]
        batch.name_offsets[record + 1] = batch.name_offsets[record] + len(name)
    return _FINE, 0


@inner_kernel
def _name_end(header: UInt8s, mark: int) -> int:
    """0 unless the header starts with the mark."""
    return 1 + name_length(header[1:]) if len(header) and header[0] == mark else 0


@inner_kernel
def _equal(one: UInt8s, other: UInt8s) -> bool:
    equal = len(one) == len(other)
    for i in range(len(one) if equal else 0):
        equal &= one[i] == other[i]
    return equal


@inner_kernel
def _parse_colours(letters: UInt8s, codes: UInt8s) -> int:
    if len(letters) > LONGEST_READ:
        return _TOO_LONG
    if len(letters) < 2 or CODES[letters[0]] >= N:
        return _BAD_COLOUR
    codes[0] = highest = CODES[letters[0]]
    for i in range(1, len(letters)):
        codes[i] = _COLOUR_CODES[letters[i]]
        highest = max(highest, codes[i])
    return _FINE if highest <= N else _BAD_COLOUR


@inner_kernel
def _parse_marks(marks: UInt8s, qualities: UInt8s) -> int:
    """Phred+33, where a space stands for -1. The SRA adds a quality for the primer."""
    for_primer = len(marks) - len(qualities)
    if for_primer not in (0, 1):
        return _UNEVEN
    for i in range(len(qualities)):
        mark = marks[for_primer + i]
        if not _SPACE <= mark <= _TILDE:
            return _BAD_QUALITY
        qualities[i] = max(mark - 33, 0)
    return _FINE


@inner_kernel
def _parse_numbers(line: UInt8s, qualities: UInt8s) -> int:
    """Words between spaces or tabs, each of which is -1 or has one or two digits."""
    count = start = 0
    for end in range(len(line) + 1):
        if end < len(line) and line[end] not in (_SPACE, _TAB):
            continue
        if end > start:
            tens, units = line[start] if end - start > 1 else _ZERO, line[end - 1]
            is_number = _ZERO <= tens <= _NINE and _ZERO <= units <= _NINE
            if end - start > 2 or not (is_number or (tens == _MINUS and units == _ONE)):
                return _BAD_QUALITY
            if count == len(qualities):
                return _UNEVEN
            qualities[count] = min(10 * (tens - _ZERO) + units - _ZERO, HIGHEST_QUALITY) * is_number
            count += 1
        start = end + 1
    return _FINE if count == len(qualities) else _UNEVEN
