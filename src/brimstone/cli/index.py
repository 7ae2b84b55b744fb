"""`brimstone index`"""

from pathlib import Path

import click

from brimstone.cli.align import aligner_option
from brimstone.cli.options import PATH, threads_option


@click.command()
@click.argument("fasta", type=PATH)
@aligner_option
@threads_option
def command(fasta: Path, aligner: str | None, threads: int | None) -> None:
    """Index a reference genome ahead of time.

    The index goes beside FASTA, or into a cache if that folder is read-only. `align` and `run`
    build it themselves when it is missing.

    \b
    Example:
      brimstone index genome.fa
    """
    from brimstone.align.pipeline import build_index
    from brimstone.core.progress import say

    say(f"The index is in {build_index(fasta, aligner=aligner, threads=threads)}")
