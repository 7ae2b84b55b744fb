"""Reads genes and other features from GTF, GFF3, BED or UCSC's genePred, told apart by content."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_file, open_input
from brimstone.formats.bed import read_intervals
from brimstone.formats.sheets import NO_RECORD, WORKBOOKS, decoded, read_text

GENE_COLUMNS = (
    *("chrom", "start", "end", "strand"),
    *("gene", "gene_id", "transcript", "exon_starts", "exon_ends"),
)
FEATURE_COLUMNS = ("chrom", "start", "end", "strand", "type", "name")
# The types of the Sequence Ontology, TAIR, EDTA and RepeatMasker, and what people call such files.
IS_TRANSPOSON = pl.col("type").str.contains(
    r"(?i)transpos|mobile_|helitron|(^|[^a-z])(tes?|line|sine|ltr|mite|tir|dna|rc)([^a-z]|$)"
) & ~pl.col("type").str.contains("(?i)fragment|_match")

_GFF_FIELDS = ("chrom", "source", "type", "start", "end", "score", "strand", "phase", "attributes")
_BED12_FIELDS = (
    *("chrom", "start", "end", "name", "score", "strand"),
    *("thick_start", "thick_end", "colour", "blocks", "sizes", "offsets"),
)
_GENEPRED_FIELDS = (
    *("transcript", "chrom", "strand", "start", "end"),
    *("coding_start", "coding_end", "exons", "exon_starts", "exon_ends"),
)
_GFF_ROW = re.compile(r'^([^\t\n]*\t){3}("?\d+"?\t){2}[^\t\n]*\t"?[-+.?]"?\t"?[.012]"?\t', re.M)
_BED12_ROW = re.compile(
    r'^\S+([\t ]"?\d+"?){2}((\t[^\t\n]*){7}|( \S+){7})([\t ]"?[\d,]+"?){2}', re.M
)
# Before it may stand a bin or a gene's name, and after it a score and a gene's name.
_GENEPRED_ROW = re.compile(
    r'^(?P<before>[^\t\n]*\t)??([^\t\n]+\t){2}"?[-+]"?(\t"?[\d,]+"?){7}(?P<after>(\t[^\t\n]*){5})?',
    re.M,
)
_IS_PART = pl.col("type").str.contains("^(exon|cds)$|utr")  # of a transcript
_IS_SEQUENCE = pl.col("type").str.contains("(?i)^(region|chromosome|(super)?contig|scaffold)$")
_CHUNK_CHARACTERS = 1 << 24
_HEAD_BYTES = 1 << 20
_MOST_CLASSES = 30


class GeneFile(NamedTuple):
    genes: pl.DataFrame
    transposons: pl.DataFrame  # in FEATURE_COLUMNS


def read_genes(path: StrPath) -> pl.DataFrame:
    """A row for each transcript, in GENE_COLUMNS. Positions are 0-based and half-open.

    `gene` is the gene's name, or failing that its ID. A gene with no exons counts as one exon.
    """
    return read_gene_file(path).genes


def read_gene_file(path: StrPath) -> GeneFile:
    """The genes, and any transposons that a GFF file lists. The genes of those are left out."""
    head = _head(path)
    transposons = pl.DataFrame(
        schema=dict.fromkeys(FEATURE_COLUMNS, pl.String) | {"start": pl.Int64, "end": pl.Int64}
    )
    if _GFF_ROW.search(head):
        rows = pl.concat(map(_gff_features, _read_rows(path, _GFF_FIELDS, "GTF or GFF3")))
        transposons = _as_features(rows.filter(IS_TRANSPOSON))
        theirs = rows.filter(IS_TRANSPOSON)["id"].drop_nulls().implode()
        transcripts = _gff_transcripts(rows).filter(~pl.col("owner").is_in(theirs))
    elif row := _GENEPRED_ROW.search(head):
        transcripts = _read_genepred(path, row["before"], bool(row["after"]))
    else:
        transcripts = _read_bed12(path) if _BED12_ROW.search(head) else _read_bed(path)
    stranded = transcripts.filter(pl.col("strand").is_in(["+", "-"]))
    if stranded.is_empty():
        raise InputError(
            path,
            "it has no gene with a strand, which is needed to tell where a gene starts",
            "Give GTF or GFF3 with gene, exon or CDS rows, genePred, or BED with six columns or "
            "more. Transposons and other features go to --features.",
        )
    genes = stranded.select(GENE_COLUMNS).sort("chrom", "start", "end", "gene", "transcript")
    return GeneFile(genes, transposons)


def read_features(path: StrPath) -> pl.DataFrame:
    """Every feature of a GFF or BED file, in FEATURE_COLUMNS.

    In a BED file, the names are the types if a few are shared by many rows. Else the file's is.
    """
    if _GFF_ROW.search(_head(path)):
        rows = _read_rows(path, _GFF_FIELDS, "GTF or GFF3")
        return _as_features(pl.concat(map(_gff_features, rows)))
    bed = _read_bed(path)
    kinds = bed["name"].replace(".", None).n_unique()
    has_classes = 1 < kinds <= min(_MOST_CLASSES, bed.height / 2) and not bed["name"].has_nulls()
    kind = pl.col("name") if has_classes else pl.lit(Path(path).name.partition(".")[0])
    return bed.with_columns(type=kind).select(FEATURE_COLUMNS)


def transcription_starts(genes: pl.DataFrame) -> pl.DataFrame:
    """Each transcript as the interval of its first base."""
    first = pl.when(pl.col("strand") == "+").then("start").otherwise(pl.col("end") - 1)
    return genes.with_columns(start=first, end=first + 1)


def unversioned(column: str) -> pl.Expr:
    """ENSG00000141510.18 is ENSG00000141510, but AC008993.1 and AC008993.2 are two genes."""
    return pl.col(column).str.replace(r"^(ENS\w+|[NX][MR]_\d+)\.\d+$", "$1")


def _read_bed(path: StrPath) -> pl.DataFrame:
    bed = read_intervals(path)
    absent = [
        pl.lit(None, pl.String).alias(it) for it in ("name", "strand") if it not in bed.columns
    ]
    return _named_by_bed(bed.with_columns(absent)).with_columns(_as_one_exon())


def _read_bed12(path: StrPath) -> pl.DataFrame:
    rows = _with_lists(path, _read_rows(path, _BED12_FIELDS, "BED12"), "blocks", "sizes", "offsets")
    starts = pl.col("offsets") + pl.col("start")
    return _named_by_bed(rows).with_columns(exon_starts=starts, exon_ends=starts + pl.col("sizes"))


def _read_genepred(path: StrPath, before: str | None, is_extended: bool) -> pl.DataFrame:
    is_bin = is_extended or (before or "").strip('"\t').isdigit()
    names = ["bin" if is_bin else "gene"] * bool(before)
    names += [*_GENEPRED_FIELDS, *["score", "gene"] * is_extended]
    rows = _with_lists(
        path, _read_rows(path, names, "genePred"), "exons", "exon_starts", "exon_ends"
    )
    gene = pl.coalesce(pl.col("^gene$").replace("", None), "transcript")
    return rows.with_columns(gene=gene, gene_id=gene)


def _with_lists(
    path: StrPath, chunks: Iterator[pl.DataFrame], count: str, *lists: str
) -> pl.DataFrame:
    """The rows, with some columns as lists of as many numbers as the column `count` says."""
    numbers = pl.col(lists).str.extract_all(r"\d+").cast(pl.List(pl.Int64), strict=False)
    rows = pl.concat(chunks).with_columns(numbers)
    uneven = pl.col(lists).list.len().ne_missing(pl.col(count).cast(pl.Int64, strict=False))
    _refuse(
        path, rows.filter(pl.any_horizontal(uneven)), "it doesn't list as many exons as it says"
    )
    return rows


def _named_by_bed(bed: pl.DataFrame) -> pl.DataFrame:
    name = pl.coalesce("name", pl.format("{}:{}-{}", "chrom", "start", "end"))
    return bed.with_columns(gene=name, gene_id=name, transcript=name)


def _as_one_exon() -> list[pl.Expr]:
    return [pl.concat_list(edge).alias(f"exon_{edge}s") for edge in ("start", "end")]


def _as_features(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(type="typed", name=pl.coalesce("name", "id")).select(FEATURE_COLUMNS)


def _gff_transcripts(rows: pl.DataFrame) -> pl.DataFrame:
    """GTF names a row's transcript and gene in the row; GFF3 links rows by ID and Parent."""
    kind = pl.col("type")
    # Some files, such as Phytozome's, have no exons but the coding and untranslated parts of them.
    is_exon = kind == "exon" if (rows["type"] == "exon").any() else _IS_PART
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
    # Prokka and Prodigal write a gene as a lone CDS, tRNA or rRNA.
    is_gene = kind.str.ends_with("gene") | (
        kind.str.contains("^cds$|rna$") & pl.col("parent").is_null()
    )
    has_exons = pl.col("id").is_in(
        pl.concat([transcripts["owner"], transcripts["transcript"]]).implode()
    )
    bare_genes = (
        rows.filter(is_gene, pl.col("id").is_not_null(), ~has_exons)
        .sort("start")
        .group_by("chrom", "strand", transcript="id")
        .agg(
            pl.first("gene_id", "gene"),
            pl.min("start"),
            pl.max("end"),
            exon_starts="start",
            exon_ends="end",
        )
        .with_columns(owner="transcript")
    )
    gene_id = pl.coalesce(_look_up("owner", owners, "gene_id"), "gene_id", "owner")
    named = pl.concat([transcripts, bare_genes.select(transcripts.columns)]).with_columns(
        gene=pl.coalesce(_look_up("owner", owners, "name"), "gene", gene_id), gene_id=gene_id
    )
    # Ensembl writes gene:ENSG..., and NCBI rna-NM_...
    bare = pl.col("gene", "gene_id", "transcript").str.replace(r"^(gene|transcript|rna)[:-]", "")
    return named.with_columns(bare).with_columns(pl.col("gene").map_elements(unquote, pl.String))


