import polars as pl
import pytest

from tests.call.made_up import Read, library, single

GENOME = {"chr1": "TTATTATTACGTTATTATTAACGTT"}
TOP = {"XG": "Z:CT"}


def showing(name, base, quality="I", **fields):
    bases, qualities = f"TTATTATTA{base}GTTATTATTA", f"{'I' * 9}{quality}{'I' * 10}"
    return Read(name, 0, bases, qualities=qualities, tags=TOP).but(**fields)


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({}, (0.9 * 0.99 + 0.95 * 0.9) / 4),
        ({"bsf_weights": "alignment"}, (0.9 + 0.95) / 4),
        ({"bsf_weights": "quality"}, (0.99 + 0.9) / 4),
        ({"bsf_weights": "none", "bsf_formula": "ratio"}, 2 / 3),
        ({"bsf_formula": "ratio"}, 1.746 / (1.746 + 0.99 * 0.9999)),
    ],
)
def test_bisulfighters_level_follows_its_formula(call, tmp_path, options, level):
    reads = [
        showing("a", "C", "5", mapq=10),
        showing("b", "C", "+", tags=TOP | {"XP": "f:0.05"}),
        showing("c", "T", mapq=20),
        showing("d", "A"),
        showing("e", "C", mapq=9),
    ]
    call(reads, GENOME, duplicates="keep", bsf_levels=tmp_path / "bsf.tsv", **options)
    *site, written, depth = (tmp_path / "bsf.tsv").read_text().split()
    assert (site, depth) == (["chr1", "9", "+", "CG"], "4")
    assert float(written) == pytest.approx(level, abs=1e-6)


def test_bsmooths_filters_run_in_its_order(call, tmp_path):
    reads = [
        showing("kept", "C", tags=TOP | {"AS": "i:-300"}),
        Read("later", 2, "ATTATTACGTTATTATT", tags=TOP),
        Read("cycle", 8, "AAGTT", mapq=0, tags=TOP),
        Read("length", 4, "TATTAAGTT", mapq=0, tags=TOP),
        showing("allele", "A", "#", mapq=0),
        showing("mapq", "T", "#", mapq=19),
        showing("quality", "T", "#"),
        single(GENOME["chr1"], "=bottom", 0, 20, False, lambda _: False),
    ]
    paths = {name: tmp_path / f"{name}.tsv" for name in ("evidence", "evidence_sites")}
    filters = {"mask_r1": (3, 0), "min_read_length": 10, "min_mapq": 20, "duplicates": "keep"}
    call(reads, GENOME, **filters, **paths)
    evidence, sites = (pl.read_csv(it, separator="\t", null_values="NA") for it in paths.values())
    assert dict(evidence.select("read", "fate").iter_rows()) == {
        "kept": "counted",
        "later": "counted",
        "'=bottom": "counted",
        "cycle": "masked",
        "length": "short read",
        "allele": "other base",
        "mapq": "low MAPQ",
        "quality": "low base quality",
    }
    kept = ("chr1", 10, "+", "CG", "kept", "C", "forward", 1, 40, 9, 20, -300, 60, "counted")
    bottom = ("chr1", 11, "-", "CG", "'=bottom", "A", "reverse", 1, 40, 9, 20, None, 60, "counted")
    assert {kept, bottom} <= set(evidence.rows())
    assert sites.drop("chrom", "strand", "context").rows() == [
        (10, 2, 2, 0, 0, 1, 1, 1, 1, 1, 0),
        (11, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0),
        (22, *[0] * 10),
        (23, *[0] * 10),
    ]


def test_the_site_table_agrees_with_the_counts_across_cuts(call, bases, tmp_path, small_batches):
    small_batches(40, 70)
    reads, path = library(bases[:3000], 60) + library(bases, 60, 1), tmp_path / "sites.tsv"
    result = call(reads, evidence_sites=path)
    sites = pl.read_csv(path, separator="\t")
    assert sites.height == 2 * bases.count("CG")
    covered = sites.filter(pl.col("methylated") + pl.col("unmethylated") > 0)
    rows = covered.select("chrom", "position", "methylated", "unmethylated").rows()
    assert {(chrom, at - 1): tuple(pair) for chrom, at, *pair in rows} == result.counts
