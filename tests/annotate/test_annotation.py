import numpy as np
import polars as pl
import pytest

from brimstone.annotate.features import annotate_regions
from brimstone.annotate.pipeline import annotate_dmrs
from brimstone.core.errors import InputError, OptionError
from brimstone.formats.gtf import read_genes

BED12 = """track name=genes
chr1|10000|20000|ALPHA|0|+|10000|20000|0|2|1000,2000,|0,8000,
chr1|50000|60000|B,2|0|-|50000|60000|0|1|10000|0
"""


@pytest.fixture
def write(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text.replace("|", "\t"))
        return tmp_path / name

    return save


def regions(*spans, chrom="1"):
    return pl.DataFrame([(chrom, *span) for span in spans], ["chrom", "start", "end"], orient="row")


def test_features_and_distances_follow_the_strand(write):
    dmrs = pl.concat(
        [
            regions((7000, 8000), (7000, 8001), (9990, 10010), (10501, 10600), (11000, 18000)),
            regions((20000, 20100), (59000, 59499), (61999, 62100)),
            regions((5, 9), chrom="2"),
        ]
    )
    annotated = annotate_regions(dmrs, read_genes(write("genes", BED12)), regions((10000, 11000)))
    assert annotated["gene", "tss_distance", "feature", "island"].rows() == [
        ("ALPHA", -2001, "intergenic", "shelf"),
        ("ALPHA", -2000, "promoter", "shore"),
        ("ALPHA", 0, "promoter", "island"),
        ("ALPHA", 501, "exon", "island"),
        ("ALPHA", 1000, "intron", "shore"),
        ("ALPHA", 10000, "intergenic", "open sea"),
        ("B,2", 501, "exon", "open sea"),
        ("B,2", -2000, "promoter", "open sea"),
        (None, None, None, "open sea"),
    ]
    assert annotate_regions(dmrs.clear(), read_genes(write("genes", BED12))).is_empty()


def test_nearest_start_agrees_with_trying_them_all(write):
    rng = np.random.default_rng(1)
    starts = rng.integers(0, 5000, 40)
    genes = read_genes(write("genes", "".join(f"1|{at}|{at + 1}|g|0|+\n" for at in starts)))
    dmrs = regions(
        *((at, at + size) for at, size in rng.integers(1, [6000, 200], (300, 2)).tolist())
    )
    expected = [
        min(max(start - at, at - end + 1, 0) for at in starts) for _, start, end in dmrs.rows()
    ]
    assert annotate_regions(dmrs, genes)["tss_distance"].abs().to_list() == expected


@pytest.fixture
def study(write):
    """100 genes, of which the first 20 change. DMRs lie at 15 of those and at 5 of the rest."""
    genes = "".join(f"chr1|{n * 50_000}|{n * 50_000 + 900}|g{n}|0|+\n" for n in range(1, 101))
    rows = "".join(
        f"g{n},{-3 if n <= 20 else 0.1},{0.01 if n <= 20 else 0.6}\n" for n in range(1, 101)
    )
    dmrs = regions(*((n * 50_000 + 100, n * 50_000 + 400) for n in range(6, 26)))
    return (
        dmrs,
        write("genes.bed", genes),
        write("de.csv", 'Tumour against normal,,\n"",log2FoldChange,padj\n' + rows + "gx,NA,NA\n"),
    )


def test_agreement_with_expression(study):
    dmrs, genes, expression = study
    tables = annotate_dmrs(dmrs, genes=genes, expression=expression).tables
    top, *cells, odds, low, high = tables["tss_odds"].row(-1)
    assert (top, cells) == (20, [15, 5, 5, 75])
    assert low < 0 < high < odds == pytest.approx(np.log2(45))
    assert tables["expression"].rows() == [(10, 20, 10, 2), (20, 20, 15, 4)]
    promoter = tables["features"].row(0, named=True)
    assert (promoter["share"], promoter["random"]) == (1, None)


@pytest.mark.parametrize("corner", ['"",', ""])
def test_any_column_may_name_the_genes(study, write, corner):
    dmrs, genes, expression = study
    rows = (line.split(",", 1) for line in expression.read_text().splitlines()[2:])
    text = "".join(f"ENSG{n},{rest},{name}\n" for n, (name, rest) in enumerate(rows))
    deseq = write("deseq.csv", f"{corner}log2FoldChange,padj,symbol\n{text}")
    tables = annotate_dmrs(dmrs, genes=genes, expression=deseq).tables
    assert tables["expression"].rows() == [(10, 20, 10, 2), (20, 20, 15, 4)]


def test_agreement_with_peaks_counts_each_peak_once_and_only_whole_dmrs(write):
    one = write("one.bed", "1|10000|10150\n1|30000|30150\n1|900000|900150\n")
    other = write("other.bed", "1|30100|30250\n1|50000|50150\n")
    dmrs = regions((9000, 9100), (11000, 11100), (30000, 30100), (44000, 50100))
    ((top, peaks, with_dmr, at_random),) = (
        annotate_dmrs(dmrs, peaks=(one, other)).tables["peaks"].rows()
    )
    assert (top, peaks, with_dmr) == (4, 3, 1)
    assert at_random == 2 * 3 / 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,baseMean\ng1,5\n", "neither"),
        ("gene,fdr\nTP53,0.1\n", "none of its genes"),
        ("probe,fdr\n7,0.1\n", "none of its genes"),
        ("gene,fdr\ng1,5\n", "line 2"),
    ],
)
def test_bad_expression_tables(study, write, text, message):
    with pytest.raises(InputError, match=message):
        annotate_dmrs(study[0], genes=study[1], expression=write("bad.csv", text))


@pytest.mark.parametrize("options", [{"window": 10**20}, {"promoter": (5, -1)}, {"fold": 0.5}])
def test_impossible_options(study, options):
    with pytest.raises(OptionError, match=f"--{next(iter(options))} must be"):
        annotate_dmrs(study[0], genes=study[1], **options)


def test_the_command(brimstone, study, write, tmp_path):
    _, genes, expression = study
    dmrs = write("dmrs.tsv", "chrom|start|end|score\n1|50100|50400|-3.5\n")
    brimstone(
        "annotate", dmrs, "--genes", genes, "--expression", expression, "-o", tmp_path / "out.tsv"
    )
    assert (tmp_path / "out.tsv").read_text().splitlines()[
        1
    ] == "1\t50100\t50400\t-3.5\tg1\t100\tpromoter\tg1"
    assert len(list(tmp_path.glob("out.*"))) == 5
    mouse = write("mouse.bed", "NC_1|0|9\n")
    failure = brimstone("annotate", dmrs, "--islands", mouse, "-o", tmp_path / "no.tsv", fails=True)
    assert "mouse.bed: none of its contigs" in failure.stderr


def test_the_tumours_dmr_in_real_annotation(real_data):
    folder = real_data / "annotation"
    options = {
        "genes": folder / "refGene.hg19.bed.gz",
        "islands": folder / "cpgIslandExt.hg19.bed.gz",
    }
    (row,) = annotate_dmrs(regions((447_990, 448_345), chrom="19"), **options).dmrs.to_dicts()
    assert (row["feature"], row["feature_gene"]) == ("intron", "NM_012435")