def _gff_features(rows: pl.DataFrame) -> pl.DataFrame:
    def attribute(*keys: str) -> pl.Expr:
        pattern = r'(?:^|;)\s*{}(?:\s*=\s*"*|\s+"*)([^;"]*[^;"\s])'
        return pl.coalesce(pl.col("attributes").str.extract(pattern.format(key)) for key in keys)

    kind, parent = pl.col("type"), pl.col("parent")
    is_part = _IS_PART & parent.is_not_null()
    return (
        rows.filter(~_IS_SEQUENCE, ~kind.str.contains("codon"))
        .with_columns(kind.str.to_lowercase(), typed=kind)
        .with_columns(
            parent=pl.when(_IS_PART)
            .then(attribute("Parent", "transcript_id", "gene_id"))
            .otherwise(attribute("Parent"))
        )
        .select(
            *("chrom", "type", "typed", "strand", "end", "parent"),
            start=pl.col("start") - 1,
            id=pl.when(kind.str.ends_with("gene"))
            .then(attribute("ID", "gene_id"))
            .when(~is_part)
            .then(attribute("ID", "locus_tag")),
            gene_id=attribute("gene_id"),
            gene=attribute("gene_name", "gene"),
            name=pl.when(~is_part).then(attribute("gene_name", "gene", "Name")),
        )
    )


