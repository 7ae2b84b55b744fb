"""Maps the arrays of an index into memory, where threads and processes share them."""

import mmap
from contextlib import suppress
from pathlib import Path

import numpy as np

from brimstone.core.errors import InputError


def map_array(path: Path, dtype: type[np.generic]) -> np.ndarray:
    """A file of raw numbers, read-only. It must hold at least one."""
    width = np.dtype(dtype).itemsize
    if not path.is_file() or path.stat().st_size < width:
        raise damaged_index(path.parent)
    with path.open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    # Huge pages spare most look-ups a walk of the page table. Not every system has them.
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype, len(memory) // width)


def damaged_index(folder: Path) -> InputError:
    return InputError(folder, "the index is damaged", "Delete this folder.")
