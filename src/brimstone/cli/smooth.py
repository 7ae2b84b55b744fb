"""`brimstone smooth`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    PATH,
    context_option,
    given,
    layout_option,
    output_option,
    reference_option,
    stack,
    threads_option,
)

window_options = stack(
    click.option(
        "--window-sites",
        type=int,
        metavar="N",
        help="The fewest covered sites in a window.  [default: 70]",
    ),
    click.option(
        "--half-width",
        type=int,
        metavar="BASES",
        help="The least reach of a window on each side.  [default: 1000]",
    ),
    click.option(
        "--smooth-gap",
        type=int,
        metavar="BASES",
        help="Never smooth across a longer gap.  [default: 100000000]",
    ),
)


@click.command()
@click.argument("counts", type=PATH)
@output_option("The table of levels to write.")
@window_options
@click.option(
    "--confidence", type=float, metavar="SHARE", help="Of the intervals.  [default: 0.95]"
)
@click.option(
    "--regions", type=PATH, metavar="BED", help="Give a level for each of these, not each site."
)
@click.option(
    "--all-sites",
    is_flag=True,
    default=None,
    help="Also estimate the sites of --reference that no read covers.",
)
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
