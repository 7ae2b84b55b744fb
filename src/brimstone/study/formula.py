"""Turns `--design FORMULA --test TERM` into the tested term and the terms to adjust for.

Formulaic makes the model matrix. Its tested columns are then recombined so that each coefficient
is a difference in methylation that can be said in words, whatever the coding or the spline's basis.
"""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula, model_matrix
from formulaic.errors import FormulaicError

from brimstone.core.arrays import Floats
from brimstone.core.errors import InputError, OptionError
from brimstone.core.wording import counted, listed
from brimstone.formats.sheets import column_key
from brimstone.study.columns import (
    Term,
    Tested,
    are_mostly_numbers,
    are_numbered_labels,
    cells_of,
    control_first,
    numbers_of,
)
from brimstone.study.samples import Study

# Formulaic runs a factor as Python, and a stored run's formula may be a stranger's.
_FUNCTIONS = ("C", "bs", "cr", "cc", "poly", "log", "log2", "log10", "center", "scale", "I")
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub)
_SYNTAX = (ast.Call, ast.keyword, ast.Name, ast.Load, ast.List, ast.Constant, *_ARITHMETIC)
_EXAMPLE = '--design "~ batch + genotype * treatment" --test genotype:treatment'

_Point = dict[str, Any]  # values of some of the columns


class Terms(NamedTuple):
    study: Study  # without the samples that a contrast leaves out
    tested: Tested
    adjustments: list[Term]


def read_formula(
    study: Study, design: str, test: str | None, contrast: Sequence[str] | None
) -> Terms:
    """`test` is the last term unless given. `contrast` picks two categories of a tested column."""
    terms = _parse("--design", design)
    names = {column_key(name): name for term in terms for name in _uses(term)}
    wanted = _parse("--test", test) if test else terms[-1:]
    keys = [column_key(name) for name in _uses(wanted[0])]
    if len(wanted) > 1 or set(keys) not in map(_keys, terms):
        known = listed([str(term) for term in terms])
        raise OptionError(f"--test names {test}, but the terms of --design are {known}. Name one.")
    for part in (it for size in range(1, len(keys)) for it in combinations(keys, size)):
        if set(part) not in map(_keys, terms):
            raise OptionError(
                f"--design has {wanted[0]} without {':'.join(names[key] for key in part)}. "
                f"Write {' * '.join(names[key] for key in keys)}, which has every part."
            )
    tested = [names[key] for key in keys]
    study, chosen = _choose(study, tested, contrast) if contrast else (study, {})
    data = _read_columns(study, terms, set(keys), chosen)
    model = _Model.of(terms, data, design)
    own = model.columns_of([term for term in terms if _keys(term) == set(keys)])
    points, differences = model.differences(tested)
    columns = model.matrix[:, own] @ np.linalg.pinv(differences[:, own])
    rest = (model.matrix - columns @ differences).round(12)  # It can mimic no tested difference.

    others = [term for term in terms if _keys(term) != set(keys)]
    others.sort(key=lambda term: not _keys(term) < set(keys))  # Patients may imply a tested part.
    adjustments = [_adjustment(term, data, rest[:, model.columns_of([term])]) for term in others]
    beside = [name for term in others if _keys(term) > set(keys) for name in _uses(term)]
    held = [name for name in dict.fromkeys(beside) if column_key(name) not in keys]
    words = f"The model is ~ {design.strip().lstrip('~ ')}. {_say(model, tested, points, held)}"
    found = _tested(data, tested, points, columns.round(12), words)
    if contrast and len(tested) > 1:
        found = found._replace(label=f"{found.label} ({contrast[0]} vs {contrast[1]})")
    return Terms(study, found, adjustments)


def _parse(option: str, text: str) -> list[Any]:
    """The terms, but for the intercept, which every model has."""
    if "|" in text:
        raise OptionError(f"{option} takes no random effect. Name its column with --cluster.")
    try:
        formula = Formula(text)
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).splitlines()[0]
        raise OptionError(f"{option} can't be read: {cause} An example: {_EXAMPLE}") from error
    if not isinstance(formula, SimpleFormula):
        raise OptionError(f"{option} has something before its ~. An example: {_EXAMPLE}")
    if not (terms := [term for term in formula if _uses(term)]):
        raise OptionError(f"{option} names no column of the sheet. An example: {_EXAMPLE}")
    return terms


