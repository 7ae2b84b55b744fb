import gc
from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure

import brimstone


def test_slices_agree_with_the_coverage_file(study):
    loaded = brimstone.load_study(study / "results").select(["case"])
    counts = loaded.counts("chr1:1,001-9,000")
    assert set(counts["sample"]) == {"case1", "case2"}
    rows = pl.read_csv(study / "results/counts/case1.cov.gz", separator="\t", has_header=False)
    rows.columns = ["chrom", "position", "end", "percent", "methylated", "unmethylated"]
    first, last = counts["start"].min() + 1, counts["start"].max() + 2
    inside = rows.filter(pl.col("chrom") == "chr1", pl.col("position").is_between(first, last))
    assert counts.filter(sample="case1")["methylated"].sum() == inside["methylated"].sum() > 0
    assert loaded.arrays(("chr1", 1000, 9000)).coverage.sum() == counts["coverage"].sum()


def test_smoothing_a_region_gives_the_commands_levels(study):
    whole = brimstone.smooth_counts(study / "results/counts/case1.parquet").filter(chrom="chr1")
    part = brimstone.load_study(study / "results").select(["case1"]).smooth("chr1:5000-9000")
    both = part.join(whole, on="start")
    assert both.height == part.height > 0
    assert both["level"].to_list() == pytest.approx(both["level_right"].to_list(), abs=1e-5)


def test_a_selection_outlives_its_study_and_finds_the_runs_dmrs(study, tmp_path):
    names = ["control1", "control2", "case1", "case2"]
    rows = [f"{it},{it[:-1]},{study}/results/counts/{it}.cov.gz" for it in names]
    (tmp_path / "sheet.csv").write_text("\n".join(["sample,group,counts", *rows]))
    loaded = brimstone.load_study(tmp_path / "sheet.csv", reference=study / "data/genome.fa")
    loaded = loaded.select(names)
    gc.collect()
    dmrs = loaded.find_dmrs()
    expected = pl.read_csv(study / "results/dmrs.tsv", separator="\t")
    assert dmrs["chrom", "start", "end"].rows() == expected["chrom", "start", "end"].rows()
    assert isinstance(loaded.plot(1, dmrs=dmrs), Figure)


def test_a_runs_study_asks_what_the_run_asked_unless_it_is_told_otherwise(run, capsys):
    Path("unwanted.bed").write_text("chr1\t0\t30000\n")
    run(contrast=("control", "case"), min_difference=0.1, exclude="unwanted.bed")
    loaded = brimstone.load_study("results")
    assert loaded.find_dmrs().equals(loaded.dmrs.drop("variant"))
    assert "Comparing control" in capsys.readouterr().err
    swapped = loaded.find_dmrs(contrast=("case", "control"))
    assert swapped["difference"][0] == pytest.approx(-loaded.dmrs["difference"][0], abs=0.01)
    assert "qvalue" not in loaded.find_dmrs(method="fisher").columns
    assert loaded.select("case").samples == ("case1", "case2")
