"""Makes the table of regions by samples."""

from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from brimstone.core.files import StrPath, check_output
from brimstone.core.progress import say, warn
from brimstone.core.wording import counted
from brimstone.core.workers import Workers
from brimstone.counts.region_levels import region_levels
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.formats.tables import write_table
from brimstone.genome.contexts import EVERY_CONTEXT
from brimstone.study.manifest import with_results
from brimstone.study.view import open_view
from brimstone.workflow.convert import counts_of_study


def measure_regions(
    source: StrPath,
    *,
    regions: Regions,
    output: StrPath | None = None,
    depths: bool = False,
    threads: int | None = None,
    **reading: Any,
) -> pl.DataFrame:
    """Each sample's level in some regions, from a run's folder or a sheet of counts.

    Unless `context` is given, a table with a column of that name has each row measured in its own.
    """
    if output:
        counts = chain(*counts_of_study(Path(source)).values())
        check_output(output, with_results([source, regions, reading.get("reference"), *counts]))
    places, workers = read_regions(regions), Workers.local(threads)
    contexts = places.get_column("context", default=pl.Series([None])).cast(pl.String)
    by_context = "context" not in reading and set(contexts.unique()) <= set(EVERY_CONTEXT)

    def measure(rows: pl.DataFrame, **context: str) -> pl.DataFrame:
        with open_view(source, workers, **reading, **context) as view:
            own = on_contigs_of(rows, view.cohort.contigs, regions)
            levels = region_levels(view.cohort, own, workers, depths)
        is_empty = pl.all_horizontal(pl.nth(range(3, 3 + len(view.samples))).is_null())
        if empty := levels.filter(is_empty).height:
            where = f" of {context['context']}" if context else ""
            warn(f"No sample has reads in {empty:,} of {counted(rows.height, 'region')}{where}.")
        return levels.with_columns(rows["chrom"])

    if by_context and places.height:
        rows = [contexts.eq(it).arg_true() for it in contexts.unique(maintain_order=True)]
        parts = [measure(places[it], context=contexts[it[0]]) for it in rows]
        levels = pl.concat(parts)[pl.concat(rows).arg_sort()].hstack([contexts])
    else:
        levels = measure(places)
    if output:
        write_table(levels, output)
        say(f"Wrote {output}")
    return levels
