"""Results for single sites: each is a region of one site in the same model."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Shard
from brimstone.dmr.axis import Runs
from brimstone.dmr.hmm.fdr import DecoyScores, benjamini_hochberg, calibrated, join_tests
from brimstone.dmr.hmm.model import Model
from brimstone.dmr.hmm.results.estimates import Measures, decoy_tests, describe
from brimstone.dmr.hmm.shards import Loader
from brimstone.dmr.regions import newer_columns_last
from brimstone.formats.tables import write_table

# P-values are rounded up to this grid, in steps of 0.7%, so that q-values need only a histogram.
_PVALUES = np.geomspace(1e-300, 1, 100_000)
_SITES_AT_ONCE = 25_000
_DECOY_TESTS = 300_000  # of each family, and at least one for each site


def write_single_sites(
    output: StrPath, loader: Loader, shards: list[Shard], model: Model, workers: Workers
) -> None:
    """Write a row for each site that can be tested, in the genome's order."""
    decoys = max(_DECOY_TESTS // max(sum(shard.sites for shard in shards), 1), 1)
    with scratch_folder(loader.cohort.scratch) as folder:
        test = partial(_test_shard, loader, model, decoys, folder)
        tests, null = np.zeros(len(_PVALUES), np.int64), []
        for histogram, own_null in workers.track("Testing sites", test, shards):
            tests += histogram
            null.append(own_null)
        pvalues = calibrated(_PVALUES, join_tests(null))
        qvalues = benjamini_hochberg(pvalues, tests)

        def finished(shard: Shard) -> pl.DataFrame:
            steps = _steps(table := pl.read_parquet(_path(folder, shard)))
            mended = (pl.col("pvalue") * (pvalues / _PVALUES)[steps]).clip(upper_bound=1)
            return newer_columns_last(table.with_columns(mended, qvalue=qvalues[steps]))

        write_table(map(finished, shards), output)


def _test_shard(
    loader: Loader, model: Model, decoys: int, folder: Path, shard: Shard
) -> tuple[Int64s, list[DecoyScores]]:
    whole, tables, null = loader.load(shard, margin=0), [], []
    for turn, first in enumerate(range(0, max(len(whole), 1), _SITES_AT_ONCE), shard.number):
        stretch = whole.take(slice(first, first + _SITES_AT_ONCE))
        sites = Runs.of_single_sites(len(stretch))
        measures = Measures.of(stretch, model, model.noise.weights(stretch), sites)
        places = stretch.locate(sites, loader.cohort.context)
        tables.append(places.hstack(describe(measures, model, "sites").drop("sites")))
        null.append(decoy_tests(measures, model, decoys, turn))
    table = pl.concat(tables).drop_nulls("pvalue")
    table.write_parquet(_path(folder, shard))
    return np.bincount(_steps(table), minlength=len(_PVALUES)), join_tests(null)


def _steps(table: pl.DataFrame) -> Int64s:
    return np.searchsorted(_PVALUES, table["pvalue"].to_numpy())


def _path(folder: Path, shard: Shard) -> Path:
    return folder / f"{shard.number}.parquet"
