"""Studies of other chemistries, and of several in one sheet."""

import json

import polars as pl
import pytest

from brimstone import evaluate_dmrs, find_dmrs, run_study, simulate_study
from brimstone.dmr.find import analyse_study

KINDS = ("taps", "nanopore", "5-base", "bisulfite")
STUDY = {"length": 100_000, "contigs": 1, "dmrs": 6, "difference": (0.5, 0.6), "threads": 1}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A control and a case of each kind, from one population."""
    folder, rows = tmp_path_factory.mktemp("mixed"), []
    for number, kind in enumerate(KINDS, 1):
        options = {"insert": 4000} if kind == "nanopore" else {}
        made = simulate_study(folder / kind, chemistry=kind, samples=(4, 4), **STUDY, **options)
        sheet = pl.read_csv(made.sheet).filter(pl.col("sample").str.ends_with(str(number)))
        files = [it for it in sheet.columns if it not in ("sample", "group")]
        rows.append(sheet.with_columns((f"{kind}/" + pl.col(it)).alias(it) for it in files))
    pl.concat(rows, how="diagonal").write_csv(folder / "samples.csv")
    run_study(
        folder / "samples.csv",
        reference=made.reference,
        output=folder / "out",
        threads=1,
        haplotypes=True,
    )
    return folder / "out", made


def test_a_platform_that_both_groups_have_is_adjusted_for(mixed):
    results, made = mixed
    summary = (results / "summary.json").read_text()
    assert "adjusted for the platform" in summary
    assert json.loads(summary)["comparison"]["covariates"] == ["platform"]
    assert "libraries differ" not in summary
    scores = evaluate_dmrs(results / "dmrs.tsv", made.truth, top=6).summary
    assert (scores["top_touched"], scores["q05_recall"]) == (6, 1)


def test_each_sample_has_the_measures_that_suit_it(mixed):
    samples = json.loads((mixed[0] / "summary.json").read_text())["samples"]
    own = [samples[f"case{number}"] for number in range(1, 5)]
    assert [it["profile"]["chemistry"] for it in own] == list(KINDS)
    assert [it.get("false_positives", 0) for it in own] == pytest.approx(
        [0.004, 0, 0.006, 0], abs=0.001
    )
    assert (
        pl.read_csv(mixed[0] / "counts" / "case2.haplotypes.tsv.gz", separator="\t").height > 1000
    )
    assert ["conversion" in it for it in own] == [False, False, False, True]
    assert (own[1]["read_n50"], own[1]["phased_rate"]) == pytest.approx((4200, 1), rel=0.1)


def test_a_platform_that_goes_with_the_groups_is_flagged(mixed, tmp_path):
    rows = [
        (name, kind, str(mixed[0] / "counts" / f"{name}.parquet"))
        for number, kind in enumerate(KINDS[:2], 1)
        for name in (f"control{number}", f"case{number}")
    ]
    pl.DataFrame(rows, ["sample", "group", "counts"], orient="row").write_csv(tmp_path / "s.csv")
    notes = analyse_study(tmp_path / "s.csv", threads=1).notes
    assert any("(taps and nanopore) and are confounded" in note for note in notes)


def test_accessibility_has_counts_tracks_and_dmrs(tmp_path):
    made = simulate_study(tmp_path, chemistry="nome", samples=(2, 2), **STUDY)
    out = tmp_path / "out"
    run_study(made.sheet, reference=made.reference, output=out, context=["CG", "GCH"], threads=1)
    assert (out / "tracks" / "case1.GCH.level.bw").stat().st_size
    dmrs = pl.read_csv(out / "dmrs.tsv", separator="\t", null_values="NA")
    opposite = made.dmrs.with_columns(-pl.col("difference"))
    for context, truth in ("CG", made.dmrs), ("GCH", opposite):
        assert evaluate_dmrs(dmrs.filter(context=context), truth).summary["q05_recall"] >= 0.6
    sheet = pl.read_csv(made.sheet).select("sample", "group")
    sheet.with_columns(counts=pl.format("out/counts/{}.GCH.cov.gz", "sample")).write_csv(made.sheet)
    again = find_dmrs(made.sheet, context="GpC", threads=1)
    assert again["start"].to_list() == dmrs.filter(context="GCH")["start"].to_list()
