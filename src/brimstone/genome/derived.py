"""Where the files derived from a FASTA live: beside it, or in the cache if that is read-only.

Folders are named by the FASTA's content, so copying or touching it never invalidates them, and
editing it always does.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from brimstone.core.files import (
    UNFINISHED_PREFIX,
    atomic_output,
    cache_folder,
    is_writable,
    locked,
    nearest_existing,
)


def find_derived(fasta: Path, digest: str, name: str) -> Path | None:
    return next((home / name for home in _homes(fasta, digest) if (home / name).is_dir()), None)


def derive(fasta: Path, digest: str, name: str, build: Callable[[Path], None]) -> Path:
    """The folder `name`, which `build` fills the first time. The name carries a format version."""
    if found := find_derived(fasta, digest, name):
        return found
    beside, cached = _homes(fasta, digest)
    home = beside if is_writable(nearest_existing(beside)) else cached
    home.mkdir(parents=True, exist_ok=True)
    # Jobs started together on one reference wait for the first to build it.
    with locked(home / f"{name}.lock"):
        if not (home / name).is_dir():
            for killed_build in home.glob(f"{UNFINISHED_PREFIX}*/{name}"):
                shutil.rmtree(killed_build.parent)
            with atomic_output(home / name) as folder:
                folder.mkdir()
                build(folder)
    return home / name


def _homes(fasta: Path, digest: str) -> tuple[Path, Path]:
    beside = fasta.absolute().with_name(f"{fasta.name}.brimstone")
    return beside / digest, cache_folder() / "references" / digest
