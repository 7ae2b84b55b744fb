"""Finds how samples are related where the sheet doesn't say, from the residuals of windows.

A factor moves samples on both sides of the comparison, and becomes a covariate. Clusters lie inside
the groups, and become the units. Each is learnt on one half of the windows, and must show in the
other. Independent samples give neither, however unequally they vary.
"""

from dataclasses import replace

import numpy as np

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.dmr.diagnostics import HiddenFactor
from brimstone.dmr.hmm.decoys import Questions
from brimstone.dmr.hmm.noise import Summary
from brimstone.dmr.hmm.regression import regress, residuals
from brimstone.study.design import Design

_LEAST_COVERED = 0.8  # the share of samples that a window needs
_STRETCHES, _LEAST_WINDOWS = 200, 3  # Neighbouring windows are alike, so they count together.
_SURE = 4.0  # standard errors
_LEAST_CORRELATION = 0.25  # between the two sides' views of a factor
_MOST_FACTORS = 5
_MOST_CONFOUNDED = 0.5  # A factor that shares more variance with the tested term may be its effect.
_LEAST_LIKENESS = 0.15  # by which correlation inside clusters exceeds that between them
_CLEAR_GAP = 3.6  # times the scatter of the correlations; an even gradient gives about 3
# The most that a window weighs, in typical ones. Factors may be rare and strong.
_FACTOR_WEIGHT, _CLUSTER_WEIGHT = 20.0, 4.0


