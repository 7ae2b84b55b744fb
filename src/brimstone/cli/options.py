"""How options are declared, and those that several commands share.

An option that was not typed is None. The library's settings hold the real defaults and check the
values, so a `default` here is only shown in the help.
"""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

# The library checks paths, so that its callers get the same messages.
PATH = click.Path(path_type=Path, readable=False)
CONTEXTS = ("CG", "CHG", "CHH")


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def option(
    names: str, kind: Any, metavar: str, text: str, default: object = None, **more: Any
) -> Decorator:
    """An option with a value for each word of `metavar`. `names` are parted by spaces."""
    values, shown = len(metavar.split()), _with_default(text, default)
    return click.option(
        *names.split(), type=kind, nargs=values, metavar=metavar, help=shown, **more
    )


def choice(
    names: str, choices: Collection[str], text: str, default: object = None, **more: Any
) -> Decorator:
    """An option that takes one of some words, which the help lists after `text`."""
    kind = click.Choice(list(choices), case_sensitive=False)
    return option(names, kind, "NAME", f"{text}: {', '.join(choices)}.", default, **more)


def flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=text)


def switch(name: str, text: str, default: str = "on") -> Decorator:
    """A flag with an opposite that starts --no-."""
    both = f"{name}/--no-{name.removeprefix('--')}"
    return click.option(both, default=None, help=_with_default(text, default))


def _with_default(text: str, default: object) -> str:
    return text if default is None else f"{text}  [default: {default}]"


def stack(*options: Decorator) -> Decorator:
    """Several option decorators as one."""

    def decorate(command: Any) -> Any:
        for add_option in reversed(options):
            command = add_option(command)
        return command

    return decorate


def output_option(what: str) -> Decorator:
    return option("-o --output", PATH, "PATH", what, required=True)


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


threads_option = option(
    "-t --threads",
    click.IntRange(1, 1024),
    "N",
    "Threads to use.",
    "all cores",
    callback=_limit_polars,
)
memory_option = option(
    "--memory",
    str,
    "SIZE",
    "Memory for sorting, removing duplicates and calling, such as 8G.",
    "2G",
    callback=_parse_memory,
)
reference_option = option("--reference", PATH, "FASTA", "The genome, to check the counts against.")
controls_option = option("--controls", PATH, "FASTA", "Spike-in genomes that the reference lacks.")
context_option = choice("--context", CONTEXTS, "The cytosines to analyse", "CG")
layout_option = option(
    "--layout", str, "NAME", "The count tables' format, where their columns leave it open."
)
