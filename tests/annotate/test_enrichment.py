"""An RRBS-like study: the covered CpGs lie mostly in islands, at the first 100 of 300 genes."""

import numpy as np
import polars as pl
import pytest

from brimstone.annotate.pipeline import annotate_dmrs, summarise
from brimstone.annotate.settings import AnnotationSettings
from brimstone.core.errors import InputError, OptionError
from brimstone.core.workers import Workers
from brimstone.counts.opening import open_cohort
from brimstone.workflow.convert import convert_counts
from brimstone.workflow.levels import measure_regions
from brimstone.workflow.run import run_study

STARTS = 20_000 * np.arange(1, 301)
SETS = {"dense": range(100), "sparse": range(100, 300), "chosen": range(0, 100, 8)}


def write(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("enrichment"), np.random.default_rng(1)
    islands = (STARTS[:100, None] + np.cumsum(rng.integers(4, 16, (100, 60)), axis=1)).ravel()
    sites = np.union1d(islands, 4 * rng.integers(STARTS[-1] // 4, size=3000))
    sites = sites[np.diff(sites, prepend=0) > 1]
    is_planted = np.isin(sites, islands) & np.isin(sites // 20_000 - 1, SETS["chosen"])
    for name in "abcd":
        calls = 1 + rng.poisson(20, sites.size)
        methylated = rng.binomial(calls, np.where(is_planted & (name > "b"), 0.8, 0.2))
        write(folder / name, zip(["1"] * sites.size, sites + 1, calls, methylated, strict=True))
    write(
        folder / "sheet", [("sample", "group", "counts"), *zip("abcd", "xxyy", "abcd", strict=True)]
    )
    write(
        folder / "genes", (("chr1", at, at + 5000, f"G{n}", 0, "+") for n, at in enumerate(STARTS))
    )
    write(folder / "islands", (("chr1", at, at + 700) for at in STARTS[:100]))
    write(folder / "sets", ((name, "", *(f"g{n}" for n in own)) for name, own in SETS.items()))
    np.save(folder / "sites.npy", sites)
    return folder


def options(folder):
    return {
        "genes": folder / "genes",
        "islands": folder / "islands",
        "gene_sets": [folder / "sets"],
    }


def random_dmrs(folder, seed, count=40):
    """Runs of ten sites with no gap of over 300 bases, as a caller would find them."""
    sites = np.load(folder / "sites.npy")
    widest = np.lib.stride_tricks.sliding_window_view(np.diff(sites), 9).max(axis=1)
    first = np.random.default_rng(seed).choice(np.flatnonzero(widest <= 300), count)
    return pl.DataFrame({"chrom": "1", "start": sites[first], "end": sites[first + 9] + 2})


def test_random_dmrs_are_enriched_in_nothing(folder, tmp_path):
    cohort = open_cohort({it: [folder / it] for it in "abcd"}, scratch=tmp_path)
    annotations = AnnotationSettings(**options(folder)).read(cohort.contigs)
    for seed in range(4):
        tables = summarise(random_dmrs(folder, seed), annotations, cohort, Workers(1))
        assert tables["features"].filter(pl.col("class") == "island")["fold"][0] == pytest.approx(
            1, abs=0.05
        )
        assert min(table["qvalue"].min() for table in tables.values()) > 0.05


def test_a_table_alone_gives_no_enrichment_and_counts_only_significant_rows(folder):
    dmrs = random_dmrs(folder, 0).with_columns(qvalue=pl.int_range(40) / 190)
    tables = annotate_dmrs(dmrs, **options(folder)).tables
    assert tables["features"]["dmrs"].head(4).sum() == 10
    assert tables["features"]["random"].is_null().all()
    assert tables["gene_sets"]["qvalue"].is_null().all()
    tables = annotate_dmrs(dmrs, counts=folder / "sheet", **options(folder)).tables
    assert tables["features"]["random"][0] > 0.95


@pytest.fixture(scope="module")
def run(folder):
    run_study(folder / "sheet", output=folder / "run", genes=folder / "genes", threads=1)
    return folder / "run"


def test_a_run_shows_the_set_that_has_its_dmrs(folder, run, tmp_path):
    annotate_dmrs(run, gene_sets=[folder / "sets"], output=tmp_path / "out.tsv")
    sets = pl.read_csv(tmp_path / "out.gene_sets.tsv", separator="\t", null_values="NA")
    assert sets.filter(pl.col("qvalue") <= 0.05)["set", "genes", "with_dmr"].rows() == [
        ("chosen", 13, 13)
    ]


def test_no_dmrs_are_in_no_set(folder):
    none = random_dmrs(folder, 0).with_columns(qvalue=0.9)
    for dmrs in none, none.clear():
        tables = annotate_dmrs(dmrs, counts=folder / "sheet", **options(folder)).tables
        assert tables["gene_sets"]["qvalue"].to_list() == [1, 1, 1]


def test_given_regions_are_compared_with_each_other(folder, tmp_path):
    cohort = open_cohort({"a": [folder / "a"]}, scratch=tmp_path)
    regions = pl.DataFrame({"chrom": "1", "start": STARTS - 2000, "end": STARTS + 500})
    regions = regions.with_columns(qvalue=pl.int_range(300) % 10 / 10)
    annotations = AnnotationSettings(**options(folder)).read(cohort.contigs)
    features = summarise(regions, annotations, cohort, Workers(1), were_given=True)["features"]
    assert features.row(0)[:4] == ("promoter", 30, 1, 1)


def test_levels_and_the_matrix_of_a_run(folder, run, tmp_path):
    bed = write(
        tmp_path / "a.bed", [("chr1", 40_000, 41_000), ("chr1", 20_000, 21_000), ("chr2", 0, 9)]
    )
    levels = measure_regions(run, regions=bed, output=tmp_path / "levels.tsv")
    assert levels.equals(measure_regions(folder / "sheet", regions=bed))
    assert levels.columns == ["chrom", "start", "end", *"abcd"]
    assert levels.drop("chrom", "start", "end").to_numpy() == pytest.approx(
        np.array([[0.2] * 4, [0.2, 0.2, 0.8, 0.8], [np.nan] * 4]), abs=0.05, nan_ok=True
    )
    matrices = (
        convert_counts(it, output=tmp_path / f"{it.name}.tsv") for it in (run, folder / "sheet")
    )
    assert len({it.read_text() for it in matrices}) == 1
    with pytest.raises(OptionError, match="also an input"):
        measure_regions(folder / "sheet", regions=bed, output=folder / "a")


def test_transposons_and_other_features(tmp_path):
    genes = write(
        tmp_path / "genes.gff",
        [
            ("1", "x", "gene", 5001, 9000, ".", "+", ".", "ID=A"),
            ("1", "x", "transposable_element", 3001, 4000, ".", "+", ".", "ID=T"),
        ],
    )
    enhancers = write(tmp_path / "enhancers.bed", [("chr1", 3900, 3950)])
    dmrs = pl.DataFrame({"chrom": "1", "start": [3100, 3920, 7000], "end": [3200, 4500, 7100]})
    found, tables = annotate_dmrs(dmrs, genes=genes, features=[enhancers])
    assert found["feature", "feature_gene", "overlaps"].rows() == [
        ("transposon", "A", None),
        ("promoter", "A", "enhancers"),
        ("exon", "A", None),
    ]
    assert tables["features"]["class", "dmrs"].rows()[-2:] == [
        ("transposon", 1),
        ("any enhancers", 1),
    ]


@pytest.mark.parametrize(
    ("text", "cause"), [("a,b,G1\n", "line 1: this is not"), ("a\tb\tTP53\n", "none of its genes")]
)
def test_bad_gene_sets(folder, tmp_path, text, cause):
    (tmp_path / "a.gmt").write_text(text)
    with pytest.raises(InputError, match=cause):
        annotate_dmrs(
            random_dmrs(folder, 0), genes=folder / "genes", gene_sets=[tmp_path / "a.gmt"]
        )
