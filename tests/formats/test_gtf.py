import csv
import gzip
import io

import polars as pl
import pytest

from brimstone.core.errors import InputError
from brimstone.formats import gtf
from brimstone.formats.gtf import read_features, read_gene_file, read_genes

BED12 = """track name=genes
chr1|10000|20000|ALPHA|0|+|10000|20000|0|2|1000,2000,|0,8000,
chr1|50000|60000|B,2|0|-|50000|60000|0|1|10000|0
"""
GTF = """#!genome-build made-up
chr1|x|gene|10001|20000|.|+|.|gene_id "ENSG01.4"; gene_name "ALPHA";
chr1|x|transcript|10001|20000|.|+|.|gene_id "ENSG01.4"; transcript_id "t1"; gene_name "ALPHA";
chr1|x|exon|18001|20000|.|+|.|gene_id "ENSG01.4"; transcript_id "t1"; gene_name "ALPHA";
chr1|x|exon|10001|11000|.|+|.|gene_id "ENSG01.4"; transcript_id "t1"; gene_name "ALPHA";
chr1|x|CDS|10501|11000|.|+|0|gene_id "ENSG01.4"; transcript_id "t1"; gene_name "ALPHA";
chr1|x|exon|50001|60000|.|-|.|gene_id "B,2"; transcript_id "t2";
"""
GFF3 = """##gff-version 3
chr1|x|chromosome|1|99000|.|.|.|ID=chromosome:1
chr1|x|gene|10001|20000|.|+|.|ID=gene:ENSG01;Name=ALPHA
chr1|x|mRNA|10001|20000|.|+|.|ID=transcript:t1;Parent=gene:ENSG01;Name=ALPHA-201
chr1|x|exon|10001|11000|.|+|.|Parent=transcript:t1;Name=e1
chr1|x|exon|18001|20000|.|+|.|Parent=transcript:t1;Name=e2
###
chr1|x|pseudogene|50001|60000|.|-|.|ID=g2;Name=B%2C2
##FASTA
>chr1
ACGT
"""
GENEPRED = """t1|chr1|+|10000|20000|10500|11000|2|10000,18000,|11000,20000,
t2|chr1|-|50000|60000|50000|60000|1|50000,|60000,
"""
NAMED = list(zip(GENEPRED.splitlines(), ["ALPHA", "B,2"], strict=True))
REFGENE = "".join(f"585|{row}|0|{name}|cmpl|cmpl|0,\n" for row, name in NAMED)
REFFLAT = "".join(f"{name}|{row}\n" for row, name in NAMED)


@pytest.fixture
def write(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text.replace("|", "\t"))
        return tmp_path / name

    return save


def with_quotes(text):
    quoted = io.StringIO()
    rows = (line.split("|") for line in text.partition("##FASTA")[0].splitlines())
    csv.writer(quoted, delimiter="|", quoting=csv.QUOTE_ALL).writerows(rows)
    return quoted.getvalue()


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \n"])
@pytest.mark.parametrize(
    "text",
    [
        BED12,
        BED12.replace("|", " "),
        GTF,
        GFF3,
        REFGENE,
        REFFLAT,
        *map(with_quotes, (BED12, GTF, GFF3)),
    ],
    ids=[
        "bed",
        "spaces",
        "gtf",
        "gff3",
        "refGene",
        "refFlat",
        "quoted bed",
        "quoted gtf",
        "quoted gff3",
    ],
)
def test_all_formats_give_the_same_genes(tmp_path, text, line_end):
    path = tmp_path / "genes"
    path.write_bytes(gzip.compress(line_end.join(text.replace("|", "\t").splitlines()).encode()))
    assert read_genes(path).drop("gene_id", "transcript").rows() == [
        ("chr1", 10000, 20000, "+", "ALPHA", [10000, 18000], [11000, 20000]),
        ("chr1", 50000, 60000, "-", "B,2", [50000], [60000]),
    ]


def test_without_exon_rows_a_gene_starts_at_its_untranslated_part(write):
    text = GFF3.replace("exon|10001", "five_prime_UTR|10001").replace("exon|18001", "CDS|18001")
    assert read_genes(write("parts", text)).equals(read_genes(write("exons", GFF3)))


