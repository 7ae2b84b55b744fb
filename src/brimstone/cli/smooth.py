"""`brimstone smooth`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    PATH,
    context_option,
    flag,
    given,
    layout_option,
    option,
    output_option,
    reference_option,
    stack,
    threads_option,
)

window_options = stack(
    option("--window-sites", int, "N", "The fewest covered sites in a window.", 70),
    option("--half-width", int, "BASES", "The least reach of a window on each side.", 1000),
    option("--smooth-gap", int, "BASES", "Never smooth across a longer gap.", 100_000_000),
)


@click.command()
@click.argument("counts", type=PATH)
@output_option("The table of levels to write.")
@window_options
@option("--confidence", float, "SHARE", "Of the intervals.", 0.95)
@option("--regions", PATH, "BED", "Give a level for each of these, not each site.")
@flag("--all-sites", "Also estimate the sites of --reference that no read covers.")
@context_option
@reference_option
@layout_option
@threads_option
def command(counts: Path, **options: Any) -> None:
    """Estimate smooth methylation levels from one sample's counts.

    This is BSmooth's local-likelihood smoother. Each site gets a level and an interval.

    \b
    Example:
      brimstone smooth liver.cov.gz -o liver.levels.tsv
    """
    from brimstone.smooth.profile import smooth_counts

    smooth_counts(counts, **given(options))
