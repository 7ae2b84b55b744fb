"""Writes a cohort as one table of sites by samples."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.files import atomic_output
from brimstone.core.version import VERSION
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Partition
from brimstone.counts.parquet import write_parquet
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import site_width

MATRIX_FORMAT = 1
_CELLS_AT_ONCE = 1 << 23
_NOWHERE = (Partition("", 0, 0),)


def write_matrix(cohort: Cohort, output: Path, workers: Workers) -> None:
    """Write chrom, start, end and each sample's two counts, as Parquet or else with tabs."""
    most_sites = _CELLS_AT_ONCE // max(len(cohort.samples), 8)
    shards = [it.partitions for it in cohort.shards(most_sites, workers)] or [_NOWHERE]
    frames = workers.track("Writing the matrix", partial(_frame, cohort), shards)
    if output.suffix.lower() != ".parquet":
        write_table(frames, output)
        return
    about = {"format": MATRIX_FORMAT, "brimstone": VERSION, "context": cohort.context}
    schema = _frame(cohort, _NOWHERE).schema
    with atomic_output(output) as unfinished:
        write_parquet(frames, unfinished, schema, lambda: {"brimstone.matrix": json.dumps(about)})


def _frame(cohort: Cohort, partitions: tuple[Partition, ...]) -> pl.DataFrame:
    chroms, *parts = zip(*cohort.load_all(partitions), strict=True)
    contig = np.repeat(np.arange(len(chroms)), [position.size for position in parts[0]])
    position, methylated, coverage = map(np.concat, parts)
    columns = {
        "chrom": pl.Series(chroms).gather(contig),
        "start": position,
        "end": position + site_width(cohort.context),
    }
    for column, sample in enumerate(cohort.samples):
        columns[f"{sample}.methylated"] = methylated[:, column]
        columns[f"{sample}.coverage"] = coverage[:, column]
    return pl.DataFrame(columns)
