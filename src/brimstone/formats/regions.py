"""Reads a table of DMRs from any tool: one with a header, or a BED file."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_file
from brimstone.core.progress import say
from brimstone.formats.bed import (
    as_intervals,
    counted_from_zero,
    rename_contigs,
    split_records,
    with_coordinates,
)
from brimstone.formats.sheets import column_key, read_columns, read_text
from brimstone.formats.tables import without_guards
from brimstone.genome.contig_names import match_contigs

_SYNONYMS = {
    **dict.fromkeys(("chr", "chromosome", "seqnames", "contig"), "chrom"),
    "chromStart": "start",
    **dict.fromkeys(("chromEnd", "stop"), "end"),
    **dict.fromkeys(("meanDiff", "diff.Methy", "beta", "diff", "delta"), "difference"),
    **dict.fromkeys(("qval", "q", "fdr", "padj"), "qvalue"),
}
_IN_PERCENT = "methdiff"  # methylKit's difference
_DIRECTIONS = {"up": "1", "hyper": "1", "+": "1", "down": "-1", "hypo": "-1", "-": "-1"}
_HEADER = re.compile(r"(?im)^(?=.*\b(chr|chrom|chromosome|seqnames|contig)\b).*(\b|chrom)start\b.*")
_HEAD_CHARACTERS = 100_000
_MEASURES = ("difference", "qvalue")
_NAMES = ("name", "gene", "feature_gene", "comparison")  # text, even if they look numeric
# metilene's output and its filtered form have no header.
_METILENE = {
    10: ("qvalue", "difference", "sites", "p_mwu", "p_ks", "level_g1", "level_g2"),
    8: ("qvalue", "difference", "sites", "level_g1", "level_g2"),
}

Regions = StrPath | pl.DataFrame


def read_regions(source: Regions) -> pl.DataFrame:
    """A table's rows in their order, with `chrom`, `start` and `end` (0-based, half-open).

    Other tools' names for `difference` and `qvalue` become those; other columns keep theirs.
    """
    if isinstance(source, pl.DataFrame):
        return source
    if not (header := _HEADER.search(read_text(check_file(source))[:_HEAD_CHARACTERS])):
        return _read_headless(Path(source))
    sheet = read_columns(source, ("chrom", "start", "end"), _MEASURES, _SYNONYMS)
    sheet = sheet._replace(cells=without_guards(sheet.cells)).without_totals("chrom")
    headers = {column_key(name): name for name in sheet.cells.columns}
    regions = with_coordinates(sheet)
    if not {"sites", "difference"} <= set(regions.columns):  # Ours may hold empty regions.
        words = re.findall(r"[\w.]+", header[0])
        regions = counted_from_zero(regions, source, words, _is_named_bed(sheet.path))
    regions = regions.with_columns(sheet.numbers(it) for it in _MEASURES if it in headers)
    if "difference" not in headers and (percent := headers.get(_IN_PERCENT)):
        regions = regions.with_columns(sheet.numbers(percent) / 100).rename({percent: "difference"})
    return regions.with_columns(map(_typed, regions.select(pl.col(pl.String)).drop("chrom")))


def _is_named_bed(path: Path) -> bool:
    return ".bed" in path.name.lower()


def _read_headless(path: Path) -> pl.DataFrame:
    records = split_records(path)
    if names := _METILENE.get(records.first_row().count("\t") + 1):
        sheet = records.sheet({it: at for at, it in enumerate(("chrom", "start", "end", *names))})
        digits = pl.col("difference", "level_g1", "level_g2").str.extract(r"([\d.,]+([eE]-\d+)?)")
        difference, first, second = sheet.cells.select(
            digits.str.replace(",", ".").cast(pl.Float64, strict=False)
        )
        if (((first - second).abs() - difference).abs() < 0.01).all(
            ignore_nulls=False
        ) and difference.sum():
            say(f"{path}: read as metilene's, whose difference is group 1 minus group 2.")
            return with_coordinates(sheet).with_columns(
                sheet.numbers(it, it == "sites") for it in names
            )
    return _with_direction(as_intervals(records, may_be_empty=_is_named_bed(path)))


def on_contigs_of(regions: pl.DataFrame, contigs: Iterable[str], source: object) -> pl.DataFrame:
    """Spell the contigs of `regions`, which came from `source`, as `contigs` does.

    Two sets with no contig in common can only give an empty result, so they are refused.
    """
    known, own = sorted(set(contigs)), regions["chrom"].unique().sort().to_list()
    if known and own and not match_contigs(own, known):
        raise InputError(
            "the table" if isinstance(source, pl.DataFrame) else str(source),
            f"none of its contigs ({', '.join(own[:3])}) is among those that it is compared with "
            f"({', '.join(known[:3])})",
            "Give files for one assembly, with the same names for its contigs.",
        )
    return rename_contigs(regions, known)


def _typed(cells: pl.Series) -> pl.Series:
    """A column as numbers, if that is all it holds."""
    cells = cells.replace("NA", None)
    if cells.name in _NAMES:
        return cells
    readings = (cells.cast(kind, strict=False) for kind in (pl.Int64, pl.Float64))
    return next((it for it in readings if it.null_count() == cells.null_count()), cells)


def _with_direction(bed: pl.DataFrame) -> pl.DataFrame:
    """A BED file's fourth column may give the direction, as a word or a signed difference."""
    if "name" not in bed.columns:
        return bed
    names = bed["name"].str.to_lowercase()
    values = names.replace(_DIRECTIONS).cast(pl.Float64, strict=False)
    # Numbers with no sign among them are as likely to be scores or q-values.
    signed = names.is_in(list(_DIRECTIONS)).all() or names.str.contains("^[+-]").any()
    return bed.with_columns(difference=values) if signed and not values.has_nulls() else bed