def _uses(term: Any) -> dict[str, str]:
    """A term's columns, each with the function that it stands in, or an empty text."""
    uses = {}
    for factor in term.factors:
        if factor.eval_method.value == "lookup":
            uses[factor.expr] = ""
        elif factor.eval_method.value == "python":
            uses |= _uses_in_call(factor.expr)
    return uses


def _uses_in_call(code: str) -> dict[str, str]:
    quoted = {f"_quoted{n}": name for n, name in enumerate(re.findall("`([^`]*)`", code))}
    aliases = iter(quoted)
    plain = re.sub("`[^`]*`", lambda _: next(aliases), code)
    nodes = list(ast.walk(ast.parse(plain, mode="eval").body))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    functions = [ast.unparse(it) for it in called]
    has_text = any(isinstance(it, ast.Constant) and isinstance(it.value, str) for it in nodes)
    if (
        has_text
        or set(functions) - set(_FUNCTIONS)
        or not all(isinstance(it, _SYNTAX) for it in nodes)
    ):
        raise OptionError(
            f"A formula can't hold {code}. It may have columns, numbers and the functions "
            f"{', '.join(_FUNCTIONS)}: C makes categories, and cr a natural spline."
        )
    names = (node.id for node in nodes if isinstance(node, ast.Name) and node not in called)
    return {quoted.get(name, name): functions[-1] if functions else "I" for name in names}


def _keys(term: Any) -> set[str]:
    return set(map(column_key, _uses(term)))


def _choose(
    study: Study, tested: list[str], contrast: Sequence[str]
) -> tuple[Study, dict[str, Sequence[str]]]:
    for name in tested:
        if set(contrast) <= set(cells := cells_of(study, name)):
            pairs = zip(study.samples, cells, strict=True)
            kept = study.select([sample.name for sample, cell in pairs if cell in contrast])
            return kept, {name: contrast[::-1]}
    raise OptionError(
        f"--contrast names {listed(contrast)}, which are not both categories of "
        f"{' or '.join(tested)}. Name two of the tested column's."
    )


def _read_columns(
    study: Study, terms: list[Any], tested: set[str], chosen: dict[str, Sequence[str]]
) -> pd.DataFrame:
    """Numbered labels, such as batches, are categories unless they are tested or in a function."""
    uses = [use for term in terms for use in _uses(term).items()]
    if len({column_key(name) for name, _ in uses}) < len(dict(uses)):
        raise OptionError("--design spells one column in two ways. Keep to one.")
    columns: dict[str, Any] = {}
    for name in dict(uses):
        cells, key = cells_of(study, name), column_key(name)
        functions = {function for other, function in uses if other == name} - {""}
        if len(set(cells)) == 1:
            cause = f"{name} is the same in every sample"
            raise InputError(study.sheet, cause, "Leave it out of the model.")
        is_label = key == "group" or (key not in tested and are_numbered_labels(cells))
        is_number = are_mostly_numbers(cells) and not is_label
        if "C" not in functions and name not in chosen and (functions or is_number):
            columns[name] = numbers_of(study, name)
        else:
            columns[name] = pd.Categorical(cells, chosen.get(name) or control_first(cells))
    return pd.DataFrame(columns)


def _values(column: pd.Series) -> list[Any]:
    """The distinct ones, the reference first."""
    return list(column.cat.categories) if _is_category(column) else sorted(set(column))


