"""Tests the user's own regions. Nothing was searched for, so each has a plain p-value."""

from functools import partial

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.error_rates import benjamini_hochberg
from brimstone.dmr.hmm.estimates import Measures, describe
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.shards import load_shard
from brimstone.formats.bed import read_intervals, rename_contigs


def read_regions(bed: StrPath, cohort: Cohort) -> pl.DataFrame:
    regions = rename_contigs(read_intervals(bed), cohort.contigs)
    if not regions["chrom"].is_in(cohort.contigs).any():
        raise InputError(
            bed,
            "it has no region on a contig with counts",
            f"Check the contigs' names: the counts have {', '.join(cohort.contigs[:3])}.",
        )
    return regions


def judge_regions(
    regions: pl.DataFrame,
    cohort: Cohort,
    shards: list[Shard],
    model: Model,
    min_difference: float,
    workers: Workers,
) -> pl.DataFrame:
    """Every region, best first. One with no data, or too small a difference, has no q-value."""
    numbered = regions.select("chrom", "start", "end").with_row_index("region")
    tasks = ((shard, _overlapping(numbered, shard)) for shard in shards)
    tables, owners, pieces = zip(*workers.map(partial(_measure, cohort, model), tasks), strict=True)
    # The rest lie across a cut, or where there are no counts.
    rest = np.setdiff1d(np.arange(len(regions)), pl.concat(tables)["region"].to_numpy())
    joined = Measures.add_up(pieces, np.searchsorted(rest, np.concatenate(owners)), len(rest))
    table = pl.concat([*tables, _described(rest, joined, model)]).sort("region").drop("region")

    tested = table["pvalue"].is_not_null().to_numpy()
    large = table["difference"].fill_null(0).abs().to_numpy() >= min_difference
    qvalues = np.full(len(table), np.nan)
    qvalues[tested] = benjamini_hochberg(np.where(large, table["pvalue"].to_numpy(), 1)[tested])
    table = table.with_columns(
        score=-pl.col("pvalue").clip(1e-300).log(),
        qvalue=pl.Series(np.where(large, qvalues, np.nan), nan_to_null=True),
    )
    columns = [regions.select("chrom", "start", "end"), table, regions.select(pl.col("^name$"))]
    table = pl.concat([frame for frame in columns if frame.width], how="horizontal")
    return table.sort("qvalue", "pvalue", nulls_last=True, maintain_order=True)


def _overlapping(regions: pl.DataFrame, shard: Shard) -> pl.DataFrame:
    parts = pl.DataFrame(shard.partitions, ["chrom", "from", "to"], orient="row")
    pairs = regions.join(parts.with_row_index("part"), "chrom", maintain_order="left_right")
    return pairs.filter(pl.col("start") < pl.col("to"), pl.col("end") > pl.col("from"))


def _measure(
    cohort: Cohort, model: Model, task: tuple[Shard, pl.DataFrame]
) -> tuple[pl.DataFrame, Int64s, Measures]:
    """Describe the regions that lie whole in a shard. Of the others, give numbers and pieces."""
    shard, regions = task
    stretch = load_shard(cohort, shard, margin=0)
    part, start, end, numbers = regions.select("part", "start", "end", "region").to_numpy().T
    runs = Runs(stretch.first_site_from(part, start), stretch.first_site_from(part, end))
    whole = (start >= regions["from"].to_numpy()) & (end <= regions["to"].to_numpy())
    measure = partial(Measures.of, stretch, model, model.noise.weights(stretch))
    table = _described(numbers[whole], measure(runs.take(whole)), model)
    return table, numbers[~whole], measure(runs.take(~whole))


def _described(numbers: Int64s, measures: Measures, model: Model) -> pl.DataFrame:
    return describe(measures, model).with_columns(region=numbers)
