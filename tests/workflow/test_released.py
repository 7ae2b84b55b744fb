"""What an earlier release stored must open, whole, in this one.

Each study-VERSION.tar.xz was written by that release, from simulated data.
 `data` has a sheet with a
sample each as reads, a BAM file, a coverage file and a store. `results` is a default run on it,
and `bsmooth` one with that method. Their pages, and some of the latter's files, are left out.
"""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest

import brimstone
from brimstone.align.summary import AlignmentSummary
from brimstone.call.summary import CallSummary
from tests.workflow.runs import results_in


@pytest.fixture(autouse=True, params=["0.1.0", "0.2.0"])
def released(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"study-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return request.param


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_holds(now, before):
    """Keys may have been added, at any depth."""
    if isinstance(before, dict):
        for key, value in before.items():
            assert_holds(now[key], value)
    else:
        assert now == before


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (AlignmentSummary, "results/alignments/control1.json"),
        (CallSummary, "results/counts/control1.json"),
    ],
)
def test_a_summary_loses_nothing(kind, path):
    kind.read(path).write("again.json")
    before, after = read_json(path), read_json("again.json")
    assert {key: after[key] for key in before} == before | {"brimstone": brimstone.__version__}


@pytest.mark.parametrize("sample", ["control1", "control2", "case1", "case2"])
def test_a_store_gives_the_counts_that_were_exported_from_it(sample):
    now = brimstone.convert_counts(f"results/counts/{sample}.parquet", output="now.cov")
    options = {"separator": "\t", "has_header": False}
    assert pl.read_csv(now, **options).equals(
        pl.read_csv(f"results/counts/{sample}.cov.gz", **options)
    )


@pytest.mark.parametrize("bam", ["data/case1.bam", "results/alignments/control1.bam"])
def test_every_read_of_a_bam_is_called(bam):
    brimstone.call_methylation("data/genome.fa", bam, output="now.cov")
    then = read_json(f"results/counts/{Path(bam).stem}.json")
    assert read_json("now.summary.json")["reads"] == then["reads"]


@pytest.mark.parametrize("folder", ["results", "bsmooth"])
def test_the_report_says_what_it_said(folder, released):
    before = read_json(f"{folder}/summary.json")
    page = brimstone.write_report(folder).read_text()
    assert_holds(read_json(f"{folder}/summary.json"), before | {"brimstone": brimstone.__version__})
    assert before["dmrs"]["found"] > 0
    assert f"analysed with brimstone {released}" in page
    assert ("implementation of BSmooth" in page) == (folder == "bsmooth")


@pytest.mark.parametrize("plot", ["region", "heatmap", "profile", "mbias"])
def test_each_plot_draws(plot):
    getattr(brimstone, f"plot_{plot}")("results", output="figure.svg")
    assert "control" in Path("figure.svg").read_text()


def test_a_run_on_the_folder_ends_as_a_new_one_does_and_keeps_the_old_dmrs(capsys, released):
    old_dmrs = Path("results/dmrs.tsv").read_text()
    brimstone.run_study("data/samples.csv", reference="data/genome.fa", output="results")
    messages = capsys.readouterr().err
    assert f"from brimstone {released}" in messages or released == brimstone.__version__
    assert "kept as" not in messages
    assert Path("results/previous/dmrs.tsv").read_text() == old_dmrs
    brimstone.run_study("data/samples.csv", reference="data/genome.fa", output="new")
    now = {k: v for k, v in results_in(Path("results")).items() if "previous" not in k}
    assert now == results_in(Path("new"))


@pytest.mark.parametrize("name", ["dmrs.tsv", "counts/case1.cov.gz", "alignments/control1.bam"])
def test_what_a_user_changed_in_the_folder_is_not_replaced(name):
    Path("results", name).write_text("mine")
    with pytest.raises(brimstone.InputError, match=f"{name}: this file was changed"):
        brimstone.run_study("data/samples.csv", reference="data/genome.fa", output="results")


def test_tracks_of_another_context_under_the_cpgs_names_are_kept():
    record = Path("results/run.json")
    record.write_text(record.read_text().replace('"context": "CG"', '"context":"CHH"'))
    track = Path("results/tracks/case1.level.bw").read_bytes()
    brimstone.run_study("data/samples.csv", reference="data/genome.fa", output="results")
    assert [it.read_bytes() for it in Path("results/previous").rglob("case1.level.bw")] == [track]


def test_the_loaded_study_has_the_runs_dmrs_and_asks_what_it_asked():
    study = brimstone.load_study("bsmooth")
    place = ["chrom", "start", "end"]
    assert study.find_dmrs()[place].rows() == study.dmrs[place].rows() != []
