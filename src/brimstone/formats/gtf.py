"""Reads genes and other features from GTF, GFF3, BED or UCSC's genePred, told apart by content."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, check_file, open_input
from brimstone.formats.bed import Records, as_intervals, split_records, with_coordinates
from brimstone.formats.sheets import NO_RECORD, WORKBOOKS, Sheet, decoded, read_text
from brimstone.genome.loci import POSITION_MASK

GENE_COLUMNS = (
    *("chrom", "start", "end", "strand"),
    *("gene", "gene_id", "transcript", "exon_starts", "exon_ends"),
)
FEATURE_COLUMNS = ("chrom", "start", "end", "strand", "type", "name")
PROMOTER = (2000, 500)  # bases before and after a transcription start site (TSS)
# The types of the Sequence Ontology, TAIR, EDTA and RepeatMasker, and what people call such files.
IS_TRANSPOSON = pl.col("type").str.contains(
    r"(?i:transpos(on|able)|mobile_|helitron|gypsy|copia|mudr|^tes?$)"
    r"|(^|_)TEs?(_|$)|^(LINE|SINE|LTR|MITE|TIR|DNA|RC)(\?|/|$)"
) & ~pl.col("type").str.contains("(?i)fragment")

_GFF_FIELDS = ("chrom", "source", "type", "start", "end", "score", "strand", "phase", "attributes")
_GENEPRED_FIELDS = (
    *("transcript", "chrom", "strand", "start", "end"),
    *("coding_start", "coding_end", "exons", "exon_starts", "exon_ends"),
)
_GFF_ROW = re.compile(r'^([^\t\n]*\t){3}("?\d[^\t\n]*\t){2}[^\t\n]*\t"?[-+.?]"?\t"?[.012]', re.M)
_BED12_ROW = re.compile(r"([^\t]*\t){5}[-+.]\t([^\t]*\t){4}\d[^\t]*\t0")
# Before it may stand a bin or a gene's name, and after it a score and a gene's name.
_GENEPRED_ROW = re.compile(
    r"(?P<before>[^\t]*\t)??([^\t]+\t){2}[-+](\t\d[^\t]*){7}(?P<after>(\t[^\t]*){5})?"
)
_IS_PART = pl.col("type").str.contains("^(exon|cds)$|utr")  # of a transcript
_IS_SEQUENCE = pl.col("type").str.contains("(?i)^(region|chromosome|(super)?contig|scaffold)$")
_CHUNK_CHARACTERS = 1 << 24
_HEAD_BYTES = 1 << 20
_MOST_CLASSES = 30
_MEND = "Mend the row, or download the file again."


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
    edges = dict.fromkeys(["start", "end"], pl.Int64)
    transposons = pl.DataFrame(schema=dict.fromkeys(FEATURE_COLUMNS, pl.String) | edges)
    if (rows := _read_gff(path)) is not None:
        transposons = _as_features(theirs := rows.filter(IS_TRANSPOSON))
        is_theirs = pl.col("owner").is_in(theirs["id"].drop_nulls().implode())
        transcripts = _gff_transcripts(rows).filter(~is_theirs)
    elif row := _GENEPRED_ROW.match((records := _read_records(path)).first_row()):
        transcripts = _from_genepred(records, row["before"], bool(row["after"]))
    else:
        transcripts = _from_bed(records)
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
    if (rows := _read_gff(path)) is not None:
        return _as_features(rows)
    bed = _from_bed(_read_records(path))
    kinds = bed["name"].replace(".", None).n_unique()
    has_classes = 1 < kinds <= min(_MOST_CLASSES, bed.height / 2) and not bed["name"].has_nulls()
    kind = pl.col("name") if has_classes else pl.lit(Path(path).name.partition(".")[0])
    return bed.with_columns(type=kind).select(FEATURE_COLUMNS)


def promoters(genes: pl.DataFrame, reach: tuple[int, int] = PROMOTER) -> pl.DataFrame:
    """Each transcript as the interval of its promoter."""
    forward, (before, after) = pl.col("strand") == "+", reach
    return transcription_starts(genes).with_columns(
        (pl.col("start") - pl.when(forward).then(before).otherwise(after)).clip(lower_bound=0),
        pl.col("end") + pl.when(forward).then(after).otherwise(before),
    )


def transcription_starts(genes: pl.DataFrame) -> pl.DataFrame:
    """Each transcript as the interval of its first base."""
    first = pl.when(pl.col("strand") == "+").then("start").otherwise(pl.col("end") - 1)
    return genes.with_columns(start=first, end=first + 1)


def unversioned(column: str) -> pl.Expr:
    """ENSG00000141510.18 is ENSG00000141510, but AC008993.1 and AC008993.2 are two genes."""
    return pl.col(column).str.replace(r"^(ENS\w+|[NX][MR]_\d+)\.\d+$", "$1")


def _read_records(path: StrPath) -> Records:
    if _GFF_ROW.match((records := split_records(Path(path))).first_row()):
        cause = "this is GTF or GFF3, but tabs don't separate its fields"
        raise InputError(path, cause, "Give the file as it was downloaded.", records.lines[0])
    return records


def _from_bed(records: Records) -> pl.DataFrame:
    bed = as_intervals(records)
    bed = bed.with_columns(
        pl.lit(None, pl.String).alias(it) for it in ("name", "strand") if it not in bed
    )
    starts, ends = pl.concat_list("start"), pl.concat_list("end")
    if _BED12_ROW.match(records.first_row()):
        sizes, offsets = _lists(
            records.sheet({"exons": 9, "sizes": 10, "offsets": 11}), "sizes", "offsets"
        )
        starts = pl.lit(offsets) + pl.col("start")
        ends = starts + sizes
    name = pl.coalesce("name", pl.format("{}:{}-{}", "chrom", "start", "end"))
    return bed.with_columns(
        gene=name, gene_id=name, transcript=name, exon_starts=starts, exon_ends=ends
    )


def _from_genepred(records: Records, before: str | None, is_extended: bool) -> pl.DataFrame:
    names = ["bin" if is_extended or (before or "").strip().isdigit() else "gene"] * bool(before)
    names += [*_GENEPRED_FIELDS, *["score", "gene"] * is_extended]
    sheet = records.sheet({name: at for at, name in enumerate(names)})
    gene = pl.coalesce(pl.col("^gene$"), "transcript")
    exons = _lists(sheet, "exon_starts", "exon_ends")
    return with_coordinates(sheet).with_columns(*exons, gene=gene, gene_id=gene)


def _lists(sheet: Sheet, *columns: str) -> pl.DataFrame:
    """Columns that list a number for each exon."""
    numbers = pl.col(columns).str.replace(r"\.0$", "").str.extract_all(r"\d+")
    lists = sheet.cells.select(numbers.cast(pl.List(pl.Int64), strict=False))
    exons = sheet.numbers("exons", whole=True)
    for column in lists:
        if (uneven := (column.list.len() != exons).fill_null(True)).any():
            cause = "the row doesn't list as many exons as it says"
            raise InputError(sheet.path, cause, _MEND, sheet.lines[uneven.arg_true()[0]])
    return lists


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


def _read_gff(path: StrPath) -> pl.DataFrame | None:
    """None if the file is not GTF or GFF3."""
    with _open_text(path) as stream:
        records = (line for line in stream if line[0] not in "#\ufeff")
        if not any(map(_GFF_ROW.match, islice(records, 100))):
            return None
    return pl.concat(map(_gff_features, _read_rows(path)))


def _read_rows(path: StrPath) -> Iterator[pl.DataFrame]:
    """The records, a chunk at a time, without the quotes that a spreadsheet adds."""
    line, plain = 1, pl.col("text")
    fields = plain.str.split_exact("\t", len(_GFF_FIELDS) - 1).struct.rename_fields(_GFF_FIELDS)
    start, end = pl.col("start"), pl.col("end")
    faults = {
        "the row has fewer than the nine fields of GTF or GFF3": pl.col("attributes").is_null(),
        "its start and end are not plain whole numbers in order": (
            ~start.is_between(0, end) | (start % 1 != 0) | (end % 1 != 0)
        ),
        "its strand is not +, - or a dot": ~pl.col("strand").is_in(["+", "-", ".", "?"]),
    }
    with _open_text(path) as stream:
        while chunk := stream.read(_CHUNK_CHARACTERS) + stream.readline():
            text, sequences, _ = chunk.lstrip("\ufeff").partition("##FASTA")
            lines = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", line)
            rows = (
                lines.filter(~plain.str.contains(NO_RECORD))
                .select("line", fields.struct.unnest())
                .with_columns(pl.col(_GFF_FIELDS).str.strip_chars(' "\xa0'))
                .with_columns(
                    pl.col("start", "end").cast(pl.Float64, strict=False),
                    pl.col("type").str.normalize("NFKC").str.strip_suffix("."),
                )
            )
            for cause, is_wrong in faults.items():
                if (wrong := rows.filter(is_wrong.fill_null(True))).height:
                    raise InputError(path, cause, _MEND, wrong["line"][0])
            yield rows.with_columns(pl.col("start", "end").clip(0, POSITION_MASK).cast(pl.Int64))
            if sequences:
                return
            line += lines.height - 1
