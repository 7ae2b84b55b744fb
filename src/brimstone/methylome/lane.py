"""One file of one sample of a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from brimstone.genome.reference import LONGEST_CONTIG
from brimstone.methylome.sites import NO_SITES, SiteBlock
from brimstone.methylome.store import Store


@dataclass(frozen=True)
class Lane:
    """A store seen in one context. Its methods take and give the cohort's names of contigs."""

    sample: str
    source: Path  # as the user knows it
    store: Store
    context: int
    own_names: dict[str, str] = field(default_factory=dict)  # where the store's differ
    lacks_strands: bool = False

    def totals(self) -> pl.DataFrame:
        """For each contig: chrom, sites, methylated, coverage and sample."""
        sites, methylated, coverage = self.store.totals[:, self.context].T
        chrom = pl.Series(list(self.store.contigs), dtype=pl.String)
        chrom = chrom.replace({own: name for name, own in self.own_names.items()})
        columns = {"chrom": chrom, "sites": sites, "methylated": methylated, "coverage": coverage}
        return pl.DataFrame(columns).with_columns(sample=pl.lit(self.sample))

    def read(self, chrom: str, start: int, end: int) -> SiteBlock:
        own = self._own_name(chrom)
        return self.store.read(own, start, end, self.context) if own else NO_SITES

    def windows(self, chrom: str, rows: int) -> list[tuple[int, int]]:
        own = self._own_name(chrom)
        return self.store.windows(own, rows) if own else [(0, LONGEST_CONTIG)]

    def end(self, chrom: str) -> int:
        own = self._own_name(chrom)
        return int(self.store.ends[self.store.contigs[own]]) if own else 0

    def _own_name(self, chrom: str) -> str | None:
        own = self.own_names.get(chrom, chrom)
        return own if own in self.store.contigs else None


def common_windows(lanes: Sequence[Lane], chrom: str, rows: int) -> list[tuple[int, int]]:
    """Ranges that cover a contig, each with about so many rows of the lane that has most."""
    return max((lane.windows(chrom, rows) for lane in lanes), key=len)
