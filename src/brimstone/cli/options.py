"""How options are declared, and those that several commands share.

An option that was not typed is None. The library's settings hold the real defaults and check the
values, so a `default` here is only shown in the help.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from brimstone.core.errors import OptionError
from brimstone.core.files import refuse_standard_output
from brimstone.genome.contexts import CONTEXT_SYNONYMS, EVERY_CONTEXT
from brimstone.library.chemistries import CHEMISTRIES

Decorator = Callable[[Any], Any]

# The library checks paths, so that its callers get the same messages.
PATH = click.Path(path_type=Path, readable=False)
_FASTA_NAME = re.compile(r"\.(fa|fasta|fna|fas)(\.b?gz)?$", re.IGNORECASE)
CONTEXTS = EVERY_CONTEXT


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def refuse_repeats(command: click.Command, outer: click.Context, words: list[str]) -> None:
    """Of an option that is given twice, click would keep the last value in silence."""
    context = click.Context(command, outer, resilient_parsing=True)
    _, rest, typed = command.make_parser(context).parse_args(list(words))
    if isinstance(command, click.Group) and rest and (inner := command.commands.get(rest[0])):
        refuse_repeats(inner, context, rest[1:])
    for it, times in Counter(typed).items():
        is_plain_flag = getattr(it, "is_flag", False) and not it.secondary_opts
        if times > 1 and not (it.multiple or is_plain_flag):
            name = "/".join([it.opts[-1], *it.secondary_opts])
            raise OptionError(f"{name} is given {times} times, and only one can count. Keep one.")


def spread_controls(words: list[str], command: click.Command) -> list[str]:
    """`--controls a.fa b.fa` is `--controls a.fa --controls b.fa`, unless b.fa is the genome."""
    lacks_genome = any(it.name == "fasta" for it in command.params)
    spread: list[str] = []
    for word in words:
        if _FASTA_NAME.search(word) and not word.startswith("-") and spread[-1:] != ["--controls"]:
            spread += ["--controls"] * (spread[-2:-1] == ["--controls"] and not lacks_genome)
            lacks_genome = False
        spread.append(word)
    return spread


def option(
    names: str, kind: Any, metavar: str, text: str, default: object = None, **more: Any
) -> Decorator:
    """An option with a value for each word of `metavar`. `names` are parted by spaces."""
    values, shown = len(metavar.split()), _with_default(text, default)
    return click.option(
        *names.split(), type=kind, nargs=values, metavar=metavar, help=shown, **more
    )


class _Context(click.Choice[str]):
    """Also takes CpG and GpC."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(CONTEXT_SYNONYMS.get(str(value).upper(), value), param, ctx)


def choice(
    names: str, choices: Collection[str], text: str, default: object = None, **more: Any
) -> Decorator:
    """An option that takes one of some words, which the help lists after `text`."""
    kind = (_Context if "--context" in names.split() else click.Choice)(
        list(choices), case_sensitive=False
    )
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
    return option("-o --output", PATH, "PATH", what, required=True, callback=_no_dash)


def _no_dash(_context: click.Context, _option: click.Parameter, output: Path | None) -> Path | None:
    if output:
        refuse_standard_output(output)
    return output


def _limit_polars(_context: click.Context, _option: click.Parameter, threads: int | None) -> Any:
    if threads:  # Polars reads this at import, which has not happened yet.
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*) *([MGT])I?B?", text.strip().upper())):
        raise ValueError(f"{text!r} is no size. Write it with a unit, as in 500M or 8G.")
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
    _size,
    "SIZE",
    "For sorting and calling, such as 8G.",
    "2G",
)
reference_option = option("--reference", PATH, "FASTA", "The genome, to check the counts against.")
controls_option = option(
    "--controls",
    PATH,
    "FASTA",
    "Spike-ins that the reference lacks: one file or several.",
    multiple=True,
)
context_option = choice("--context", CONTEXTS, "The cytosines to analyse", "CG")
layout_option = option(
    "--layout", str, "NAME", "The count tables' format, where their columns leave it open."
)
chemistry_option = choice(
    "--chemistry", ("auto", *CHEMISTRIES), "How reads show methylation", "auto, told from the reads"
)
