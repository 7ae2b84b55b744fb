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
from brimstone.workflow.step import Step


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._digest, self.key = cache(digest_file), cache(self._key)
        self._records: dict[str, dict] = {}
        for path in folder.glob("*.json"):
            try:
                record = read_summary(path)
            except InputError:
                continue  # As after a power cut: the step runs again.
            self._records[record["step"]] = record

    def _key(self, step: Step) -> str:
        inputs = [self._digest(path) for path in step.inputs]
        earlier = [self.key(before) for before in step.after]
        recipe = repr((VERSION, step.name, step.settings, inputs, earlier))
        return hashlib.sha256(recipe.encode()).hexdigest()[:20]

    def was_started(self, step: Step) -> bool:
        """Whether the step's outputs, so far as they exist, come from its present key."""
        return step.name in self._records and self._records[step.name]["key"] == self.key(step)

    def unfinished(self, steps: Sequence[Step]) -> list[Step]:
        """Those of the steps, given in order, that have to run."""
        waiting: list[Step] = []
        to_be_read: set[Step] = set()
        for step in reversed(steps):
            if step in to_be_read:
                has_to_run = not self._is_finished(step, excused=())
            else:
                has_to_run = not (step.intermediate or self._is_finished(step, step.deletable))
            if has_to_run:
                waiting.append(step)
                to_be_read.update(step.after)
        return waiting[::-1]

    def _is_finished(self, step: Step, excused: Sequence[Path]) -> bool:
        if not self.was_started(step) or (sizes := self._records[step.name]["sizes"]) is None:
            return False
        return all(
            _size(path) == size or (path in excused and not path.exists())
            for path, size in zip(step.outputs, sizes, strict=False)
        )

    def forget(self, step: Step) -> None:
        self._records.pop(step.name, None)
        self._path(step).unlink(missing_ok=True)

    def record_start(self, step: Step) -> None:
        """Note that a step's outputs are about to change."""
        self._write(step, sizes=None)

    def record_finish(self, step: Step) -> None:
        self._write(step, [_size(path) for path in step.outputs])

    def _write(self, step: Step, sizes: list[int | None] | None) -> None:
        self._records[step.name] = {"step": step.name, "key": self.key(step), "sizes": sizes}
        write_summary(self._records[step.name], self._path(step))

    def _path(self, step: Step) -> Path:
        return self.folder / f"{step.name}.json"


def _size(path: Path) -> int | None:
    if path.is_dir():
        return sum(file.stat().st_size for file in path.iterdir() if file.is_file())
    return path.stat().st_size if path.exists() else None
