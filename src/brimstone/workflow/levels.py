"""Makes the table of regions by samples."""

from itertools import chain
from os import PathLike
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
    """Each sample's level in some regions, from a run's folder or a sheet of counts."""
    if output:
        inputs = [
            source,
            regions,
            reading.get("reference"),
            *chain(*counts_of_study(Path(source)).values()),
        ]
        check_output(output, (it for it in inputs if isinstance(it, str | PathLike)))
    places, workers = read_regions(regions), Workers.local(threads)
    with open_view(source, workers, **reading) as view:
        own = on_contigs_of(places, view.cohort.contigs, regions)
        levels = region_levels(view.cohort, own, workers, depths).with_columns(places["chrom"])
    is_empty = pl.all_horizontal(pl.nth(range(3, 3 + len(view.samples))).is_null())
    if empty := levels.filter(is_empty).height:
        warn(f"No sample has reads in {empty:,} of {counted(levels.height, 'region')}.")
    if output:
        write_table(levels, output)
        say(f"Wrote {output}")
    return levels
