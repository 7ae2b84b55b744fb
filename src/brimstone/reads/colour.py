"""Reads SOLiD colour reads: csfasta with its qual file, and both kinds of colour FASTQ.

In a batch, a read is its primer's base code and then its colours (0 to 3, or N for no call).
The primer has a quality of 0.
"""

import codecs
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, zip_longest
from pathlib import Path
from typing import IO

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.files import open_input
from brimstone.core.truncation import check_bgzip_end
from brimstone.genome.bases import CODES, N
from brimstone.reads.batch import LONGEST_READ, ReadBatch
from brimstone.reads.fastq import LONGEST_NAME
from brimstone.reads.lanes import LINES_PER_RECORD, RECORDS_PER_SLICE, Slice, read_slices

COLOUR_LETTERS = b"0123."
HIGHEST_QUALITY = 93

_FIRST_READ = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:#.*)?\r?\n)*"
    rb"(?:[>@].*\n[ACGT]\.+\r?\n(?:\+.*\n.*\n)?)*+"  # Reads with no call could be of either kind.
    rb"([>@]).*\n[ACGT]\.*[0-3][0-3.]*\r?$",
    re.M,
)
_SNIFFED_BYTES = 1 << 20
_LONGEST_LINE = 4 * LONGEST_READ + 2  # qualities of up to two digits and a sign, with spaces
_COMPRESSED = ("", ".gz", ".bz2", ".xz", ".zst")
_QUAL_SUFFIXES = (".qual", "_QV.qual", ".QV.qual", ".qualsolid")

_CODES = CODES.copy()
_CODES[list(COLOUR_LETTERS)] = range(N + 1)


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
    """The lines after the opening comments, without blank ones."""
    first = stream.readline(_SNIFFED_BYTES).removeprefix(codecs.BOM_UTF8)
    pieces = iter(lambda: stream.read(_SNIFFED_BYTES) + stream.readline(_LONGEST_LINE), b"")
    lines = chain.from_iterable(map(bytes.splitlines, chain([first], pieces)))
    return dropwhile(lambda line: line.startswith(b"#"), filter(None, lines))


@dataclass(frozen=True)
class ColourLayout:
    """Parses the slices of a lane of colour reads, checking every record."""

    files: tuple[Path, ...]
    mates = 1

    def parse(self, piece: Slice) -> ReadBatch:
        import polars as pl  # Deferred, since base reads don't need it.

        lines = piece.texts[0].decode("latin-1").replace("\r\n", "\n").split("\n")[:-1]
        columns = ("header", "colours", "separator", "qualities")
        records = pl.DataFrame({name: lines[i::LINES_PER_RECORD] for i, name in enumerate(columns)})
        header, colours, separator, marks = records.get_columns()
        lengths = colours.str.len_bytes().to_numpy().astype(np.int64)
        is_fastq = len(self.files) == 1

        def check(fine: pl.Series | np.ndarray, file: int, cause: str) -> None:
            for record in np.flatnonzero(~np.asarray(fine))[:1]:
                raise InputError(
                    self.files[file],
                    cause,
                    "Check that the files are whole and belong together.",
                    place=f"record {piece.first_record + record + 1}",
                )

        name_rule = rf"^{'@' if is_fastq else '>'}([!-~]{{1,{LONGEST_NAME}}})(?:\s|$)"
        names = header.str.extract(name_rule)
        check(names.is_not_null(), 0, "the line with the read's name is missing or malformed")
        check(lengths <= LONGEST_READ, 0, f"the read is past the limit of {LONGEST_READ:,} colours")
        check(colours.str.contains(r"^[ACGT][0-3.]+$"), 0, "this is not a primer base and colours")
        if is_fastq:
            check(separator.str.starts_with("+"), 0, "the third line must start with '+'")
            check(marks.str.contains(r"^[ -~]+$"), 0, "a quality is out of range")
            # The SRA adds a quality for the primer; a space stands for -1.
            marks = marks.str.slice(
                pl.Series(marks.str.len_bytes().to_numpy() == lengths).cast(int)
            )
            counts, scores = marks.str.len_bytes(), _bytes_of(marks.to_list()).astype(int) - 33
        else:
            same = separator.str.extract(name_rule).eq_missing(names)
            check(same, 1, f"the read of this number in {self.files[0]} has another name, or none")
            check(marks.str.contains(r"^\s*((-1|\d\d?)(\s+|$))+$"), 1, "these are not qualities")
            numbers = marks.str.extract_all(r"\S+")
            counts, scores = numbers.list.len(), numbers.explode().cast(int).to_numpy()
        check(counts.to_numpy() == lengths - 1, -1, "the numbers of colours and qualities differ")
        offsets = _offsets(lengths)
        qualities = np.insert(scores.clip(0, HIGHEST_QUALITY), _offsets(lengths - 1)[:-1], 0)
        return ReadBatch(
            mates=1,
            names=_bytes_of(names.to_list()),
            name_offsets=_offsets(names.str.len_bytes().to_numpy()),
            bases=_CODES[_bytes_of(colours.to_list())],
            qualities=qualities.astype(np.uint8),
            offsets=offsets,
        )


def _bytes_of(texts: list[str]) -> UInt8s:
    return np.frombuffer("".join(texts).encode(), np.uint8).copy()


def _offsets(lengths: Int64s) -> Int64s:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
