"""Simulates a study as counts, which is far quicker than as reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from brimstone.core.arrays import Float32s, UInt32s
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.workers import Workers
from brimstone.counts.exporters.writers import write_sites
from brimstone.counts.opening import open_cohort
from brimstone.counts.sites import SiteBlock, SiteCounts
from brimstone.genome.contexts import CG, CONTEXT_NAMES
from brimstone.genome.reference import load_reference
from brimstone.simulate.chance import smooth_noise, stream
from brimstone.simulate.folders import new_folder
from brimstone.simulate.genome import size_to_make_up
from brimstone.simulate.libraries import PLATFORMS
from brimstone.simulate.long_reads import count_long_reads
from brimstone.simulate.methylome import site_levels
from brimstone.simulate.population import BLOCKS_TRUTH, Individual, Population, SimulatedStudy
from brimstone.simulate.settings import GroupSettings, MethylomeSettings, ReadSettings, take
from brimstone.simulate.sites import Contigs, Sites, made_up_sites, reference_sites

DEFAULT_LENGTH = 2_000_000
SUFFIXES = {"cov": ".cov.gz", "store": ".parquet"}
# Depth varies along the genome, alike in all samples, over about the length of a fragment.
_DEPTH_VARIATION, _DEPTH_REACH = 0.35, 300


class Experiment(NamedTuple):
    """A population, and how deep each of its sites is read compared with the mean."""

    population: Population
    relative_depth: Float32s
    long_reads: ReadSettings | None = None

    def counts(self, individual: Individual) -> tuple[UInt32s, UInt32s]:
        """One sample's methylated reads and coverage at every site."""
        rng = stream(self.population.seed, "counts", individual.name)
        if self.long_reads:
            levels = self.population.levels(individual).mean(axis=1)
            return count_long_reads(
                self.population.sites.offset, levels, individual.depth, self.long_reads, rng
            )
        coverage = rng.poisson(individual.depth * self.relative_depth)
        methylated = rng.binomial(coverage, self.population.levels(individual).mean(axis=1))
        return methylated.astype(np.uint32), coverage.astype(np.uint32)

    def site_counts(self) -> list[SiteCounts]:
        """All samples in memory, the controls first, for each contig."""
        drawn = map(self.counts, self.population.individuals)
        methylated, coverage = (np.column_stack(columns) for columns in zip(*drawn, strict=True))
        contigs = []
        for chrom, rows, position in self.population.sites.by_contig():
            seen = coverage[rows].any(axis=1)
            contigs.append(
                SiteCounts(chrom, position[seen], methylated[rows][seen], coverage[rows][seen])
            )
        return contigs

    def blocks(self, individual: Individual) -> Iterator[SiteBlock]:
        sites = self.population.sites
        methylated, coverage = self.counts(individual)
        for chrom, rows, position in sites.by_contig():
            if (seen := np.flatnonzero(coverage[rows])).size:
                at = seen + rows.start
                context = np.full(at.size, sites.context, np.uint8)
                unmethylated = coverage[at] - methylated[at]
                yield SiteBlock(
                    chrom, position[seen], sites.strand[at], context, methylated[at], unmethylated
                )


def plan_experiment(
    *,
    reference: StrPath | None = None,
    baseline: Sequence[StrPath] = (),
    length: int | None = None,
    contigs: int | None = None,
    chemistry: str | None = None,
    linkage: float = ReadSettings.linkage,
    **options: Any,
) -> Experiment:
    """Sites come from `baseline` count tables, with their levels and their pattern of depth; or
    from a reference; or are made up, about one for each 100 of `length` bases.

    With a `chemistry`, the counts are of its long reads. The other options are the fields of
    `MethylomeSettings` and `GroupSettings`.
    """
    model, groups = take(MethylomeSettings, options), GroupSettings(**options)
    if chemistry not in (None, *PLATFORMS):
        raise OptionError(f"For counts, --chemistry must be one of {', '.join(PLATFORMS)}.")
    context = CONTEXT_NAMES.index(groups.context)
    if context != CG and (baseline or reference is None):
        raise OptionError(f"--context {groups.context} needs --reference, and no --baseline.")
    length, contigs = size_to_make_up(length, contigs, DEFAULT_LENGTH, given=reference or baseline)
    if baseline and model != MethylomeSettings(seed=model.seed):
        raise OptionError("--baseline gives the levels. Drop --model and the options for levels.")
    if baseline:
        sites, levels, depth = _read_baseline(baseline, reference)
    else:
        if reference is None:
            sites = made_up_sites(length, contigs, stream(model.seed, "sites"))
        else:
            sites = reference_sites(load_reference(reference), context)
        levels = site_levels(sites, model)
        noise = smooth_noise(sites.offset, _DEPTH_REACH, stream(model.seed, "depth"))
        depth = np.exp(_DEPTH_VARIATION * noise)
    population = Population(sites, levels, groups, model.seed)
    long_reads = ReadSettings(chemistry=chemistry, linkage=linkage) if chemistry else None
    return Experiment(population, depth / depth.mean(), long_reads)


def simulate_counts(
    output: StrPath, *, format: str = "cov", threads: int | None = None, **options: Any
) -> SimulatedStudy:
    """Write each sample's counts, samples.csv and truth.bed in the folder `output`.

    The two strands of a CpG are pooled. The options are those of `plan_experiment`.
    """
    if format not in SUFFIXES:
        raise OptionError(f"--format must be one of {', '.join(SUFFIXES)}.")
    reference = options.get("reference")
    with new_folder(output, [reference, *options.get("baseline", ())], [BLOCKS_TRUTH]) as folder:
        experiment = plan_experiment(**options)
        population = experiment.population

        def write(individual: Individual) -> str:
            name = individual.name + SUFFIXES[format]
            contexts = (population.settings.context,)
            write_sites(experiment.blocks(individual), folder / name, contexts=contexts)
            return name

        names = Workers.local(threads).track("Simulating counts", write, population.individuals)
        population.write(folder, counts=list(names))
    return population.study_in(Path(output), Path(reference) if reference else None)


def _read_baseline(
    tables: Sequence[StrPath], reference: StrPath | None
) -> tuple[Sites, Float32s, Float32s]:
    with scratch_folder() as scratch:
        cohort = open_cohort(
            {"baseline": tables},
            reference=load_reference(reference) if reference else None,
            scratch=scratch,
        )
        parts = [cohort.load(chrom) for chrom in cohort.contigs]
    starts = np.cumsum([0] + [part.position.max(initial=0) + 2 for part in parts])[:-1]
    offset = np.concatenate(
        [part.position + start for part, start in zip(parts, starts, strict=True)]
    )
    methylated = np.concatenate([part.methylated for part in parts])
    coverage = np.concatenate([part.coverage for part in parts])
    # Half a read of each kind keeps a shallow site's level off 0 and 1.
    levels = ((methylated + 0.5) / (coverage + 1)).astype(np.float32)
    sites = Sites.of_cpgs(Contigs(tuple(part.chrom for part in parts), starts), offset)
    return sites, levels, coverage[:, 0].astype(np.float32)
