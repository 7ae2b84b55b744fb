"""From bisulfite sequencing reads to differentially methylated regions.

Each public name is imported when first used, so that the command line starts quickly.
"""

import importlib
from typing import Any

from brimstone.api.names import FUNCTIONS, TYPES
from brimstone.core.version import VERSION

__all__ = sorted(FUNCTIONS | TYPES)
__version__ = VERSION


def __getattr__(name: str) -> Any:
    if name in TYPES:
        return getattr(importlib.import_module(f"brimstone.{TYPES[name]}"), name)
    if name in FUNCTIONS:
        from brimstone.api.keywords import public_function

        return public_function(name)
    raise AttributeError(f"brimstone has no {name!r}")


def __dir__() -> list[str]:
    return __all__
