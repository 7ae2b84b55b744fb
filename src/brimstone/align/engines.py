"""The aligners by name. Each is imported only when chosen, since that takes time and memory."""

from brimstone.align.engine import Engine
from brimstone.align.settings import DEFAULT_ALIGNER, AlignSettings
from brimstone.align.targets import Targets
from brimstone.core.workers import Workers
from brimstone.reads.library import Library


def open_engine(
    settings: AlignSettings, targets: Targets, library: Library, workers: Workers
) -> Engine:
    """Set the chosen aligner up, building its index if that is missing."""
    aligner = settings.aligner or DEFAULT_ALIGNER
    options = settings.aligner_options(aligner)
    arguments = (targets.reference, targets.controls, library, workers)
    if aligner == "bowtie2":
        from brimstone.align.external.bowtie2 import Bowtie2Engine

        return Bowtie2Engine(*arguments)
    if aligner == "last":
        from brimstone.align.external.last import LastEngine

        return LastEngine(*arguments, **options)
    from brimstone.align.native.engine import NativeEngine

    return NativeEngine(*arguments)
