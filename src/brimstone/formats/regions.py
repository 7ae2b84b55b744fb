"""Reads a table of DMRs from any tool: one with a header, or a BED file."""

import re
from collections.abc import Iterable

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_file
from brimstone.core.progress import say
from brimstone.formats.bed import read_intervals, rename_contigs
from brimstone.formats.sheets import Sheet, read_columns, read_text
from brimstone.genome.contig_names import match_contigs

_SYNONYMS = {
    **dict.fromkeys(("chr", "chromosome", "seqnames", "contig"), "chrom"),
    "chromStart": "start",
    **dict.fromkeys(("chromEnd", "stop"), "end"),
    **dict.fromkeys(("meanDiff", "diff.Methy", "meth.diff", "beta", "diff"), "difference"),
    **dict.fromkeys(("qval", "fdr", "padj"), "qvalue"),
}
# The header of bsseq, DSS, dmrseq or methylKit, which count from 1.
_ONE_BASED = re.compile(r"\b(chr|seqnames)\b.*\b(areaStat|width|meth\.diff)\b")
_IN_PERCENT = "meth.diff"  # methylKit's difference
_DIRECTIONS = {"up": "1", "hyper": "1", "+": "1", "down": "-1", "hypo": "-1", "-": "-1"}
_HEADER = re.compile(r"(?im)^(?=.*\b(chr|chrom|chromosome|seqnames|contig)\b).*(\b|chrom)start\b.*")
_HEAD_CHARACTERS = 100_000
_MEASURES = ("difference", "qvalue")

Regions = StrPath | pl.DataFrame


def read_regions(source: Regions) -> pl.DataFrame:
    """A table's rows in their order, with `chrom`, `start` and `end` (0-based, half-open).

    Other tools' names for `difference` and `qvalue` become those; other columns keep theirs.
    """
    if isinstance(source, pl.DataFrame):
        return source
    head = read_text(check_file(source))[:_HEAD_CHARACTERS]
    if not (header := _HEADER.search(head)):
        return _with_direction(read_intervals(source))
    sheet = read_columns(source, ("chrom", "start", "end"), _MEASURES, _SYNONYMS)
    if one_based := bool(_ONE_BASED.search(header[0])):
        say(f"{source}: its header is that of an R package, so its starts are taken as 1-based.")
    regions = sheet.cells.with_columns(
        sheet.numbers("start", whole=True) - one_based,
        sheet.numbers("end", whole=True),
        *(sheet.numbers(name) for name in _MEASURES if name in sheet.cells.columns),
    )
    if _IN_PERCENT in header[0] and _IN_PERCENT not in regions.columns:
        regions = regions.with_columns(pl.col("^difference$") / 100)
    regions = regions.with_columns(map(_typed, regions.drop("chrom").select(pl.col(pl.String))))
    _check_intervals(regions, sheet)
    return regions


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


def _check_intervals(regions: pl.DataFrame, sheet: Sheet) -> None:
    sound = (
        regions["chrom"].is_not_null()
        & (regions["start"] >= 0)
        & (regions["end"] > regions["start"])
    )
    if (wrong := (~sound.fill_null(False)).arg_true()).len():
        raise InputError(
            sheet.path,
            "this is not a region",
            "A row needs a contig, a start from 0, and an end after the start.",
            sheet.lines[wrong[0]],
        )
