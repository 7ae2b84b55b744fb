"""Tests the user's regions, promoters, genes or tiles. Nothing is searched for, so each has a
p-value, which decoys check."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.wording import counted
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.fdr import DecoyScores, benjamini_hochberg, calibrated, join_tests, surprise
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.results.estimates import Measures, decoy_tests, describe
from brimstone.dmr.hmm.results.overview import Totals
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.hmm.shards import Loader
from brimstone.dmr.hmm.stretch import Stretch
from brimstone.formats.bed import read_intervals, rename_contigs
from brimstone.formats.gtf import promoters, read_genes
from brimstone.genome.loci import contig_of, position_of, to_loci

_DECOY_TESTS, _LEAST_DECOYS = 300_000, 2  # of each family
_PLACE = ("chrom", "start", "end")


class _Part(NamedTuple):
    table: pl.DataFrame  # of the regions that lie whole in a shard
    null: list[DecoyScores]
    cut: pl.DataFrame  # the others
    pieces: Measures
    totals: Totals


def read_regions(settings: HmmSettings, cohort: Cohort) -> pl.DataFrame | None:
    """The regions that the settings name, unless they are tiles, or are to be found."""
    if settings.genes:
        genes = read_genes(settings.genes)
        if settings.part_of_genes == "promoters":
            regions = promoters(genes)
        else:
            same = pl.coalesce("gene_id", "gene").alias("same")
            spans = pl.min("start"), pl.max("end"), pl.first("gene")
            regions = genes.group_by("chrom", "strand", same, maintain_order=True).agg(spans)
        names = pl.col("gene").unique().sort().str.join(",")
        regions = regions.group_by(_PLACE, maintain_order=True).agg(name=names)
    elif settings.regions:
        regions = read_intervals(settings.regions)
    else:
        return None
    regions = rename_contigs(regions, cohort.contigs)
    if not regions["chrom"].is_in(cohort.contigs).any():
        raise InputError(
            settings.input_files()[0],
            "it has no region on a contig with counts",
            f"Check the contigs' names: the counts have {', '.join(cohort.contigs[:3])}.",
        )
    return regions.select(*_PLACE, pl.col("^name$"))


def judge_regions(
    regions: pl.DataFrame | None,
    loader: Loader,
    shards: list[Shard],
    model: Model,
    workers: Workers,
) -> tuple[pl.DataFrame, Totals, list[str]]:
    """The regions, or else the tiles, best first; the totals of all sites; and notes.

    Those with no data are left out, but each row of the user's own file stays, with no p-value.
    """
    settings = loader.settings
    if regions is None:
        ends = {it.chrom: it.end for shard in shards for it in shard.partitions}
        offered = sum(-(-end // (settings.tiles or 1)) for end in ends.values())
        tasks = ((shard, None) for shard in shards)
    else:
        offered, places = len(regions), regions.select(_PLACE).unique(maintain_order=True)
        tasks = ((shard, _overlapping(places, shard)) for shard in shards)  # type: ignore[misc]
    expected = min(offered, sum(shard.sites for shard in shards))
    decoys = max(_DECOY_TESTS // max(expected, 1), _LEAST_DECOYS)
    parts = list(workers.map(partial(_measure, loader, model, decoys), tasks))

    cut = pl.concat(part.cut for part in parts)
    places = cut.unique(maintain_order=True)
    owners = cut.join(places.with_row_index(), _PLACE, maintain_order="left")["index"].cast(
        pl.Int64
    )
    joined = Measures.add_up([part.pieces for part in parts], owners.to_numpy(), len(places))
    table = pl.concat(
        [*(it.table for it in parts), places.hstack(describe(joined, model, "given"))]
    )
    null = join_tests([*(it.null for it in parts), decoy_tests(joined, model, decoys, 0)])
    table = _with_qvalues(table, null, settings)

    if regions is not None:
        counts = pl.col("sites", "^samples(_.*)?$").fill_null(0)
        table = regions.join(table, _PLACE, "left", maintain_order="left").with_columns(counts)
        table = table.select(pl.exclude("name"), pl.col("^name$"))
    untested = offered - table["pvalue"].count()
    if is_ours := settings.tiles or settings.genes:
        table = table.drop_nulls("pvalue")
    noun = "tile" if settings.tiles else (settings.part_of_genes or "regions").removesuffix("s")
    fate = "are left out" if is_ours else "have no p-value"
    notes = [f"{untested:,} of {counted(offered, noun)} have too few data to test, and {fate}."]
    table = table.sort("qvalue", "pvalue", nulls_last=True, maintain_order=True)
    return table, Totals.add_up(part.totals for part in parts), notes if untested else []


def _with_qvalues(
    table: pl.DataFrame, null: list[DecoyScores], settings: HmmSettings
) -> pl.DataFrame:
    """A region with too small a difference counts as a test, but has no q-value."""
    pvalues, qvalues = np.full((2, len(table)), np.nan)
    tested = (table["pvalue"].is_not_null() & (table["sites"] >= settings.min_sites)).to_numpy()
    pvalues[tested] = calibrated(table["pvalue"].to_numpy()[tested], null)
    large = table["difference"].fill_null(0).abs().to_numpy() >= settings.min_difference
    qvalues[tested] = benjamini_hochberg(np.where(large, pvalues, 1)[tested])
    columns = {
        "pvalue": pvalues,
        "score": surprise(pvalues),
        "qvalue": np.where(large, qvalues, np.nan),
    }
    return table.with_columns(pl.DataFrame(columns, nan_to_null=True))


def _overlapping(regions: pl.DataFrame, shard: Shard) -> pl.DataFrame:
    pairs = regions.join(_partitions(shard), "chrom", maintain_order="left_right")
    return pairs.filter(pl.col("start") < pl.col("to"), pl.col("end") > pl.col("from"))


def _tiles(stretch: Stretch, shard: Shard, width: int) -> pl.DataFrame:
    """Those that hold a site."""
    loci = stretch.coordinate
    firsts = np.unique(to_loci(contig_of(loci), position_of(loci) // width * width))
    start = position_of(firsts)
    return _partitions(shard)[contig_of(firsts)].with_columns(start=start, end=start + width)


def _partitions(shard: Shard) -> pl.DataFrame:
    return pl.DataFrame(shard.partitions, ["chrom", "from", "to"], orient="row").with_row_index(
        "part"
    )


def _measure(
    loader: Loader, model: Model, decoys: int, task: tuple[Shard, pl.DataFrame | None]
) -> _Part:
    shard, regions = task
    stretch = loader.load(shard, margin=0)
    if regions is None:
        regions = _tiles(stretch, shard, loader.settings.tiles or 1)
    part, start, end = regions.select("part", "start", "end").cast(pl.Int64).to_numpy().T
    runs = Runs(stretch.first_site_from(part, start), stretch.first_site_from(part, end))
    whole = (start >= regions["from"].to_numpy()) & (end <= regions["to"].to_numpy())
    measure = partial(Measures.of, stretch, model, model.noise.weights(stretch))
    measures, places = measure(runs.take(whole)), regions.select(_PLACE)
    return _Part(
        places.filter(whole).hstack(describe(measures, model, "given")),
        decoy_tests(measures, model, decoys, shard.number),
        places.filter(~whole),
        measure(runs.take(~whole)),
        Totals.of(stretch, model.design),
    )
