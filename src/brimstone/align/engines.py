"""The aligners by name. Each is imported only when chosen, since that takes time and memory."""

from typing import TYPE_CHECKING

from brimstone.align.engine import Engine
from brimstone.align.external.programs import BOWTIE2, LAST
from brimstone.align.genomes import Genomes
from brimstone.align.settings import AlignSettings
from brimstone.core.workers import Workers
from brimstone.library.kinds import Library

if TYPE_CHECKING:
    from brimstone.align.merman.engine import ColourEngine

_PACKAGES = {"bowtie2": BOWTIE2, "last": LAST}


def check_aligner(settings: AlignSettings, aligner: str) -> None:
    """Refuse an aligner that is not installed, and options that belong to another."""
    settings.aligner_options(aligner)
    if package := _PACKAGES.get(aligner):
        package.require()


def with_version(aligner: str) -> str:
    """An aligner's name, and after a space its version if it is another program."""
    return f"{aligner} {_PACKAGES[aligner].version()}" if aligner in _PACKAGES else aligner


def open_engine(
    settings: AlignSettings, genomes: Genomes, library: Library, workers: Workers
) -> Engine:
    """Set up the aligner of base reads, building its index if that is missing."""
    aligner = settings.base_aligner
    options = settings.aligner_options(aligner)
    arguments = (genomes.reference, genomes.controls, library, workers)
    if aligner == "bowtie2":
        from brimstone.align.external.bowtie2 import Bowtie2Engine

        return Bowtie2Engine(*arguments)
    if aligner == "last":
        from brimstone.align.external.last import LastEngine

        return LastEngine(*arguments, **options)
    if aligner == "merman":
        from brimstone.align.merman.engine import MermanEngine, MermanSettings

        return MermanEngine(*arguments, MermanSettings(**options))
    from brimstone.align.native.engine import NativeEngine

    return NativeEngine(*arguments)


def open_colour_engine(
    settings: AlignSettings, genomes: Genomes, library: Library, workers: Workers
) -> "ColourEngine":
    from brimstone.align.merman.engine import ColourEngine, MermanSettings

    options = MermanSettings(**settings.aligner_options("merman"))
    return ColourEngine(genomes.reference, genomes.controls, library, workers, options)
