import os
import threading

import pytest

from brimstone.core import workers
from brimstone.core.workers import Workers


def test_results_keep_their_order_when_later_items_finish_first():
    second_done = threading.Event()

    def work(item):
        second_done.wait() if item == 0 else second_done.set()
        return item

    assert list(Workers(2).map(work, range(20))) == list(range(20))


def test_items_are_drawn_only_as_needed():
    items = iter(range(1000))
    next(Workers(2).map(abs, items))
    assert next(items) < 10


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(Workers(2).map(lambda item: 1 / item, [1, 0, 2]))


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),  # a container
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/job/task", {"job/cpu.max": "400000 100000", "job/task/cpu.max": "max 100000"}, 4),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("3:cpuset:/\n2:cpu,cpuacct:/unseen", {"cpu/cpu.cfs_quota_us": "200000"}, 2),  # version 1
        ("2:cpu,cpuacct:/job", {"cpu/job/cpu.cfs_quota_us": "-1"}, 64),
        (None, {}, 64),
    ],
)
def test_a_cgroups_quota_limits_the_cores(tmp_path, monkeypatch, membership, files, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
        (tmp_path / name).with_name("cpu.cfs_period_us").write_text("100000\n")
    if membership:
        (tmp_path / "own").write_text(f"{membership}\n")
    monkeypatch.setattr(workers, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(workers, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert workers.usable_cores() == cores
