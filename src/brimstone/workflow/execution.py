"""Runs the unfinished steps of a study in a folder that no other run may write to."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from brimstone.core.errors import BrimstoneError, OptionError
from brimstone.core.files import UNFINISHED_PREFIX, locked
from brimstone.core.progress import say, warn
from brimstone.core.workers import Workers
from brimstone.study.folder import ResultsFolder
from brimstone.workflow.ledger import Ledger
from brimstone.workflow.machines import Machines
from brimstone.workflow.step import Step

# Locally one sample at a time has all the threads; on a cluster, samples go side by side.
SAMPLES_AT_ONCE_ON_A_CLUSTER = 64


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


def _wait_for_stray_tasks(folder: ResultsFolder) -> None:
    """Dask can't stop a task whose run was killed, and it would write over this run's results."""
    busy = "Waiting for the tasks of a stopped run to end. To end them now, restart its workers."
    try:
        with locked(folder.task_lock, busy=busy):
            return
    except OptionError:
        say(busy)
    with locked(folder.task_lock):
        return


def run_steps(
    waiting: Sequence[Step], folder: ResultsFolder, machines: Machines, ledger: Ledger
) -> None:
    """Run the steps, which come in order and with each sample's together."""
    for step in waiting:
        if step.sample is None and not ledger.was_started(step):
            _set_aside(step, folder)
    numbers = {step: number for number, step in enumerate(waiting, 1)}

    def run_chain(chain: list[Step]) -> None:
        for step in chain:
            say(f"[{numbers[step]}/{len(waiting)}] {step.name}")
            try:
                _run_step(step, folder, machines, ledger)
            except (BrimstoneError, OSError) as error:
                if machines.is_cluster and step.sample:  # The run may not end for hours.
                    warn(f"{step.name} failed; samples under way will finish first. {error}")
                raise

    side_by_side = Workers(SAMPLES_AT_ONCE_ON_A_CLUSTER if machines.is_cluster else 1)
    for _, stage in groupby(waiting, lambda step: step.sample is None):
        chains = [list(chain) for _, chain in groupby(stage, lambda step: step.sample)]
        list(side_by_side.map(run_chain, chains))
    shutil.rmtree(folder.work, ignore_errors=True)


def _run_step(step: Step, folder: ResultsFolder, machines: Machines, ledger: Ledger) -> None:
    ledger.record_start(step)
    work = folder.work / step.name / ledger.key(step)
    for outdated in set(work.parent.glob("*")) - {work}:
        shutil.rmtree(outdated)
    work.mkdir(parents=True, exist_ok=True)
    step.work(machines, work)
    ledger.record_finish(step)
    shutil.rmtree(work)
    for before in step.after:
        if before.intermediate:
            ledger.forget(before)
            shutil.rmtree(before.outputs[0])


def _set_aside(step: Step, folder: ResultsFolder) -> None:
    """Outdated results must not pass for those of this run if it fails, nor be lost."""
    places = folder.places_aside(step.outputs)
    if any(map(Path.exists, places)):
        folder.previous.mkdir(exist_ok=True)
        for result, aside in places.items():
            aside.unlink(missing_ok=True)
            if result.exists():
                result.replace(aside)


def _remove_unfinished_files(folder: ResultsFolder) -> None:
    for own in (folder.root, folder.multiqc, *folder.sample_folders, *folder.state.glob("**/")):
        for unfinished in own.glob(f"{UNFINISHED_PREFIX}*"):
            shutil.rmtree(unfinished, ignore_errors=True)
