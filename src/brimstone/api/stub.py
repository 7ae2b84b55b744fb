"""Writes the text of `__init__.pyi`, from which editors and type checkers learn every keyword."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from inspect import Signature
from pathlib import Path

import brimstone
from brimstone.api.keywords import options_of, public_function, with_options
from brimstone.api.names import FUNCTIONS, METHODS, TYPES

STUB = Path(brimstone.__file__).with_suffix(".pyi")
_QUALIFIED = re.compile(r"\b([a-z][\w.]+)\.([A-Z]\w+)")
_STUDY = "LoadedStudy"


def stub_text() -> str:
    definitions = [
        f"class {_STUDY}(_{_STUDY}):",
        *(textwrap.indent(method, "    ") for method in _methods()),
        *(
            _definition(name, inspect.signature(function), inspect.getdoc(function))
            for name, function in zip(FUNCTIONS, map(public_function, FUNCTIONS), strict=True)
        ),
    ]
    body = "\n".join(definitions).replace("str | os.PathLike[str]", "brimstone.core.files.StrPath")
    used = {name: module for module, name in _QUALIFIED.findall(body) if name not in TYPES}
    imports = [f"from {module} import {name}" for name, module in used.items()] + [
        f"from brimstone.{module} import {name} as {'_' * (name == _STUDY)}{name}"
        for name, module in TYPES.items()
    ]
    heading = "# Written by `python -m brimstone.api`, from the commands' options.\n"
    version = "\n__version__: str\n"
    return "\n".join([heading, *sorted(imports), version, _QUALIFIED.sub(r"\2", body)])


def _methods() -> Iterator[str]:
    for name, (command, settled) in METHODS.items():
        method = getattr(getattr(brimstone, _STUDY), name)
        options = {key: it for key, it in options_of(command).items() if key not in settled}
        signature = with_options(inspect.signature(method, eval_str=True), options)
        text = _definition(name, signature, inspect.getdoc(method))
        yield text.replace("(\n", "(  # type: ignore[override]\n", 1)


def _definition(name: str, signature: Signature, docstring: str | None) -> str:
    lines, is_keyword = [], False
    for it in signature.parameters.values():
        if it.kind == it.KEYWORD_ONLY and not is_keyword:
            lines.append("*,")
            is_keyword = True
        is_plain = it.default is it.empty or isinstance(it.default, int | float | str | None)
        lines.append(f"{it}," if is_plain else f"{it.replace(default=it.empty)} = ...,")
    returned = inspect.formatannotation(signature.return_annotation)
    inside = textwrap.indent("\n".join(lines), "    ")
    described = textwrap.indent(f'"""{docstring or ""}"""', "    ")
    return f"def {name}(\n{inside}\n) -> {returned}:\n{described}\n"
