"""The one way that functions are compiled with Numba.

Numba renews a cached kernel only when its own file changes, although the kernel embeds its callees.
So the cache's folder is named by a hash of all the source that a kernel could import.
"""

import hashlib
import pickle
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

_PACKAGE = Path(__file__).parents[1]
# The layers that import-linter keeps the others from importing. An edit there compiles nothing.
_TOP_LAYERS = ("api", "cli", "workflow", "report", "evaluate", "annotate", "plots", "qc")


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
        self._is_in_top_layer = any(self._name.startswith(f"brimstone.{it}.") for it in _TOP_LAYERS)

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
        return folder / _source_digest(self._is_in_top_layer) / f"{self._name}-{digest}.nbc"


@cache
def _source_digest(with_top_layers: bool) -> str:
    digest = hashlib.sha256()
    for module in sorted(_PACKAGE.glob("*/**/*.py")):
        if with_top_layers or module.relative_to(_PACKAGE).parts[0] not in _TOP_LAYERS:
            digest.update(module.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _warn_uncached() -> None:
    warn(
        "No folder can be written for compiled code, so each start will be slow. "
        "Set BRIMSTONE_CACHE to a writable folder."
    )
