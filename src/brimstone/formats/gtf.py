"""Reads transcripts from GTF, GFF3 or BED, which are told apart by their content."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from urllib.parse import unquote

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_file, open_input
from brimstone.formats.bed import read_intervals
from brimstone.formats.sheets import read_text

GENE_COLUMNS = (
    *("chrom", "start", "end", "strand"),
    *("gene", "gene_id", "transcript", "exon_starts", "exon_ends"),
)
_GFF_FIELDS = ("chrom", "source", "type", "start", "end", "score", "strand", "phase", "attributes")
_BED12_FIELDS = (
    *("chrom", "start", "end", "name", "score", "strand"),
    *("thick_start", "thick_end", "colour", "blocks", "sizes", "offsets"),
)
_GFF_ROW = re.compile(r'^([^\t\n]*\t){3}("?\d+"?\t){2}[^\t\n]*\t"?[-+.?]"?\t"?[.012]"?\t', re.M)
_BED12_ROW = re.compile(
    r'^\S+([\t ]"?\d+"?){2}((\t[^\t\n]*){7}|( \S+){7})([\t ]"?[\d,]+"?){2}', re.M
)
_NO_RECORD = r'^"?(#|track\s|browser\s|[\s"]*$)'
_IS_PART = pl.col("type").str.contains("^(exon|cds)$|utr")  # of a transcript
_CHUNK_CHARACTERS = 1 << 24


def read_genes(path: StrPath) -> pl.DataFrame:
    """A row for each transcript, in GENE_COLUMNS. Positions are 0-based and half-open.

    `gene` is the gene's name, or failing that its ID. A gene with no exons counts as one exon.
    """
    with _open_text(check_file(path)) as stream:
        is_gff = _GFF_ROW.search(stream.read(_CHUNK_CHARACTERS))
    transcripts = _read_gff(path) if is_gff else _read_bed(path)
    stranded = transcripts.filter(pl.col("strand").is_in(["+", "-"]))
    if stranded.is_empty():
        raise InputError(
            path,
            "it has no gene with a strand, which is needed to tell where a gene starts",
            "Give GTF or GFF3 with gene or exon rows, or BED with six columns or more.",
        )
    return stranded.select(GENE_COLUMNS).sort("chrom", "start", "end", "gene", "transcript")


def transcription_starts(genes: pl.DataFrame) -> pl.DataFrame:
    """Each transcript as the interval of its first base."""
    first = pl.when(pl.col("strand") == "+").then("start").otherwise(pl.col("end") - 1)
    return genes.with_columns(start=first, end=first + 1)


def _read_bed(path: StrPath) -> pl.DataFrame:
    text = io.StringIO(read_text(path), newline=None)
    if _BED12_ROW.search(text.getvalue(), 0, _CHUNK_CHARACTERS):
        return _read_bed12(path, text)
    bed = read_intervals(path)
    absent = [
        pl.lit(None, pl.String).alias(it) for it in ("name", "strand") if it not in bed.columns
    ]
    return _named_by_bed(bed.with_columns(absent)).with_columns(_as_one_exon())


def _read_bed12(path: StrPath, text: IO[str]) -> pl.DataFrame:
    def numbers(column: str) -> pl.Expr:
        listed = pl.col(column).str.extract_all(r"\d+")
        return listed.cast(pl.List(pl.Int64), strict=False)

    rows = pl.concat(_read_rows(path, text, _BED12_FIELDS, "BED12"))
    rows = rows.with_columns(numbers("sizes"), numbers("offsets"))
    uneven = pl.col("sizes").list.len() != pl.col("offsets").list.len()
    _refuse(path, rows.filter(uneven), "the numbers of block sizes and of block starts differ")
    starts = pl.col("offsets") + pl.col("start")
    return _named_by_bed(rows).with_columns(exon_starts=starts, exon_ends=starts + pl.col("sizes"))


def _named_by_bed(bed: pl.DataFrame) -> pl.DataFrame:
    name = pl.coalesce("name", pl.format("{}:{}-{}", "chrom", "start", "end"))
    return bed.with_columns(gene=name, gene_id=name, transcript=name)


def _as_one_exon() -> list[pl.Expr]:
    return [pl.concat_list(edge).alias(f"exon_{edge}s") for edge in ("start", "end")]


def _read_gff(path: StrPath) -> pl.DataFrame:
    """GTF names a row's transcript and gene in the row; GFF3 links rows by ID and Parent."""
    with _open_text(path) as text:
        rows = pl.concat(map(_gff_features, _read_rows(path, text, _GFF_FIELDS, "GTF or GFF3")))
    # Some files, such as Phytozome's, have no exons but the coding and untranslated parts of them.
    is_exon = pl.col("type") == "exon" if (rows["type"] == "exon").any() else _IS_PART
    transcripts = (
        rows.filter(is_exon, pl.col("parent").is_not_null())
        .with_columns(transcript=pl.col("parent").str.split(","))
        .explode("transcript")
        .sort("start")
        .group_by("chrom", "strand", "transcript", "gene_id")
        .agg(pl.first("gene"), exon_starts="start", exon_ends="end")
        .with_columns(start=pl.col("exon_starts").list.min(), end=pl.col("exon_ends").list.max())
    )
    owners = rows.filter(pl.col("id").is_not_null()).unique("id", keep="first")
    transcripts = transcripts.with_columns(
        owner=pl.coalesce(_look_up("transcript", owners, "parent"), "gene_id", "transcript")
    )
    bare_genes = owners.filter(
        pl.col("type").str.ends_with("gene"), ~pl.col("id").is_in(transcripts["owner"].implode())
    ).with_columns(*_as_one_exon(), owner="id", transcript="id")
    gene_id = pl.coalesce(_look_up("owner", owners, "gene_id"), "gene_id", "owner")
    named = pl.concat([transcripts, bare_genes.select(transcripts.columns)]).with_columns(
        gene=pl.coalesce(_look_up("owner", owners, "name"), "gene", gene_id), gene_id=gene_id
    )
    # Ensembl writes gene:ENSG..., and NCBI rna-NM_...
    bare = pl.col("gene", "gene_id", "transcript").str.replace(r"^(gene|transcript|rna)[:-]", "")
    return named.with_columns(bare).with_columns(pl.col("gene").map_elements(unquote, pl.String))


