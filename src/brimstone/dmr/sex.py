"""Tells from depth whether a comparison is also one between the sexes."""

import numpy as np
import polars as pl

from brimstone.core.arrays import Bools, Floats, Int64s
from brimstone.core.wording import listed
from brimstone.counts.cohort import Cohort
from brimstone.genome.contig_names import is_chloroplast, is_mitochondrion, sex_chromosome
from brimstone.study.design import Design

# One copy against two halves the depth, and a chromosome that is absent keeps only stray reads.
_LEAST_RATIO = {"X": 1.5, "Z": 1.5, "Y": 3.0, "W": 3.0}
_LEAST_CALLS = 200  # expected on a chromosome in the deeper samples, for its depth to be believed
# With no name to go by, a contig must be large enough, and its step close to twofold or to absence.
_LEAST_SITES, _TWOFOLD, _ABSENT = 200, (1.7, 2.4), 5.0
_EVEN = 1.3  # the most that depth may vary inside a sex, and in most of the genome
_KEEP = "--keep-sex-chromosomes keeps them."


def unbalanced_sex_contigs(cohort: Cohort, design: Design) -> tuple[list[str], str | None]:
    """The contigs to leave out and a note that says why, or none where the sexes are balanced."""
    organelles = {
        c for c in cohort.contigs if is_mitochondrion(c) or is_chloroplast(c, cohort.contigs)
    }
    contigs = [chrom for chrom in cohort.contigs if chrom not in organelles]
    kinds = np.array([sex_chromosome(chrom) or "" for chrom in contigs])
    if len(contigs) < 2 or (kinds != "").all():
        return [], None
    totals = cohort.contig_totals().filter(pl.col("chrom").is_in(contigs))
    calls, sites = (
        totals[name].to_numpy().reshape(len(cohort.samples), -1).T for name in ("coverage", "sites")
    )
    if not np.isin(kinds, ["X", "Z"]).any():
        found, sex = _found_by_depth(calls, sites.max(axis=1))
        if found.any() and _is_unbalanced(sex, design):
            names = np.array(contigs)[found | (kinds != "")].tolist()
            return names, (
                f"Left out as sex chromosomes, since the samples compared seem to differ in sex: "
                f"{listed(names)}. {_samples(sex, design)} have twice the others' depth there. "
                f"{_KEEP}"
            )
    autosomes = np.maximum(calls[kinds == ""].sum(axis=0), 1)
    for name in sorted(set(kinds.tolist()) - {""}):
        own = calls[kinds == name].sum(axis=0)
        deeper = _deeper_samples(own / autosomes, _LEAST_RATIO[name])
        if own.max() >= _LEAST_CALLS and _is_unbalanced(deeper, design):
            return np.array(contigs)[kinds != ""].tolist(), (
                f"The sex chromosomes are left out, because the samples compared differ in sex: "
                f"{name} is deeper in {_samples(deeper, design)}. {_KEEP}"
            )
    return [], None


def _samples(chosen: Floats, design: Design) -> str:
    return ", ".join(np.array(design.samples)[chosen > 0])


def _found_by_depth(calls: Int64s, sites: Int64s) -> tuple[Bools, Floats]:
    """From contigs by samples: those that follow one split of the samples as X and Y do, and 1 for
    each sample with two copies of X."""
    nothing = np.zeros(len(calls), bool), np.zeros(calls.shape[1])
    weights = sites * (sites >= _LEAST_SITES)
    if not weights.any():
        return nothing
    depth = (calls + 0.5) / (calls + 0.5).mean(axis=1, keepdims=True)
    depth /= np.quantile(depth, 0.5, axis=0, weights=weights, method="inverted_cdf")
    ordered = np.sort(depth, axis=1)
    least, most = ordered[:, :1], ordered[:, -1:]
    is_deep = depth > np.sqrt(least * most)
    lower, upper = (
        np.where(is_deep, least, depth).max(axis=1),
        np.where(is_deep, depth, most).min(axis=1),
    )
    ratio = np.sqrt(upper * most[:, 0] / (lower * least[:, 0]))
    is_even = (lower < _EVEN * least[:, 0]) & (most[:, 0] < _EVEN * upper)
    is_halved = is_even & (_TWOFOLD[0] < ratio) & (ratio < _TWOFOLD[1]) & (weights > 0)
    if not is_halved.any() or 2 * weights @ (most < _EVEN * least)[:, 0] <= weights.sum():
        return nothing
    splits, which = np.unique(is_deep[is_halved], axis=0, return_inverse=True)
    sex = splits[np.bincount(which, weights[is_halved]).argmax()]
    is_absent = depth[:, ~sex].min(axis=1) > _ABSENT * depth[:, sex].max(axis=1)
    return is_halved & (is_deep == sex).all(axis=1) | is_absent & (weights > 0), sex.astype(float)


def _deeper_samples(share: Floats, least_ratio: float) -> Floats:
    """1 for the samples above the widest step in depth, if that is as wide as between sexes."""
    ordered = np.sort(np.maximum(share, share.max() / 10 + 1e-12))
    steps = ordered[1:] / ordered[:-1]
    return (share > ordered[steps.argmax()]) * float(steps.max() >= least_ratio)


def _is_unbalanced(sex: Floats, design: Design) -> bool:
    """Whether sex goes with what is tested, beyond what pairs and covariates take care of."""
    effects = np.linalg.lstsq(design.matrix, sex)[0][design.nuisance.shape[1] :]
    return bool(abs(effects).max() > 1e-6)
