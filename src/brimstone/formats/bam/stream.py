"""What passes between the stages that handle alignments: a header, and a stream of `Records`.

An aligner and a reader yield such a stream. The sorter, the writers and the caller take one.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from brimstone.core.arrays import Int64s
from brimstone.core.workers import Workers
from brimstone.formats.bam.records import Records

LANDMARKS = 256


@dataclass(frozen=True)
class Header:
    source: Path  # the user's file, which messages name
    contigs: tuple[str, ...]
    lengths: tuple[int, ...]
    lines: tuple[str, ...]  # of its text

    @property
    def claims_order(self) -> bool:
        """Whether it says that the records are sorted by position."""
        return any(line.startswith("@HD") and "\tSO:coordinate" in line for line in self.lines)

    @cached_property
    def read_groups(self) -> list[dict[str, str]]:
        lines = (line.split("\t")[1:] for line in self.lines if line.startswith("@RG\t"))
        return [dict(field.partition(":")[::2] for field in line) for line in lines]


class SortedRecords(Protocol):
    """Records in order of position, from a file or from memory. They may be read many times."""

    @property
    def header(self) -> Header: ...

    def records(self, workers: Workers, start: int = 0) -> Generator[Records, None, None]:
        """From the locus `start`, or a little before it. Those with no position come last."""

    def landmarks(self) -> Int64s:
        """The loci of up to LANDMARKS mapped records, at roughly even steps through all."""
