"""Two groups of individuals: the levels that each group shares, and each sample's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit, logit

from brimstone.core.arrays import Float32s
from brimstone.core.errors import OptionError
from brimstone.simulate.chance import smooth_noise, stream
from brimstone.simulate.planting import choose_spans, describe, plant_blocks, plant_dmrs
from brimstone.simulate.settings import GroupSettings
from brimstone.simulate.sites import Sites

GROUPS = ("control", "case")
TRUTH, BLOCKS_TRUTH = "truth.bed", "truth.blocks.bed"
OUTLIER_VARIATION = 4  # times the others'
PAIR_VARIATION = 2  # what a pair shares, as a multiple of what each sample has alone
VARIABLE_REGION_VARIATION = 1.2  # in logits
_NOISE_REACH = 1_000
_EXTREME = 0.005  # levels nearer to 0 or 1 vary as if they were this far


class Individual(NamedTuple):
    name: str
    group: str
    donor: str  # the two samples of a pair have one
    batch: str
    depth: float
    is_treated: bool = False


class SimulatedStudy(NamedTuple):
    sheet: Path
    truth: Path  # a BED file of the DMRs
    dmrs: pl.DataFrame  # the same: chrom, start, end, difference, sites
    reference: Path | None = None

    def describe(self) -> str:
        return f"Wrote {self.sheet}, and the {self.dmrs.height:,} planted DMRs to {self.truth}"


class Population:
    """`baseline` is the levels before anything is planted, as sites by strand."""

    def __init__(
        self, sites: Sites, baseline: Float32s, settings: GroupSettings, seed: int
    ) -> None:
        if not baseline.size:
            raise OptionError(f"There is no {settings.context} site to simulate in this genome.")
        self.sites, self.settings, self.seed = sites, settings, seed
        control, case, free = baseline.copy(), baseline.copy(), np.ones(len(baseline), np.bool_)
        rng = stream(seed, "regions")
        dmrs = plant_dmrs(sites, control, case, free, settings, rng)
        blocks = plant_blocks(sites, case, settings.blocks, rng)
        self.variable = choose_spans(
            sites, settings.variable_regions, settings.dmr_length, settings.dmr_sites, free, rng
        )
        # For the group and then the treatment: what a sample gains without it, and with it.
        self.main_effects = []
        for _ in range(2 * settings.treatment):
            levels = control.copy(), control.copy()
            plant_dmrs(sites, *levels, free, settings, rng)
            self.main_effects.append([it - control for it in levels])
        self.group_levels = dict(zip(GROUPS, (control, case), strict=True))
        self.dmrs = describe(sites, dmrs, control, case)
        self.blocks = describe(sites, blocks, control, case)
        self.individuals = _individuals(settings, stream(seed, "depths"))

    def levels(self, individual: Individual) -> Float32s:
        """One sample's true levels, as sites by strand."""
        settings, shared = self.settings, self.group_levels[individual.group]
        if settings.treatment:
            has = individual.group == "case", individual.is_treated
            gains = (effect[it] for effect, it in zip(self.main_effects, has, strict=True))
            shared = sum(gains, self.group_levels[GROUPS[all(has)]]).clip(0, 1)
        variation = settings.variation
        if individual.group == "case":
            variation *= settings.case_variation
        if settings.outlier and individual == self.individuals[-1]:
            variation *= OUTLIER_VARIATION
        noise = self._noise(variation, individual.name)
        noise += self._noise(
            settings.paired * PAIR_VARIATION * settings.variation, individual.donor
        )
        noise += self._noise(settings.batch, individual.batch)
        rng = stream(self.seed, "variable", individual.donor)
        for rows in self.variable.rows():
            noise[rows] += VARIABLE_REGION_VARIATION * rng.standard_normal()
        if not noise.any():
            return shared
        return expit(logit(shared.clip(_EXTREME, 1 - _EXTREME)) + noise[:, np.newaxis])

    def write(self, folder: Path, **files: Sequence[str | None]) -> None:
        """Write the truth, and a sample sheet with a column for each kind of file."""
        sheet = pl.DataFrame(self.individuals, orient="row").rename({"name": "sample"})
        treatment = pl.when("is_treated").then(pl.lit("treated")).otherwise(pl.lit("untreated"))
        sheet = sheet.select(
            "sample",
            "group",
            *(pl.Series(kind, names, pl.String) for kind, names in files.items()),
            *([pl.col("donor").alias("pair")] if self.settings.paired else []),
            *(["batch"] if self.settings.batch else []),
            *([treatment.alias("treatment")] if self.settings.treatment else []),
        )
        sheet.write_csv(folder / "samples.csv")
        _write_bed(self.dmrs, folder / TRUTH)
        if self.settings.blocks:
            _write_bed(self.blocks, folder / BLOCKS_TRUTH)

    def study_in(self, folder: Path, reference: Path | None) -> SimulatedStudy:
        return SimulatedStudy(folder / "samples.csv", folder / TRUTH, self.dmrs, reference)

    def _noise(self, size: float, owner: str) -> Float32s:
        """Half of its variance is shared with neighbouring sites."""
        offset = self.sites.offset
        if not size:
            return np.zeros(offset.size, np.float32)
        rng = stream(self.seed, "noise", owner)
        both = smooth_noise(offset, _NOISE_REACH, rng) + rng.standard_normal(
            offset.size, np.float32
        )
        return both * np.float32(size / np.sqrt(2))


def _write_bed(regions: pl.DataFrame, path: Path) -> None:
    regions.write_csv(path, separator="\t", include_header=False, float_precision=4)


def _individuals(settings: GroupSettings, rng: Generator) -> list[Individual]:
    depths = np.geomspace(1, settings.depth_spread, sum(settings.samples))
    shuffled = iter(rng.permutation(depths / depths.mean() * settings.depth).tolist())
    return [
        Individual(
            name=f"{group}{number}",
            group=group,
            donor=f"donor{number}" if settings.paired else f"donor of {group}{number}",
            batch=f"batch{2 - number % 2}",
            depth=next(shuffled),
            is_treated=settings.treatment and 2 * number > size,
        )
        for group, size in zip(GROUPS, settings.samples, strict=True)
        for number in range(1, size + 1)
    ]
