"""What a study compares: its samples, groups and model matrix, checked before any long work."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Floats
from brimstone.core.errors import InputError, OptionError
from brimstone.core.wording import counted, listed
from brimstone.formats.sheets import column_key
from brimstone.study.samples import Sample, Study

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", ".", "-"}
# A comma before three digits may part thousands, so it makes no number.
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?|\d+,\d{1,2})")
_KINDS = ("numeric", "categorical")
# Without case, spaces or hyphens. Where a sheet has several, the earliest here is the control.
_CONTROL_NAMES = ("control", "controls", "ctrl", "mock", "untreated", "wildtype", "wt", "normal")


class Term(NamedTuple):
    """A column of the sheet, as columns of the model matrix."""

    name: str
    words: str
    columns: Floats  # samples by columns


@dataclass(frozen=True, eq=False)
class Design:
    """A linear model of methylation. Each array has a row for each of `samples`."""

    samples: tuple[str, ...]  # those compared, in the sheet's order
    groups: tuple[str, ...]  # each sample's; empty when a variable is tested
    levels: tuple[str, ...]  # the distinct groups, the control first
    tested: Floats  # an indicator for each group but the control, or the variable
    nuisance: Floats  # the intercept, then pairs and covariates
    variable: str | None = None
    paired: str | None = None
    pairs: tuple[str, ...] = ()  # each sample's
    covariates: tuple[str, ...] = ()
    words: str = ""

    @property
    def control(self) -> str | None:
        return self.levels[0] if self.levels else None

    @property
    def case(self) -> str | None:
        """None for an overall test of three or more groups, and for a variable."""
        return self.levels[1] if len(self.levels) == 2 else None

    @property
    def label(self) -> str:
        """A short name for what is tested."""
        return " vs ".join(self.levels[::-1]) or str(self.variable)

    @property
    def fingerprint(self) -> dict[str, object]:
        """All that results depend on, as plain data."""
        names = {"samples": self.samples, "groups": self.groups, "levels": self.levels}
        return names | {"words": self.words, "matrix": self.matrix.round(9).tolist()}

    @property
    def matrix(self) -> Floats:
        """The whole model matrix, of full rank, with the tested columns last."""
        return np.column_stack([self.nuisance, self.tested])

    @property
    def residual_df(self) -> int:
        """Degrees of freedom that are left to measure variation between individuals."""
        return len(self.samples) - self.matrix.shape[1]

    def members(self, group: str | None) -> Bools:
        return np.array([own == group for own in self.groups])

    @cached_property
    def membership(self) -> Bools:
        """Groups by samples, the control first. Under a variable all form one group."""
        groups = [self.members(level) for level in self.levels]
        return np.array(groups or [np.ones(len(self.samples), bool)])

    def describe(self) -> str:
        return self.words


def make_design(
    study: Study,
    *,
    contrast: Sequence[str] | None = None,
    paired: str | None = None,
    covariate: str | Sequence[str] = (),
    variable: str | None = None,
) -> Design:
    """The model that the options ask for, or an error that says why the study can't support it.

    `contrast` is (case, control), and leaves other groups out. Without it the control is the
    group named as one, or else the first, and three or more groups get an overall test. `variable`
    tests a numeric column in place of the groups. A covariate may end in ":numeric" or
    ":categorical".
    """
    if variable and contrast:
        raise OptionError("--variable and --contrast each say what to test. Give one of them.")
    levels = () if variable else _levels(study, contrast)
    samples = [sample for sample in study.samples if variable or sample.group in levels]
    study = Study(study.sheet, tuple(samples))
    groups = () if variable else tuple(str(sample.group) for sample in samples)
    if variable:
        tested = _variable_term(study, variable)
    else:
        tested = _group_term(groups, levels, chosen=bool(contrast))
    covariates = [covariate] if isinstance(covariate, str) else list(dict.fromkeys(covariate))
    pairs = _cells(study, paired) if paired else []
    pair_terms = [_pair_term(study, paired, pairs, tested)] if paired else []
    covariate_terms = [_covariate_term(study, name) for name in covariates]
    adjustments = pair_terms + covariate_terms
    nuisance = _nuisance_matrix(study, adjustments, tested)
    return Design(
        samples=tuple(sample.name for sample in samples),
        groups=groups,
        levels=levels,
        tested=tested.columns,
        nuisance=nuisance,
        variable=variable,
        paired=paired,
        pairs=tuple(pairs),
        covariates=tuple(term.name for term in covariate_terms),
        words=" ".join(term.words for term in [tested, *adjustments]),
    )


def _levels(study: Study, contrast: Sequence[str] | None) -> tuple[str, ...]:
    if ungrouped := [sample.name for sample in study.samples if not sample.group]:
        raise InputError(
            study.sheet,
            f"no group is given for {listed(ungrouped)}",
            "Fill in a column named group for every sample.",
        )
    known = tuple(dict.fromkeys(str(sample.group) for sample in study.samples))
    if len(known) < 2:
        raise InputError(
            study.sheet,
            f"every sample is in the group {known[0]}, so there is nothing to compare",
            "Give the samples two or more groups, or test a numeric column with --variable.",
        )
    if not contrast:
        return control_first(known)
    if len(contrast) != 2 or contrast[0] == contrast[1]:
        raise OptionError("--contrast takes two different groups: the case, then the control.")
    if unknown := [group for group in contrast if group not in known]:
        raise OptionError(
            f"--contrast names {listed(unknown)}, but the groups in {study.sheet} are "
            f"{listed(known)}. Name two of those."
        )
    return contrast[1], contrast[0]


def control_first(labels: Sequence[str]) -> tuple[str, ...]:
    """The distinct labels as listed, but for one that is named as a control, which leads."""
    control = min(labels, key=_control_rank)
    return tuple(dict.fromkeys([control, *labels]))


def _control_rank(label: str) -> int:
    name = re.sub(r"[\s_.-]", "", label.casefold())
    return _CONTROL_NAMES.index(name) if name in _CONTROL_NAMES else len(_CONTROL_NAMES)


def _group_term(groups: Sequence[str], levels: Sequence[str], chosen: bool) -> Term:
    control, *others = (f"{level} ({counted(groups.count(level), 'sample')})" for level in levels)
    if len(others) == 1:
        words = f"Comparing {others[0]} with the control, {control}."
    else:
        words = f"Testing for any difference among {listed([control, *others])}."
    if not chosen:
        is_named = _control_rank(levels[0]) < len(_CONTROL_NAMES)
        reason = "of its name" if is_named else "it is listed first"
        words += f" {levels[0]} is the control because {reason}; --contrast changes that."
    return Term("group", words, _indicators(groups, levels))


def _variable_term(study: Study, name: str) -> Term:
    values = _numbers(study, name, _cells(study, name))
    if np.ptp(values) == 0:
        raise InputError(
            study.sheet, f"every sample has the same {name}", "Test a column that varies."
        )
    words = (
        f"Testing for a trend with {name} over {len(values)} samples. Differences are the fitted "
        f"change from {values.min():g} to {values.max():g}."
    )
    return Term(name, words, ((values - values.min()) / np.ptp(values))[:, None])


def _pair_term(study: Study, name: str, pairs: Sequence[str], tested: Term) -> Term:
    levels = list(dict.fromkeys(pairs))
    labels = np.array(pairs)
    if alone := [pair for pair in levels if not np.ptp(tested.columns[labels == pair], 0).any()]:
        raise InputError(
            study.sheet,
            f"{name} {listed(alone)} has no sample of another {tested.name} to be paired with",
            f"Give partners the same {name}, remove samples that have none, or drop --paired.",
        )
    words = f"Samples are compared within each {name} ({len(levels)} in all)."
    return Term(name, words, _indicators(pairs, levels))


def _covariate_term(study: Study, option: str) -> Term:
    name, _, kind = option.rpartition(":")
    if kind not in _KINDS:
        name, kind = option, ""
    cells = _cells(study, name)
    if kind == "numeric" or (not kind and _looks_numeric(cells)):
        values = _numbers(study, name, cells)
        scaled = (values - values.mean()) / (values.std() or 1)
        words = f"Adjusting for {name} as a number, from {values.min():g} to {values.max():g}."
        return Term(name, words, scaled[:, None])
    levels = list(dict.fromkeys(cells))
    words = f"Adjusting for {name} as categories: {listed(levels)}."
    return Term(name, words, _indicators(cells, levels))


def _looks_numeric(cells: Sequence[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return 2 * numbers > len(cells) and not _are_numbered_labels(cells)


def _are_numbered_labels(cells: Sequence[str]) -> bool:
    """Whole numbers that samples share, as those of batches are, though a batch may be small."""
    times = Counter(cells)
    if not all(cell.isdecimal() for cell in times) or 3 * len(times) > 2 * len(cells) + 1:
        return False
    counts_up = max(map(int, times)) <= len(times)
    return counts_up or list(times.values()).count(1) <= 1


def _nuisance_matrix(study: Study, adjustments: Sequence[Term], tested: Term) -> Floats:
    """The intercept and the adjustments, each of which must leave the test possible."""
    rank = np.linalg.matrix_rank
    nuisance = np.ones((len(study.samples), 1))
    for number, term in enumerate(adjustments):
        earlier = [other.name for other in adjustments[:number]]
        if rank(np.column_stack([nuisance, term.columns])) == nuisance.shape[1] < len(nuisance) - 1:
            cause = f"follows from {listed(earlier)}" if earlier else "is the same in every sample"
            raise InputError(study.sheet, f"{term.name} {cause}", "Leave it out of the model.")
        for column in term.columns.T:
            if rank(wider := np.column_stack([nuisance, column])) > nuisance.shape[1]:
                nuisance = wider
        whole = np.column_stack([nuisance, tested.columns])
        names = listed([*earlier, term.name])
        if rank(whole) < whole.shape[1]:
            raise InputError(
                study.sheet,
                f"{tested.name} is confounded with {names}: their effects can't be told apart",
                f"Leave {term.name} out of the model, or add samples that break the link.",
            )
        if whole.shape[1] == len(whole) > 2:
            raise InputError(
                study.sheet,
                f"adjusting for {names} uses up all {len(whole)} samples, and leaves none to "
                "measure variation between individuals",
                f"Leave {term.name} out of the model, or add samples.",
            )
    return nuisance


def _cells(study: Study, name: str) -> list[str]:
    """Each sample's value in a column, none of them missing."""
    rows = [_row(sample) for sample in study.samples]
    known = list(dict.fromkeys(header for row in rows for header in row))
    if (wanted := column_key(name)) not in known:
        raise InputError(
            study.sheet, f"there is no column {name}", f"Name one of: {', '.join(known)}."
        )
    cells = [row.get(wanted, "") for row in rows]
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
    return {"group": sample.group or "", **cells}


def _numbers(study: Study, name: str, cells: Sequence[str]) -> Floats:
    for sample, cell in zip(study.samples, cells, strict=True):
        if not _NUMBER.fullmatch(cell):
            raise InputError(
                study.sheet,
                f"the {name} of {sample.name} is {cell!r}, which is not a plain number",
                f"Write a number, or adjust for labels with --covariate {name}:categorical.",
            )
    return np.array([float(cell.replace(",", ".")) for cell in cells])


def _indicators(labels: Sequence[str], levels: Sequence[str]) -> Floats:
    return (np.array(labels)[:, None] == np.array(levels)[None, 1:]).astype(float)
