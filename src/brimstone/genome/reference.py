"""The reference genome as one memory-mapped array of base codes."""

import json
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, digest_file
from brimstone.genome.bases import N
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.derived import derive
from brimstone.genome.fasta import read_fasta

PACKED_FOLDER = "reference-v1"
# So many Ns stand before and after each contig, so kernels may look a little past its ends.
GUARD = 64
LONGEST_CONTIG = 2**31 - 1  # BAM's limit


@dataclass(frozen=True, eq=False)
class Reference:
    """Contig `i` is `bases[starts[i] : starts[i] + lengths[i]]`. `bases` is read-only.

    An offset counts along `bases`, and a position along one contig; both start at 0.
    """

    fasta: Path
    digest: str
    names: tuple[str, ...]
    starts: Int64s
    lengths: Int64s
    bases: UInt8s

    @cached_property
    def contig_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def numbers_of(self, contigs: Sequence[str]) -> Int64s:
        """The number of each contig, however it is spelled (`1` for `chr1`), or -1."""
        names, numbers = match_contigs(contigs, self.names), self.contig_numbers
        return np.array([numbers[names[it]] if it in names else -1 for it in contigs], np.int64)

    def sequence(self, name: str) -> UInt8s:
        number = self.contig_numbers[name]
        return self.bases[self.starts[number] : self.starts[number] + self.lengths[number]]

    def derived(self, name: str, build: Callable[[Path], None]) -> Path:
        """The folder of an index of this reference, which `build` fills the first time."""
        return derive(self.fasta, self.digest, name, build)

    def unmap_pages(self) -> None:
        """Give back the pages of `bases` read so far, or they would add up to all of it."""
        mapping: Any = self.bases
        while not isinstance(mapping, mmap.mmap):
            mapping = mapping.base
        mapping.madvise(mmap.MADV_DONTNEED)

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's workers map the file themselves, once each.
        return _open_packed, (self.fasta, self.digest)


def load_reference(fasta: StrPath) -> Reference:
    """Open a FASTA, plain or compressed, packing it the first time."""
    return _open_packed(Path(fasta).absolute(), digest_file(Path(fasta)))


@lru_cache(maxsize=4)
def _open_packed(fasta: Path, digest: str) -> Reference:
    folder = derive(fasta, digest, PACKED_FOLDER, partial(_pack, fasta))
    contigs = json.loads((folder / "contigs.json").read_text())
    lengths = np.array(list(contigs.values()), np.int64)
    starts = np.cumsum(lengths + GUARD) - lengths
    bases = np.asarray(np.memmap(folder / "bases", np.uint8, "r"))
    if bases.size != starts[-1] + lengths[-1] + GUARD:
        raise InputError(folder, "the packed reference is damaged", "Delete this folder.")
    return Reference(fasta, digest, tuple(contigs), starts, lengths, bases)


def _pack(fasta: Path, folder: Path) -> None:
    guard = bytes([N]) * GUARD
    lengths: dict[str, int] = {}
    with (folder / "bases").open("wb") as packed:
        for name, codes in read_fasta(fasta):
            if name not in lengths:
                lengths[name] = 0
                packed.write(guard)
            lengths[name] += packed.write(codes)
        packed.write(guard)
    if not lengths:
        raise InputError(fasta, "it holds no sequence", "Give the reference genome's FASTA file.")
    for name, length in lengths.items():
        if length == 0:
            raise InputError(fasta, f"contig {name} has no bases", "Remove it, or mend the file.")
        if length > LONGEST_CONTIG:
            cause = f"contig {name} is longer than BAM's limit of {LONGEST_CONTIG:,} bases"
            raise InputError(fasta, cause, "Split it into parts.")
    (folder / "contigs.json").write_text(json.dumps(lengths))
