"""What a study compares: its samples, groups and model matrix, checked before any long work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.linalg import matrix_rank as rank

from brimstone.core.arrays import Bools, Floats
from brimstone.core.errors import InputError, OptionError
from brimstone.core.wording import counted, listed
from brimstone.study.columns import (
    Term,
    Tested,
    are_mostly_numbers,
    are_numbered_labels,
    cells_of,
    control_first,
    indicators,
    numbers_of,
    why_the_control,
)
from brimstone.study.samples import Study

_KINDS = ("numeric", "categorical")


@dataclass(frozen=True, eq=False)
class Design:
    """A linear model of methylation. Each array has a row for each of `samples`."""

    samples: tuple[str, ...]  # those compared, in the sheet's order
    groups: tuple[str, ...]  # each sample's category in the tested term; empty if that has none
    levels: tuple[str, ...]  # the distinct groups, the control first
    tested: Floats  # such as an indicator for each group but the control, or a variable
    nuisance: Floats  # the intercept, then pairs and covariates
    label: str  # a short name for what is tested
    effects: tuple[str, ...]  # a name for each tested column
    words: str
    is_interaction: bool = False
    variable: str | None = None
    paired: str | None = None
    covariates: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()  # each sample's pair, or its category in the finest covariate
    clusters: tuple[str, ...] = ()  # each sample's

    @property
    def compares_groups(self) -> bool:
        """Whether each difference is that of a group from the control."""
        return bool(self.levels) and not self.is_interaction

    @property
    def control(self) -> str | None:
        return self.levels[0] if self.compares_groups else None

    @property
    def case(self) -> str | None:
        """None unless two groups are compared."""
        return self.levels[1] if self.compares_groups and len(self.levels) == 2 else None

    @property
    def fingerprint(self) -> dict[str, object]:
        """All that results depend on, as plain data."""
        names = ("samples", "groups", "levels", "clusters", "words")
        return {it: getattr(self, it) for it in names} | {"matrix": self.matrix.round(9).tolist()}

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

    def in_order_of_names(self) -> "Design":
        order = np.argsort(self.samples)

        def ordered(cells: tuple[str, ...]) -> tuple[str, ...]:
            return cells and tuple(cells[k] for k in order)

        return replace(
            self,
            samples=ordered(self.samples),
            groups=ordered(self.groups),
            tested=self.tested[order],
            nuisance=self.nuisance[order],
            strata=ordered(self.strata),
            clusters=ordered(self.clusters),
        )


def make_design(
    study: Study,
    *,
    contrast: Sequence[str] | None = None,
    paired: str | None = None,
    covariate: str | Sequence[str] = (),
    variable: str | None = None,
    design: str | None = None,
    test: str | None = None,
    cluster: str | None = None,
) -> Design:
    """The model that the options ask for, or an error that says why the study can't support it.

    `contrast` is (case, control), and leaves other groups out. Without it the control is the
    group named as one, or else the first, and three or more groups get an overall test. `variable`
    tests a numeric column in place of the groups, and `test` a term of the formula `design`.
    A covariate may end in ":numeric" or ":categorical".
    """
    if variable and (contrast or design):
        other = "--design" if design else "--contrast"
        raise OptionError(f"--variable and {other} each say what to test. Give one of them.")
    if test and not design:
        raise OptionError("--test names a term of --design. Give that formula too.")
    if contrast and (len(contrast) != 2 or contrast[0] == contrast[1]):
        raise OptionError("--contrast takes two different groups: the case, then the control.")
    adjustments: list[Term] = []
    if design:
        from brimstone.study.formula import read_formula  # Formulaic takes a second to load.

        study, tested, adjustments = read_formula(study, design, test, contrast)
    elif variable:
        tested = _variable_term(study, variable)
    else:
        levels = _levels(study, contrast)
        study = study.select([sample.name for sample in study.samples if sample.group in levels])
        tested = _group_term(study, levels, chosen=bool(contrast))
    covariates = [covariate] if isinstance(covariate, str) else list(dict.fromkeys(covariate))
    adjustments += [_covariate_term(study, name) for name in covariates]
    pairs = [_pair_term(study, paired, tested.term)] if paired else []
    strata = max((term.labels for term in pairs or adjustments), key=_distinct, default=())
    made = Design(
        samples=tuple(sample.name for sample in study.samples),
        groups=tested.term.labels,
        levels=tested.levels,
        tested=tested.term.columns,
        nuisance=_nuisance_matrix(
            study, adjustments + pairs if design else pairs + adjustments, tested.term
        ),
        label=tested.label,
        effects=tested.effects,
        words=" ".join(term.words for term in [tested.term, *pairs, *adjustments]),
        is_interaction=tested.factors > 1,
        variable=variable,
        paired=paired,
        covariates=tuple(term.name for term in adjustments),
        strata=strata,
    )
    return _with_clusters(study, made, cluster) if cluster else made


def _distinct(labels: Sequence[str]) -> int:
    return len(set(labels))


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
    if unknown := [group for group in contrast if group not in known]:
        raise OptionError(
            f"--contrast names {listed(unknown)}, but the groups in {study.sheet} are "
            f"{listed(known)}. Name two of those."
        )
    return contrast[1], contrast[0]


def _group_term(study: Study, levels: tuple[str, ...], chosen: bool) -> Tested:
    groups = tuple(str(sample.group) for sample in study.samples)
    control, *others = (f"{level} ({counted(groups.count(level), 'sample')})" for level in levels)
    if len(others) == 1:
        words = f"Comparing {others[0]} with the control, {control}."
    else:
        words = f"Testing for any difference among {listed([control, *others])}."
    if not chosen:
        words += (
            f" {levels[0]} is the control {why_the_control(levels[0])}; --contrast changes that."
        )
    term = Term("group", words, indicators(groups, levels), groups)
    return Tested(term, " vs ".join(levels[::-1]), levels[1:], levels)


def _variable_term(study: Study, name: str) -> Tested:
    values = numbers_of(study, name)
    if np.ptp(values) == 0:
        raise InputError(
            study.sheet, f"every sample has the same {name}", "Test a column that varies."
        )
    words = (
        f"Testing for a trend with {name} over {len(values)} samples. Differences are the fitted "
        f"change from {values.min():g} to {values.max():g}."
    )
    term = Term(name, words, ((values - values.min()) / np.ptp(values))[:, None])
    return Tested(term, name, (name,))


def _pair_term(study: Study, name: str, tested: Term) -> Term:
    pairs = cells_of(study, name)
    levels, labels = list(dict.fromkeys(pairs)), np.array(pairs)
    if alone := [pair for pair in levels if not np.ptp(tested.columns[labels == pair], 0).any()]:
        raise InputError(
            study.sheet,
            f"{name} {listed(alone)} has no sample of another {tested.name} to be paired with",
            f"Give partners the same {name}, or use --cluster {name}, which needs no partners.",
        )
    words = f"Samples are compared within each {name} ({len(levels)} in all)."
    return Term(name, words, indicators(pairs, levels), pairs)


def _covariate_term(study: Study, option: str) -> Term:
    name, _, kind = option.rpartition(":")
    if kind not in _KINDS:
        name, kind = option, ""
    cells = cells_of(study, name)
    is_number = are_mostly_numbers(cells) and not are_numbered_labels(cells)
    if kind == "numeric" or (not kind and is_number):
        values = numbers_of(study, name)
        scaled = (values - values.mean()) / (values.std() or 1)
        words = f"Adjusting for {name} as a number, from {values.min():g} to {values.max():g}."
        return Term(name, words, scaled[:, None])
    levels = list(dict.fromkeys(cells))
    words = f"Adjusting for {name} as categories: {listed(levels)}."
    return Term(name, words, indicators(cells, levels), cells)


def _nuisance_matrix(study: Study, adjustments: Sequence[Term], tested: Term) -> Floats:
    """The intercept and the adjustments, each of which must leave the test possible."""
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
                _remedy_for_confounding(term, tested),
            )
        if whole.shape[1] == len(whole) > 2:
            raise InputError(
                study.sheet,
                f"adjusting for {names} uses up all {len(whole)} samples, and leaves none to "
                "measure variation between individuals",
                f"Leave {term.name} out of the model, or add samples.",
            )
    return nuisance


def _remedy_for_confounding(term: Term, tested: Term) -> str:
    if _distinct(term.labels) > tested.columns.shape[1] + 1:
        return (
            f"If samples of one {term.name} are related, or repeats of one individual, take it out "
            f"of the model and give --cluster {term.name}."
        )
    if ":" in tested.name:
        return "An interaction needs samples of every combination. Add some, or test a main effect."
    return f"Leave {term.name} out of the model, or add samples that break the link."


def _with_clusters(study: Study, design: Design, name: str) -> Design:
    clusters = cells_of(study, name)
    levels = list(dict.fromkeys(clusters))
    fixed = np.column_stack([design.nuisance, indicators(clusters, levels)])
    whole = rank(np.column_stack([fixed, design.tested]))
    is_between = whole < rank(fixed) + design.tested.shape[1]
    if len(levels) < 2 or (is_between and whole == design.matrix.shape[1] < len(clusters)):
        raise InputError(
            study.sheet,
            f"{name} has too few values ({len(levels)}) to measure how one {name} differs from "
            "another",
            "Add more, or drop --cluster and read the result as one about these few alone.",
        )
    words = f"Samples of one {name} count together, as {len(levels)} independent units."
    return replace(design, clusters=clusters, words=f"{design.words} {words}")
