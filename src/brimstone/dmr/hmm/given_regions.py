"""Tests the user's own regions. Nothing was searched for, so each has a plain p-value."""

from functools import partial

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.dmr.hmm.batches import Batch, load_batch
from brimstone.dmr.hmm.error_rates import benjamini_hochberg
from brimstone.dmr.hmm.estimates import Measures, describe
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.stretch import Runs
from brimstone.genome.intervals import read_intervals, rename_contigs
from brimstone.methylome.cohort import Cohort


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
    batches: list[Batch],
    model: Model,
    min_difference: float,
    workers: Workers,
) -> pl.DataFrame:
    """Every region, best first. One with no data, or too small a difference, has no q-value."""
    numbered = regions.select("chrom", "start", "end").with_row_index("region")
    tasks = ((batch, _overlapping(numbered, batch)) for batch in batches)
    owners, pieces = zip(*workers.map(partial(_measure, cohort, model), tasks), strict=True)
    table = describe(Measures.add_up(list(pieces), np.concatenate(owners), len(regions)), model)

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


def _overlapping(regions: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    parts = pl.DataFrame(batch.partitions, ["chrom", "from", "to"], orient="row")
    pairs = regions.join(parts.with_row_index("part"), "chrom", maintain_order="left_right")
    return pairs.filter(pl.col("start") < pl.col("to"), pl.col("end") > pl.col("from"))


def _measure(
    cohort: Cohort, model: Model, task: tuple[Batch, pl.DataFrame]
) -> tuple[Int64s, Measures]:
    batch, regions = task
    stretch = load_batch(cohort, batch, margin=0)
    part = regions["part"].to_numpy().astype(np.int64)
    runs = Runs(*(stretch.first_site_from(part, regions[e].to_numpy()) for e in ("start", "end")))
    measures = Measures.of(stretch, model, model.noise.weights(stretch), runs)
    return regions["region"].to_numpy().astype(np.int64), measures
