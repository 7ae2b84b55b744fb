"""Writes a cohort as one table of sites by samples."""

import json
from functools import partial
from pathlib import Path

import polars as pl

from brimstone.core.files import atomic_output
from brimstone.core.version import VERSION
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Partition
from brimstone.counts.parquet import write_parquet
from brimstone.counts.stored_file import Ranges
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import site_width
from brimstone.genome.loci import contig_of, position_of

MATRIX_FORMAT = 1
_CELLS_AT_ONCE = 1 << 23
_NOWHERE = Ranges.of([Partition("", 0, 0)])


def write_matrix(cohort: Cohort, output: Path, workers: Workers) -> None:
    """Write chrom, start, end and each sample's two counts, as Parquet or else with tabs."""
    shards = cohort.shards(_CELLS_AT_ONCE // max(len(cohort.samples), 8), workers)
    windows = [Ranges.of(it.partitions) for it in shards] or [_NOWHERE]
    frames = workers.track("Writing the matrix", partial(_frame, cohort), windows)
    if output.suffix.lower() != ".parquet":
        write_table(frames, output)
        return
    about = {"format": MATRIX_FORMAT, "brimstone": VERSION, "context": cohort.context}
    schema = _frame(cohort, _NOWHERE).schema
    with atomic_output(output) as unfinished:
        write_parquet(frames, unfinished, schema, lambda: {"brimstone.matrix": json.dumps(about)})


def _frame(cohort: Cohort, ranges: Ranges) -> pl.DataFrame:
    _, locus, methylated, coverage = cohort.load_together(ranges)
    position = position_of(locus)
    columns = {
        "chrom": pl.Series(ranges.chroms).gather(contig_of(locus)),
        "start": position,
        "end": position + site_width(cohort.context),
    }
    for column, sample in enumerate(cohort.samples):
        columns[f"{sample}.methylated"] = methylated[:, column]
        columns[f"{sample}.coverage"] = coverage[:, column]
    return pl.DataFrame(columns)
