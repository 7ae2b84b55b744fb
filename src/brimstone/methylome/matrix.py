"""Writes a cohort as one table of sites by samples."""

import json
from functools import partial
from pathlib import Path

import polars as pl

from brimstone.core.files import atomic_output
from brimstone.core.tables import write_table
from brimstone.core.version import VERSION
from brimstone.core.workers import Workers
from brimstone.genome.contexts import site_width
from brimstone.methylome.cohort import Cohort, Partition
from brimstone.methylome.parquet import write_parquet

MATRIX_FORMAT = 1
_CELLS_AT_ONCE = 1 << 23


def write_matrix(cohort: Cohort, output: Path, workers: Workers) -> None:
    """Write chrom, start, end and each sample's two counts, as Parquet or else with tabs."""
    most_sites = max(_CELLS_AT_ONCE // len(cohort.samples), 1)
    partitions = cohort.partitions(most_sites, workers) or [Partition("", 0, 0)]
    frames = workers.track("Writing the matrix", partial(_frame, cohort), partitions)
    if output.suffix.lower() != ".parquet":
        write_table(frames, output)
        return
    about = {"format": MATRIX_FORMAT, "brimstone": VERSION, "context": cohort.context}
    schema = _frame(cohort, Partition("", 0, 0)).schema
    with atomic_output(output) as unfinished:
        write_parquet(frames, unfinished, schema, lambda: {"brimstone.matrix": json.dumps(about)})


def _frame(cohort: Cohort, partition: Partition) -> pl.DataFrame:
    sites = cohort.load(*partition)
    columns = {
        "chrom": pl.repeat(sites.chrom, sites.position.size, eager=True),
        "start": sites.position,
        "end": sites.position + site_width(cohort.context),
    }
    for column, sample in enumerate(cohort.samples):
        columns[f"{sample}.methylated"] = sites.methylated[:, column]
        columns[f"{sample}.coverage"] = sites.coverage[:, column]
    return pl.DataFrame(columns)
