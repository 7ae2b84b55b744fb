"""`brimstone demo`"""

from pathlib import Path

import click

from brimstone.cli.options import PATH, threads_option


@click.command()
@click.argument("out", type=PATH)
@threads_option
def command(out: Path, threads: int | None) -> None:
    """Simulate a small study in the folder OUT, and run all of it.

    \b
    Example:
      brimstone demo demo
    """
    from brimstone.workflow.demo import run_demo

    demo = run_demo(out, threads=threads)
    click.echo(
        f"{demo.found} of {demo.planted} planted DMRs came back at q <= 0.05, with {demo.false} "
        f"false. The report is {demo.results.report}"
    )