def find_structure(windows: Summary, design: Design) -> tuple[Design, list[HiddenFactor]]:
    """The design with what was found added to it, and an account of that."""
    windows = windows.take((windows.weight > 0).mean(axis=1) >= _LEAST_COVERED)
    found: list[HiddenFactor] = []
    if Questions(design).is_paired or len(windows.value) < _LEAST_WINDOWS * _SURE**2:
        return design, found
    names = np.array(design.samples)
    # A cluster with samples on both sides would be found again, as a factor.
    side = Questions(design).real()[0].sides
    crosses = len(set(zip(design.clusters, side, strict=False))) > len(set(design.clusters))
    for _ in range(0 if crosses else min(design.residual_df // 2, _MOST_FACTORS)):
        if (factor := _Residuals(windows, design, _FACTOR_WEIGHT).factor()) is None:
            break
        adjusted = replace(design, nuisance=np.column_stack([design.nuisance, factor]))
        if not Questions(adjusted).decoys():
            break
        design, above = adjusted, _upper_part(factor)
        sides = [names[above == above[0]].tolist(), names[above != above[0]].tolist()]
        found.append(HiddenFactor("factor", sides))
    if not design.clusters:
        clusters = _Residuals(windows, design, _CLUSTER_WEIGHT).clusters()
        related = [names[clusters == it].tolist() for it in np.unique(clusters)]
        clustered = replace(design, clusters=tuple(names[clusters].tolist()))
        if len(related) < len(names) and Questions(clustered).decoys():
            design = clustered
            found.append(HiddenFactor("clusters", [it for it in related if len(it) > 1]))
    return design, found


class _Residuals:
    """Windows by samples, each window on a scale of its own so that none dominates."""

    def __init__(self, windows: Summary, design: Design, most_weight: float) -> None:
        self.design, self.questions = design, Questions(design)
        self.values, self.covered = windows.value, (windows.weight > 0).astype(float)
        self.contrast = self.questions.real()[0]
        scaled, free = residuals(windows.value, self.covered, self.contrast)
        residual, precision = scaled * np.sqrt(free), np.median(windows.precision, axis=1)
        scatter = np.square(residual).sum(axis=1) * precision
        usual = most_weight * np.median(scatter) + 1e-12
        self.scale = np.sqrt(precision / np.maximum(scatter / usual, 1))
        self.residual = residual * self.scale[:, None]
        size = max(len(residual) // _STRETCHES, _LEAST_WINDOWS)
        self.stretch = np.arange(len(residual)) // size
        self.halves = [self.stretch % 2 == 0, self.stretch % 2 == 1]
        self.left = np.eye(len(design.samples)) - design.matrix @ np.linalg.pinv(design.matrix)
        self.to_variances = np.linalg.pinv(self.left**2, rtol=1e-9, hermitian=True)

    def excess(self, rows: Bools | slice) -> tuple[Floats, Floats]:
        """The covariance beyond that of independent samples, and the samples' own variances."""
        covariance = self.residual[rows].T @ self.residual[rows] / len(self.residual[rows])
        variances = self.to_variances @ covariance.diagonal()
        return covariance - self.left * variances @ self.left, variances

    def is_sure(self, forms: list[Floats]) -> bool:
        """Whether a pattern of covariance, learnt from each half, is there in the other."""
        products = np.zeros(len(self.residual))
        for form, rows in zip(forms, self.halves[::-1], strict=True):
            own = self.to_variances @ (self.left @ form @ self.left).diagonal()
            residual = self.residual[rows]
            products[rows] = (residual @ (form - np.diag(own)) * residual).sum(axis=1)
        sums = np.bincount(self.stretch, products)
        return bool(sums.sum() > _SURE * np.sqrt(sums @ sums) + 1e-6)

    def factor(self) -> Floats | None:
        """The strongest factor, as a value for each sample, if there is one to allow for."""
        if not self.is_sure([np.outer(*self._both_sides(rows)) for rows in self.halves]):
            return None
        sides = self._both_sides(slice(None))
        one, other = (self.residual @ side for side in sides)
        if one @ other < _LEAST_CORRELATION * np.sqrt((one @ one) * (other @ other)):
            return None
        # Each side's size is taken from the windows in which the two move together.
        sizes = [np.sqrt(max(one * other @ it**2, 0)) for it in (one, other)]
        factor = self.left @ (sizes @ sides)
        if not all(sizes) or not factor.any():
            return None
        factor /= np.linalg.norm(factor)
        confounded = self._part_in_groups(self.residual @ factor)
        if confounded @ confounded > _MOST_CONFOUNDED / (1 - _MOST_CONFOUNDED):
            return None
        return (factor + confounded) * np.sqrt(len(factor))

    def _both_sides(self, rows: Bools | slice) -> Floats:
        """The pattern on each side that goes most closely with one on the other."""
        upper = self.contrast.sides == 1
        one, _, other = np.linalg.svd(self.excess(rows)[0][upper][:, ~upper])
        sides = np.zeros((2, len(upper)))
        sides[0, upper], sides[1, ~upper] = one[:, 0], other[0]
        return sides

    def _part_in_groups(self, loading: Floats) -> Floats:
        """What residuals can't show of a factor: how far it goes with the tested term.

        Most windows of the factor hold no true difference, so the median tells, as in the
        robust regression of Wang, Zhao, Hastie and Owen (2017).
        """
        strong, slopes = abs(loading) > np.median(abs(loading)), []
        for contrast in self.questions.against_control():
            estimate = regress(self.values, self.covered, contrast).estimate * self.scale
            ratio, weights = estimate[strong] / loading[strong], loading[strong] ** 2
            slopes.append(np.quantile(ratio, 0.5, weights=weights, method="inverted_cdf"))
        part, nuisance = self.design.tested @ slopes, self.design.nuisance
        return part - nuisance @ np.linalg.lstsq(nuisance, part)[0]

    def clusters(self) -> Int64s:
        """For each sample, the first of its cluster."""
        samples = len(self.left)
        clusters, likeness = np.arange(samples), self._likeness(slice(None))
        halves = [self._likeness(rows) for rows in self.halves]
        for members in map(np.flatnonzero, self.design.membership):
            block = np.ix_(members, members)
            if len(members) < 4 or (together := _plain_clusters(likeness[block])) is None:
                continue
            forms = [np.zeros((samples, samples)) for _ in halves]
            for form, half in zip(forms, halves, strict=True):
                form[block] = _best_cut(half[block])[0] & ~np.eye(len(members), dtype=bool)
            if self.is_sure(forms):
                clusters[members] = members[together.argmax(axis=1)]
        return clusters

    def _likeness(self, rows: Bools | slice) -> Floats:
        excess, variances = self.excess(rows)
        variances = variances.clip(min=0.05 * abs(variances).mean() + 1e-12)
        return excess / (variances[:, None] + variances) * 2


def _plain_clusters(likeness: Floats) -> Bools | None:
    """Which samples are together, if a gap parts clusters, as none does along a gradient."""
    together, gap, scatter = _best_cut(likeness)
    return together if gap > max(_LEAST_LIKENESS, _CLEAR_GAP * scatter) else None


def _best_cut(likeness: Floats) -> tuple[Bools, float, float]:
    """Average linkage, cut where it explains most. Also the gap, and the scatter that is left."""
    size = len(likeness)
    pairs, labels = np.triu_indices(size, 1), np.arange(size)
    mean, values = likeness - np.diag(np.full(size, np.inf)), likeness[pairs]
    best = (np.eye(size, dtype=bool), 0.0, np.inf)
    for _ in range(size - 2):
        kept, gone = divmod(int(mean.argmax()), size)
        shares = np.bincount(labels)[[kept, gone]]
        mean[kept] = mean[:, kept] = shares @ mean[[kept, gone]] / shares.sum()
        mean[gone] = mean[:, gone] = -np.inf
        labels[labels == gone] = kept
        together = labels[:, None] == labels
        inside, outside = values[together[pairs]], values[~together[pairs]]
        scatter = np.sqrt((inside.var() * len(inside) + outside.var() * len(outside)) / len(values))
        if scatter < best[2]:
            best = (together, inside.mean() - outside.mean(), scatter)
    return best


def _upper_part(values: Floats) -> Bools:
    """The split into two that explains most of the values."""
    ordered, below = np.sort(values - values.mean()), np.arange(1, len(values))
    explained = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])
    return values - values.mean() > ordered[explained.argmax()]
