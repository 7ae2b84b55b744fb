"""Reads tables with a header as people save them from spreadsheets, scripts and editors."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, open_input

if TYPE_CHECKING:
    from bs4 import UnicodeDammit

LARGEST_TABLE = 1 << 30
_SEPARATORS = "\t,;| "
_ROWS_ABOVE_HEADER = 200
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# What starts a row of sums, which spreadsheets and pivot tables add under a table.
TOTAL = r"(?i:((grand|sub)[ -]?)?totals?|sum|mean|average|gesamt|summe):?"
# A line of a table with no header that holds no data. Python and Polars read this alike.
NO_RECORD = rf'^([\s,;|"]*$|"?(#|track\s|browser\s|sep=.\s*$|{TOTAL}"?([\s,;|]|$)))'
_LOOKALIKES = str.maketrans("\xa0\u2212", " -", "\ufeff\u200b")


class Sheet(NamedTuple):
    """A table's cells as text, null where empty, and the line on which each row starts."""

    path: Path
    cells: pl.DataFrame
    lines: list[int]

    def without_totals(self, column: str) -> "Sheet":
        """Leave out the rows that `column` labels as sums."""
        kept = ~self.cells[column].str.contains(f"^{TOTAL}$").fill_null(False)
        return Sheet(self.path, self.cells.filter(kept), list(compress(self.lines, kept)))

    def numbers(self, column: str, whole: bool = False) -> pl.Series:
        """A column as numbers, null where it is empty or NA. Any other text is refused."""
        text = self.cells[column].replace(["NA", "N/A", "#N/A", "."], None)
        values = (text if whole else text.str.replace(",", ".")).cast(pl.Float64, strict=False)
        numbers = values.cast(pl.Int64, strict=False) if whole else values
        # 1.000 and 1,000 may each be one or a thousand.
        unclear = text.str.contains(r"^[1-9]\d{0,2}\.000$") & whole
        wrong = text.is_not_null() & (numbers.is_null() | (numbers != values) | unclear)
        if wrong.any():
            row = wrong.arg_true()[0]
            raise InputError(
                self.path,
                f"{column} is {text[row][:40]!r}, which is not a plain {'whole ' * whole}number",
                "Write it without units or separators between thousands.",
                self.lines[row],
            )
        return numbers


def column_key(header: str) -> str:
    """What two spellings of one header share: `FASTQ 1` and `fastq_1` have the same key."""
    return re.sub(r"[\s_.#-]+", "", tidy(header).casefold())


def read_text(path: StrPath, most_bytes: int = LARGEST_TABLE) -> str:
    """The text of a file, compressed or not, or of a workbook's first sheet."""
    with open_input(path) as stream:
        content = stream.read(most_bytes + 1)
    if len(content) > most_bytes:
        cause = f"it is larger than the limit of {most_bytes >> 20:,} MB for such a file"
        raise InputError(path, cause, "Check that it is the file that you meant.")
    if content.startswith(WORKBOOKS):
        return _workbook_text(path, content)
    return decoded(content).unicode_markup or ""


def decoded(content: bytes) -> "UnicodeDammit":
    """Text by its byte-order mark, or else as UTF-8, or else in Windows' Western code page."""
    from bs4 import UnicodeDammit  # slow to import

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])


def _workbook_text(path: StrPath, content: bytes) -> str:
    from fastexcel import FastExcelError

    try:
        cells = pl.read_excel(
            content, has_header=False, infer_schema_length=0, drop_empty_rows=False
        )
    except (FastExcelError, pl.exceptions.NoDataError) as error:
        cause = "this is no workbook with a table on its first sheet"
        raise InputError(path, cause, "Move the table there, or save it as CSV UTF-8.") from error
    return cells.write_csv(separator="\t", include_header=False)


def read_columns(
    path: StrPath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, str] | None = None,
    most_bytes: int = LARGEST_TABLE,
) -> Sheet:
    """Read the table under the first row that names all the `required` columns.

    Required and optional columns get the names given here, however the file spells them, and
    `synonyms` maps other headers to those names. The remaining columns keep their headers. R's row
    names have the header "", and are read only if that is among the synonyms.
    """
    path, text = Path(path), read_text(path, most_bytes)
    known = {column_key(name): name for name in (*required, *optional)}
    others = {column_key(header): name for header, name in (synonyms or {}).items()}
    for separator in _SEPARATORS:
        rows = _split_rows(path, text, separator)
        for line, cells in islice(rows, _ROWS_ABOVE_HEADER):
            header = [known.get(column_key(cell), cell) for cell in cells]
            for number, cell in enumerate(header):
                if cell and (name := others.get(column_key(cell))) and name not in header:
                    header[number] = name
            if set(required) <= set(header) and sum(map(bool, header)) + ("" in others) > 1:
                return _gather(path, header, line, list(rows), others.get(""))
    raise InputError(
        path,
        f"no row is a header with {' and '.join(map(repr, required))} among its columns",
        "Add such a header, and separate the columns with commas or tabs.",
    )


def tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.translate(_LOOKALIKES))
    return cell.strip()


def _split_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            # A cell may hold a line break, but one that holds whole rows has a stray quote.
            if reader.line_num > line and any(
                cell.partition("\n")[2].count(separator) >= max(len(row) - 1, 1) for cell in row
            ):
                raise csv.Error("a quoted cell runs on into the next rows")
            if any(cells := [tidy(cell) for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = "Check that this is a table, and that each quotation mark is closed."
        raise InputError(path, f"the row can't be read ({error})", remedy, line) from error


def _gather(
    path: Path,
    header: list[str],
    header_line: int,
    rows: list[tuple[int, list[str]]],
    row_names: str | None,
) -> Sheet:
    rows = [(line, it) for line, it in rows if not it[0].startswith("#") or any(it[1:])]
    # R's write.table gives its row names no header at all.
    is_shifted = {len(it) for _, it in rows} == {len(header) + 1} and any(it[-1] for _, it in rows)
    if is_shifted and (row_names or all(it[0].isdigit() for _, it in rows)):
        header = ["", *header]
    header = [header[0] or row_names or "", *header[1:]]
    while not header[-1]:
        header.pop()
    for name, count in Counter(header).items():
        if name and count > 1:
            cause = f"{count} columns are named {name!r}"
            raise InputError(path, cause, "Rename or remove all but one.", header_line)
    lines, table = [], []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                path,
                f"the row has more cells than the {len(header)} of the header",
                "Name every column, and put quotes around a cell that holds the separator.",
                line,
            )
        lines.append(line)
        table.append(cells + [""] * (len(header) - len(cells)))
    columns = {name: [row[at] or None for row in table] for at, name in enumerate(header) if name}
    return Sheet(path, pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), lines)