def _look_up(key: str, owners: pl.DataFrame, column: str) -> pl.Expr:
    return pl.col(key).replace_strict(
        owners["id"], owners[column], default=None, return_dtype=pl.String
    )


@contextmanager
def _open_text(path: StrPath) -> Iterator[IO[str]]:
    """A human GTF file is too large to hold as text."""
    with open_input(check_file(path)) as stream:
        top = stream.read(_HEAD_BYTES)
    if len(top) < _HEAD_BYTES or top.startswith(WORKBOOKS):
        yield io.StringIO(read_text(path), newline=None)
    else:
        with open_input(path) as stream:
            yield io.TextIOWrapper(stream, decoded(top).original_encoding, "replace")


def _head(path: StrPath) -> str:
    """The first records, which a long list of contigs may precede."""
    with _open_text(path) as stream:
        return "".join(islice((line for line in stream if line[0] not in "#\ufeff"), 1000))


def _read_rows(path: StrPath, names: Sequence[str], kind: str) -> Iterator[pl.DataFrame]:
    """Tab-separated records, a chunk at a time, without the quotes that a spreadsheet adds."""
    line, plain = 1, pl.col("text")
    # BED may have spaces in place of tabs.
    has_tabs = plain.str.contains("\t", literal=True)
    tabbed = pl.when(has_tabs).then(plain).otherwise(plain.str.replace_all(" ", "\t", literal=True))
    fields = tabbed.str.split_exact("\t", len(names) - 1).struct.rename_fields(names)
    with _open_text(path) as stream:
        while chunk := stream.read(_CHUNK_CHARACTERS) + stream.readline():
            text, sequences, _ = chunk.partition("##FASTA")
            lines = pl.DataFrame({"text": text.lstrip("\ufeff").split("\n")}).with_row_index(
                "line", line
            )
            rows = (
                lines.filter(~plain.str.contains(NO_RECORD))
                .select("line", fields.struct.unnest())
                .with_columns(pl.col(names).str.strip_chars(' "\xa0\ufeff'))
                .with_columns(pl.col("start", "end").cast(pl.Int64, strict=False))
            )
            sound = (
                pl.col(names[-1]).is_not_null()
                & pl.col("start").is_between(0, "end")
                & pl.col("strand").is_in(["+", "-", ".", "?"])
            )
            _refuse(
                path, rows.filter(~sound.fill_null(False)), f"this is not a whole row of {kind}"
            )
            yield rows
            if sequences:
                return
            line += lines.height - 1


def _refuse(path: StrPath, wrong: pl.DataFrame, cause: str) -> None:
    if wrong.height:
        raise InputError(path, cause, "Mend the row, or download the file again.", wrong["line"][0])
