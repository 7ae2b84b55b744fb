"""The options that only the default DMR method has."""

import click

from brimstone.cli.options import PATH, stack

hmm_options = stack(
    click.option(
        "--regions",
        type=PATH,
        metavar="BED",
        help="Test these regions, such as promoters, and search for no others.",
    ),
)
