"""Remembers which steps are finished, and from what, so that a run can resume.

A step's key is a hash of its version, its settings, its inputs' content and what it reads of the
steps before it. It is finished if the ledger holds that key, and its outputs are there at their
recorded sizes.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from brimstone.core.errors import InputError
from brimstone.core.files import digest_file
from brimstone.core.summaries import read_summary, write_summary
from brimstone.study.folder import ResultsFolder
from brimstone.workflow.step import Fingerprints, Step


class Ledger:
    def __init__(self, folder: ResultsFolder) -> None:
        self.folder = folder
        self._digest, self._recipe = cache(digest_file), cache(self._hash_recipe)
        self._records: dict[str, dict[str, Any]] = {}
        for path in folder.ledger.glob("*.json"):
            with suppress(InputError):  # As after a power cut: the step runs again.
                record = read_summary(path)
                self._records[record["step"]] = record

    @property
    def is_empty(self) -> bool:
        return not self._records

    def key(self, step: Step) -> str:
        return self._key(step, {}, hopeful=False)

    def has_run(self, step: Step) -> bool:
        """Whether the step's outputs, so far as they exist, come from its present key."""
        return self._records.get(step.name, {}).get("key") == self.key(step)

    def is_finished(self, step: Step) -> bool:
        return not step.only_hands_on and self._is_finished(step, self.key(step), excused=())

    def unfinished(self, steps: Sequence[Step], *, hopeful: bool = False) -> list[Step]:
        """Those of the steps, given in order, that may have to run.

        If `hopeful`, those that have to even if every part that is made again turns out the same.
        """
        waiting: list[Step] = []
        to_be_read: set[Step] = set()
        keys: dict[Step, str] = {}
        for step in reversed(steps):
            key = self._key(step, keys, hopeful)
            if step in to_be_read:
                has_to_run = step.only_hands_on or not self._is_finished(step, key, excused=())
            else:
                has_to_run = not self._is_finished(step, key, step.deletable)
            if has_to_run:
                waiting.append(step)
                to_be_read.update(step.after)
        return waiting[::-1]

    def parts_to_make(self, step: Step) -> tuple[str, ...]:
        """Asking for one more context must not lose those that a store has."""
        held = self._records[step.name]["parts"] if self.has_run(step) else ()
        return tuple(dict.fromkeys([*step.parts, *held]))

    def last_outputs(self, step: Step) -> list[Path]:
        sizes = self._records.get(step.name, {}).get("sizes", {})
        return [self.folder.root / name for name, size in sizes.items() if size is not None]

    def forget(self, step: Step) -> None:
        self._records.pop(step.name, None)
        self._path(step).unlink(missing_ok=True)

    def record(self, step: Step, parts: Fingerprints) -> None:
        sizes = {self.folder.name_of(path): _size(path) for path in step.outputs}
        record = {"step": step.name, "key": self.key(step), "sizes": sizes, "parts": dict(parts)}
        write_summary(record, self._path(step))
        self._records[step.name] = record

    def _hash_recipe(self, step: Step) -> str:
        inputs = [self._digest(path) for path in step.inputs]
        return short_hash((step.name, step.version, step.settings, inputs))

    def _key(self, step: Step, known: dict[Step, str], hopeful: bool) -> str:
        if step not in known:
            earlier = []
            for before in step.after:
                key, record = self._key(before, known, hopeful), self._records.get(before.name)
                is_current = record and (hopeful or record["key"] == key)
                earlier.append(
                    record["parts"].get(step.reads, key) if record and is_current else key
                )
            known[step] = short_hash((self._recipe(step), earlier))
        return known[step]

    def _is_finished(self, step: Step, key: str, excused: Sequence[Path]) -> bool:
        record = self._records.get(step.name)
        if not record or record["key"] != key or not record["parts"].keys() >= set(step.parts):
            return False
        return all(
            (name := self.folder.name_of(path)) in record["sizes"]
            and (_size(path) == record["sizes"][name] or (path in excused and not path.exists()))
            for path in step.outputs
        )

    def _path(self, step: Step) -> Path:
        return self.folder.ledger / f"{short_hash(step.name)}.json"


def short_hash(value: object) -> str:
    """It also names files after steps, whose own names hold any text that a group's does."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None
