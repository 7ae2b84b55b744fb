"""Tells from depth whether a comparison is also one between the sexes."""

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats
from brimstone.counts.cohort import Cohort
from brimstone.genome.contig_names import is_chloroplast, is_mitochondrion, sex_chromosome
from brimstone.study.design import Design

# One copy against two halves the depth, and a chromosome that is absent keeps only stray reads.
_LEAST_RATIO = {"X": 1.5, "Z": 1.5, "Y": 3.0, "W": 3.0}
_LEAST_CALLS = 200  # expected on a chromosome in the deeper samples, for its depth to be believed


def unbalanced_sex_contigs(cohort: Cohort, design: Design) -> tuple[list[str], str | None]:
    """The contigs to leave out and a note that says why, or none where the sexes are balanced."""
    kinds = {chrom: kind for chrom in cohort.contigs if (kind := sex_chromosome(chrom))}
    organelles = [
        c for c in cohort.contigs if is_mitochondrion(c) or is_chloroplast(c, cohort.contigs)
    ]
    if not kinds or len(kinds) + len(organelles) == len(cohort.contigs):
        return [], None
    totals = cohort.contig_totals().filter(~pl.col("chrom").is_in(organelles))
    kind_of = pl.col("chrom").replace_strict(kinds, default="autosomes")
    calls = totals.with_columns(kind=kind_of).pivot(
        "kind", index="sample", values="coverage", aggregate_function="sum"
    )
    autosomes = np.maximum(calls["autosomes"].to_numpy(), 1)
    for name in sorted(set(kinds.values())):
        share = calls[name].to_numpy() / autosomes
        deeper = _deeper_samples(share, _LEAST_RATIO[name])
        if (share * autosomes).max() >= _LEAST_CALLS and _is_unbalanced(deeper, design):
            samples = ", ".join(np.array(design.samples)[deeper > 0])
            return list(kinds), (
                f"The sex chromosomes are left out, because the samples compared differ in sex: "
                f"{name} is deeper in {samples}. --keep-sex-chromosomes keeps them."
            )
    return [], None


def _deeper_samples(share: Floats, least_ratio: float) -> Floats:
    """1 for the samples above the widest step in depth, if that is as wide as between sexes."""
    ordered = np.sort(np.maximum(share, share.max() / 10 + 1e-12))
    steps = ordered[1:] / ordered[:-1]
    return (share > ordered[steps.argmax()]) * float(steps.max() >= least_ratio)


def _is_unbalanced(sex: Floats, design: Design) -> bool:
    """Whether sex goes with what is tested, beyond what pairs and covariates take care of."""
    effects = np.linalg.lstsq(design.matrix, sex)[0][design.nuisance.shape[1] :]
    return bool(abs(effects).max() > 1e-6)
