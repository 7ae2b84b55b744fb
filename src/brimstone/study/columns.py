"""A sheet's columns as a model reads them: numbers or labels, with none missing."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats
from brimstone.core.errors import InputError
from brimstone.core.wording import listed
from brimstone.formats.sheets import column_key
from brimstone.study.samples import Sample, Study

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", ".", "-"}
# A comma before three digits may part thousands, so it makes no number.
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?|\d+,\d{1,2})")
# Without case, spaces or hyphens. Where a sheet has several, the earliest here is the control.
_CONTROL_NAMES = ("control", "controls", "ctrl", "mock", "untreated", "wildtype", "wt", "normal")


class Term(NamedTuple):
    """One or more columns of the sheet, as columns of the model matrix."""

    name: str
    words: str
    columns: Floats  # samples by columns
    labels: tuple[str, ...] = ()  # each sample's, if the term is one of categories


class Tested(NamedTuple):
    """The tested term. The coefficient of each of its columns is a difference that has a name."""

    term: Term
    label: str
    effects: tuple[str, ...]
    levels: tuple[str, ...] = ()  # the distinct labels of `term`, the reference first
    factors: int = 1  # more in an interaction


def cells_of(study: Study, name: str) -> tuple[str, ...]:
    """Each sample's value in a column, none of them missing."""
    rows = [_row(sample) for sample in study.samples]
    known = list(dict.fromkeys(header for row in rows for header in row))
    if (wanted := column_key(name)) not in known:
        raise InputError(
            study.sheet, f"there is no column {name}", f"Name one of: {', '.join(known)}."
        )
    cells = tuple(row.get(wanted, "") for row in rows)
    gaps = [
        s.name for s, cell in zip(study.samples, cells, strict=True) if cell.lower() in _MISSING
    ]
    if gaps:
        raise InputError(
            study.sheet,
            f"{name} is missing for {listed(gaps)}",
            "Fill it in, or remove those samples.",
        )
    return cells


def _row(sample: Sample) -> dict[str, str]:
    cells = {column_key(header): cell for header, cell in sample.columns.items()}
    return {"sample": sample.name, "group": sample.group or "", **cells}


def numbers_of(study: Study, name: str) -> Floats:
    cells = cells_of(study, name)
    for sample, cell in zip(study.samples, cells, strict=True):
        if not _NUMBER.fullmatch(cell):
            raise InputError(
                study.sheet,
                f"the {name} of {sample.name} is {cell!r}, which is not a plain number",
                f"Write a number, or read labels with --covariate {name}:categorical or, in "
                f"--design, C({name}).",
            )
    return np.array([float(cell.replace(",", ".")) for cell in cells])


def are_mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def are_numbered_labels(cells: Sequence[str]) -> bool:
    """Whole numbers that samples share, as those of batches are, though a batch may be small."""
    times = Counter(cells)
    if not all(cell.isdecimal() for cell in times) or 3 * len(times) > 2 * len(cells) + 1:
        return False
    counts_up = max(map(int, times)) <= len(times)
    return counts_up or list(times.values()).count(1) <= 1


def control_first(labels: Sequence[str]) -> tuple[str, ...]:
    """The distinct labels as listed, but for one that is named as a control, which leads."""
    return tuple(dict.fromkeys([min(labels, key=_control_rank), *labels]))


def why_the_control(label: str) -> str:
    is_named = _control_rank(label) < len(_CONTROL_NAMES)
    return "because of its name" if is_named else "because it is listed first"


def _control_rank(label: str) -> int:
    name = re.sub(r"[\s_.-]", "", label.casefold())
    return _CONTROL_NAMES.index(name) if name in _CONTROL_NAMES else len(_CONTROL_NAMES)


def indicators(labels: Sequence[str], levels: Sequence[str]) -> Floats:
    """Samples by levels, without the first level."""
    return (np.array(labels)[:, None] == np.array(levels)[None, 1:]).astype(float)
