import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pysam
import pytest

from brimstone.call.summary import CallSummary
from brimstone.core.workers import Workers
from brimstone.report.arrangement import arrange_samples
from brimstone.report.page import write_report
from brimstone.report.results import open_results
from brimstone.simulate.study import simulate_study
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.sheet import read_sheet
from brimstone.workflow.notebook import load_study
from brimstone.workflow.run import run_study
from tests.report.conftest import MARKUP


def text_of(run):
    body = run.report.read_text().partition("<main>")[2].partition("</main>")[0]
    return " ".join(re.sub(r"<[^>]*>", " ", body).split())


def summary_of(run):
    return json.loads(run.summary.read_text())


@pytest.fixture
def run_counts(counts_study, tmp_path):
    """Runs the study of counts from an edited sheet."""

    def run(edit=lambda sheet: sheet, **options):
        paths = f"{counts_study.sheet.parent}/" + pl.col("counts")
        edit(pl.read_csv(counts_study.sheet).with_columns(counts=paths)).write_csv(
            tmp_path / "in.csv"
        )
        return run_study(tmp_path / "in.csv", output=tmp_path / "out", **options)

    return run


def test_the_answer_and_the_summary_agree_with_the_results(reads_run):
    dmrs = pl.read_csv(reads_run.dmrs, separator="\t").filter(pl.col("qvalue") <= 0.05)
    summary, text = summary_of(reads_run), text_of(reads_run)
    assert dmrs.height >= 4
    assert f"{dmrs.height} DMRs with q ≤ 0.05" in text
    assert "No sample looks wrong" in text
    assert summary["dmrs"]["found"] == dmrs.height
    assert summary["dmrs"]["higher"] == (dmrs["difference"] > 0).sum()
    sample, call = summary["samples"][MARKUP], CallSummary.read(reads_run.call_summary(MARKUP))
    aligned = json.loads(reads_run.alignment_summary(MARKUP).read_text())
    assert sample["reads"] == sum(sample["read_fates"].values()) == sum(aligned["fates"].values())
    assert sample["conversion"] == call.conversion
    assert sample["masked_bases"]["fragment end"] >= 8
    assert sample["profile"]["strands"] == "directional"
    inserts = np.repeat(list(map(int, call.inserts)), list(call.inserts.values()))
    assert sample["median_insert"] == pytest.approx(np.median(inserts), abs=1)
    reads = pysam.FastxFile(read_sheet(RunRecord.read(reads_run).sheet).samples[0].fastqs[0][0])
    qualities = np.array([read.get_quality_array() for read in reads])
    assert sample["curves"]["quality_1"]["y"] == pytest.approx(qualities.mean(axis=0), abs=1e-3)
    counts = pl.read_csv(reads_run.coverage(MARKUP), separator="\t", has_header=False)
    calls = counts[:, 4].sum() + counts[:, 5].sum()
    assert sample["depth"] * sample["sites"] == pytest.approx(calls)


def test_the_methods_tell_what_was_done(reads_run):
    methods = text_of(reads_run).partition("Methylation data")[2]
    for phrase in "brimstone 0.", "aligned to genome.fa", "were masked", "Genome Biology 13:R83":
        assert phrase in methods
    assert "Bowtie" not in methods


@pytest.mark.parametrize(
    ("aligner", "command", "name"), [("bowtie2", "bowtie2", "Bowtie 2"), ("last", "lastal", "LAST")]
)
def test_the_methods_give_another_aligners_version(tmp_path, program, aligner, command, name):
    said = subprocess.check_output([program(command), "--version"], text=True)
    made = simulate_study(tmp_path / "in", length=20_000, samples=(1, 1), dmrs=0, depth=2)
    pl.read_csv(made.sheet).drop("group").head(1).write_csv(made.sheet)
    run = run_study(made.sheet, reference=made.reference, aligner=aligner, output=tmp_path / "out")
    [version] = re.findall(rf"with {name} \(version ([\d.]+); ", text_of(run))
    assert version in said.split()


