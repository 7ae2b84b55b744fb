"""Runs BSmooth over a cohort.

The first pass smooths each shard and leaves its levels on disk. The cutoffs then come from the
statistics of the whole genome, and the second pass finds regions, also under each relabelling.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Float32s
from brimstone.core.files import scratch_folder
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort, Shard
from brimstone.dmr.bsmooth.levels import Smoothed, smooth_shard
from brimstone.dmr.bsmooth.model import Model
from brimstone.dmr.bsmooth.permutations import Front, family_wise_rates, relabel
from brimstone.dmr.bsmooth.quantiles import file_quantile
from brimstone.dmr.bsmooth.runs import describe_regions, describe_sites, find_regions
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.bsmooth.statistic import compute_statistics
from brimstone.dmr.regions import DmrResult, best_first, write_site_tables
from brimstone.smooth.curve import PARTITION_SITES
from brimstone.study.design import Design


class _Found(NamedTuple):
    regions: pl.DataFrame
    cutoffs: tuple[float, float]
    tested_sites: int
    untested_contigs: int


@dataclass(frozen=True)
class _Search:
    """The work on one shard, at one scale."""

    cohort: Cohort
    design: Design
    settings: BSmoothSettings
    model: Model
    relabelled: list[Model]
    folder: Path
    size: str = "sites"  # the column in which, besides the score, relabellings must do as well
    cutoffs: tuple[float, float] = (-math.inf, math.inf)

    def smooth(self, shard: Shard) -> tuple[Float32s, set[str]]:
        """Leave the levels for `find`. Return the sites' statistics, and the contigs with any."""
        smooth_shard(self.cohort, self.design, self.settings, shard, self._path(shard))
        smoothed = self._open(shard)
        values = compute_statistics(smoothed, self.model, self.settings).value
        known, axis = ~np.isnan(values), smoothed.axis
        parts = zip(axis.chroms, axis.parts(), strict=True)
        return values[known].astype(np.float32), {it for it, sites in parts if known[sites].any()}

    def find(self, shard: Shard) -> tuple[tuple[pl.DataFrame, list[Front]], pl.DataFrame | None]:
        smoothed = self._open(shard)
        fronts = [self._front(smoothed, model) for model in self.relabelled]
        statistics = compute_statistics(smoothed, self.model, self.settings)
        regions = find_regions(smoothed.axis.coordinate, statistics, self.cutoffs, self.settings)
        subject = (self.cohort.context, smoothed, statistics, self.design)
        sites = None if self.settings.sites is None else describe_sites(*subject)
        return (describe_regions(regions, *subject), fronts), sites

    def _front(self, smoothed: Smoothed, model: Model) -> Front:
        statistics = compute_statistics(smoothed, model, self.settings)
        regions = find_regions(smoothed.axis.coordinate, statistics, self.cutoffs, self.settings)
        size = regions.width if self.size == "width" else regions.runs.sites
        return Front.of(np.abs(regions.area), size)

    def _path(self, shard: Shard) -> Path:
        return self.folder / str(shard.number)

    def _open(self, shard: Shard) -> Smoothed:
        return Smoothed.open(self._path(shard), shard, len(self.cohort.samples))


def call_regions(
    cohort: Cohort, design: Design, settings: BSmoothSettings, workers: Workers
) -> DmrResult:
    """Find DMRs, and blocks if the settings ask for them."""
    variance = settings.variance_for(design)
    model = Model.of(design, variance)
    even_cutoffs = sum(settings.cutoffs or ()) == 0
    relabelled = relabel(model, settings.permutations, even_cutoffs and variance != "control")
    shards = cohort.shards(PARTITION_SITES, workers)
    with scratch_folder(cohort.scratch) as folder:
        search = _Search(cohort, design, settings, model, relabelled, folder)
        found, blocks = _run(search, shards, workers), None
        if settings.blocks:
            wide = replace(search, settings=settings.for_blocks(), size="width")
            blocks = _run(wide, shards, workers)
    fitted = {
        "variance": variance,
        "cutoffs": [cutoff if math.isfinite(cutoff) else None for cutoff in found.cutoffs],
        "tested_sites": found.tested_sites,
        "relabellings": len(relabelled),
    }
    notes = _notes(found, search)
    return DmrResult(found.regions, blocks.regions if blocks else None, notes, fitted)


def _run(search: _Search, shards: list[Shard], workers: Workers) -> _Found:
    statistics, tested_sites = search.folder / "statistics", 0
    untested = {chrom for shard in shards for chrom in shard.chroms}
    with statistics.open("wb") as stream:
        for values, contigs in workers.track("Smoothing", search.smooth, shards):
            stream.write(values.data)
            tested_sites += len(values)
            untested -= contigs
    if tested_sites:
        search = replace(search, cutoffs=_cutoffs(statistics, search))
    outcomes = workers.track("Finding regions", search.find, shards)
    tables, fronts = zip(*write_site_tables(outcomes, search.settings.sites), strict=True)
    regions = best_first(tables)
    if search.relabelled:
        genome_wide = [Front.join(parts) for parts in zip(*fronts, strict=True)]
        score, size = regions["score"].to_numpy(), regions[search.size].to_numpy()
        regions = regions.with_columns(fwer=family_wise_rates(score, size, genome_wide))
    return _Found(regions, search.cutoffs, tested_sites, len(untested))


def _cutoffs(statistics: Path, search: _Search) -> tuple[float, float]:
    """Those given or those of the quantiles. F has one tail, and squares a cutoff on t."""
    given, (low, high) = search.settings.cutoffs, search.settings.quantiles
    if given:
        return given if search.model.is_signed else (-math.inf, given[1] ** 2)
    if search.model.is_signed:
        return file_quantile(statistics, low), file_quantile(statistics, high)
    return -math.inf, file_quantile(statistics, high - low)


def _notes(found: _Found, search: _Search) -> list[str]:
    settings, (lower, upper) = search.settings, found.cutoffs
    if not found.tested_sites:
        return [
            f"BSmooth could test no site. It needs over {settings.window_sites} covered sites on "
            "a contig, and replicates that differ. Lower --window-sites, or use --method brimstone."
        ]
    rule = f"t <= {lower:.3g} or t >=" if search.model.is_signed else "F >="
    notes = [f"BSmooth tested {found.tested_sites:,} sites. In its regions {rule} {upper:.3g}."]
    if settings.cutoff is None:
        notes.append("These are quantiles, so some sites pass them even if the groups are alike.")
    if found.untested_contigs:
        notes.append(f"Contigs with too few covered sites to test: {found.untested_contigs:,}.")
    if count := len(search.relabelled):
        fewer = " (all that the design has)" if count < settings.permutations else ""
        notes.append(
            f"fwer is the share of {count:,} relabellings{fewer} with a region at least as good, "
            f"so 0 means less than about 1 in {count + 1:,}."
        )
    elif settings.permutations:
        notes.append("The design has no other labelling, so there are no error rates.")
    else:
        notes.append("The regions are ranked but have no error rate; --permutations gives one.")
    return notes
