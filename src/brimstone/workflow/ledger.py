"""Remembers which steps are finished, and from what, so that a run can resume.

A step's key is a hash of its settings, of its inputs' content and of the keys of the steps before
it. It is finished if the ledger holds that key, and its outputs are there at their recorded sizes.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.core.files import digest_file
from brimstone.core.summaries import read_summary, write_summary
from brimstone.core.version import VERSION
from brimstone.workflow.steps import Step


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digests: dict[str, str] = {}  # by stamp, so that an untouched file is read only once
        self._records: dict[str, dict] = {}
        for path in folder.glob("*.json"):
            try:
                record = read_summary(path)
            except InputError:
                continue  # As after a power cut: the step runs again.
            self._records[record["step"]] = record
            self._digests.update(record["digests"])

    def key(self, step: Step) -> str:
        inputs = [self._digest(path) for path in step.inputs]
        earlier = [self.key(before) for before in step.after]
        recipe = repr((VERSION, step.name, step.settings, inputs, earlier))
        return hashlib.sha256(recipe.encode()).hexdigest()[:20]

    def is_outdated(self, step: Step) -> bool:
        """Whether the step was finished once, but from other inputs or settings."""
        return step.name in self._records and self._records[step.name]["key"] != self.key(step)

    def is_finished(self, step: Step) -> bool:
        record = self._records.get(step.name)
        return record is not None and (record["sizes"], record["key"]) == (
            _sizes(step.outputs),
            self.key(step),
        )

    def unfinished(self, steps: Sequence[Step]) -> list[Step]:
        """Those of the steps, given in order, that have to run."""
        needed: set[Step] = set()
        for step in reversed(steps):
            wanted = not step.intermediate or any(step in later.after for later in needed)
            if wanted and not self.is_finished(step):
                needed.add(step)
        return [step for step in steps if step in needed]

    def forget(self, step: Step) -> None:
        self._records.pop(step.name, None)
        self._path(step).unlink(missing_ok=True)

    def record(self, step: Step, key: str) -> None:
        """Note a step as finished, under the key that it had when it started."""
        stamps = {_stamp(path) for path in step.inputs}
        record = {
            "step": step.name,
            "key": key,
            "sizes": _sizes(step.outputs),
            "digests": {stamp: self._digests[stamp] for stamp in stamps if stamp in self._digests},
        }
        write_summary(record, self._path(step))
        self._records[step.name] = record

    def _path(self, step: Step) -> Path:
        return self.folder / f"{step.name}.json"

    def _digest(self, path: Path) -> str:
        stamp = _stamp(path)
        if stamp not in self._digests:
            self._digests[stamp] = digest_file(path)
        return self._digests[stamp]


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _sizes(paths: Sequence[Path]) -> list[int | None]:
    return [path.stat().st_size if path.exists() else None for path in paths]