def test_a_moved_folder_gives_the_same_page(reads_run, tmp_path, brimstone):
    shutil.copytree(reads_run.root, tmp_path / "moved", ignore=shutil.ignore_patterns("*.html"))
    brimstone("report", tmp_path / "moved", "-t", 1)
    assert (tmp_path / "moved/report.html").read_bytes() == reads_run.report.read_bytes()


def test_another_folder_is_refused(tmp_path, brimstone):
    assert "not the folder of a finished run" in brimstone("report", tmp_path, fails=True).stderr
    assert list(tmp_path.iterdir()) == []


def test_multiqc_accepts_the_files(reads_run, tmp_path, program):
    command = [program("multiqc"), "--strict", "--no-version-check", "-o", tmp_path]
    subprocess.run([*command, reads_run.multiqc], check=True, capture_output=True)
    table = pl.read_csv(tmp_path / "multiqc_data/multiqc_general_stats.txt", separator="\t")
    [depth] = [name for name in table.columns if name.endswith("depth")]
    expected = [sample["depth"] for sample in summary_of(reads_run)["samples"].values()]
    assert sorted(table[depth]) == pytest.approx(sorted(expected))
    page = (tmp_path / "multiqc_report.html").read_text()
    assert all(title in page for title in ("Where the reads went", "M-bias of read 2", "Depth"))


def test_breadth_is_the_share_of_the_genomes_cpgs(reads_run, tmp_path):
    reference = summary_of(reads_run)["reference"]
    contigs = re.split(r">.*\n", Path(reference).read_text().upper())
    cpgs = sum(contig.replace("\n", "").count("CG") for contig in contigs)
    (tmp_path / "sheet.csv").write_text(f"sample,counts\na,{reads_run.store('control2')}\n")
    from_counts = run_study(tmp_path / "sheet.csv", reference=reference, output=tmp_path / "out")
    study = load_study(from_counts.root)
    depths = np.concat([study.arrays(chrom).coverage[:, 0] for chrom in study.contigs])
    for sample in (
        summary_of(reads_run)["samples"]["control2"],
        summary_of(from_counts)["samples"]["a"],
    ):
        for depth in 1, 5, 10:
            assert sample[f"breadth_{depth}x"] == pytest.approx((depths >= depth).sum() / cpgs)
        assert sample["curves"]["depth"]["y"][0] == pytest.approx(sample["breadth_1x"], abs=1e-4)


def test_a_failed_comparison_is_said_first_and_the_samples_are_shown(run_counts):
    run = run_counts()
    record = RunRecord.read(run)
    failed = replace(record.comparison, error="No site is covered in both groups.")
    replace(record, comparisons=[failed]).write(run)
    write_report(run.root)
    text = text_of(run)
    assert text.index("No site is covered in both groups.") < text.index("No sample looks wrong")
    assert "Side by side" in text and "with q" not in text
    assert summary_of(run)["dmrs"] is None


def test_counts_without_groups_get_the_parts_that_apply(run_counts):
    run = run_counts(lambda sheet: sheet.drop("group"))
    text = text_of(run)
    assert "No groups were compared" in text
    assert "Side by side" in text
    assert "Where their calls went" not in text
    assert summary_of(run)["dmrs"] is None
    assert {path.name for path in run.multiqc.iterdir()} == {
        "brimstone_general_mqc.json",
        "brimstone_depth_mqc.json",
        "brimstone_levels_mqc.json",
    }


def test_summaries_of_a_samples_earlier_input_are_ignored(run_counts, reads_run):
    run = run_counts(lambda sheet: sheet.drop("group").head(1))
    before = summary_of(run)
    [name] = before["samples"]
    shutil.copy(reads_run.call_summary(MARKUP), run.call_summary(name))
    write_report(run.root)
    assert summary_of(run) == before


