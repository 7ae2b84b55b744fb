"""Reads BED files, and merges and overlaps intervals. All are 0-based and half-open."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.progress import say
from brimstone.formats.sheets import NO_RECORD, Sheet, column_key, read_text, tidy
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.loci import POSITION_MASK
from brimstone.genome.overlaps import overlapping_pairs

_START_HEADERS = ("start", "chromstart", "genostart", "begin", "startpos", "startposition")
_BED_FIELDS = ("chrom", "start", "end", "name", "score", "strand")
# Columns that only programs which count from 1 write: GRanges, bsseq, DSS, methylKit, methylpy.
_ONE_BASED_HEADERS = {"seqnames", "areastat", "methdiff", "numberofdms"}
_LENGTH_HEADERS = ("width", "length", "len", "size")
# How UCSC's tables begin, and which of their fields are BED's. RepeatMasker's name is the class.
_UCSC_TABLES = {
    re.compile(r"(\d+\t){5}[^\t]+\t\d+\t\d+\t-?\d+\t[-+]\t"): (5, 6, 7, 11, 1, 9),
    re.compile(r"\d{1,4}\t[^\t]*[A-Za-z]{2}[^\t]*\t\d+\t\d+(\t|$)"): (1, 2, 3, 4, 5, 6),
}


class Records(NamedTuple):
    """The rows of a file whose columns go by their order."""

    path: Path
    header: list[str]  # if it has one
    lines: list[int]
    rows: list[list[str | None]]

    def sheet(self, places: Mapping[str, int]) -> Sheet:
        """Some fields, under names."""
        columns = {
            name: [row[at] if at < len(row) else None for row in self.rows]
            for name, at in places.items()
        }
        return Sheet(self.path, pl.DataFrame(columns, dict.fromkeys(places, pl.String)), self.lines)

    def first_row(self) -> str:
        return "\t".join(it or "" for it in self.rows[0]) if self.rows else ""


def read_intervals(bed: StrPath, may_be_empty: bool = True) -> pl.DataFrame:
    """A BED file's chrom, start and end, in its order, with name and strand where it has them."""
    return as_intervals(split_records(Path(bed)), may_be_empty)


def as_intervals(records: Records, may_be_empty: bool = True) -> pl.DataFrame:
    bed, header, first = records.path, records.header, records.first_row()
    places = next((at for start, at in _UCSC_TABLES.items() if start.match(first)), range(6))
    named = {name: at for at, name in enumerate(header)}
    intervals = with_coordinates(records.sheet(named | dict(zip(_BED_FIELDS, places, strict=True))))
    intervals = counted_from_zero(intervals, bed, header, may_be_empty)
    kept = ["chrom", "start", "end"]
    if intervals["name"].is_not_null().any():
        kept.append("name")
    if intervals["strand"].is_in(["+", "-"]).any():
        kept.append("strand")
    return intervals.select(kept)


def with_coordinates(sheet: Sheet) -> pl.DataFrame:
    """The cells, with `start` and `end` as numbers that make intervals."""
    intervals = sheet.cells.with_columns(sheet.numbers("start", True), sheet.numbers("end", True))
    start, end = pl.col("start"), pl.col("end")
    sound = pl.col("chrom").is_not_null() & start.is_between(0, POSITION_MASK) & (end >= start)
    if (wrong := intervals.select(~sound.fill_null(False)).to_series()).any():
        raise InputError(
            sheet.path,
            "this is not an interval",
            f"A row holds a contig, a start from 0 to {POSITION_MASK:,}, and an end no earlier.",
            sheet.lines[wrong.arg_true()[0]],
        )
    return intervals


def counted_from_zero(
    intervals: pl.DataFrame, path: StrPath, header: list[str], may_be_empty: bool
) -> pl.DataFrame:
    """Move the starts of a table that shows that it counts from 1.

    `may_be_empty` says that some rows may end where they start even if it counts from 0.
    """
    if reason := _why_one_based(intervals, header, may_be_empty):
        say(f"{path}: its starts are taken to count from 1, as {reason}.")
        return intervals.with_columns(pl.col("start") - 1)
    return intervals


