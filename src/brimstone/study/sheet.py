"""Reads a sample sheet into a `Study`, and reports all of its problems together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_input
from brimstone.core.progress import say, warn
from brimstone.formats.sheets import column_key, read_columns
from brimstone.study.samples import Sample, Study

MOST_SAMPLES = 10_000
LARGEST_SHEET = 16 << 20
LONGEST_NAME = 150  # bytes; file systems allow 255, and suffixes need room
_FILE_COLUMNS = ("fastq_1", "fastq_2", "bam", "counts")
_SYNONYMS = {"sample_id": "sample", "sample_name": "sample"}
_PROBLEMS_SHOWN = 100


class _Row(NamedTuple):
    line: int
    name: str
    group: str | None
    files: dict[str, Path]  # by column, where the cell is filled
    columns: dict[str, str]


class _Problem(NamedTuple):
    line: int
    text: str


def read_sheet(path: StrPath) -> Study:
    """Read and check a sample sheet. Paths are relative to it; rows of one name are joined."""
    path = Path(path)
    rows = _read_rows(path)
    by_name: dict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        if row.name:
            by_name[row.name].append(row)
    if len(by_name) > MOST_SAMPLES:
        cause = f"it lists {len(by_name):,} samples, and the limit is {MOST_SAMPLES:,}"
        raise InputError(path, cause, "Split the study.")
    problems = [_Problem(row.line, text) for row in rows for text in _row_problems(row)]
    for own_rows in by_name.values():
        problems += _sample_problems(own_rows)
    problems += _missing_groups(by_name)
    problems += _near_twins("sample", [(row.line, row.name) for row in rows])
    problems += _near_twins("group", [(row.line, row.group or "") for row in rows])
    if problems:
        raise _report(path, sorted(problems, key=lambda problem: problem.line))
    _warn_of_shared_reads(path, rows)
    return Study(path, tuple(map(_join_rows, by_name.values())))


def _read_rows(path: Path) -> list[_Row]:
    sheet = read_columns(path, ["sample"], ["group", *_FILE_COLUMNS], _SYNONYMS, LARGEST_SHEET)
    if not set(_FILE_COLUMNS) & set(sheet.cells.columns):
        raise InputError(
            path,
            f"no column names the samples' files (it has {', '.join(sheet.cells.columns[:20])})",
            "Add fastq_1 (and fastq_2), or bam, or counts.",
        )
    headers: dict[str, str] = {}
    for header in sheet.cells.columns:
        if (twin := headers.setdefault(column_key(header), header)) != header:
            cause = f"the columns {twin!r} and {header!r} are named too much alike to tell apart"
            raise InputError(path, cause, "Rename or remove one.")
    rows = []
    for line, cells in zip(sheet.lines, sheet.cells.iter_rows(named=True), strict=True):
        if (next(iter(cells.values())) or "").startswith("#"):
            say(f"{path}, line {line}: left out, as it starts with #")
            continue
        name, group = cells.pop("sample") or "", cells.pop("group", None)
        typed = {column: cells.pop(column, None) for column in _FILE_COLUMNS}
        # R writes NA in an empty cell.
        files = {key: _locate(path, text) for key, text in typed.items() if text and text != "NA"}
        rows.append(_Row(line, name, group, files, {key: it or "" for key, it in cells.items()}))
    if not rows:
        raise InputError(path, "it lists no samples", "Add a row for each under the header.")
    return rows


def _locate(sheet: Path, typed: str) -> Path:
    # Unlike Path.expanduser, this leaves a name such as ~lock.cov alone.
    expanded = os.path.expanduser(typed.replace("\\", "/").replace("\0", ""))  # noqa: PTH111
    return sheet.absolute().parent / expanded


def _row_problems(row: _Row) -> Iterator[str]:
    if fault := _name_fault(row.name):
        yield fault
    if row.group and not row.group.isprintable():
        yield f"the group {row.group[:60]!r} holds a line break or a control character"
    kinds = [column for column in row.files if column != "fastq_2"]
    if "fastq_2" in row.files and "fastq_1" not in row.files:
        yield "fastq_2 is filled but fastq_1 is not; single reads go in fastq_1"
    elif not kinds:
        yield "no file is named; fill in fastq_1, bam or counts"
    elif len(kinds) > 1:
        yield f"{' and '.join(kinds)} are both filled; keep the one to start from"
    for column, file in row.files.items():
        if fault := _file_fault(file):
            yield f"{column} {fault}"


def _name_fault(name: str) -> str | None:
    """Why a name can't be part of a file's name or a cell of a table, if so."""
    if not name:
        return "the sample has no name"
    if len(name.encode()) > LONGEST_NAME:
        return f"the name {name[:30]!r}... is longer than the limit of {LONGEST_NAME} bytes"
    if name[0] in "=+-@":
        return f"the name {name!r} starts with {name[0]}, as a spreadsheet's formula does"
    if name[0] == "." or re.search(r"[/\\]", name) or not name.isprintable():
        return (
            f"the name {name!r} can't name a file; "
            "leave out slashes, control characters and a leading dot"
        )
    return None


def _file_fault(file: Path) -> str | None:
    if re.search(r"/(https?|ftp|s3|gs|az):/", str(file)):
        return "is a URL; download the file and give its path"
    try:
        check_input(file)
    except InputError as error:
        return f"{file}: {error.cause}"
    except OSError as error:
        return f"{str(file)[:200]}: {error.strerror}"
    return None


def _sample_problems(rows: list[_Row]) -> Iterator[_Problem]:
    name, first = rows[0].name, rows[0]
    grouped = next((row for row in rows if row.group), first)
    lines_by_file: dict[str, int] = {}
    for row in rows:
        if row.group and row.group != grouped.group:
            text = f"{name} is in group {row.group}, but in {grouped.group} on line {grouped.line}"
            yield _Problem(row.line, f"{text}; rows of one name are one sample")
        if row.files and first.files and not row.files.keys() & first.files.keys():
            text = f"{name} starts from another kind of file on line {first.line}"
            yield _Problem(row.line, f"{text}; its rows must be of one kind")
        for file in row.files.values():
            real = os.path.realpath(file)
            if real in lines_by_file:
                text = f"{name} already has {file.name} on line {lines_by_file[real]}"
                yield _Problem(row.line, f"{text}; its reads would count twice")
            lines_by_file.setdefault(real, row.line)


def _missing_groups(by_name: dict[str, list[_Row]]) -> list[_Problem]:
    lacking = [rows[0] for rows in by_name.values() if not any(row.group for row in rows)]
    if len(lacking) == len(by_name):
        return []
    return [_Problem(row.line, f"{row.name} has no group, unlike others") for row in lacking]


def _near_twins(column: str, cells: list[tuple[int, str]]) -> Iterator[_Problem]:
    """Names that differ only in case are typing slips, and are one file on some systems."""
    seen: dict[str, tuple[int, str]] = {}
    for line, text in cells:
        first_line, first = seen.setdefault(text.casefold(), (line, text))
        if text != first:
            difference = f"differs only in case from {first!r} on line {first_line}"
            yield _Problem(line, f"the {column} {text!r} {difference}")


def _report(path: Path, problems: list[_Problem]) -> InputError:
    if len(problems) == 1:
        return InputError(path, problems[0].text, "Mend the row and run again.", problems[0].line)
    listed = [f"\n  line {line}: {text}" for line, text in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        listed.append(f"\n  and {len(problems) - _PROBLEMS_SHOWN:,} more")
    cause = f"the sheet has {len(problems):,} problems"
    return InputError(path, cause, f"Mend these rows and run again:{''.join(listed)}")


def _warn_of_shared_reads(path: Path, rows: list[_Row]) -> None:
    """Count tables are left to their reader, because ComMet's hold two samples."""
    owners: dict[Path, str] = {}
    for row in rows:
        for column, file in row.files.items():
            owner = owners.setdefault(file.resolve(), row.name)
            if owner != row.name and column != "counts":
                warn(
                    f"{path}, line {row.line}: {row.name} and {owner} both have {file.name}, "
                    "so they are not independent samples."
                )
                break


def _join_rows(rows: list[_Row]) -> Sample:
    files = [row.files for row in rows]
    columns = {}
    for column in rows[0].columns:
        # A column on which the rows disagree, such as the flow cell, says nothing of the sample.
        values = {row.columns[column] for row in rows} - {""}
        columns[column] = values.pop() if len(values) == 1 else ""
    return Sample(
        name=rows[0].name,
        group=next((row.group for row in rows if row.group), None),
        fastqs=tuple((it["fastq_1"], it.get("fastq_2")) for it in files if "fastq_1" in it),
        bams=tuple(it["bam"] for it in files if "bam" in it),
        counts=tuple(it["counts"] for it in files if "counts" in it),
        columns=columns,
    )