def test_one_sample_gets_a_report(run_counts):
    run = run_counts(lambda sheet: sheet.drop("group").head(1))
    assert "Methylation in 1 sample " in text_of(run)
    assert summary_of(run)["checked"] == ["depth"]
    assert "Not checked, for want of data: conversion, mapping" in text_of(run)


def test_a_study_without_sites_still_gets_its_warning(tmp_path):
    (tmp_path / "a.cov").write_text("lambda\t10\t10\t0\t0\t5\n")
    (tmp_path / "sheet.csv").write_text("sample,counts\na,a.cov\n")
    assert "Few reads: a." in text_of(run_study(tmp_path / "sheet.csv", output=tmp_path / "out"))


def test_no_replicates_and_no_error_rate_are_said(run_counts):
    run = run_counts(lambda sheet: sheet[[0, -1]], method="commet")
    for phrase in "There are no replicates", "with no error rate", "ComMet (Saito et al. 2014)":
        assert phrase in text_of(run)
    assert summary_of(run)["dmrs"]["max_qvalue"] is None


def test_an_empty_table_is_said(run_counts):
    run = run_counts(min_difference=0.95)
    assert "0 DMRs" in text_of(run)
    assert "No region passed" in text_of(run)


def test_given_regions_are_not_said_to_be_searched_for(run_counts, counts_study):
    text = text_of(run_counts(regions=counts_study.truth))
    assert "Benjamini-Hochberg" in text and "the regions were truth.bed" in text
    assert "Markov" not in text


def test_an_overall_test_names_its_groups(run_counts):
    text = text_of(run_counts(lambda sheet: sheet.with_columns(group=pl.Series(list("aabccc")))))
    assert "Differences among a, b and c" in text
    assert "any difference among a (n = 2), b (n = 1) and c (n = 3)" in text


def test_a_trend_names_its_variable(run_counts):
    def with_ages(sheet):
        return sheet.drop("group").with_columns(age=pl.Series([20, 22, 24, 60, 62, 64]))

    text = text_of(run_counts(with_ages, variable="age"))
    assert "higher with more age" in text
    assert "a linear trend with age in 6 samples" in text


def test_a_formula_and_tiles_are_told_with_the_global_difference(run_counts):
    def with_diets(sheet):
        return sheet.with_columns(diet=pl.Series(["fat", "lean"] * 3))

    run = run_counts(with_diets, design="~ diet * group", test="diet:group", tiles=2000)
    for phrase in "The effect of diet:group", "in the model ~ diet * group", "tiles of 2,000 bases":
        assert phrase in text_of(run)
    with open_results(RunResults.read(run), Workers(1)) as results:
        groups = arrange_samples(results.outcomes[0])["groups"]
    sizes = {it["label"]: len(it["members"]) for it in groups}
    assert sizes == {"fat:case": 1, "fat:control": 2, "lean:case": 2, "lean:control": 1}


def test_the_global_difference_is_in_the_page_and_the_summary(reads_run):
    estimate = summary_of(reads_run)["comparison"]["global_difference"]
    assert estimate["low"] < estimate["difference"] < estimate["high"]
    assert f"{abs(estimate['difference']):.3f} difference at the average site" in text_of(reads_run)


def test_a_bsmooth_run_tells_its_settings(run_counts):
    options = {"window_sites": 20, "half_width": 300, "local_correction": False, "min_coverage": 0}
    text = text_of(run_counts(method="bsmooth", **options))
    assert "local-correction off" in text and "min-coverage 0," in text
    assert "cancer off" not in text
    assert "window-sites 20, half-width 300" in text


def test_a_lost_file_of_genes_costs_only_the_genes(reads_run, tmp_path, capsys):
    shutil.copytree(reads_run.root, tmp_path / "copy")
    record = json.loads(reads_run.record.read_text()) | {"genes": str(tmp_path / "gone.gtf")}
    (tmp_path / "copy/run.json").write_text(json.dumps(record))
    assert "Where the DMRs lie" in write_report(tmp_path / "copy").read_text()
    assert "gone.gtf is gone" in capsys.readouterr().err
