"""Options that several commands share, so that each has one name and one meaning."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

# The library checks paths, so that its callers get the same messages.
PATH = click.Path(path_type=Path, readable=False)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed. The library's settings hold the defaults of the rest."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def stack(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several option decorators as one."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output_option(what: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, required=True, help=what)


def _limit_polars(_context: click.Context, _option: click.Parameter, threads: int | None) -> Any:
    if threads:  # Polars reads this at import, which has not happened yet.
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


def _parse_memory(_context: click.Context, _option: click.Parameter, size: str | None) -> Any:
    if size is None:
        return None
    if not (match := re.fullmatch(r"(\d+\.?\d*) *([MGT])I?B?", size.strip().upper())):
        raise click.BadParameter(f"{size!r} is no size. Write it with a unit, as in 500M or 8G.")
    return int(float(match[1]) * 1024 ** (2 + "MGT".index(match[2])))


threads_option = click.option(
    "-t",
    "--threads",
    type=click.IntRange(1, 1024),
    metavar="N",
    callback=_limit_polars,
    help="Threads to use.  [default: all cores]",
)
memory_option = click.option(
    "--memory",
    metavar="SIZE",
    callback=_parse_memory,
    help="Memory for sorting, removing duplicates and calling, such as 8G.  [default: 2G]",
)
reference_option = click.option(
    "--reference", type=PATH, metavar="FASTA", help="The genome, to check the counts against."
)
controls_option = click.option(
    "--controls", type=PATH, metavar="FASTA", help="Spike-in genomes that the reference lacks."
)
context_option = click.option(
    "--context",
    type=click.Choice(["CG", "CHG", "CHH"], case_sensitive=False),
    metavar="CG|CHG|CHH",
    help="The cytosines to analyse.  [default: CG]",
)
layout_option = click.option(
    "--layout", metavar="NAME", help="The count tables' format, where their columns leave it open."
)
