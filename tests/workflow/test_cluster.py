"""Runs on a real Dask scheduler with worker processes, all on loopback."""

import os
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from brimstone.core.errors import BrimstoneError
from brimstone.core.files import locked
from brimstone.study.folder import ResultsFolder
from brimstone.workflow import machines
from brimstone.workflow.run import run_study
from brimstone.workflow.steps import alignment, counting
from tests.workflow.runs import results_in

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def run(address, output="new", **options):
    sheet, fasta = "data/samples.csv", "data/genome.fa"
    return run_study(sheet, reference=fasta, output=output, scheduler=address, **options)


def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(
    cluster, copy, study, monkeypatch
):
    victim = next(iter(cluster.workers.values())).pid
    killed = []

    def kill_on_first_alignment(key, start, finish, *_, **__):
        if finish == "memory" and "align_chunk" in str(key) and not killed:
            killed.append(key)
            os.kill(victim, signal.SIGKILL)

    watcher = distributed.SchedulerPlugin()
    watcher.transition = kill_on_first_alignment
    cluster.scheduler.add_plugin(watcher, name="killer")
    monkeypatch.setattr(alignment, "FRAGMENTS_PER_CHUNK", 4096)
    run(cluster.scheduler_address)
    assert killed
    assert results_in(Path("new")) == results_in(study / "results")


@pytest.mark.parametrize("method", ["bsmooth", "commet", "fisher"])
def test_each_method_gives_the_same_on_a_cluster(cluster, copy, method):
    Path("unwanted.bed").write_text("chr1\t0\t9000\n")  # not in the workers' working folder
    options = {"method": method, "exclude": "unwanted.bed"}
    remote = run(cluster.scheduler_address, "results", **options).dmrs.read_text()
    shutil.rmtree("results/.brimstone/comparisons")
    Path("results/dmrs.tsv").unlink()
    assert run(None, "results", **options).dmrs.read_text() == remote


def test_a_failing_step_gives_its_own_message(cluster, copy):
    reads = next(Path("data").glob("case1*1.f*"))
    reads.write_bytes(reads.read_bytes()[:-1000])
    with pytest.raises(BrimstoneError, match=rf"{reads.name}.*cut short"):
        run(cluster.scheduler_address, "results")
    assert Path("results/dmrs.tsv").exists()


def test_every_part_of_a_step_holds_the_task_lock(cluster, tmp_path):
    (folder := ResultsFolder(tmp_path)).state.mkdir()

    def is_held(path):
        try:
            with locked(path, busy="held"):
                return False
        except BrimstoneError:
            return True

    with machines.open_machines(cluster.scheduler_address, 1, 1 << 30, folder, ()) as remote:
        assert list(remote.workers.map(is_held, [folder.task_lock])) == [True]
    assert not is_held(folder.task_lock)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_task_that_outlives_its_run_cannot_overwrite_the_next_runs_counts(
    cluster, copy, monkeypatch, capsys
):
    sheet = Path("data/samples.csv")
    pl.read_csv(sheet).drop("group").head(1).write_csv(sheet)
    call_sample, client = counting.call_sample, distributed.Client(cluster, set_as_default=False)

    def held_back(*arguments, **options):
        (copy / "started").touch()
        while not (copy / "go on").exists():
            time.sleep(0.02)
        call_sample(*arguments, **options)
        (copy / "ended").touch()

    with ThreadPoolExecutor() as threads:
        with monkeypatch.context() as patch:
            patch.setattr(counting, "call_sample", held_back)
            patch.setattr(machines, "_connect", lambda _: client)
            first = threads.submit(run, "cluster", "results", min_base_quality=38)
            wait_until((copy / "started").exists)
            client.close()
            assert "went away" in str(first.exception())
        second = threads.submit(run, None, "results", min_base_quality=11)
        wait_until(lambda: second.done() or "Waiting for" in capsys.readouterr().err)
        (copy / "go on").touch()
        wait_until((copy / "ended").exists)
    stored, exported = second.result().store("control1"), second.result().coverage("control1")
    assert pl.read_parquet(stored).height == len(pl.read_csv(exported, has_header=False))


def test_a_missing_scheduler_is_named(copy, monkeypatch):
    monkeypatch.setattr(machines, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(BrimstoneError, match="No Dask scheduler answers"):
            run(f"tcp://127.0.0.1:{silent.getsockname()[1]}")
