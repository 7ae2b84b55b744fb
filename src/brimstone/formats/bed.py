"""Reads BED files, and merges and overlaps intervals. All are 0-based and half-open."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.formats.sheets import Sheet, read_text
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.overlaps import overlapping_pairs

_NO_INTERVAL = re.compile(r"\"?(#|track\s|browser\s)|[\s,;\"]*$")
_START_HEADERS = ("start", "chromstart", "chrom_start", "begin")
_BED_FIELDS = ("chrom", "start", "end", "name", "score", "strand")


def read_intervals(bed: StrPath) -> pl.DataFrame:
    """A BED file's chrom, start and end, in its order, with name and strand where it has them."""
    sheet = _read_fields(Path(bed))
    intervals = sheet.cells.with_columns(sheet.numbers("start", True), sheet.numbers("end", True))
    start, end = pl.col("start"), pl.col("end")
    sound = pl.col("chrom").is_not_null() & (start >= 0) & (end >= start)
    wrong = intervals.select(~sound.fill_null(False)).to_series()
    if wrong.any():
        raise InputError(
            bed,
            "this is not an interval",
            "A BED row holds a contig, a start from 0, and an end that is not before the start.",
            sheet.lines[wrong.arg_true()[0]],
        )
    kept = ["chrom", "start", "end"]
    if intervals["name"].is_not_null().any():
        kept.append("name")
    if intervals["strand"].is_in(["+", "-"]).any():
        kept.append("strand")
    return intervals.select(kept)


def _read_fields(bed: Path) -> Sheet:
    lines: list[int] = []
    rows: list[list[str | None]] = []
    for line, text in enumerate(io.StringIO(read_text(bed), newline=None), 1):
        if _NO_INTERVAL.match(text):
            continue
        separator = re.match(r"\s*[^\t,; ]+ *([\t,;]?)", text)
        cells = text.strip().split((separator and separator[1]) or None)
        fields = [cell.strip().strip('"') or None for cell in cells[: len(_BED_FIELDS)]]
        fields += [None] * (len(_BED_FIELDS) - len(fields))
        is_header = str(fields[1]).lower() in _START_HEADERS
        if is_header and not any(str(row[1]).isdigit() for row in rows):
            lines, rows = [], []  # What stands above the header is a title.
        else:
            lines.append(line)
            rows.append(fields)
    schema = dict.fromkeys(_BED_FIELDS, pl.String)
    return Sheet(bed, pl.DataFrame(rows, schema=schema, orient="row"), lines)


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
