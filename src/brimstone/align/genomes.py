"""The contigs that reads are mapped on: the reference's, and then the controls'."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.genome.controls import load_controls
from brimstone.genome.reference import Reference, load_reference


class GenomeBases(NamedTuple):
    """Both genomes as kernels take them. A contig starts at `starts[contig]` in its own genome."""

    reference: UInt8s
    controls: UInt8s
    first_control: int
    starts: Int64s


@dataclass(frozen=True)
class Genomes:
    reference: Reference
    controls: Reference | None = None

    @classmethod
    def load(cls, reference: StrPath, controls: Sequence[Path]) -> "Genomes":
        genomes = cls(load_reference(reference), load_controls(controls))
        for name in genomes.controls.names if genomes.controls else ():
            if name in genomes.reference.contig_numbers:
                raise InputError(
                    ", ".join(map(str, controls)),
                    f"the reference already has a contig named {name}",
                    "Remove it from the controls, or leave --controls out.",
                )
        return genomes

    @property
    def both(self) -> list[Reference]:
        return [self.reference, self.controls] if self.controls else [self.reference]

    @property
    def names(self) -> list[str]:
        return [name for genome in self.both for name in genome.names]

    @property
    def lengths(self) -> Int64s:
        return np.concatenate([genome.lengths for genome in self.both])

    @cached_property
    def _starts(self) -> Int64s:
        return np.concatenate([genome.starts for genome in self.both])

    @property
    def bases(self) -> GenomeBases:
        first, last = self.reference, self.both[-1]
        return GenomeBases(first.bases, last.bases, len(first.names), self._starts)
