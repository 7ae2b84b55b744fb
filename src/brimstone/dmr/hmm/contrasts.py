"""The real contrasts of a design, and decoys: contrasts like them that hold no true difference."""

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.dmr.hmm.regression import Contrast, Fit, regress
from brimstone.study.design import Design

# Decoys are drawn at random, so that large studies never list their relabellings.
_DRAWS, _MOST_DECOYS = 1000, 60
# A decoy may share this much of its variance with the real contrast, or lose it to covariates,
# beyond the least that the design allows.
_IMPURITY_ALLOWED = 0.2

Question = tuple[Contrast, ...]  # one contrast, or one for each group in an overall test


def real_question(design: Design) -> Question:
    return _question(design, design.tested)


def against_control(design: Design) -> list[Contrast]:
    """A contrast for each tested column: each group minus the control, or the variable."""
    return [
        _contrast(design, np.delete(design.tested, k, axis=1), column)
        for k, column in enumerate(design.tested.T)
    ]


def decoy_questions(design: Design, equal_variance: bool) -> list[Question]:
    """Distinct decoys, always the same ones; none without replication.

    Samples that vary alike are relabelled, which is exact whatever the noise's distribution.
    Otherwise each keeps its group and has its sign flipped, so that a decoy draws on each group
    as the real contrast does. Within pairs the two are the same thing.
    """
    if not design.residual_df:
        return []
    rng = np.random.default_rng(0)
    real = real_question(design)
    if not (equal_variance or design.paired):
        signs = rng.choice([-1.0, 1.0], (_DRAWS, len(design.samples)))
        flipped = [tuple(_flipped(contrast, sign) for contrast in real) for sign in signs]
        if decoys := _purest(flipped, real):
            return decoys
    # What covariates explain of the groups stays in place, as in the real study.
    free = design.tested - design.nuisance @ np.linalg.lstsq(design.nuisance, design.tested)[0]
    strata = _strata(design)
    slots = np.argsort(np.argsort(strata, kind="stable"))
    orders = np.argsort(strata + rng.random((_DRAWS, len(strata))), axis=1)[:, slots]
    return _purest([_question(design, free[order]) for order in orders], real)


def _question(design: Design, tested: Floats) -> Question:
    if tested.shape[1] == 1:
        return (_contrast(design, tested[:, :0], tested[:, 0]),)
    # Each group against the mean of the others, with the differences among those allowed for.
    members = np.column_stack([-tested.sum(axis=1), tested])
    question = []
    for k, column in enumerate(members.T):
        others = np.delete(members, k, axis=1)
        question.append(_contrast(design, others[:, 1:] - others[:, :1], column))
    return tuple(question)


def _contrast(design: Design, also_adjusted: Floats, tested: Floats) -> Contrast:
    strata = _strata(design)
    covariates = design.nuisance[:, strata.max() + 1 :]
    columns = np.column_stack([covariates, also_adjusted, tested]).T
    return Contrast(strata, columns, (tested > tested.mean()).astype(np.int64))


def _strata(design: Design) -> Int64s:
    return np.unique(design.pairs or [""] * len(design.samples), return_inverse=True)[1]


def _flipped(contrast: Contrast, sign: Floats) -> Contrast:
    """Flipping samples about their common mean is the same as flipping the design."""
    *adjusted, tested = contrast.columns
    return contrast._replace(columns=np.array([*adjusted, sign, sign * (tested - tested.mean())]))


def _purest(drawn: list[Question], real: Question) -> list[Question]:
    """The distinct decoys that are as precise as the real contrast, and unrelated to it."""
    targets = np.array([contrast.columns[-1] for contrast in real])
    ones = np.ones_like(targets)
    precision = np.array([regress(targets, ones, contrast).information[0] for contrast in real])
    rated = []
    for question in {_identity(question): question for question in drawn}.values():
        # Each of the decoy's contrasts (rows) is fitted to each of the real ones (columns).
        fit = Fit(*np.stack([regress(targets, ones, contrast) for contrast in question], axis=1))
        shared = (fit.estimate**2 * fit.information / precision).max()
        lost = abs(1 - fit.information[:, 0] / precision).max()
        if fit.df.min() >= 1 and shared < 0.5 and lost < 0.6:
            rated.append((shared + lost, question))
    allowed = min((impurity for impurity, _ in rated), default=0) + _IMPURITY_ALLOWED
    return [question for impurity, question in rated if impurity <= allowed][:_MOST_DECOYS]


def _identity(question: Question) -> bytes:
    """A decoy and its negative are distinct, because gains and losses have different priors."""
    return (question[0].columns.round(9) + 0.0).tobytes()