def _why_one_based(intervals: pl.DataFrame, header: list[str], may_be_empty: bool) -> str | None:
    if intervals.is_empty() or intervals["start"].min() == 0:
        return None
    span = intervals["end"] - intervals["start"]
    headers = {column_key(name): name for name in intervals.columns}
    for name in filter(None, map(headers.get, _LENGTH_HEADERS)):
        stated = intervals[name].cast(pl.Float64, strict=False)
        if stated.eq_missing(span + 1).all():
            return f"its {name} is end - start + 1"
        if stated.eq_missing(span).all():
            return None
    if (span == 0).all() or ((span == 0).any() and not may_be_empty):
        return "rows end where they start"
    # `annotate` keeps such columns in its table, whose contigs are headed chrom.
    telling = [name for name in header if column_key(name) in _ONE_BASED_HEADERS]
    if telling and "chrom" not in header:
        return f"the program that writes the column {telling[0]} does"
    return None


def split_records(bed: Path) -> Records:
    header: list[str] = []
    lines: list[int] = []
    rows: list[list[str | None]] = []
    for line, text in enumerate(io.StringIO(read_text(bed), newline=None), 1):
        if not rows and text.startswith("#") and "start" in text.lower():
            header = text.lstrip("# ").split()
        if re.match(NO_RECORD, text):
            continue
        separator = re.match(r"\s*[^\t,; ]+ *([,;]?)", text)
        mark = "\t" if "\t" in text.strip() else (separator and separator[1]) or None
        is_quoted = '"' in text and mark in (",", ";")
        cells = (
            next(csv.reader([text], delimiter=mark or ","))
            if is_quoted
            else text.strip().split(mark)
        )
        fields = [tidy(cell).strip('"') or None for cell in cells]
        is_header = len(fields) > 1 and column_key(fields[1] or "") in _START_HEADERS
        if is_header and not any(len(row) > 2 and str(row[2]).isdigit() for row in rows):
            header, lines, rows = list(map(str, fields)), [], []  # What stands above is a title.
        else:
            lines.append(line)
            rows.append(fields)
    return Records(bed, header, lines, rows)


def rename_contigs(intervals: pl.DataFrame, known: Iterable[str]) -> pl.DataFrame:
    """Spell contigs as `known` does (`chr1` for `1`). Those with no match keep their names."""
    matches = match_contigs(intervals["chrom"].unique(), known)
    return intervals.with_columns(pl.col("chrom").replace(matches))


def merge_intervals(intervals: pl.DataFrame) -> pl.DataFrame:
    """The same bases as sorted intervals that neither touch nor overlap."""
    reach = pl.col("end").cum_max().shift().over("chrom")
    return (
        intervals.filter(pl.col("end") > pl.col("start"))
        .sort("chrom", "start")
        .group_by(run=(pl.col("start") > reach).fill_null(True).cum_sum(), maintain_order=True)
        .agg(pl.first("chrom"), pl.min("start"), pl.max("end"))
        .drop("run")
    )


def spans_by_contig(intervals: pl.DataFrame) -> dict[str, tuple[Int64s, Int64s]]:
    """The starts and the ends of the merged intervals on each contig."""
    parts = merge_intervals(intervals).partition_by("chrom", as_dict=True)
    return {
        str(chrom): (part["start"].to_numpy(), part["end"].to_numpy())
        for (chrom,), part in parts.items()
    }


def inside(position: Int64s, starts: Int64s, ends: Int64s) -> Bools:
    """Which positions lie in one of a contig's merged intervals."""
    return np.searchsorted(starts, position, "right") > np.searchsorted(ends, position, "right")


def overlap_bases(intervals: pl.DataFrame, others: pl.DataFrame) -> Int64s:
    """For each interval, how many of its bases any of the others covers."""
    pairs = overlapping_pairs(intervals, merge_intervals(others))
    return np.bincount(pairs["left"], pairs["bases"], intervals.height).astype(np.int64)
