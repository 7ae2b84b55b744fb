"""A run replaces only what it wrote and nobody has changed, and never before it has a successor."""

import errno
import os
import random
import subprocess
from pathlib import Path

import polars as pl
import pytest

import brimstone
from brimstone.core.errors import BrimstoneError
from brimstone.workflow.steps import report
from tests.workflow.runs import steps_in

SWAPPED = {"contrast": ("control", "case")}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        *("alignments/case1.bam", "alignments/case1.bam.bai", "counts/case1.cov.gz"),
        *("tracks/case1.level.bw", "dmrs.tsv", "summary.json", "report.html", "checksums.sha256"),
        *("previous/dmrs.tsv", "multiqc/brimstone_depth_mqc.json"),
    ],
)
def test_a_file_in_the_way_is_refused_and_the_folder_is_untouched(run, name, dry_run):
    write(f"mine/{name}", "mine")
    before = snapshot("mine")
    with pytest.raises(BrimstoneError, match=f"{name}: this file is not from a run here"):
        run(output="mine", dry_run=dry_run)
    assert snapshot("mine") == before


@pytest.mark.parametrize("name", ["dmrs.tsv", "run.json", "counts/case1.json"])
def test_an_edit_that_keeps_the_size_and_the_time_is_seen(run, name):
    path = Path("results", name)
    status, edited = path.stat(), path.read_bytes().replace(b"2", b"3", 1)
    path.write_bytes(edited)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(BrimstoneError, match="was changed after brimstone wrote it"):
        run(min_mapq=30)
    assert path.read_bytes() == edited


def test_files_that_are_not_in_the_way_survive_every_run(run):
    names = "notes.txt counts/other.cov.gz previous/notes.txt multiqc/x_mqc.json .unfinished-a/b"
    for name in names.split():
        write(f"results/{name}", "mine")
    run(**SWAPPED)
    run()
    assert [Path("results", name).read_text() for name in names.split()] == ["mine"] * 5


def test_a_file_that_is_edited_while_the_run_is_going_is_kept(run, monkeypatch):
    build_report = report.build_report

    def edit_meanwhile(*arguments):
        write("results/multiqc/brimstone_depth_mqc.json", "mine")
        build_report(*arguments)

    monkeypatch.setattr(report, "build_report", edit_meanwhile)
    run()
    assert b"mine" in snapshot("results/previous").values()


def test_no_earlier_table_is_ever_deleted(run):
    tables = [Path("results/dmrs.tsv").read_bytes()]
    for options in (SWAPPED, {"context": "CHH"}):
        run(**options)
        tables.append(Path("results/dmrs.tsv").read_bytes())
    kept = ["previous/1/dmrs.tsv", "previous/dmrs.tsv", "dmrs.tsv"]
    assert [Path("results", name).read_bytes() for name in kept] == tables
    assert len(set(tables)) == 3


def test_another_context_leaves_the_last_ones_counts_and_tracks(run):
    tracks = snapshot("results/tracks")
    run(context="CHH")
    run(context="CHG")
    assert tracks.items() < snapshot("results/tracks").items()
    assert Path("results/tracks/case1.CHH.level.bw").exists()
    assert set(pl.read_parquet("results/counts/case1.parquet")["context"]) == {"CG", "CHG", "CHH"}
    assert run() == ["report"]


@pytest.fixture
def foreign_genome(copy):
    write("foreign.fa", ">chr1\n" + "".join(random.Random(1).choices("ACGT", k=20_000)))
    return "foreign.fa"


def test_a_wrong_reference_replaces_nothing(run, foreign_genome):
    def results():
        return {path: it for path, it in snapshot("results").items() if path.parts[1][0] != "."}

    before = results()
    with pytest.raises(BrimstoneError, match="in the last run, whose results are kept"):
        run(reference=foreign_genome)
    assert results() == before


def test_a_run_that_fails_leaves_the_finished_results_in_place(run, capsys):
    finished = {path: path.read_bytes() for path in Path("results").glob("*.*") if path.is_file()}
    del finished[Path("results/checksums.sha256")]
    with pytest.raises(BrimstoneError, match="No CG sites"):
        run(min_depth=100_000)
    assert {path: path.read_bytes() for path in finished} == finished
    assert not Path("results/previous").exists()
    assert "No CG sites" in capsys.readouterr().err
    assert Path("results/report.failed.html").exists()
    brimstone.load_study("results")
    assert "did not finish" in capsys.readouterr().err
    run()
    assert not Path("results/report.failed.html").exists()


def test_a_comparison_that_fails_still_gets_its_report(run, foreign_genome, capsys):
    for expected in (None, "compare case vs control"):
        with pytest.raises(BrimstoneError, match="No CG sites"):
            run(output="new", reference=foreign_genome)
        steps = steps_in(capsys.readouterr().err)
        assert steps[-1] == "report"
        assert expected in (None, steps[0])
    assert "case1" in Path("new/report.html").read_text()
    assert "No CG sites" in Path("new/run.json").read_text()
    assert not Path("new/dmrs.tsv").exists()


def test_a_report_that_was_built_again_is_still_the_runs_own(run, program):
    brimstone.write_report("results")
    run(**SWAPPED)
    checked = subprocess.run(
        [program("sha256sum"), "--check", "checksums.sha256"],
        cwd="results",
        capture_output=True,
        text=True,
        check=True,
    )
    assert {"alignments/case1.bam: OK", "report.html: OK"} < set(checked.stdout.splitlines())


def test_results_reach_a_folder_on_another_disk(run, study, monkeypatch):
    rename = Path.rename

    def across_disks(source, target):
        if target.parent.name == "tracks" and source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    (track := Path("results/tracks/case1.level.bw")).unlink()
    monkeypatch.setattr(Path, "rename", across_disks)
    run()
    assert track.read_bytes() == (study / track).read_bytes()


@pytest.mark.parametrize("sites", ["sites.tsv", "results/sites.tsv"])
def test_relative_sites_land_among_the_results(run, sites):
    run(sites=sites)
    assert [str(path) for path in Path().rglob("sites.tsv")] == ["results/sites.tsv"]
