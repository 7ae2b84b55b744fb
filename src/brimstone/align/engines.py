"""The aligners by name. Each is imported only when chosen, since loading its kernels takes time."""

from importlib import import_module

from brimstone.align.engine import Engine
from brimstone.align.targets import Targets
from brimstone.reads.library import Library

DEFAULT_ALIGNER = "brimstone"

_ENGINES = {
    "brimstone": ("native.engine", "NativeEngine"),
    "bowtie2": ("external.bowtie2", "Bowtie2Engine"),
    "last": ("external.last", "LastEngine"),
    "merman": ("merman.engine", "MermanEngine"),
}


def open_engine(aligner: str, targets: Targets, library: Library) -> Engine:
    """Set an aligner up, building its index if that is missing."""
    module, name = _ENGINES[aligner]
    engine_type = getattr(import_module(f"brimstone.align.{module}"), name)
    return engine_type(targets.reference, targets.controls, library)
