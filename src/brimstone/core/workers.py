"""Runs independent pieces of work side by side, and hands the results back in order."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from brimstone.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may use, which a batch system or a container may limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min([cores or 1, *_cpu_quotas()]))


def _cpu_quotas() -> Iterator[float]:
    """The cores' worth of time that our cgroup is allowed, and each one above it."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            top, names = _CGROUPS, ["cpu.max"]
        elif "cpu" in controllers.split(","):  # version 1
            top, names = _CGROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        for level in (own := Path(group.lstrip("/")), *own.parents):
            with suppress(OSError):
                quota, period = " ".join((top / level / it).read_text() for it in names).split()
                if quota.isdigit():  # No limit is "max" or -1.
                    yield int(quota) / int(period)


@dataclass(frozen=True)
class Workers:
    """Local threads, or a cluster's executor with `count` tasks' worth of room."""

    count: int
    executor: Executor | None = None

    @classmethod
    def local(cls, threads: int | None = None) -> "Workers":
        return cls(threads or usable_cores())

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order, with few results held at once.

        On a cluster the function and the items are pickled, so they should carry paths, not data.
        """
        if self.executor is not None:
            yield from self._in_order(self.executor, function, items)
        elif self.count == 1:
            yield from map(function, items)
        else:
            threads = ThreadPoolExecutor(self.count)
            try:
                yield from self._in_order(threads, function, items)
            except Exception:
                threads.shutdown()  # The caller may now remove files that they are writing.
                raise
            finally:
                threads.shutdown(wait=False)  # Ctrl-C doesn't wait.

    def track(
        self, task: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """`map`, showing its progress."""
        with progress(task, len(items)) as advance:
            for result in self.map(function, items):
                advance(1)
                yield result

    def _in_order(
        self, executor: Executor, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(function, item))
                if len(pending) > 2 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