def _is_category(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


@dataclass(frozen=True)
class _Model:
    data: pd.DataFrame
    spec: ModelSpec
    matrix: Floats

    @classmethod
    def of(cls, terms: list[Any], data: pd.DataFrame, text: str) -> "_Model":
        try:
            with warnings.catch_warnings(action="ignore"):
                formula = Formula([*Formula("1"), *terms])
                made = model_matrix(formula, data, output="numpy", na_action="ignore", context={})
        except (FormulaicError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise OptionError(f"--design {text} doesn't fit the sheet: {cause}") from error
        if not np.isfinite(matrix := np.array(made, float)).all():
            raise OptionError(
                f"--design {text} gives no number for some samples, as the log of 0 doesn't. "
                "Add a constant, as in log(dose + 1)."
            )
        return cls(data, made.model_spec, matrix)

    def columns_of(self, terms: list[Any]) -> list[int]:
        return [index for term in terms for index in self.spec.term_indices[term]]

    def rows(self, points: list[_Point]) -> Floats:
        """The model matrix at some points, with all other columns at their reference."""
        reference = {name: _values(column)[0] for name, column in self.data.items()}
        frame = pd.DataFrame([reference | point for point in points])
        return np.array(self.spec.get_model_matrix(frame.astype(self.data.dtypes)), float)

    def steps(self, name: str) -> list[Any]:
        """The values to compare with the reference: as many as the model can tell apart."""
        values = _values(self.data[name])
        rows = self.rows([{name: value} for value in values])
        freedom = np.linalg.matrix_rank(rows - rows[0])
        return [
            values[k] for k in np.linspace(0, len(values) - 1, freedom + 1).round().astype(int)[1:]
        ]

    def differences(self, tested: list[str]) -> tuple[list[_Point], Floats]:
        """What the tested term estimates, as independent combinations of all coefficients.

        Each is the change from the reference to a point; in an interaction, a change of changes.
        """
        points: list[_Point] = []
        found = np.empty((0, self.matrix.shape[1]))
        corners = list(product([True, False], repeat=len(tested)))
        signs = np.array([(-1) ** corner.count(False) for corner in corners])
        for values in list(product(*map(self.steps, tested)))[::-1]:
            point = dict(zip(tested, values, strict=True))
            moved = [
                {name: point[name] for name, moves in zip(tested, corner, strict=True) if moves}
                for corner in corners
            ]
            wider = np.vstack([signs @ self.rows(moved), found])
            if np.linalg.matrix_rank(wider, tol=1e-9 * abs(wider).max()) > len(found):
                points, found = [point, *points], wider
        if not points:
            raise OptionError(f"In this --design nothing depends on {listed(tested)}.")
        return points, found


def _tested(
    data: pd.DataFrame, tested: list[str], points: list[_Point], columns: Floats, words: str
) -> Tested:
    factors = [data[name] for name in tested if _is_category(data[name])]
    labels = tuple(map(":".join, zip(*factors, strict=True)))
    cells = map(":".join, product(*map(_values, factors)))
    levels = tuple(cell for cell in cells if cell in labels)
    name = ":".join(tested)
    effects = tuple(
        ":".join(it if isinstance(it, str) else f"{key}={it:g}" for key, it in point.items())
        for point in points
    )
    label = " vs ".join(levels[::-1]) if levels and len(tested) == 1 else name
    return Tested(Term(name, words, columns, labels), label, effects, levels, len(tested))


def _adjustment(term: Any, data: pd.DataFrame, columns: Floats) -> Term:
    name, *others = _uses(term)
    if others:
        return Term(str(term), f"Adjusting for the interaction {term}.", columns)
    values = _values(data[name])
    if _is_category(data[name]):
        words = f"Adjusting for {name} as categories: {listed(values)}."
        return Term(name, words, columns, tuple(data[name]))
    words = f"Adjusting for {term} as a number, from {values[0]:g} to {values[-1]:g}."
    return Term(str(term), words, columns)


def _say(model: _Model, tested: list[str], points: list[_Point], held: list[str]) -> str:
    """What is tested, and what `difference` means."""

    def value(it: Any) -> str:
        return it if isinstance(it, str) else f"{it:g}"

    def step(name: str) -> tuple[str, str]:
        ends = list(dict.fromkeys(value(point[name]) for point in points))
        return " or ".join(ends), value(_values(model.data[name])[0])

    *outer, inner = sorted(tested, key=lambda name: not _is_category(model.data[name]))
    end, start = step(inner)
    if _is_category(model.data[inner]):
        meaning = f"{end} minus {start}"
    else:
        meaning = f"the fitted change as {inner} goes from {start} to {end}"
    for name in outer:
        end, start = step(name)
        meaning += f" where {name} is {end}, minus the same where it is {start}"
    if held:
        places = [f"{name} is {value(_values(model.data[name])[0])}" for name in held]
        meaning += f", where {listed(places)}; for an average, leave the interaction out"
    what = f"the interaction of {listed(tested)}" if outer else inner
    words = f"Testing {what} over {counted(len(model.data), 'sample')}. A difference is {meaning}."
    if prod(len({point[name] for point in points}) for name in tested) > 1:
        words += " The table gives the largest of these, and names it under `case`."
    return words