def test_ncbis_micro_rnas_are_named_by_their_gene(write):
    text = (
        "1|x|primary_transcript|1|68|.|+|.|ID=rna-NR_1.1;Parent=gene-MIR1;Name=NR_1.1;gene=MIR1\n"
        "1|x|miRNA|5|27|.|+|.|ID=rna-MIR1;Parent=rna-NR_1.1;gene=MIR1\n"
        "1|x|exon|5|27|.|+|.|ID=exon-MIR1-1;Parent=rna-MIR1;gene=MIR1\n"
    )
    assert read_genes(write("genes", text))["gene"].to_list() == ["MIR1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1|0|90|gene\n", "no gene with a strand"),
        (GTF + "chr1|x|exon|7\n", "line 8"),
        ("<html>\n", "line 1"),
    ],
)
def test_bad_annotations(write, text, message):
    with pytest.raises(InputError, match=message):
        read_genes(write("genes", text))


@pytest.mark.parametrize("head_bytes", [100, 1 << 20])
def test_utf16(write, tmp_path, monkeypatch, head_bytes):
    monkeypatch.setattr(gtf, "_HEAD_BYTES", head_bytes)
    (tmp_path / "wide").write_text(GTF.replace("|", "\t"), encoding="utf-16")
    assert read_genes(tmp_path / "wide").equals(read_genes(write("plain", GTF)))


def test_genes_saved_from_a_spreadsheet(write):
    saved = io.StringIO()
    csv.writer(saved).writerows(
        line.split("|") for line in BED12.replace("|2|", "|2.0|").splitlines()
    )
    assert read_genes(write("csv", saved.getvalue())).equals(read_genes(write("bed", BED12)))
    with pytest.raises(InputError, match="tabs don't separate"):
        read_genes(write("gtf", GTF.replace("|", ",")))


def test_plain_genepred_names_genes_by_their_transcripts(write):
    assert read_genes(write("genes", GENEPRED))["gene"].to_list() == ["t1", "t2"]


def test_genes_that_are_lone_coding_sequences(write):
    text = (
        "1|Prodigal|CDS|101|400|.|-|0|ID=S_1;Name=abcA;gene=abcA;product=some protein\n"
        "1|Prodigal|CDS|501|700|.|+|0|ID=S_2;product=hypothetical protein\n"
        "1|Aragorn|tRNA|801|870|.|+|.|ID=S_3;product=tRNA-Ala\n"
    )
    assert read_genes(write("genes", text))["start", "end", "strand", "gene"].rows() == [
        (100, 400, "-", "abcA"),
        (500, 700, "+", "S_2"),
        (800, 870, "+", "S_3"),
    ]


TAIR = (
    GFF3.partition("###")[0]
    + """chr1|x|transposable_element|30001|36000|.|+|.|ID=AT1TE1
chr1|x|transposon_fragment|30001|36000|.|+|.|Parent=AT1TE1
chr1|x|transposable_element_gene|31001|35000|.|+|.|ID=AT1G9;Name=AT1G9
chr1|x|mRNA|31001|35000|.|+|.|ID=AT1G9.1;Parent=AT1G9
chr1|x|exon|31001|35000|.|+|.|Parent=AT1G9.1
"""
)


def test_the_genes_of_transposons_are_not_genes(write):
    genes, transposons = read_gene_file(write("tair", TAIR))
    assert genes["gene"].to_list() == ["ALPHA"]
    assert transposons["start", "end", "name"].rows() == [
        (30000, 36000, "AT1TE1"),
        (31000, 35000, "AT1G9"),
    ]


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("1|x|chromosome|1|900|.|.|.|ID=1\n1|x|CTCF_site|6|9|.|.|.|ID=a\n", ["CTCF_site"]),
        ("1|5|9|peak1\n1|15|19|peak2\n", ["enhancers"] * 2),
        ("1|5|9|weak\n1|15|19|strong\n" * 2, ["weak", "strong"] * 2),
        (
            "".join(
                f"585|463|13|6|17|chr1|5|9|-80|+|L1MC5|{it}|L1|1|4|0|1\n"
                for it in ["LINE", "SINE"] * 2
            ),
            ["LINE", "SINE"] * 2,
        ),
    ],
)
def test_features_of_any_kind(write, text, types):
    features = read_features(write("enhancers.txt", text))
    assert (features["type"].to_list(), features["start", "end"].row(0)) == (types, (5, 9))


def test_which_types_are_transposons():
    transposons = ["LTR/Gypsy", "DNA", "SINE?", "Mutator_TIR_transposon", "TAIR10_TEs", "te"]
    others = ["cell_line", "DNA_binding_site", "Simple_repeat", "sites", "transposon_fragment"]
    types = pl.DataFrame({"type": transposons + others})
    assert types.filter(gtf.IS_TRANSPOSON)["type"].to_list() == transposons
