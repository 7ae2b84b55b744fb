"""Cuts a count table into chunks of whole lines, and lines into fields."""

import codecs
import io
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import open_input
from brimstone.core.truncation import check_bgzip_end
from brimstone.counts.importers.layouts import LEVEL_ROLES, NUMERIC_ROLES, PATTERNS, Layout
from brimstone.formats.sheets import NO_RECORD, WORKBOOKS, read_text

LONGEST_LINE = 1 << 16
CHUNK_BYTES = 1 << 20
_ROWS_TO_JUDGE = 1000
_MOST_HEADER_LINES = 10
_OTHER_FILES = {
    rb"BAM\x01|CRAM|@(HD|SQ)\t": "holds alignments; `brimstone call` makes counts from them",
    rb"@.*\n[A-Za-z.0-9]*\r?\n\+": "holds reads; `brimstone run` makes counts from them",
    rb">": "is FASTA",
    rb"##fileformat=VCF": "is VCF",
    rb"&\xfc\x8f\x88": "is a bigWig, which holds no counts",
    rb"(?s).{0,1000}\0": "is binary, or UTF-16 with no byte-order mark",
}


class Chunk(NamedTuple):
    text: bytes
    first_line: int

    @property
    def lines(self) -> int:
        return _count_newlines(self.text) + (not self.text.endswith(b"\n"))


class Head(NamedTuple):
    """The top of a table, from which its layout is told."""

    separator: str  # a tab stands for any run of tabs and spaces
    comments: str
    header: list[str]
    header_lines: int  # with any titles
    rows: list[list[str]]
    body: Chunk  # the first chunk, from its first row of counts


def read_chunks(path: Path) -> Generator[Chunk]:
    """A file's lines in chunks, decompressed."""
    line = 1
    with _open_as_utf8(path) as stream:
        while text := stream.read(CHUNK_BYTES):
            if line == 1:
                _refuse_other_files(path, text)
                check_bgzip_end(path)
                text = text.removeprefix(codecs.BOM_UTF8)
            text += (rest := stream.readline(LONGEST_LINE))
            lines = _count_newlines(text)
            if len(rest) == LONGEST_LINE and not rest.endswith(b"\n"):
                raise _line_too_long(path, line + lines)
            yield Chunk(text if lines else text.replace(b"\r", b"\n"), line)
            line += lines


