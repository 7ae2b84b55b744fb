"""Gives a library function its command's options as keywords: named, typed and read alike."""

import difflib
import functools
import importlib
import inspect
from collections.abc import Callable, Collection, Sequence
from inspect import Parameter, Signature
from os import PathLike
from types import GenericAlias
from typing import Any

import click
import polars as pl

from brimstone.api.names import FUNCTIONS
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath

_PLAIN_TYPES = {click.INT.name: int, click.FLOAT.name: float, click.BOOL.name: bool}


@functools.cache
def public_function(name: str) -> Callable[..., Any]:
    module, command = FUNCTIONS[name]
    function = getattr(importlib.import_module(f"brimstone.{module}"), name)
    own = inspect.signature(function, eval_str=True)
    options = options_of(command) if command else {}
    signature = with_options(own, options)

    @functools.wraps(function)
    def public(*arguments: Any, **keywords: Any) -> Any:
        passed = {}
        for keyword, value in keywords.items():
            if keyword not in signature.parameters:
                raise OptionError(_no_such_keyword(name, keyword, signature.parameters))
            option = options.get(keyword)
            target = str(option.name) if option and keyword not in own.parameters else keyword
            if target in passed:
                raise OptionError(f"{name} got {target} under two names. Give one.")
            if target in own.parameters or (value is not None and _passes_on(own, target)):
                passed[target] = _read(option, value) if option else value
        return function(*arguments, **passed)

    public.__module__ = "brimstone"  # where pickle looks for it
    public.__signature__ = signature  # type: ignore[attr-defined]
    return public


def options_of(command: str) -> dict[str, click.Option]:
    """A command's options by keyword: each under its flag, and under the library's name for it."""
    first, *rest = command.split()
    found = importlib.import_module(f"brimstone.cli.{first}").command
    for word in rest:
        found = found.commands[word]
    return {
        keyword: option
        for option in found.params
        if isinstance(option, click.Option) and option.expose_value
        for keyword in (option.opts[-1].removeprefix("--").replace("-", "_"), str(option.name))
    }


def with_options(own: Signature, options: dict[str, click.Option]) -> Signature:
    """A signature in which the options stand in place of `**options`."""
    named = {name: it for name, it in own.parameters.items() if it.kind != it.VAR_KEYWORD}
    for keyword, option in options.items():
        target = str(option.name)
        if keyword not in named and (target in (*named, "threads") or _passes_on(own, target)):
            annotation = _annotation(option) | None
            named[keyword] = Parameter(
                keyword, Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
    return own.replace(parameters=list(named.values()))


def _passes_on(own: Signature, name: str) -> bool:
    # Every command takes --threads, but a function that works on one thread has no use for it.
    return name != "threads" and any(it.kind == it.VAR_KEYWORD for it in own.parameters.values())


def _annotation(option: click.Option) -> Any:
    kind: Any = option.type
    if isinstance(kind, click.Path):
        kind = StrPath | pl.DataFrame if option.name == "dmrs" else StrPath
    elif parse := getattr(kind, "func", None):
        kind = inspect.signature(parse).return_annotation | str
    else:
        kind = _PLAIN_TYPES.get(kind.name.removesuffix(" range"), str)
        kind = StrPath if "BED" in (option.metavar or "") else kind
    if option.nargs > 1:
        kind = GenericAlias(tuple, (kind,) * option.nargs)
    return kind | GenericAlias(Sequence, (kind,)) if option.multiple else kind


def _read(option: click.Option, value: Any) -> Any:
    """Text is read as on the command line, so that "8G" is a size. Other values stay."""

    def read(part: Any) -> Any:
        if isinstance(part, list | tuple):
            return tuple(map(read, part))
        return option.type.convert(part, None, None) if isinstance(part, str) else part

    is_one = isinstance(value, str | PathLike)
    if is_one and option.nargs > 1:
        raise OptionError(f"{option.opts[-1]} takes {option.nargs} values. Give them as a tuple.")
    try:
        return read([value] if is_one and option.multiple else value)
    except click.BadParameter as error:
        raise OptionError(f"{option.opts[-1]}: {error.message}") from None


def _no_such_keyword(function: str, keyword: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(keyword, known, 1)
    remedy = f"Did you mean {near[0]}?" if near else f"help(brimstone.{function}) lists them."
    return f"{function} has no option {keyword}. {remedy}"
