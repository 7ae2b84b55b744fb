"""Results for single sites: each is a region of one site in the same model."""

from functools import partial, reduce
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.error_rates import benjamini_hochberg
from brimstone.dmr.hmm.estimates import Measures, describe
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.shards import load_shard
from brimstone.formats.tables import write_table

# P-values are rounded up to this grid, in steps of 0.7%, so that q-values need only a histogram.
_PVALUES = np.geomspace(1e-300, 1, 100_000)
_SITES_AT_ONCE = 25_000


def write_single_sites(
    output: StrPath, cohort: Cohort, shards: list[Shard], model: Model, workers: Workers
) -> None:
    """Write a row for each site that can be tested, in the genome's order."""
    with scratch_folder(cohort.scratch) as folder:
        test = partial(_test_shard, cohort, model, folder)
        tests = reduce(np.add, workers.track("Testing sites", test, shards))
        qvalues = benjamini_hochberg(_PVALUES, tests)
        tables = (pl.read_parquet(_path(folder, shard)) for shard in shards)
        write_table((t.with_columns(qvalue=qvalues[_steps(t)]) for t in tables), output)


def _test_shard(cohort: Cohort, model: Model, folder: Path, shard: Shard) -> Int64s:
    whole, tables = load_shard(cohort, shard, margin=0), []
    for first in range(0, max(len(whole), 1), _SITES_AT_ONCE):
        stretch = whole.take(slice(first, first + _SITES_AT_ONCE))
        sites = Runs.of_single_sites(len(stretch))
        measures = Measures.of(stretch, model, model.noise.weights(stretch), sites)
        places = stretch.locate(sites, cohort.context)
        tables.append(places.hstack(describe(measures, model, intervals=False).drop("sites")))
    table = pl.concat(tables).drop_nulls("pvalue")
    table.write_parquet(_path(folder, shard))
    return np.bincount(_steps(table), minlength=len(_PVALUES))


def _steps(table: pl.DataFrame) -> Int64s:
    return np.searchsorted(_PVALUES, table["pvalue"].to_numpy())


def _path(folder: Path, shard: Shard) -> Path:
    return folder / f"{shard.number}.parquet"
