"""BSmooth's tables (Hansen 2012): the evidence of each read, and its sum at each reference site."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.call.decode.tags import NO_SCORE
from brimstone.call.fates import (
    FATE_NAMES,
    FILLED_IN,
    KEPT,
    LOW_MAPQ,
    LOW_QUALITY,
    MASKED,
    OFF_TARGET,
    OTHER_BASE,
    OVERLAP,
    TOO_SHORT,
)
from brimstone.call.fragment_calls import FragmentCalls, Reads
from brimstone.call.input.sample import Sample
from brimstone.call.sinks.frames import Spool, locate, spell
from brimstone.call.sinks.sink import Called, Sink
from brimstone.call.site_counts import METHYLATED, UNMETHYLATED
from brimstone.core.arrays import Int64s
from brimstone.formats.bam.records import NAME, NAME_SIZE
from brimstone.formats.tables import write_table
from brimstone.genome.bases import COMPLEMENT
from brimstone.genome.contexts import GCH, TOP
from brimstone.genome.cytosines import find_cytosines
from brimstone.genome.loci import CONTIG_SHIFT

_REJECTIONS = {
    "rejected_cycle": [MASKED, FILLED_IN],
    "rejected_length": [TOO_SHORT],
    "rejected_allele": [OTHER_BASE],
    "rejected_mapq": [LOW_MAPQ],
    "rejected_quality": [LOW_QUALITY],
    "rejected_overlap": [OVERLAP],
}
_BASES_AT_ONCE = 1 << 20


class Evidence(Sink):
    def __init__(self, sample: Sample, scratch: Path) -> None:
        self._sample = sample
        self._rows: Spool[tuple[int, pl.DataFrame]] = Spool(scratch / "evidence")

    def digest(self, called: Called) -> tuple[int, pl.DataFrame] | None:
        window = called.fragments.window
        is_written = self._sample.contigs.is_written(window.first_contig)
        return (window.settled, evidence_rows(called.written)) if is_written else None

    def add(self, part: tuple[int, pl.DataFrame] | None) -> None:
        if part:
            self._rows.append(part)

    def finish(self) -> None:
        settings, names = self._sample.settings, pl.Series(self._sample.contigs.names)
        if path := settings.evidence:
            write_table((evidence_table(rows, names) for _, rows in self._rows), path)
        if path := settings.evidence_sites:
            write_table(site_table(self._rows, self._sample, names), path)


def evidence_rows(batch: FragmentCalls) -> pl.DataFrame:
    """A row for each own call, with codes for `evidence_table` and `site_table` to spell out."""
    reads, sites, calls = batch.fragments.reads, batch.sites, batch.calls
    calls = calls[calls["own"] & (calls["fate"] != OFF_TARGET)]
    rows, read, site = reads.rows, calls["read"], calls["site"]
    forward, length, query = rows["forward"][read], rows["length"][read], calls["query"]
    table = pl.DataFrame(
        {
            "locus": sites.locus[site],
            "strand": sites.strand[site],
            "context": sites.context[site],
            "read": _names(reads).gather(np.ascontiguousarray(read)),
            "mate": rows["second"][read] + 1,
            "base": calls["base"].copy(),
            "forward": forward,
            "quality": reads.data[rows["sequence"][read] + (length + 1) // 2 + query],
            "cycle": rows["hard_clip"][read] + np.where(forward, query, length - 1 - query),
            "aligned_length": (rows["end_aligned"] - rows["first_aligned"])[read],
            "score": rows["score"][read],
            "mapq": rows["mapq"][read],
            "fate": calls["fate"].copy(),
            "state": calls["state"].copy(),
        }
    )
    return table.sort(table.columns)


def evidence_table(rows: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    locus, strand, context, base = (
        rows[it].to_numpy() for it in ("locus", "strand", "context", "base")
    )
    return _one_based(locate(locus, strand, context, names)).with_columns(
        rows["read"],
        allele=spell(np.where(strand == TOP, base, COMPLEMENT[base]), "ACGTN"),
        orientation=spell(rows["forward"].to_numpy(), ("reverse", "forward")),
        mate=rows["mate"],
        quality=rows["quality"].replace(0xFF, None),
        cycle=rows["cycle"],
        aligned_length=rows["aligned_length"],
        score=rows["score"].replace(NO_SCORE, None),
        mapq=rows["mapq"],
        fate=spell(rows["fate"].to_numpy(), FATE_NAMES),
    )


def site_table(
    parts: Iterable[tuple[int, pl.DataFrame]], sample: Sample, names: pl.Series
) -> Iterator[pl.DataFrame]:
    """`parts` are evidence rows, each with the locus before which no later part has any."""
    sums = {}
    for name, state in (("methylated", METHYLATED), ("unmethylated", UNMETHYLATED)):
        counted = (pl.col("fate") == KEPT) & (pl.col("state") == state)
        sums[name] = pl.col("calls").filter(counted).sum()
        sums[f"{name}_cycles"] = counted.sum()
    for name, fates in _REJECTIONS.items():
        sums[name] = pl.col("calls").filter(pl.col("fate").is_in(fates)).sum()

    keys, done = ["locus", "fate", "state", "cycle"], 0
    waiting: list[pl.DataFrame] = []
    for settled, rows in parts:
        waiting.append(rows.select(*keys, calls=pl.lit(1, pl.UInt32)))
        calls = pl.concat(waiting).group_by(keys).sum()
        totals = calls.filter(pl.col("locus") < settled).group_by("locus").agg(**sums)
        for sites in _reference_sites(sample, done, settled, names):
            joined = sites.join(totals, "locus", "left", maintain_order="left")
            yield joined.drop("locus").fill_null(0)
        waiting, done = [calls.filter(pl.col("locus") >= settled)], settled


def _reference_sites(
    sample: Sample, start: int, end: int, names: pl.Series
) -> Iterator[pl.DataFrame]:
    contigs = sample.contigs
    for contig in range(start >> CONTIG_SHIFT, min((end >> CONTIG_SHIFT) + 1, len(names))):
        origin = contig << CONTIG_SHIFT
        last = min(end - origin, contigs.lengths[contig]) if contigs.is_written(contig) else 0
        for first in range(max(start - origin, 0), last, _BASES_AT_ONCE):
            position, strand, context = find_cytosines(
                contigs.reference,
                names[contig],
                first,
                min(first + _BASES_AT_ONCE, last),
                GCH in sample.settings.context_codes,
            )
            locus: Int64s = position + origin
            shown = np.isin(context, sample.settings.context_codes)
            if sample.targets:
                shown &= sample.targets.touch(locus, locus + 1)
            sites = locate(locus[shown], strand[shown], context[shown], names)
            yield _one_based(sites).with_columns(locus=locus[shown])


def _one_based(sites: pl.DataFrame) -> pl.DataFrame:
    return sites.with_columns(pl.col("start") + 1).rename({"start": "position"})


def _names(reads: Reads) -> pl.Series:
    if reads.data.size == 0:
        return pl.Series(dtype=pl.String)
    record = reads.rows["record"]
    sizes = reads.data[record + NAME_SIZE, np.newaxis]
    steps = np.arange(sizes.max(initial=1))
    letters = reads.data.take(record[:, np.newaxis] + NAME + steps, mode="clip") * (steps < sizes)
    ascii_only = (letters & 0x7F).view(f"S{steps.size}")[:, 0]
    return pl.Series(ascii_only, dtype=pl.Binary).cast(pl.String)
