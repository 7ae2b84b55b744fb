"""Adjusts a comparison for its samples' platforms, or says that it can't.

Bisulfite, TAPS and each long-read caller err in their own ways, and differently from site to site.
"""

from dataclasses import replace

import numpy as np
from numpy.linalg import matrix_rank as rank

from brimstone.core.wording import listed
from brimstone.counts.cohort import Cohort
from brimstone.study.columns import indicators
from brimstone.study.design import Design

PLATFORM = "platform"  # its key in a store's provenance, and its name as a covariate
ADDED_COVARIATES = "added_covariates"  # the key in what a comparison fitted
_MAY_MISLEAD = "so a DMR may come from the platform and not from biology"


def adjust_for_platform(
    cohort: Cohort, design: Design, can_adjust: bool
) -> tuple[Design, str | None]:
    """The design to use, and a note. Counts from other programs don't name their platform."""
    named = {file.sample: file.store.provenance.get(PLATFORM) for file in cohort.files}
    if len(set(named.values()) - {None}) < 2:
        return design, None
    platforms = tuple(named[sample] or "unknown" for sample in design.samples)
    kinds = list(dict.fromkeys(platforms))
    nuisance = design.nuisance
    for column in indicators(platforms, kinds).T:
        if rank(wider := np.column_stack([nuisance, column])) > nuisance.shape[1]:
            nuisance = wider
    if nuisance is design.nuisance:
        return design, None
    adjusted = replace(
        design,
        nuisance=nuisance,
        covariates=(*design.covariates, PLATFORM),
        strata=design.strata or platforms,
    )
    about = f"The samples' platforms differ ({listed(kinds)})"
    if rank(adjusted.matrix) < adjusted.matrix.shape[1]:
        return design, f"{about} and are confounded with what is tested, {_MAY_MISLEAD}."
    if not adjusted.residual_df:
        return design, f"{about}, and they are too few to adjust for that, {_MAY_MISLEAD}."
    if not can_adjust:
        return design, f"{about}, and only the default method adjusts for that, {_MAY_MISLEAD}."
    return adjusted, f"{about}, so the comparison is adjusted for the platform."