def _count_newlines(text: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


@contextmanager
def _open_as_utf8(path: Path) -> Iterator[IO[bytes]]:
    """Workbooks and UTF-16 come from spreadsheets, so are small enough to convert whole."""
    if path.is_file():
        with open_input(path) as stream:
            start = stream.read(4)
        if start.startswith((*WORKBOOKS, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            yield io.BytesIO(read_text(path).encode())
            return
    with open_input(path) as stream:
        yield stream


def _refuse_other_files(path: Path, text: bytes) -> None:
    for start, what in _OTHER_FILES.items():
        if re.match(start, text):
            remedy = "Give a table of counts as plain text, such as Bismark coverage."
            raise InputError(path, f"this file {what}", remedy, 1)


def _line_too_long(path: Path, line: int) -> InputError:
    cause = f"the line is longer than the limit of {LONGEST_LINE:,} bytes"
    return InputError(path, cause, "Check that this is a table with one site on each line.", line)


def read_head(path: Path, chunks: Iterator[Chunk]) -> Head:
    """Take the first rows from `chunks`, and the comments, titles and header above them."""
    comments: list[str] = []
    headers: list[str] = []
    for chunk in chunks:
        offset = 0
        for number, raw in enumerate(chunk.text.splitlines(keepends=True), chunk.first_line):
            if len(raw) > LONGEST_LINE:
                raise _line_too_long(path, number)
            line = raw.decode(errors="replace")
            if re.match(NO_RECORD, line):
                comments.append(line)
            elif len(headers) < _MOST_HEADER_LINES and not _holds_number(line):
                headers.append(line)
            else:
                return _describe_head(Chunk(chunk.text[offset:], number), comments, headers)
            offset += len(raw)
    raise InputError(path, "it holds no rows of counts", "Check the step that made it.")


def _holds_number(line: str) -> bool:
    cells = re.split(r"[\s,;\"]+", line.strip())
    # A title may have a year in it, but a row of counts has a position and more.
    return sum(bool(PATTERNS["number"].fullmatch(cell)) for cell in cells) > 1 or (
        "\t" in line.strip() and any(cell.isdigit() for cell in cells)
    )


def _describe_head(body: Chunk, comments: list[str], headers: list[str]) -> Head:
    top = b"\n".join(body.text.split(b"\n", _ROWS_TO_JUDGE)[:_ROWS_TO_JUDGE])
    # Commas also occur inside fields, so they count only where tabs and spaces don't separate.
    first = re.sub(r" *([,;]) *", r"\1", top.partition(b"\n")[0].decode(errors="replace"))
    found = [mark for mark in ";," if first.count(mark) >= 3 and len(first.split()) <= 3]
    separator = found[0] if found else "\t"
    above = (headers or [line.lstrip("# ") for line in comments] or [""])[-1]
    header = _split_loosely(Chunk(above.encode(), 1), separator)["fields"].to_list()
    rows = _split_loosely(Chunk(top, 1), separator)["fields"].to_list()
    return Head(separator, "".join(comments), header[0] if header else [], len(headers), rows, body)


def split_fields(path: Path, chunk: Chunk, separator: str, layout: Layout) -> pl.DataFrame:
    """A chunk's rows, with `line` and a column for each role. Levels that are absent are NaN."""
    roles = [
        role if layout.roles.count(role) == 1 else f"_{at}" for at, role in enumerate(layout.roles)
    ]
    schema = pl.Schema({role: pl.Float64 if role in NUMERIC_ROLES else pl.String for role in roles})
    fields = _split_quickly(chunk, separator, schema)
    if fields is None and separator == "\t" and b" " in chunk.text:  # as older modkit writes
        with_tabs = chunk._replace(text=chunk.text.replace(b" ", b"\t"))
        fields = _split_quickly(with_tabs, separator, schema)
    return _split_carefully(path, chunk, separator, layout, schema) if fields is None else fields


def _split_quickly(chunk: Chunk, separator: str, schema: pl.Schema) -> pl.DataFrame | None:
    """None unless each line is a row as a program writes it."""
    if b"#" in chunk.text and re.search(rb"(?m)^[ \"]*#", chunk.text):
        return None
    try:
        fields = pl.read_csv(chunk.text, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    lines = chunk.lines
    if fields.height != lines or any(fields.null_count().row(0)):
        return None
    if b" " in chunk.text or not chunk.text.isascii():
        fields = fields.with_columns(pl.col(pl.String).str.strip_chars())
    if any(
        re.search(NO_RECORD, name) for name in fields["chrom"].rle().struct.field("value").unique()
    ):
        return None
    return fields.with_columns(line=np.arange(lines) + chunk.first_line)


def _split_loosely(chunk: Chunk, separator: str) -> pl.DataFrame:
    """The `line` and the `fields` of each row, whatever their padding, quotes and number."""
    text = pl.col("text")
    lines = pl.DataFrame({"text": chunk.text.decode(errors="replace").split("\n")})
    lines = lines.with_columns(line=pl.int_range(pl.len()) + chunk.first_line)
    field = r'"[^"]*"|\S+' if separator == "\t" else rf'\s*"[^"]*"|[^{separator}]+'
    fields = text.str.strip_chars().str.extract_all(field)
    return lines.filter(~text.str.contains(NO_RECORD)).select(
        "line", fields=fields.list.eval(pl.element().str.strip_chars(' \t\xa0"'))
    )


def _split_carefully(
    path: Path, chunk: Chunk, separator: str, layout: Layout, schema: pl.Schema
) -> pl.DataFrame:
    rows = _split_loosely(chunk, separator)
    expected = f"A row of {layout.title} holds: {layout.in_words()}. Mend or remove this one."
    sizes = rows["fields"].list.len()
    if (ragged := sizes != len(schema)).any():
        row = ragged.arg_true()[0]
        cause = f"the row has {sizes[row]} fields in place of {len(schema)}"
        raise InputError(path, cause, expected, rows["line"][row])
    columns = {}
    for at, (role, kind) in enumerate(schema.items()):
        columns[role] = text = rows["fields"].list.get(at)
        if role in LEVEL_ROLES:
            text = text.replace([".", "NA", "na"], "nan").str.replace(",", ".", literal=True)
        if kind == pl.Float64:
            columns[role] = text.cast(pl.Float64, strict=False)
        if columns[role].has_nulls():
            row = columns[role].is_null().arg_true()[0]
            cause = f"field {at + 1} is {text[row][:40]!r}, which is not a plain number"
            raise InputError(path, cause, expected, rows["line"][row])
    return pl.DataFrame({**columns, "line": rows["line"]})
