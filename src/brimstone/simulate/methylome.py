"""True methylation levels, by one of two models.

`regional` is like a mammal's: mostly methylated, varying smoothly, with most CpG islands free.
`dnemulator` draws each cytosine's level alone, as Saito et al. (2014) did with DNemulator.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from brimstone.core.arrays import Float32s, Int64s
from brimstone.core.kernels import kernel
from brimstone.genome.contexts import CG, CHG, CHH
from brimstone.simulate.chance import smooth_noise, stream
from brimstone.simulate.settings import MethylomeSettings
from brimstone.simulate.sites import Sites

DNEMULATOR_LEVELS = np.array([0, 0.1, 0.2, 0.5, 1], np.float32)
DNEMULATOR_CPG_SHARES = (0.1, 0.1, 0.1, 0.1, 0.6)
DNEMULATOR_OTHER_SHARES = (0.96, 0.01, 0.01, 0.01, 0.01)
# Cytosines outside CpGs are too many to list, so their levels repeat after so many bases.
PERIOD = 65_521
_ISLAND_REACH = 15  # CpGs on each side, whose span tells an island


class Methylome(NamedTuple):
    """The level of every cytosine of one sample."""

    cpgs: Int64s  # the offset of each reference CpG's C
    levels: Float32s  # CpGs by strand (top, bottom), or by one column for both
    background: Float32s  # all other cytosines: by context and offset % PERIOD
    marks_gpcs: bool = False  # NOMe-seq's enzyme has methylated the GpCs of open chromatin


@kernel
def accessibility(next_cpgs_level: Any) -> Any:
    """The share of a GpC's copies that NOMe-seq marks: chromatin is open where CpGs are free."""
    return 0.7 - 0.6 * next_cpgs_level


def background_levels(settings: MethylomeSettings) -> Float32s:
    """The CG row serves the CpGs that only the donor has."""
    levels = np.zeros((3, PERIOD), np.float32)
    levels[CG] = 0.8
    if settings.model == "dnemulator":
        rng = stream(settings.seed, "background")
        levels[CG] = rng.choice(DNEMULATOR_LEVELS, PERIOD, p=DNEMULATOR_CPG_SHARES)
        levels[[CHG, CHH]] = rng.choice(DNEMULATOR_LEVELS, PERIOD, p=DNEMULATOR_OTHER_SHARES)
    for context, level in enumerate((settings.cpg_level, settings.chg_level, settings.chh_level)):
        if level is not None:
            levels[context] = level
    return levels


def site_levels(sites: Sites, settings: MethylomeSettings) -> Float32s:
    """Sites by strand, or by one column where the strands agree."""
    rng = stream(settings.seed, "levels")
    if sites.context != CG or settings.cpg_level is not None:
        return background_levels(settings)[sites.context, sites.offset % PERIOD, np.newaxis]
    if settings.model == "dnemulator":
        return rng.choice(DNEMULATOR_LEVELS, (sites.offset.size, 2), p=DNEMULATOR_CPG_SHARES)
    offset = sites.offset
    logits = 1.5 + 0.45 * rng.standard_normal(offset.size, np.float32)
    logits += 0.7 * smooth_noise(offset, 2_000, rng) + 0.4 * smooth_noise(offset, 100_000, rng)
    free = smooth_noise(offset, 10_000, rng) > -0.9
    logits -= 5 * _likeness_to_island(offset) * free
    return expit(logits)[:, np.newaxis]


def _likeness_to_island(offset: Int64s) -> Float32s:
    """1 among CpGs that are 20 bases apart or less, falling to 0 at 50."""
    reach = _ISLAND_REACH
    likeness = np.zeros(offset.size, np.float32)
    mean_gap = (offset[2 * reach :] - offset[: -2 * reach]) / (2 * reach)
    likeness[reach:-reach] = np.clip((50 - mean_gap) / 30, 0, 1)
    return likeness
