"""Runs the unfinished steps of a study in a folder that no other run may write to."""

import fcntl
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from brimstone.core.errors import OptionError
from brimstone.core.files import UNFINISHED_PREFIX
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.study.folder import ResultsFolder
from brimstone.workflow.ledger import Ledger
from brimstone.workflow.machines import Machines
from brimstone.workflow.steps import Step

MOST_SAMPLES_AT_ONCE = 64


@contextmanager
def claim_folder(folder: ResultsFolder) -> Iterator[None]:
    """Hold the folder's lock, which the system frees even if we are killed."""
    folder.state.mkdir(parents=True, exist_ok=True)
    with (folder.state / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise OptionError(
                f"Another run is writing to {folder.root}. Wait for it, or choose another folder."
            ) from error
        _remove_unfinished_files(folder)
        try:
            yield
        finally:
            _remove_unfinished_files(folder)


def run_steps(
    waiting: Sequence[Step], folder: ResultsFolder, machines: Machines, ledger: Ledger
) -> None:
    """Run the steps, which come in order and with each sample's together."""
    for step in waiting:
        if step.sample is None and ledger.is_outdated(step):
            _set_aside(step, folder)
            ledger.forget(step)

    def run_chain(chain: list[Step]) -> None:
        for step in chain:
            say(f"[{waiting.index(step) + 1}/{len(waiting)}] {step.name}")
            _run_step(step, folder, machines, ledger)

    # Here one sample at a time has all the threads; on a cluster, samples go side by side.
    side_by_side = Workers(MOST_SAMPLES_AT_ONCE if machines.is_cluster else 1)
    for _, stage in groupby(waiting, lambda step: step.sample is None):
        chains = [list(chain) for _, chain in groupby(stage, lambda step: step.sample)]
        list(side_by_side.map(run_chain, chains))
    shutil.rmtree(folder.work, ignore_errors=True)


def _run_step(step: Step, folder: ResultsFolder, machines: Machines, ledger: Ledger) -> None:
    key = ledger.record_start(step)
    work = folder.work / step.name / key
    for outdated in set(work.parent.glob("*")) - {work}:
        shutil.rmtree(outdated)
    work.mkdir(parents=True, exist_ok=True)
    step.work(machines, work)
    ledger.record_finish(step, key)
    shutil.rmtree(work)
    for before in step.after:
        if before.intermediate:
            ledger.forget(before)
            shutil.rmtree(before.outputs[0])


def _set_aside(step: Step, folder: ResultsFolder) -> None:
    """Outdated results must not pass for those of this run if it fails, nor be lost."""
    results = [output for output in step.outputs if output.parent == folder.root]
    if any(map(Path.exists, results)):
        folder.previous.mkdir(exist_ok=True)
        for result in results:
            (folder.previous / result.name).unlink(missing_ok=True)
            if result.exists():
                result.replace(folder.previous / result.name)


def _remove_unfinished_files(folder: ResultsFolder) -> None:
    for own in (folder.root, folder.multiqc, *folder.sample_folders, *folder.state.glob("**/")):
        for unfinished in own.glob(f"{UNFINISHED_PREFIX}*"):
            shutil.rmtree(unfinished, ignore_errors=True)
