"""The real contrasts of a design, and decoys: contrasts like them that hold no true difference.

Decoys come in two families. Relabelling is exact if samples vary alike, however skewed they are.
Flipping signs keeps each sample on its side, and so holds if the sides vary unequally. A study
uses both, and believes the one that finds more.
"""

from itertools import product

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.dmr.hmm.regression import Contrast, Fit, regress
from brimstone.study.design import Design

_DRAWS, _MOST_DECOYS = 512, 36  # The draws miss no relabelling of a study that has fewer decoys.
# A decoy may share this much of its variance with the real contrast, or lose it to covariates,
# beyond the least that the design allows.
_IMPURITY_ALLOWED = 0.2
_MOST_SHARED = 0.49
_WITHIN = 0.9  # the share of a term's variance from which it is tested inside clusters alone

Question = tuple[Contrast, ...]  # one contrast, or one for each group in an overall test
Family = list[Question]


class Questions:
    """What can be asked of a design's samples."""

    def __init__(self, design: Design) -> None:
        self.design, samples = design, len(design.samples)
        self.tested = _oriented(design.tested)
        self.free = self.tested - _fitted(self.tested, design.nuisance)
        self.strata, self.clustered = _codes(design.strata, samples), False
        self.units = np.arange(samples)  # Samples of one unit are not independent.
        if design.clusters and len(set(design.clusters)) < samples:
            self.units = _codes(design.clusters, samples)
            between = np.square(_means(self.free, self.units)).sum() / np.square(self.free).sum()
            self.strata, self.clustered = self.units, bool(between > 1 - _WITHIN)
        elif design.strata and np.median(np.bincount(self.strata)) <= self.tested.shape[1] + 1:
            self.units = self.strata
        within = design.nuisance - _means(design.nuisance, self.strata) * (not self.clustered)
        self.covariates = design.nuisance[:, abs(within).max(axis=0) > 1e-9]

    @property
    def is_paired(self) -> bool:
        return not self.clustered and self.units.max() + 1 < len(self.units)

    def real(self) -> Question:
        """The same whichever group is the control, so that the choice only gives the signs."""
        return self._question(self.tested)

    def against_control(self) -> list[Contrast]:
        """A contrast for each of the design's effects, such as a group minus the control."""
        tested = self.design.tested
        found = [self._contrast(np.delete(tested, k, axis=1), it) for k, it in enumerate(tested.T)]
        return found if len(found) > 1 else [found[0]._replace(sides=self.real()[0].sides)]

    def decoys(self) -> list[Family]:
        """Always the same ones; none without replication. In pairs the two families are one."""
        if not self.design.residual_df:
            return []
        rng, real = np.random.default_rng(0), self.real()
        signs = _signs(int(self.units.max()) + 1, rng)[:, self.units]
        between = _means(self.free, self.units)
        within = (self.free - between) * signs[:, :, None]
        relabelled = between[self._shuffles(len(signs) if self.is_paired else _DRAWS, rng)]
        relabelled += np.resize(within, relabelled.shape)
        families = [[self._question(tested) for tested in _distinct(relabelled)]]
        if not self.is_paired:
            families.append([tuple(_flipped(it, sign) for it in real) for sign in signs])
        return [pure for family in families if (pure := _purest(family, real))]

    def _shuffles(self, draws: int, rng: np.random.Generator) -> Int64s:
        """For each sample, a sample of the unit whose label it takes. None leaves its stratum."""
        first = np.unique(self.units, return_index=True)[1]
        strata = _codes(self.design.strata, len(self.units))
        strata = strata[first] * (strata[first][self.units] == strata).all()
        slots = np.argsort(np.argsort(strata, kind="stable"))
        orders = np.argsort(strata + rng.random((draws, len(first))), axis=1)[:, slots]
        return first[orders][:, self.units]

    def _question(self, tested: Floats) -> Question:
        if tested.shape[1] == 1:
            return (self._contrast(tested[:, :0], tested[:, 0]),)
        # Each group against the mean of the others, with the differences among those allowed for.
        members, question = np.column_stack([1 - tested.sum(axis=1), tested]), []
        for k, column in enumerate(members.T):
            others = np.delete(members, k, axis=1)
            question.append(self._contrast(others[:, 1:] - others[:, :1], column))
        return tuple(question)

    def _contrast(self, also_adjusted: Floats, tested: Floats) -> Contrast:
        columns = np.column_stack([self.covariates, also_adjusted, tested]).T
        sides = (tested > tested.mean() + 1e-9).astype(np.int64)
        return Contrast(self.strata, np.ascontiguousarray(columns), sides, self.clustered)


