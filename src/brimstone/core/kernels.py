"""The one way that functions are compiled with Numba.

Numba renews a cached kernel only when its own file changes, although the kernel embeds its callees.
So each module's cache folder is named by a hash of the module and of all that it imports from us.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.serialize import dumps

from brimstone.core.files import atomic_output, cache_folder
from brimstone.core.progress import warn

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (brimstone[\w.]+) import (.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays. It releases the GIL and is cached on disk."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that it needs no reference counts.

    Threads that share an array would otherwise contend for its count.
    """
    return _compile(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """Compile a small lean function into each kernel that calls it."""
    return _compile(function, _nrt=False, forceinline=True)


def _compile(function: Function, **options: bool) -> Function:
    # NumPy's error model drops the check for division by zero, which blocks vectorising.
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    if numba.config.DISABLE_JIT:
        return function
    users_folder = numba.config.CACHE_DIR
    folder = Path(users_folder or cache_folder() / "kernels")
    numba.config.CACHE_DIR = str(folder / _fingerprint(Path(function.__code__.co_filename)))
    try:
        compiled.enable_caching()
        compiled._cache._cache_file = _Entries(Path(numba.config.CACHE_DIR), function)
    except RuntimeError:
        _warn_uncached()
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


class _Entries:
    """A kernel's compiled forms, each in a file named by its signature and processor.

    Numba numbers these files through a shared index, so two nodes that compile at once can give
    one number to different code.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self.folder = folder
        self.name = f"{function.__module__}.{function.__qualname__}"

    def load(self, key: object) -> object:
        try:
            stored_key, code = pickle.loads(self._path(key).read_bytes())
        except FileNotFoundError:
            return None
        return code if stored_key == key else None

    def save(self, key: object, code: object) -> None:
        with atomic_output(self._path(key)) as path:
            path.write_bytes(dumps((key, code)))

    def _path(self, key: object) -> Path:
        versions = (numba.__version__, sys.implementation.cache_tag)
        digest = hashlib.sha256(repr((key, versions)).encode()).hexdigest()
        return self.folder / f"{self.name}-{digest[:16]}.nbc"


@cache
def _fingerprint(source: Path) -> str:
    seen, waiting = {source}, [source]
    while waiting:
        for imported in _read_module(waiting.pop())[1] - seen:
            seen.add(imported)
            waiting.append(imported)
    # Numba's own key leaves out the bounds check, and would load unchecked code.
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for module in sorted(seen):
        digest.update(_read_module(module)[0])
    return digest.hexdigest()[:16]


@cache
def _read_module(source: Path) -> tuple[bytes, set[Path]]:
    """A module's text, and the files of our modules that it imports."""
    text = source.read_bytes()
    names = (
        (package + leaf).decode().replace(".", "/")
        for package, leaves in _OWN_IMPORT.findall(text)
        for leaf in (b"", *(b"." + it for it in re.findall(rb"\w+", leaves)))
        if not re.match(rb"brimstone.core.(files|errors|progress|wording|checks|workers)", package)
    )
    return text, {path for name in names if (path := _SOURCE_ROOT / f"{name}.py").is_file()}


@cache
def _warn_uncached() -> None:
    warn(
        "No folder can be written for compiled code, so each start will be slow. "
        "Set BRIMSTONE_CACHE to a writable folder."
    )
