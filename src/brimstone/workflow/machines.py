"""Where steps do their work: on this machine's threads, or on a Dask cluster's workers."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from brimstone.core.errors import BrimstoneError, OptionError
from brimstone.core.files import locked
from brimstone.core.progress import say
from brimstone.core.version import VERSION
from brimstone.core.workers import Workers, usable_cores
from brimstone.study.folder import ResultsFolder

Result = TypeVar("Result")

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Machines:
    folder: ResultsFolder
    threads: int  # that one call may use
    memory: int  # its share of --memory
    client: Any = None  # a Dask client

    @property
    def is_cluster(self) -> bool:
        return self.client is not None

    @property
    def is_reachable(self) -> bool:
        return not self.is_cluster or self.client.status == "running"

    @property
    def workers(self) -> Workers:
        """For a step's independent parts. A cluster is measured anew, since it may have grown."""
        if not self.is_cluster:
            return Workers(self.threads)
        room = max(sum(self.client.nthreads().values()), 1)
        return Workers(room, _ClusterExecutor(self.client, self.folder.task_lock))

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function here or on a worker. It is called again if that worker dies."""
        if not self.is_cluster:
            return function(*arguments)
        executor = _ClusterExecutor(self.client, self.folder.task_lock)
        return executor.submit(function, *arguments).result()


class _ClusterExecutor(Executor):
    """Every task holds the folder's task lock, by which the next run knows to wait for it."""

    def __init__(self, client: Any, lock: Path) -> None:
        self._executor, self._lock = client.get_executor(pure=False), lock

    def submit(self, function: Callable[..., Result], /, *given: Any, **named: Any) -> Future:
        return self._executor.submit(_UnderLock(self._lock, partial(function, **named)), *given)


class _UnderLock:
    def __init__(self, lock: Path, function: Callable[..., Any]) -> None:
        from dask.utils import funcname

        self.lock, self.function = lock, function
        self.__name__ = funcname(function)  # Dask's dashboard shows it.

    def __call__(self, *arguments: Any) -> Any:
        with locked(self.lock, shared=True):
            return self.function(*arguments)


@contextmanager
def open_machines(
    scheduler: str | None,
    threads: int | None,
    memory: int,
    folder: ResultsFolder,
    inputs: Collection[Path],
) -> Iterator[Machines]:
    """Local threads, or the cluster at `scheduler`, whose workers must see the same files."""
    if scheduler is None:
        yield Machines(folder, threads or usable_cores(), memory)
        return
    with _connect(scheduler) as client:
        from distributed import KilledWorker

        try:
            if not client.nthreads():
                say(f"Waiting for the first worker of {scheduler}")
                client.wait_for_workers(1)
            _check_workers(client, [folder.state, *inputs])
            yield Machines(folder, threads or 1, memory, client)
        except KilledWorker as error:
            raise BrimstoneError(
                "One task killed every worker that tried it, most likely for want of memory. "
                "Give the workers what --dry-run lists, and run the same command again."
            ) from error
        except Exception as error:  # Its kind depends on what the client was doing.
            if isinstance(error, BrimstoneError) or client.status == "running":
                raise
            logging.getLogger("distributed.client").addFilter(_is_not_cancellation)
            raise BrimstoneError(
                f"The scheduler at {scheduler} went away. Start it again; the same command resumes."
            ) from error


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """Closing a client cancels its attempt to reconnect, which Dask logs with a traceback."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise OptionError(
            "--scheduler needs Dask. In brimstone's source folder, run: pip install '.[cluster]'"
        ) from error
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints, such as tcp://HOST:8786."
        ) from error


def _check_workers(client: Any, shared: list[Path]) -> None:
    try:
        views = client.run(_worker_view, shared)
    except ImportError as error:
        raise OptionError(
            f"A worker can't load brimstone ({error}). Start the workers in its environment."
        ) from error
    for worker, (version, unseen) in views.items():
        if version != VERSION:
            raise OptionError(
                f"The worker {worker} has brimstone {version}, not {VERSION}. Install one version."
            )
        if unseen:
            raise OptionError(
                f"The worker {worker} can't see {unseen[0]}. The inputs and the output folder "
                "must be on a file system that all workers share, under the same paths."
            )


def _worker_view(shared: list[Path]) -> tuple[str, list[Path]]:
    return VERSION, [path for path in shared if not path.exists()]
