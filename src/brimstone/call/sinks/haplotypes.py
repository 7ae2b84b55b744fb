"""Counts for each haplotype, from the reads' HP and PS tags.

A haplotype's number holds only within its phase set, so no row pools two of those.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.call.fates import KEPT
from brimstone.call.input.sample import Sample
from brimstone.call.sinks.frames import Spool, locate
from brimstone.call.sinks.sink import Called, Sink
from brimstone.call.site_counts import METHYLATED, UNMETHYLATED
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import BOTTOM, CG

_KEYS = ("locus", "phase_set", "haplotype", "strand", "context")
_COUNTS = ("methylated", "unmethylated")


def haplotypes_path(variants: Path) -> Path:
    """Beside the counts, and named as the table of variants is."""
    return variants.with_name(variants.name.removesuffix("variants.tsv") + "haplotypes.tsv.gz")


class HaplotypeCounts(Sink):
    def __init__(self, sample: Sample, path: Path, scratch: Path) -> None:
        self._sample, self._path = sample, path
        self._settled: Spool[pl.DataFrame] = Spool(scratch / "haplotypes")
        self._open = pl.DataFrame(schema=dict.fromkeys((*_KEYS, *_COUNTS), pl.Int64))
        self.calls = 0

    def digest(self, called: Called) -> tuple[pl.DataFrame, int]:
        window, batch = called.fragments.window, called.written
        calls, rows, sites = batch.calls, batch.rows, batch.sites
        counted = calls["own"] & (calls["fate"] == KEPT) & (rows["haplotype"][calls["read"]] > 0)
        calls = calls[counted & self._sample.contigs.is_written(window.first_contig)]
        locus, strand, context = (column[calls["site"]] for column in sites[:3])
        columns = (
            locus,
            rows["phase_set"][calls["read"]],
            rows["haplotype"][calls["read"]],
            strand,
            context,
            calls["state"] == METHYLATED,
            calls["state"] == UNMETHYLATED,
        )
        if self._sample.settings.pool_strands:
            moved = (context == CG) & (strand == BOTTOM)
            locus[moved], strand[moved] = locus[moved] - 1, -BOTTOM
        named = zip(self._open.columns, columns, strict=True)
        frame = pl.DataFrame({name: column.astype(np.int64) for name, column in named})
        return _summed(frame), window.settled

    def add(self, part: tuple[pl.DataFrame, int]) -> None:
        counts, settled = part
        self.calls += int(counts.select(_COUNTS).to_numpy().sum())
        counts = _summed(pl.concat([self._open, counts]))
        is_settled = pl.col("locus") < settled - 1  # A CpG's G may yet be pooled with it.
        self._settled.append(counts.filter(is_settled))
        self._open = counts.filter(~is_settled)

    def finish(self) -> None:
        self._settled.append(self._open)
        write_table(self._tables(), self._path)

    def _tables(self) -> Iterator[pl.DataFrame]:
        names = pl.Series(self._sample.contigs.names)
        for counts in self._settled:
            locus, strand, context = (
                counts[it].to_numpy() for it in ("locus", "strand", "context")
            )
            table = locate(locus, strand, context, names)
            table = table.hstack(counts.select("phase_set", "haplotype", *_COUNTS))
            yield table.with_columns(pl.col("phase_set").replace(0, None))


def _summed(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.group_by(_KEYS).sum().sort(_KEYS)
