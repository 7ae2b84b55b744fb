"""`brimstone levels`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    CONTEXTS,
    PATH,
    choice,
    flag,
    given,
    layout_option,
    option,
    output_option,
    reference_option,
    threads_option,
)


@click.command()
@click.argument("source", type=PATH)
@option("--regions", PATH, "BED", "The regions, as BED or as a table of DMRs.", required=True)
@output_option("The table of regions by samples.")
@flag("--depths", "Add each region's sites, and each sample's mean reads at them.")
@choice("--context", CONTEXTS, "The cytosines to count", "CG, or a run's first")
@reference_option
@layout_option
@threads_option
def command(source: Path, **options: Any) -> None:
    """Write each sample's methylation level in given regions.

    SOURCE is the folder of a run, or a sample sheet of counts.

    \b
    Example:
      brimstone levels results --regions promoters.bed -o promoters.tsv
    """
    from brimstone.workflow.levels import measure_regions

    measure_regions(source, **given(options))
