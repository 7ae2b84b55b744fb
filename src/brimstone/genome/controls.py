"""The spike-in genomes of --controls, from one FASTA or several."""

import hashlib
import shutil
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, open_input
from brimstone.genome.derived import derive
from brimstone.genome.reference import Reference, load_reference


def control_paths(given: StrPath | Sequence[StrPath] | None) -> tuple[Path, ...]:
    paths = [given] if isinstance(given, str | PathLike) else given or ()
    return tuple(dict.fromkeys(map(Path, paths)))


def load_controls(paths: Sequence[Path]) -> Reference | None:
    """The files' contigs as one genome, in the order given."""
    genomes = [load_reference(path) for path in paths]
    if len(genomes) <= 1:
        return next(iter(genomes), None)
    homes: dict[str, Reference] = {}
    for genome in genomes:
        for name in genome.names:
            if (home := homes.setdefault(name, genome)) is not genome:
                cause = f"{home.fasta} has a contig named {name} too"
                raise InputError(genome.fasta, cause, "Give each control once.")

    def join(folder: Path) -> None:
        with (folder / "controls.fa").open("wb") as joined:
            for genome in genomes:
                with open_input(genome.fasta) as stream:
                    shutil.copyfileobj(stream, joined)
                joined.write(b"\n")

    others = hashlib.sha256("".join(it.digest for it in genomes[1:]).encode()).hexdigest()[:16]
    folder = derive(genomes[0].fasta, genomes[0].digest, f"joined-v1-{others}", join)
    return load_reference(folder / "controls.fa")
