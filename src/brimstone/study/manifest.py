"""The record of the files that we wrote in a results folder, which alone may be replaced.

A result is made in a staging folder and then published: the file in its place is cleared away, the
new one is recorded, and only then moved in. So a kill never leaves a file of ours unrecorded.
"""

import errno
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from brimstone.core import migrations
from brimstone.core.errors import InputError
from brimstone.core.files import UNFINISHED_PREFIX, scratch_folder
from brimstone.core.progress import say
from brimstone.core.wording import listed
from brimstone.core.workers import Workers
from brimstone.study.folder import ResultsFolder

_QUICK_TO_HASH = 100_000_000


class Entry(NamedTuple):
    """Older releases recorded at most a size."""

    size: int | None
    modified_ns: int | None = None
    sha256: str | None = None


class Manifest:
    def __init__(self, folder: ResultsFolder) -> None:
        self.folder = folder
        self._writing = threading.Lock()
        if folder.manifest.exists():
            self._entries = dict(_read_lines(folder.manifest))
        else:
            older = migrations.files_of_older_run(folder.root)
            self._entries = {name: Entry(size) for name, size in older.items()}

    @property
    def files(self) -> list[Path]:
        return [self.folder.root / name for name in self._entries]

    def is_ours(self, path: Path) -> bool:
        """Whether the file is one that we wrote, as we wrote it."""
        entry = self._entries.get(self.folder.name_of(path))
        if entry is None or not path.is_file():
            return False
        status = path.stat()
        if status.st_size != entry.size:
            return status.st_size == 0  # An empty file has nothing to lose.
        is_untouched = status.st_size >= _QUICK_TO_HASH and status.st_mtime_ns == entry.modified_ns
        return entry.sha256 is None or is_untouched or _sha256(path) == entry.sha256

    def refuse_others(self, paths: Iterable[Path]) -> None:
        """Refuse if any of these places holds what we did not write, or what has been changed."""
        taken = [it for it in dict.fromkeys(paths) if os.path.lexists(it) and not self._may_go(it)]
        if not taken:
            return
        first, *others = taken
        is_recorded = self.folder.name_of(first) in self._entries
        what = "was changed after brimstone wrote it" if is_recorded else "is not from a run here"
        cause = f"this file {what}, and the run would replace it"
        if others:
            cause += f". So it would {listed([self.folder.name_of(it) for it in others], 8)}"
        them = "them" if others else "it"
        raise InputError(first, cause, f"Move or delete {them}, or choose another --output.")

    def publish(
        self,
        staged: Mapping[Path, Path],
        workers: Workers,
        *,
        outdated: Collection[Path] = (),
        keep_previous: bool = False,
    ) -> bool:
        """Move new files, given by their places, there. Returns whether any file was displaced.

        `outdated` files have no successor. With `keep_previous`, those at the top of the folder go
        to `previous`, together.
        """
        entries = dict(zip(staged, workers.map(_seal, staged.values()), strict=True))
        present = [it for it in dict.fromkeys([*staged, *outdated]) if os.path.lexists(it)]
        same = {it for it in present if it in entries and self._holds(it, entries[it])}
        displaced = [it for it in present if it not in same]
        with self._writing:
            if keep_previous and any(it.parent == self.folder.root for it in displaced):
                self._keep_previous(self.folder.places_aside(present))
            self._clear([it for it in displaced if os.path.lexists(it)])
            for place, path in staged.items():
                if not os.path.lexists(place):
                    self._move_in(path, place, entries[place])
        return bool(displaced)

    def write_checksums(self) -> None:
        """List the results as we wrote them, for `sha256sum --check`."""
        folder = self.folder
        lines = [
            f"{entry.sha256}  {name}\n"
            for name, entry in sorted(self._entries.items())
            if entry.sha256
            and (path := folder.root / name).is_file()
            and path.is_relative_to(folder.root)
            and not (path == folder.checksums or path.is_relative_to(folder.previous))
        ]
        with scratch_folder(folder.state) as scratch:
            (staged := scratch / folder.checksums.name).write_text("".join(lines), "utf-8")
            self.publish({folder.checksums: staged}, Workers(1))

    def _may_go(self, path: Path) -> bool:
        """What an older release may have written is no obstacle, but is kept: see `_clear`."""
        return self.is_ours(path) or self._entries.get(self.folder.name_of(path)) == Entry(None)

    def _holds(self, place: Path, entry: Entry) -> bool:
        known = self._entries.get(self.folder.name_of(place), Entry(None))
        is_whole = place.is_file() and place.stat().st_size == entry.size
        return known.sha256 == entry.sha256 and is_whole and self.is_ours(place)

    def _clear(self, places: Collection[Path]) -> None:
        """Delete the files of ours. Keep any other, which may have come while the run was going."""
        others = [it for it in places if not self.is_ours(it)]
        for place in {*places} - {*others}:
            place.unlink()
        shelter = self._unused_folder() if others else self.folder.previous
        for place in others:
            aside = shelter / self.folder.name_of(place).lstrip("/")
            aside.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(place, aside)
            say(f"{place} may not be as brimstone wrote it, so it is kept as {aside}.")

    def _keep_previous(self, places: Mapping[Path, Path]) -> None:
        """Nothing is deleted: what `previous` held moves on into a numbered folder."""
        held = {it for it in self.folder.previous.glob("*") if self._may_go(it)}
        if held := held.union(filter(os.path.lexists, places.values())):
            (older := self._unused_folder()).mkdir()
            for path in held:
                path.rename(older / path.name)
        self.folder.previous.mkdir(exist_ok=True)
        for path, aside in places.items():
            self._record(aside, self._entries.get(self.folder.name_of(path), Entry(None)))
            shutil.move(path, aside)

    def _unused_folder(self) -> Path:
        numbered = (self.folder.previous / str(number) for number in count(1))
        return next(it for it in numbered if not os.path.lexists(it))

    def _move_in(self, path: Path, place: Path, entry: Entry) -> None:
        place.parent.mkdir(parents=True, exist_ok=True)
        self._record(place, entry)
        try:
            path.rename(place)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # A folder such as alignments/ may be a link to another disk.
            shutil.copy2(path, beside := place.with_name(UNFINISHED_PREFIX + place.name))
            beside.rename(place)

    def _record(self, path: Path, entry: Entry) -> None:
        """Add a line, which overrules any earlier one of that file."""
        new = {self.folder.name_of(path): entry}
        self._entries |= new
        lines = new if self.folder.manifest.exists() else self._entries
        with self.folder.manifest.open("a") as stream:
            # Each starts with its line break, so a line that a power cut tore spoils no other.
            stream.writelines(f"\n{json.dumps([name, *it])}" for name, it in lines.items())
            stream.flush()
            os.fsync(stream.fileno())


