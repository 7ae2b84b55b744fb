"""Least squares on the smoothed levels at each site.

Two groups, pairs and general designs are all this one model. A sample with no level at a site is
left out there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Float32s, Floats, Int64s
from brimstone.study.design import Design

_CELLS_AT_ONCE = 200_000
_NEGLIGIBLE = 1e-9


class Model(NamedTuple):
    """Each array has a row for each sample."""

    tested: Floats
    nuisance: Floats
    varies: Bools  # the samples whose residuals measure the variation

    @classmethod
    def of(cls, design: Design, variance: str) -> "Model":
        everyone = np.ones(len(design.samples), bool)
        varies = design.members(design.control) if variance == "control" else everyone
        return cls(design.tested, design.nuisance, varies)

    @property
    def is_signed(self) -> bool:
        """Whether one contrast is tested, by t, and not several, by F."""
        return self.tested.shape[1] == 1

    def adjusted(self, present: Bools) -> Floats:
        """What the nuisance leaves of the tested columns."""
        basis, tested = orthonormal(self.nuisance[present]), self.tested[present]
        return tested - basis @ (basis.T @ tested)


class SiteFits(NamedTuple):
    """NaN where the samples present can't give a value."""

    effects: Floats  # tested columns by sites, on the scale of levels
    signal: Floats  # the numerator of t, or the root of the numerator of F
    scale: Floats  # turns `sd` into the standard error of the first effect
    sd: Floats

    @classmethod
    def unknown(cls, contrasts: int, sites: int) -> "SiteFits":
        return cls(np.full((contrasts, sites), np.nan), *(np.full(sites, np.nan) for _ in range(3)))


def orthonormal(columns: Floats) -> Floats:
    """A basis of the space that the columns span."""
    basis, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, lengths > _NEGLIGIBLE]


def fit_sites(levels: Float32s, model: Model) -> SiteFits:
    sites, contrasts = levels.shape[1], model.tested.shape[1]
    fits = SiteFits.unknown(contrasts, sites)
    for present, columns in _by_samples_present(levels):
        adjusted = model.adjusted(present)
        tested_basis = orthonormal(adjusted)
        if tested_basis.shape[1] < contrasts:
            continue
        estimator, varies = np.linalg.pinv(adjusted), model.varies[present]
        basis = orthonormal(np.column_stack([model.nuisance, model.tested])[present][varies])
        freedom = len(basis) - basis.shape[1]
        scale = np.linalg.norm(estimator[0])
        fits.scale[columns] = scale
        for some in np.array_split(columns, len(columns) * len(levels) // _CELLS_AT_ONCE + 1):
            values = levels.take(some, axis=1)[present].astype(float)
            fits.effects[:, some] = effects = estimator @ values
            if model.is_signed:
                fits.signal[some] = effects[0] / scale
            else:
                fits.signal[some] = _root_mean_square(tested_basis.T @ values, contrasts)
            if freedom:
                residuals = values[varies] - basis @ (basis.T @ values[varies])
                fits.sd[some] = _root_mean_square(residuals, freedom)
    fits.sd[fits.sd < _NEGLIGIBLE] = 0  # Rounding error must not pass for variation.
    return fits


def _root_mean_square(rows: Floats, freedom: int) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", rows, rows) / freedom)


def _by_samples_present(levels: Float32s) -> Iterator[tuple[Bools, Int64s]]:
    """Each set of samples that have levels together, with the sites where just they do."""
    complete = ~np.isnan(levels.sum(axis=0))
    yield np.ones(len(levels), bool), np.flatnonzero(complete)
    rest = np.flatnonzero(~complete)
    if not len(rest):
        return
    packed = np.packbits(~np.isnan(levels[:, rest]), axis=0)
    order = np.lexsort(packed)
    changes = np.flatnonzero(np.diff(packed[:, order], axis=1).any(axis=0)) + 1
    for columns in np.split(rest[order], changes):
        yield ~np.isnan(levels[:, columns[0]]), columns
