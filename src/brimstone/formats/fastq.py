"""Parses slices of FASTQ text into batches of reads, checking every record and every pair."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.intrinsics import popcount, trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES, bytes_equal
from brimstone.formats.fastq_slices import LINES_PER_RECORD, NEWLINE, Slice, read_slices
from brimstone.formats.read_batch import LONGEST_READ, ReadBatch
from brimstone.genome.bases import CODES, N

LONGEST_NAME = 254  # BAM's limit

_AT, _PLUS, _RETURN, _SPACE, _TILDE = b"@+\r ~"
_SLASH, _DOT, _UNDERSCORE, _COLON, _R, _ONE, _TWO, _THREE = b"/._:R123"
_HEADER, _BASES, _SEPARATOR, _QUALITIES = range(LINES_PER_RECORD)
# Solexa's scale, which goes with an offset of 64, reaches down to -5.
_LOWEST_AT_64 = 64 - 5
# No instrument that adds 33 gives a quality above 50, and every run has some above 19.
_HIGHEST_AT_33 = 33 + 50

_A, _C, _G, _T = b"ACGT"
_FINE, _NO_AT, _NO_PLUS, _TOO_LONG, _UNEVEN = range(5)
_BAD_NAME, _BAD_BASE, _BAD_QUALITY, _STRANGERS = range(5, 9)
_MAKE_AGAIN = "The file may be cut short or damaged: copy or make it again."
_FAULTS = {
    _NO_AT: (_HEADER, "a FASTQ record must start with '@'", "Give FASTQ, with four lines a read."),
    _NO_PLUS: (
        _SEPARATOR,
        "the third line of a FASTQ record must start with '+'",
        "Give FASTQ with four lines a read. If it is that, the file may be cut short.",
    ),
    _TOO_LONG: (
        _BASES,
        f"the read is longer than the limit of {LONGEST_READ:,} bases",
        "Long reads need another aligner.",
    ),
    _UNEVEN: (_QUALITIES, "the numbers of bases and of qualities differ", _MAKE_AGAIN),
    _BAD_NAME: (
        _HEADER,
        f"a read's name must be 1 to {LONGEST_NAME} printable ASCII characters",
        "Rename the reads.",
    ),
    _BAD_BASE: (
        _BASES,
        "the read has a character that is not a base",
        "Check that the file is whole. Colour reads can't come through a pipe.",
    ),
    _BAD_QUALITY: (
        _QUALITIES,
        "a quality is out of range",
        "If the file is whole, give its encoding with --quality-offset.",
    ),
}
_OTHER_FORMATS = {b">": "FASTA", b"BAM\1": "BAM", b"CRAM": "CRAM", b"@HD\t": "SAM", b"@SQ\t": "SAM"}


@dataclass(frozen=True)
class FastqLayout:
    """How a lane's files hold its reads."""

    files: tuple[Path, ...]
    quality_offset: int = 33
    interleaved: bool = False

    @property
    def mates(self) -> int:
        return 2 if self.interleaved else len(self.files)

    def describe(self) -> str:
        kind = "interleaved pairs" if self.interleaved else ("single", "paired")[self.mates - 1]
        return f"Reads: {kind}, with Phred+{self.quality_offset} qualities."

    def parse(self, piece: Slice) -> ReadBatch:
        text = np.frombuffer(b"".join(piece.texts), np.uint8)
        lines = find_lines(text)
        records = self._records_by_mate(piece, lines)
        batch = empty_batch(lines, records)
        fault, record = _parse(text, lines, records, self.quality_offset, batch)
        if fault != _FINE:
            raise self._error(piece, fault, record)
        if records.size != len(lines):
            raise self._unpaired_error(piece)
        return batch._replace(names=batch.names[: batch.name_offsets[-1]])

    def headers(self, piece: Slice) -> tuple[UInt8s, Int64s]:
        """A slice's text, and where each read's header starts and ends in it, after its `@`."""
        text = np.frombuffer(b"".join(piece.texts), np.uint8)
        lines = find_lines(text)
        return text, lines[self._records_by_mate(piece, lines).ravel(), _HEADER] + [1, 0]

    def _records_by_mate(self, piece: Slice, lines: Int64s) -> Int64s:
        """For each fragment and mate, the number of its record in the joined texts."""
        if len(self.files) == 1:
            return np.arange(len(lines) - len(lines) % self.mates).reshape(-1, self.mates)
        in_first = int(np.searchsorted(lines[:, _HEADER, 0], len(piece.texts[0])))
        return np.arange(min(in_first, len(lines) - in_first))[:, None] + np.arange(2) * in_first

    def _error(self, piece: Slice, fault: int, record: int) -> InputError:
        in_first = piece.texts[0].count(b"\n") // LINES_PER_RECORD
        file, record = (0, record) if record < in_first else (1, record - in_first)
        if fault == _STRANGERS:
            return self._strangers_error(piece, record)
        line, cause, remedy = _FAULTS[fault]
        number = piece.first_record + record
        line += number * LINES_PER_RECORD + 1
        return InputError(self.files[file], cause, remedy, line, f"record {number + 1}")

    def _strangers_error(self, piece: Slice, record: int) -> InputError:
        first = _header(piece.texts[0], record - self.interleaved)
        second = _header(piece.texts[-1], record)
        where = "before it" if self.interleaved else f"in {self.files[0]}"
        return InputError(
            self.files[-1],
            f"the mates are out of step: {second!r} is not the mate of {first!r} {where}",
            "Give the untrimmed files of one lane, or trim both mates together.",
            place=f"record {piece.first_record + record + 1}",
        )

    def _unpaired_error(self, piece: Slice) -> InputError:
        counts = [text.count(b"\n") // LINES_PER_RECORD for text in piece.texts]
        shorter = counts.index(min(counts))
        longer = "" if self.interleaved else f", while {self.files[1 - shorter]} has more reads"
        return InputError(
            self.files[shorter],
            f"a mate is missing: the file ends here{longer}",
            "Check that the file is whole, and that both mates were trimmed together.",
            place=f"record {piece.first_record + counts[shorter]}",
        )


def check_format(files: tuple[Path, ...], first: Slice) -> None:
    """Refuse, by its name, what is given for FASTQ and is something else."""
    for path, text in zip(files, first.texts, strict=True):
        if not text:
            raise InputError(path, "it holds no reads", "Check the step that made the file.")
        for start, name in _OTHER_FORMATS.items():
            if text.startswith(start):
                remedy = "Give the reads as FASTQ, after the reference."
                raise InputError(path, f"this is {name}, not FASTQ", remedy)


def detect_layout(
    files: tuple[Path, ...], piece: Slice, quality_offset: int | None = None
) -> FastqLayout:
    """Tell the quality encoding, and whether one file holds both mates, from a slice."""
    check_format(files, piece)
    if len(files) == 2 and piece.texts[0] == piece.texts[1]:
        raise InputError(
            files[1], f"it holds the same reads as {files[0]}", "Give the file of their mates."
        )
    layout = FastqLayout(files)
    batch = layout.parse(piece)
    if quality_offset is None:
        lowest, highest = batch.qualities.min(initial=93), batch.qualities.max(initial=0)
        is_old = lowest + 33 >= _LOWEST_AT_64 and highest + 33 > _HIGHEST_AT_33
        quality_offset = 64 if is_old else 33
    interleaved = len(files) == 1 and _starts_with_pairs(batch)
    return replace(layout, quality_offset=quality_offset, interleaved=interleaved)


def read_batches(r1: StrPath, r2: StrPath | None = None) -> Iterator[ReadBatch]:
    """All the reads of a lane, in one thread."""
    files = tuple(Path(path) for path in (r1, r2) if path is not None)
    slices = read_slices(files)
    first = next(slices)
    yield from map(detect_layout(files, first).parse, chain([first], slices))


def _starts_with_pairs(singles: ReadBatch) -> bool:
    """Whether the first names come in twos, unlike `r.1, r.2, r.3` or one name for all reads."""
    starts = singles.name_offsets[:5].tolist()
    names = [singles.names[start:end] for start, end in pairwise(starts)]
    if len(names) < 2:
        return False
    if np.array_equal(names[0], names[1]):
        return len(names) == 2 or not np.array_equal(names[0], names[2])
    text = np.frombuffer(singles.names[: starts[-1]].tobytes(), np.uint8)
    return len(names) == 4 and all(
        _shared_name(text, *starts[read : read + 2], *starts[read + 1 : read + 3]) > 0
        for read in (0, 2)
    )


def _header(text: bytes, record: int) -> str:
    return text.split(b"\n")[record * LINES_PER_RECORD][1:100].decode(errors="replace").rstrip()


def find_lines(text: UInt8s) -> Int64s:
    """The start and end of each line of each record, without its line break."""
    lines = np.empty((_mark_lines(text, np.empty((0, 2), np.int64)), 2), np.int64)
    _mark_lines(text, lines)
    return lines.reshape(-1, LINES_PER_RECORD, 2)


def empty_batch(lines: Int64s, records: Int64s) -> ReadBatch:
    lengths = lines[:, :, 1] - lines[:, :, 0]
    offsets = np.zeros(records.size + 1, np.int64)
    np.cumsum(lengths[:, _BASES][records.ravel()], out=offsets[1:])
    return ReadBatch(
        mates=records.shape[1],
        names=np.empty(lengths[:, _HEADER].sum(), np.uint8),
        name_offsets=np.zeros(len(records) + 1, np.int64),
        bases=np.empty(offsets[-1], np.uint8),
        qualities=np.empty(offsets[-1], np.uint8),
        offsets=offsets,
    )


@lean_kernel
def _mark_lines(text: UInt8s, lines: Int64s) -> int:
    """Count the lines, and fill in their starts and ends if there is room."""
    count = start = 0
    for first in range(0, len(text), VECTOR_BYTES):
        breaks = 0
        if first + VECTOR_BYTES <= len(text):
            breaks = bytes_equal(text, first, NEWLINE)
        else:
            for bit, character in enumerate(text[first:]):
                breaks |= (character == NEWLINE) << bit
        if len(lines) == 0:
            count += popcount(breaks)
            continue
        while breaks:
            end = first + trailing_zeros(breaks)
            lines[count, 0], lines[count, 1] = (
                start,
                end - (end > start and text[end - 1] == _RETURN),
            )
            count, start, breaks = count + 1, end + 1, breaks & breaks - 1
    return count


@lean_kernel
def _parse(
    text: UInt8s, lines: Int64s, records: Int64s, quality_offset: int, batch: ReadBatch
) -> tuple[int, int]:
    """Fill the batch, whose `offsets` are set. Returns the first fault and its record."""
    for fragment in range(len(records)):
        name_start = name_end = 0
        for mate in range(batch.mates):
            record, read = records[fragment, mate], fragment * batch.mates + mate
            start, end = batch.offsets[read], batch.offsets[read + 1]
            bases, qualities = batch.bases[start:end], batch.qualities[start:end]
            fault = _parse_record(text, lines[record], quality_offset, bases, qualities)
            if fault != _FINE:
                return fault, record
            start = lines[record, _HEADER, 0] + 1
            end = start + name_length(text[start : lines[record, _HEADER, 1]])
            if end == start:
                return _BAD_NAME, record
            if mate == 0:
                name_start, name_end = start, end
            else:
                name_end = name_start + _shared_name(text, name_start, name_end, start, end)
                if name_end == name_start:
                    return _STRANGERS, record
        name, kept = text[name_start:name_end], batch.names[batch.name_offsets[fragment] :]
        for i in range(len(name)):
            kept[i] = name[i]
        batch.name_offsets[fragment + 1] = batch.name_offsets[fragment] + len(name)
    return _FINE, 0


@inner_kernel
def _parse_record(
    text: UInt8s, lines: Int64s, quality_offset: int, bases: UInt8s, qualities: UInt8s
) -> int:
    if text[lines[_HEADER, 0]] != _AT:
        return _NO_AT
    if text[lines[_SEPARATOR, 0]] != _PLUS:
        return _NO_PLUS
    if len(bases) > LONGEST_READ:
        return _TOO_LONG
    letters = text[lines[_BASES, 0] : lines[_BASES, 1]]
    marks = text[lines[_QUALITIES, 0] : lines[_QUALITIES, 1]]
    if len(marks) != len(letters):
        return _UNEVEN
    if not _encode_bases(letters, bases):
        return _BAD_BASE
    lowest, highest = np.uint8(_TILDE), np.uint8(0)
    offset = np.uint8(quality_offset)
    for i in range(len(marks)):
        lowest, highest = min(lowest, marks[i]), max(highest, marks[i])
        qualities[i] = max(marks[i], offset) - offset
    if lowest < min(quality_offset, _LOWEST_AT_64) or highest > _TILDE:
        return _BAD_QUALITY
    return _FINE


@inner_kernel
def _encode_bases(letters: UInt8s, bases: UInt8s) -> bool:
    """False if a letter is no base. Most reads have only A, C, G and T, which need no table."""
    is_plain = True
    for i in range(len(letters)):
        letter = letters[i]
        bases[i] = (letter >> 1 ^ letter >> 2) & 3
        is_plain &= (letter == _A) | (letter == _C) | (letter == _G) | (letter == _T)
    if is_plain:
        return True
    for i in range(len(letters)):
        bases[i] = CODES[letters[i]]
        if bases[i] > N:
            return False
    return True


@inner_kernel
def name_length(header: UInt8s) -> int:
    """The length of the first word without a final /1, /2 or /3, or 0 if BAM can't hold it."""
    length = 0
    for character in header:
        if character <= _SPACE:
            break
        if character > _TILDE:
            return 0
        length += 1
    if length > 2 and header[length - 2] == _SLASH and _ONE <= header[length - 1] <= _THREE:
        length -= 2
    return length if length <= LONGEST_NAME else 0


@inner_kernel
def _shared_name(text: UInt8s, start: int, end: int, mate_start: int, mate_end: int) -> int:
    """How much of the first name both mates go by, or 0 if they are not mates.

    They may differ in one mate number, as in `SRR1.7.1` and `SRR1.7.2`, or `x_R1` and `x_R2`.
    """
    name, mate = text[start:end], text[mate_start:mate_end]
    if len(name) != len(mate):
        return 0
    differences = place = 0
    for i in range(len(name)):
        if name[i] != mate[i]:
            differences, place = differences + 1, i
    if differences == 0:
        return len(name)
    if differences > 1 or place < 2 or name[place] != _ONE or mate[place] != _TWO:
        return 0
    separator = place - 2 if name[place - 1] == _R else place - 1
    if name[separator] not in (_DOT, _UNDERSCORE, _SLASH, _COLON):
        return 0
    return separator if place == len(name) - 1 else len(name)
