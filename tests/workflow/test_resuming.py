"""Real kills, interrupts and failed writes, after which the same command must finish the job."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from tests.workflow.runs import RUN, results_in, start_run, steps_in


def started_steps(process, count):
    """Read a run's messages until it has started so many steps, or has ended."""
    steps = []
    while len(steps) < count and (line := process.stderr.readline()):
        steps += steps_in(line)
    return steps


def test_kills_at_many_moments_lose_no_finished_step(copy, study):
    rng = random.Random(1)
    finished, kills = set(), 0
    while True:
        with start_run("new") as process:
            steps = started_steps(process, rng.choice([2, 3]))
            time.sleep(rng.choice([0, 0.01, 0.03, 0.1, 0.3]))
            if steps and (steps[-1] != "report" or (kills < 8 and len(steps) > 1)):
                os.killpg(process.pid, signal.SIGKILL)
            steps += steps_in(process.stderr.read())
        assert not finished & set(steps)
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL
        finished |= set(steps[:-1])
        kills += 1
    assert kills >= 3
    assert results_in(Path("new")) == results_in(study / "results")
    assert not list(Path("new").rglob(".unfinished*"))


@pytest.mark.parametrize("alignments", ["bam", "none"])
def test_a_run_that_stops_before_counting_goes_on_with_what_it_has(
    run, study, monkeypatch, alignments
):
    def stop(*_, **__):
        raise KeyboardInterrupt

    for name in "alignments/case1.json", "counts/case1.parquet":
        Path("results", name).unlink()
    monkeypatch.setattr("brimstone.formats.bam.sort.CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("brimstone.workflow.steps.counting.call_sample", stop)
        run(alignments=alignments)
    monkeypatch.setattr("brimstone.align.sorting.align_slice", stop)
    run(alignments=alignments)
    store = "counts/case1.parquet"
    assert results_in(Path("results"))[store] == results_in(study / "results")[store]


def test_ctrl_c_stops_cleanly(copy):
    with start_run("new") as process:
        started_steps(process, 2)
        os.killpg(process.pid, signal.SIGINT)
        messages = process.stderr.read()
    assert process.returncode == 130
    assert "Interrupted" in messages
    assert "Traceback" not in messages
    assert not [*Path("new").rglob(".unfinished*"), *Path("new").glob("dmrs.tsv")]


@pytest.mark.parametrize(
    "lost", ["alignments/case1.*", "counts/case1.parquet", "tracks/case1.level.bw", "report.html"]
)
def test_a_full_disk_is_named_and_the_run_resumes(copy, study, brimstone, lost):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    for path in Path("results").glob(lost):
        path.unlink()
    failure = brimstone(*RUN, "results", fails=True, preexec_fn=little_room)
    assert "disk space" in failure.stderr
    assert not list(Path("results").glob(lost))
    brimstone(*RUN, "results")
    now = {k: v for k, v in results_in(Path("results")).items() if "previous" not in k}
    assert now == results_in(study / "results")


def test_a_run_that_stops_before_its_first_result_can_go_on(run, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("brimstone.workflow.steps.alignment.align_and_sort", stop)
        run(output="new")
    assert not Path("new/.brimstone/files.jsonl").exists()
    run(output="new")
    assert Path("new/report.html").exists()
