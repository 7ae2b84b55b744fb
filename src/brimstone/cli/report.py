"""`brimstone report`"""

from pathlib import Path

import click

from brimstone.cli.options import PATH, threads_option


@click.command()
@click.argument("folder", type=PATH)
@threads_option
def command(folder: Path, threads: int | None) -> None:
    """Build the report of a finished run again.

    FOLDER is the --output of `brimstone run`, which may have been moved or copied. This writes
    report.html, summary.json and the files for MultiQC in it, and analyses nothing again.

    \b
    Example:
      brimstone report results
    """
    from brimstone.core.progress import say
    from brimstone.report.page import write_report

    say(f"Wrote {write_report(folder, threads=threads)}.")
