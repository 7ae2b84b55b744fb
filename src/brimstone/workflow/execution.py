"""Runs the unfinished steps of a study, and publishes each one's results when it has made all."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

from brimstone.core.errors import BrimstoneError
from brimstone.core.progress import say, warn
from brimstone.core.workers import Workers
from brimstone.study.folder import ResultsFolder
from brimstone.study.manifest import Manifest, files_under
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.ledger import Ledger, short_hash
from brimstone.workflow.machines import Machines
from brimstone.workflow.step import Job, Step

SAMPLES_AT_ONCE_ON_A_CLUSTER = 64


def places_written(step: Step, folder: ResultsFolder) -> Iterator[Path]:
    """Every place outside the hidden state that a step may write to."""
    yield from (places := _results_of(step, folder))
    if _is_report(step, folder):
        yield from folder.places_aside(places).values()


def _results_of(step: Step, folder: ResultsFolder) -> list[Path]:
    return [it for it in (*step.outputs, *step.extras) if not it.is_relative_to(folder.state)]


def _is_report(step: Step, folder: ResultsFolder) -> bool:
    return folder.report in step.outputs


class Execution:
    def __init__(
        self, study: Study, machines: Machines, ledger: Ledger, manifest: Manifest
    ) -> None:
        self.study, self.machines, self.ledger, self.manifest = study, machines, ledger, manifest
        self.folder = machines.folder
        self._failures: dict[Step, Exception] = {}
        self._started, self._to_come = 0, 0
        self._counting, self._interrupted = threading.Lock(), threading.Event()

    def run(self, steps: Sequence[Step]) -> None:
        """Run what is unfinished of the steps, which come in order, each sample's together."""
        ahead = list(steps)
        for _, grouped in groupby(steps, lambda step: step.sample is None):
            # Asked anew, since what a stage gave may have turned out as it was before.
            stage, waiting = set(grouped), self.ledger.unfinished(ahead)
            ahead, self._to_come = ahead[len(stage) :], len(waiting)
            by_sample = groupby((it for it in waiting if it in stage), lambda step: step.sample)
            self._run_side_by_side([list(chain) for _, chain in by_sample])
        if not self._failures and self.manifest.is_ours(self.folder.failed_report):
            self.folder.failed_report.unlink()
        self.manifest.write_checksums()
        shutil.rmtree(self.folder.work, ignore_errors=True)
        for error in self._failures.values():
            raise error
        self.folder.outdated.unlink(missing_ok=True)

    def _run_side_by_side(self, chains: Sequence[Sequence[Step]]) -> None:
        machines, at_once = self.machines, SAMPLES_AT_ONCE_ON_A_CLUSTER
        if not machines.is_cluster:
            names = {first.sample for first, *_ in chains if first.sample}
            samples = self.study.select(names).samples
            at_once = needs.samples_at_once(samples, machines.threads, machines.memory)
            memory = needs.share_of_memory(machines.memory, at_once)
            machines = replace(machines, threads=machines.threads // at_once, memory=memory)
        if len(chains) == 1:
            at_once = 1  # This thread is the one that hears Ctrl-C.
        try:
            list(Workers(at_once).map(partial(self._run_chain, machines), chains))
        except KeyboardInterrupt:
            self._interrupted.set()  # Threads can't be stopped, but must publish nothing more.
            raise

    def _run_chain(self, machines: Machines, chain: Sequence[Step]) -> None:
        handed: dict[str, Any] = {}
        for step in takewhile(lambda _: not self._interrupted.is_set(), chain):
            if step.may_fail and (failed := [it for it in step.after if it in self._failures]):
                self._failures[step] = self._failures[failed[0]]
            has_to_run = not (step in self._failures or self.ledger.is_finished(step))
            with self._counting:
                self._started += has_to_run
                self._to_come -= 1
                if not has_to_run:
                    continue
                say(f"[{self._started}/{self._started + self._to_come}] {step.name}")
            try:
                self._run_step(step, machines, handed)
            except Exception as error:
                if step.may_fail and self.machines.is_reachable:
                    warn(f"{step.name} failed, so the run will stop after its report. {error}")
                    self._failures[step] = error
                    continue
                if self._failures:
                    warn(f"{step.name} failed too. {error}")
                    raise next(iter(self._failures.values())) from error
                is_expected = isinstance(error, BrimstoneError | OSError)
                if is_expected and machines.is_cluster and step.sample:  # They may take hours.
                    warn(f"{step.name} failed; samples under way will finish first. {error}")
                raise

    def _run_step(self, step: Step, machines: Machines, handed: dict[str, Any]) -> None:
        folder, ledger = self.folder, self.ledger
        work = folder.work / short_hash(step.name) / ledger.key(step)
        job = Job(machines, work, ledger.parts_to_make(step), self._failures, handed)
        for outdated in {*work.parent.glob("*"), job.into.root} - {work}:
            shutil.rmtree(outdated, ignore_errors=True)
        job.into.root.mkdir(parents=True)
        if any(path.is_relative_to(folder.state) for path in step.outputs):
            ledger.forget(step)  # Those are written in place.
        fingerprints = step.work(job)
        if self._interrupted.is_set():
            return
        if _is_report(step, folder):
            self._publish_report(step, job)
        else:
            ledger.forget(step)
            if self._publish(step, job) and step.sample:
                folder.outdated.touch()
            ledger.record(step, fingerprints or {})
        shutil.rmtree(work)

    def _publish(
        self, step: Step, job: Job, also_outdated: Sequence[Path] = (), keep_previous: bool = False
    ) -> bool:
        own = _results_of(step, self.folder)
        staged = files_under(job.into.root, self.folder.root)
        staged |= {place: job.staged(place) for place in own if job.staged(place).exists()}
        return self.manifest.publish(
            staged,
            job.machines.workers,
            outdated=[*own, *also_outdated],
            keep_previous=keep_previous,
        )

    def _publish_report(self, step: Step, job: Job) -> None:
        """The tables and the report replace the last run's together, which are kept."""
        folder, ledger = self.folder, self.ledger
        if self._failures and folder.dmrs.exists():
            self.manifest.publish({folder.failed_report: job.into.report}, Workers(1))
            say(
                f"{folder.dmrs.name} and {folder.report.name} are still those of the last finished "
                f"run. The report of this one is {folder.failed_report}"
            )
            return
        is_new = not ledger.has_run(step)
        earlier = list(filter(self.manifest.is_ours, ledger.last_outputs(step)))
        ledger.forget(step)
        self._publish(step, job, earlier, keep_previous=is_new)
        folder.outdated.unlink(missing_ok=True)
        if self._failures:
            say(f"The report, with each sample's quality, is {folder.report}")
        else:
            ledger.record(step, {})