def _gff_features(rows: pl.DataFrame) -> pl.DataFrame:
    def attribute(*keys: str) -> pl.Expr:
        pattern = r'(?:^|;)\s*{}(?:=|\s+"*)([^;"]+)'
        return pl.coalesce(pl.col("attributes").str.extract(pattern.format(key)) for key in keys)

    is_gene = pl.col("type").str.ends_with("gene")
    rows = rows.with_columns(pl.col("type").str.to_lowercase())
    return rows.filter(~pl.col("type").str.contains("codon|region|chromosome")).select(
        *("chrom", "type", "strand", "end"),
        start=pl.col("start") - 1,
        id=pl.when(is_gene).then(attribute("ID", "gene_id")).when(~_IS_PART).then(attribute("ID")),
        parent=pl.when(_IS_PART)
        .then(attribute("Parent", "transcript_id", "gene_id"))
        .otherwise(attribute("Parent")),
        gene_id=attribute("gene_id"),
        gene=attribute("gene_name", "gene"),
        name=pl.when(~_IS_PART).then(attribute("gene_name", "gene", "Name")),
    )


def _look_up(key: str, owners: pl.DataFrame, column: str) -> pl.Expr:
    return pl.col(key).replace_strict(
        owners["id"], owners[column], default=None, return_dtype=pl.String
    )


@contextmanager
def _open_text(path: StrPath) -> Iterator[IO[str]]:
    """A human GTF file is too large to hold as text."""
    with open_input(path) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig", "replace")


def _read_rows(
    path: StrPath, stream: IO[str], names: tuple[str, ...], kind: str
) -> Iterator[pl.DataFrame]:
    """Tab-separated records, a chunk at a time, without the quotes that a spreadsheet adds."""
    line, plain = 1, pl.col("text")
    # BED may have spaces in place of tabs.
    has_tabs = plain.str.contains("\t", literal=True)
    tabbed = pl.when(has_tabs).then(plain).otherwise(plain.str.replace_all(" ", "\t", literal=True))
    fields = tabbed.str.split_exact("\t", len(names) - 1).struct.rename_fields(names)
    while chunk := stream.read(_CHUNK_CHARACTERS) + stream.readline():
        text, sequences, _ = chunk.partition("##FASTA")
        lines = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", line)
        rows = (
            lines.filter(~plain.str.contains(_NO_RECORD))
            .select("line", fields.struct.unnest())
            .with_columns(pl.col(names).str.strip_chars(' "'))
            .with_columns(pl.col("start", "end").cast(pl.Int64, strict=False))
        )
        sound = pl.col(names[-1]).is_not_null() & (pl.col("end") >= pl.col("start"))
        _refuse(path, rows.filter(~sound.fill_null(False)), f"this is not a whole row of {kind}")
        yield rows
        if sequences:
            return
        line += lines.height - 1


def _refuse(path: StrPath, wrong: pl.DataFrame, cause: str) -> None:
    if wrong.height:
        raise InputError(path, cause, "Mend the row, or download the file again.", wrong["line"][0])