def in_turn(family: Family, count: int, shard: int) -> Family:
    """The decoys of one shard. The next shard goes on where this one stops."""
    return [family[(shard * count + k) % len(family)] for k in range(min(count, len(family)))]


def is_fair(decoy: Contrast, real: Question, weights: Floats) -> Bools:
    """In which regions a decoy is one. Where samples are missing it may be the real contrast."""
    shared, is_asked = np.zeros(len(weights)), np.zeros(len(weights), bool)
    for contrast in real:
        signal = np.tile(contrast.columns[-1], (len(weights), 1))
        whole, fit = regress(signal, weights, contrast).information, regress(signal, weights, decoy)
        shared = np.maximum(shared, fit.estimate**2 * fit.information / (whole + 1e-9))
        is_asked |= whole > 0
    return is_asked & (shared < _MOST_SHARED)


def hides_skew(contrast: Contrast, real: Question) -> bool:
    """Whether it is a decoy of flipped signs between sides of unequal size.

    The smaller side's skew then shows in the real contrast, and flipping makes it symmetric. So
    such a decoy's differences are all taken to have the sign that DMRs more often have.
    """
    is_flipped = len(contrast.columns) > len(real[0].columns)
    return is_flipped and 2 * int(contrast.sides.sum()) != len(contrast.sides)


def fair_share(family: Family, real: Question, weights: Floats) -> float:
    """Of the regions that the real question can be asked of, the share that a decoy can."""
    asked = np.any([regress(weights, weights, it).information > 0 for it in real], axis=0)
    fair = np.mean([is_fair(it, real, weights).sum() for question in family for it in question])
    return float((fair + 1) / (asked.sum() + 1))


def _oriented(tested: Floats) -> Floats:
    """With the first sample's group as the control, and the others in their samples' order."""
    members = np.column_stack([1 - tested.sum(axis=1), tested])
    return members[:, np.lexsort(-members.round(9)[::-1])[1:]]


def _codes(labels: tuple[str, ...], samples: int) -> Int64s:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(it, len(numbers)) for it in labels or [""] * samples])


def _fitted(values: Floats, matrix: Floats) -> Floats:
    return matrix @ np.linalg.lstsq(matrix, values)[0]


def _means(values: Floats, codes: Int64s) -> Floats:
    """Each row replaced by the mean of those with its code."""
    members = np.eye(codes.max() + 1)[codes]
    return members @ (members.T @ values / members.sum(axis=0)[:, None])


def _signs(units: int, rng: np.random.Generator) -> Floats:
    if 2**units <= _DRAWS:
        return rng.permutation(np.array(list(product([-1.0, 1.0], repeat=units))))
    return rng.choice([-1.0, 1.0], (_DRAWS, units))


def _distinct(drawn: Floats) -> list[Floats]:
    return list({_identity(it): it for it in drawn}.values())


def _identity(values: Floats) -> bytes:
    return (values.round(7) + 0.0).tobytes()


def _flipped(contrast: Contrast, sign: Floats) -> Contrast:
    """Flipping samples about their common mean is the same as flipping the design."""
    *adjusted, tested = contrast.columns
    return contrast._replace(columns=np.array([*adjusted, sign, sign * (tested - tested.mean())]))


def _purest(drawn: Family, real: Question) -> Family:
    """The decoys that are as precise as the real contrast, and unrelated to it.

    A decoy's negative is another, as gains and losses have different priors, but it comes later.
    """
    targets = np.array([contrast.columns[-1] for contrast in real])
    ones = np.ones_like(targets)
    precision = np.array([regress(targets, ones, contrast).information[0] for contrast in real])
    rated = []
    for question in drawn:
        # Each of the decoy's contrasts (rows) is fitted to each of the real ones (columns).
        fit = Fit(*np.stack([regress(targets, ones, contrast) for contrast in question], axis=1))
        shared = (fit.estimate**2 * fit.information / precision).max()
        lost = abs(1 - fit.information[:, 0] / precision).max()
        if fit.df.min() >= 1 and shared < _MOST_SHARED and lost < 0.59:
            rated.append((shared + lost, question))
    allowed = min((impurity for impurity, _ in rated), default=0) + _IMPURITY_ALLOWED + 1e-9
    pure = [question for impurity, question in rated if impurity <= allowed]
    places = {_identity(question[0].columns[-1]): k for k, question in enumerate(pure)}
    is_mirror = [places.get(_identity(-it[0].columns[-1]), k) < k for k, it in enumerate(pure)]
    return [pure[k] for k in np.argsort(is_mirror, kind="stable")[:_MOST_DECOYS]]
