"""Remembers which steps are finished, and from what, so that a run can resume.

A step's key is a hash of its settings, of its inputs' content and of the keys of the steps before
it. It is finished if the ledger holds that key, and its outputs are there at their recorded sizes.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.core.files import digest_file
from brimstone.core.summaries import read_summary, write_summary
from brimstone.core.version import VERSION
from brimstone.workflow.steps import Step


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digest = cache(digest_file)
        self._records: dict[str, dict] = {}
        for path in folder.glob("*.json"):
            try:
                record = read_summary(path)
            except InputError:
                continue  # As after a power cut: the step runs again.
            self._records[record["step"]] = record

    def key(self, step: Step) -> str:
        inputs = [self._digest(path) for path in step.inputs]
        earlier = [self.key(before) for before in step.after]
        recipe = repr((VERSION, step.name, step.settings, inputs, earlier))
        return hashlib.sha256(recipe.encode()).hexdigest()[:20]

    def is_outdated(self, step: Step) -> bool:
        """Whether the step was started once, but from other inputs or settings."""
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

    def record_start(self, step: Step) -> str:
        """Note that a step's outputs are about to change. Returns its key."""
        key = self.key(step)
        self._write(step, key, sizes=None)
        return key

    def record_finish(self, step: Step, key: str) -> None:
        self._write(step, key, _sizes(step.outputs))

    def _write(self, step: Step, key: str, sizes: list[int | None] | None) -> None:
        self._records[step.name] = {"step": step.name, "key": key, "sizes": sizes}
        write_summary(self._records[step.name], self._path(step))

    def _path(self, step: Step) -> Path:
        return self.folder / f"{step.name}.json"


def _sizes(paths: Sequence[Path]) -> list[int | None]:
    return [path.stat().st_size if path.exists() else None for path in paths]
