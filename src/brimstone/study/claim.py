"""Keeps two commands from writing to one results folder at once."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from brimstone.core.errors import OptionError
from brimstone.core.files import UNFINISHED_PREFIX, locked, scratch_folder
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.study.folder import ResultsFolder
from brimstone.study.manifest import Manifest, files_under


@contextmanager
def claim_folder(folder: ResultsFolder) -> Iterator[None]:
    """Keep other runs out of the folder, and clear away what a killed one left unfinished."""
    folder.state.mkdir(parents=True, exist_ok=True)
    busy = f"Another run is writing to {folder.root}. Wait for it, or choose another folder."
    with locked(folder.run_lock, busy=busy):
        _wait_for_stray_tasks(folder)
        _remove_unfinished_files(folder)
        try:
            yield
        finally:
            _remove_unfinished_files(folder)


@contextmanager
def rewriting(folder: ResultsFolder) -> Iterator[ResultsFolder]:
    """Yield a staging folder, whose files then replace a finished run's, and count as its own."""
    with claim_folder(folder), scratch_folder(folder.state) as staging:
        yield ResultsFolder(staging)
        manifest = Manifest(folder)
        stale = list(filter(manifest.is_ours, folder.multiqc_files()))
        manifest.publish(files_under(staging, folder.root), Workers(1), outdated=stale)
        if manifest.is_ours(folder.checksums):
            manifest.write_checksums()


def _wait_for_stray_tasks(folder: ResultsFolder) -> None:
    """Dask can't stop a task whose run was killed, and it would write over this run's work."""
    busy = "Waiting for the tasks of a stopped run to end. To end them now, restart its workers."
    try:
        with locked(folder.task_lock, busy=busy):
            return
    except OptionError:
        say(busy)
    with locked(folder.task_lock):
        return


def _remove_unfinished_files(folder: ResultsFolder) -> None:
    for unfinished in list(folder.state.glob(f"**/{UNFINISHED_PREFIX}*")):
        shutil.rmtree(unfinished, ignore_errors=True)