def files_under(staging: Path, root: Path) -> dict[Path, Path]:
    """Each file of a staging folder, by its place under `root`."""
    found = (path for path in sorted(staging.rglob("*")) if path.is_file())
    return {root / path.relative_to(staging): path for path in found}


def with_results(inputs: Iterable[object]) -> list[Path]:
    """The paths among a command's inputs, and the files of any that is a run's folder."""
    paths = [Path(it) for it in inputs if isinstance(it, str | os.PathLike)]
    runs = [ResultsFolder(it) for it in paths if it.is_dir()]
    # A copy of a folder may lack its manifest.
    return paths + [it for run in runs for it in (run.dmrs, run.blocks, *Manifest(run).files)]


def _read_lines(path: Path) -> Iterable[tuple[str, Entry]]:
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, TypeError):
            name, *entry = json.loads(line)
            yield name, Entry(*entry)


def _seal(path: Path) -> Entry:
    """A finished file's entry. It is flushed, so that a power cut can't make it look changed."""
    with path.open("rb") as stream:
        os.fsync(stream.fileno())
    status = path.stat()
    return Entry(status.st_size, status.st_mtime_ns, _sha256(path))


def _sha256(path: Path) -> str:
    status = path.stat()
    is_large = status.st_size >= _QUICK_TO_HASH
    return (_hash_once if is_large else _hash)(path, status.st_ino, status.st_ctime_ns)


def _hash(path: Path, *_stamp: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


_hash_once = lru_cache(maxsize=4096)(_hash)
