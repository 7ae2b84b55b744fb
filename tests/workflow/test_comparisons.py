"""Several contrasts and contexts in one run, and what is handed over with them."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pybigtools
import pytest

import brimstone
from brimstone.study.results import RunResults
from tests.workflow.runs import steps_in

MUTANT = 'met1-/- <"2.5uM">'
GROUPS = {"WT": ("control1", "control2"), MUTANT: ("case1", "case2"), "25uM": ("case3", "start")}
CONTRASTS = [(MUTANT, "WT"), ("25uM", "WT")]


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    """Three groups in all contexts. The sample `start` has the name of a column."""
    home, rng = tmp_path_factory.mktemp("plant"), np.random.default_rng(1)
    position = np.arange(1, 60_000, 7)
    context = np.array(["CG", "CHG", "CHH"])[np.arange(position.size) % 3]
    rows = []
    for number, (group, samples) in enumerate(GROUPS.items()):
        level = np.where((position // 1000 == 20 * number) & (number > 0), 0.1, 0.7)
        for sample in samples:
            methylated = rng.binomial(20, level)
            columns = {"position": position, "strand": "+", "m": methylated, "u": 20 - methylated}
            table = pl.DataFrame({"chrom": "1", **columns, "context": context})
            table = table.with_columns(
                bases=pl.col("context").replace({"CG": "CGA", "CHG": "CAG", "CHH": "CAA"})
            )
            table.write_csv(home / f"{sample}.txt", separator="\t", include_header=False)
            rows.append((sample, group, f"{sample}.txt"))
    pl.DataFrame(rows, ["sample", "group", "counts"], orient="row").write_csv(home / "sheet.csv")
    return home / "sheet.csv"


@pytest.fixture(scope="module")
def whole(sheet):
    options = {"contrast": CONTRASTS, "context": ["CG", "CHH"]}
    return RunResults.read(brimstone.run_study(sheet, output=sheet.parent / "whole", **options))


def test_each_comparison_is_what_it_would_be_alone(sheet, whole):
    assert len(whole.record.comparisons) == 4
    for it in whole.record.comparisons:
        alone = brimstone.find_dmrs(sheet, contrast=(it.case, it.control), context=it.context)
        assert whole.of(it).regions.select(alone.columns).equals(alone)
        assert set(whole.of(it).regions.columns) == set(alone.columns)
        assert alone["start"][0] // 1000 in (19, 20, 39, 40)
    table = pl.read_csv(whole.folder.dmrs, separator="\t")
    assert table["comparison", "context"].equals(whole.regions["comparison", "context"])


def test_adding_a_contrast_or_a_context_redoes_nothing_else(sheet, whole, tmp_path, capsys):
    def run(**options):
        brimstone.run_study(sheet, output=tmp_path, **options)
        return steps_in(capsys.readouterr().err)

    run(contrast=CONTRASTS[0])
    assert run(contrast=CONTRASTS) == [
        *(f"{action} 25uM vs WT" for action in ("compare", "describe", "average")),
        "report",
    ]
    added = run(contrast=CONTRASTS, context=["CG", "CHH"])
    assert {it.split()[0] for it in added if not it.endswith("CHH")} == {"import", "report"}
    assert (tmp_path / "dmrs.tsv").read_bytes() == whole.folder.dmrs.read_bytes()
    assert run(contrast=CONTRASTS[1]) == ["report"]


def test_reads_are_called_once_for_all_contexts_and_cpgs_keep_their_results(run):
    added = run(context="all")
    assert [it for it in added if it.endswith("case1")] == ["call case1"]
    assert {it.split()[0] for it in added if it[-3:] not in ("CHG", "CHH")} == {"call", "report"}
    names = {path.name for path in Path("results").glob("*/case1.*")}
    assert {"case1.cov.gz", "case1.CHG.cov.gz", "case1.level.bw", "case1.CHH.level.bw"} < names


def test_the_matrix_has_every_samples_level_in_each_dmr(whole):
    matrix = pl.read_csv(whole.folder.levels, separator="\t")
    found = whole.regions.filter(pl.col("qvalue") <= 0.05)
    assert matrix["start", "comparison", "context"].equals(found["start", "comparison", "context"])
    best = matrix.filter(comparison="25uM vs WT", context="CHH").row(0, named=True)
    counts = pl.read_parquet(whole.folder.store("start")).filter(
        pl.col("start").is_between(best["start"], best["end"], "left"), context="CHH"
    )
    assert best["start.level"] == pytest.approx(counts["methylated"].mean() / 20, abs=1e-5)
    assert best["case1"] > 0.6


def test_igv_opens_every_track_and_the_difference_is_case_minus_control(whole):
    root, session = whole.folder.root, ElementTree.parse(whole.folder.igv_session)
    tracks = {it.get("name"): root / it.get("path") for it in session.iter("Resource")}
    assert set(tracks.values()) == {*root.glob("tracks/**/*.bw"), whole.folder.dmr_bed}
    names = f"{MUTANT} minus WT, CHH", f"{MUTANT}, mean CHH", "WT, mean CHH"
    difference, case, control = (
        np.array([it[2] for it in pybigtools.open(str(tracks[name])).records("1", 20_000, 21_000)])
        for name in names
    )
    assert difference == pytest.approx(case - control, abs=1e-3)
    assert difference.mean() == pytest.approx(-60, abs=5)


def test_islands_and_gene_sets_describe_each_comparison_without_a_new_search(
    sheet, whole, tmp_path, capsys
):
    (genes := tmp_path / "genes.bed").write_text(
        "".join(f"chr1\t{n}000\t{n}900\tg{n}\t0\t+\n" for n in range(4, 60, 4))
    )
    (islands := tmp_path / "islands.bed").write_text("chr1\t20000\t21000\n")
    (sets := tmp_path / "sets.gmt").write_text(
        "\t".join(["early", "", *(f"g{n}" for n in range(4, 32, 4))])
    )
    folder = shutil.copytree(whole.folder.root, tmp_path / "results")
    options = {"output": folder, "contrast": CONTRASTS, "context": ["CG", "CHH"]}
    results = brimstone.run_study(sheet, genes=genes, islands=islands, gene_sets=sets, **options)
    assert {it.split()[0] for it in steps_in(capsys.readouterr().err)} == {"describe", "report"}
    run = RunResults.read(results)
    mutant = run.of(run.record.comparisons[0])
    assert mutant.regions["gene", "island"].row(0) == ("g20", "island")
    assert mutant.gene_sets["set", "with_dmr"].rows() == [("early", 1)]
    assert pl.read_csv(results.gene_sets, separator="\t").height == 4
    brimstone.run_study(sheet, **options)
    assert not results.gene_sets.exists()
    assert (results.previous / results.gene_sets.name).exists()


def test_a_loaded_study_has_one_context_and_all_its_contrasts(whole):
    study = brimstone.load_study(whole.folder.root, context="CHH")
    assert study.find_dmrs().equals(study.dmrs)
    assert set(study.dmrs["comparison"]) == {f"{MUTANT} vs WT", "25uM vs WT"}
    assert "level_25uM" in study.select(["WT", "25uM"]).find_dmrs().columns


def test_the_three_contexts_of_arabidopsis_come_from_one_command(real_data, tmp_path):
    rows = [f"{it},{it},{real_data}/arabidopsis/{it}.CX_report.txt.gz" for it in ("WT", "met1")]
    (tmp_path / "sheet.csv").write_text("\n".join(["sample,group,counts", *rows]))
    results = brimstone.run_study(tmp_path / "sheet.csv", output=tmp_path / "out", context="all")
    found = pl.read_csv(results.dmrs, separator="\t").filter(pl.col("qvalue") <= 0.05)
    assert set(found["context"]) == {"CG", "CHG", "CHH"}
    assert (found.filter(context="CG")["difference"] < 0).mean() > 0.95
