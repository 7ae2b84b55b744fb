"""The one way that functions are compiled with Numba.

Numba renews a cached kernel only when its own file changes, although the kernel embeds its callees.
So each module's cache folder is named by a hash of the module and of all that it imports from us.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from brimstone.core.files import atomic_output, cache_folder
from brimstone.core.progress import warn

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (brimstone[\w.]+) import (.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays. It releases the GIL and is cached on disk."""
    return _compile(function, forceinline=False)


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that it needs no reference counts.

    Threads that share an array would otherwise contend for its count.
    """
    return _compile(function, _nrt=False, forceinline=False)


def inner_kernel(function: Function) -> Function:
    """Compile a small lean function into each kernel that calls it."""
    return _compile(function, _nrt=False, forceinline=True)


def _compile(function: Function, **options: bool) -> Function:
    # Each caller gives `forceinline`, or a kernel would inherit it from the first that calls it.
    # NumPy's error model drops the check for division by zero, which blocks vectorising.
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    if not numba.config.DISABLE_JIT:
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


class _KernelCache(NullCache):
    """A kernel's compiled forms, each in a file named by its signature and processor.

    Numba's own cache numbers these files through a shared index, so two nodes that compile at once
    can give one number to different code. It also loads the whole compiler, for half a second.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._source = Path(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored, parts = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except OSError:
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *parts) if stored == signature else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # They hold addresses in this process.
            return
        try:
            with atomic_output(self._path(signature, result.codegen)) as path:
                path.write_bytes(dumps((signature, result._reduce())))
        except OSError:
            _warn_uncached()

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = numba.__version__, sys.implementation.cache_tag
        key = signature, codegen.magic_tuple(), versions, numba.config.BOUNDSCHECK
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        folder = Path(numba.config.CACHE_DIR or cache_folder() / "kernels")
        return folder / _fingerprint(self._source) / f"{self._name}-{digest}.nbc"


@cache
def _fingerprint(source: Path) -> str:
    seen, waiting = {source}, [source]
    while waiting:
        for imported in _read_module(waiting.pop())[1] - seen:
            seen.add(imported)
            waiting.append(imported)
    digest = hashlib.sha256()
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
