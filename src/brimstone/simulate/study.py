"""Simulates a whole study as reads: two groups of individuals, with planted DMRs."""

from pathlib import Path
from typing import Any

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.genome.reference import load_reference
from brimstone.library.chemistries import NOME
from brimstone.simulate.chance import stream
from brimstone.simulate.donor import draw_donor
from brimstone.simulate.folders import new_folder
from brimstone.simulate.fragments import FragmentSource
from brimstone.simulate.genome import simulate_genome, size_to_make_up
from brimstone.simulate.genomes import Genome
from brimstone.simulate.libraries import PLATFORMS
from brimstone.simulate.methylome import Methylome, background_levels, site_levels
from brimstone.simulate.population import BLOCKS_TRUTH, Population, SimulatedStudy
from brimstone.simulate.reads import prepare_library
from brimstone.simulate.settings import GroupSettings, MethylomeSettings, ReadSettings, take
from brimstone.simulate.sites import Sites, reference_sites

DEMO_LENGTH = 400_000


def simulate_study(
    output: StrPath,
    *,
    reference: StrPath | None = None,
    length: int | None = None,
    contigs: int | None = None,
    threads: int | None = None,
    **options: Any,
) -> SimulatedStudy:
    """Write each sample's FASTQ files, samples.csv and truth.bed in the folder `output`.

    Without a reference, genome.fa is made up, of `length` bases. The options are the fields of
    `MethylomeSettings`, `GroupSettings` and `ReadSettings`.
    """
    model, groups = take(MethylomeSettings, options), take(GroupSettings, options)
    settings, seed = ReadSettings.from_options(**options), model.seed
    if groups.context != "CG":
        raise OptionError("Reads get DMRs only at CpGs. Simulate counts for another --context.")
    length, contigs = size_to_make_up(length, contigs, DEMO_LENGTH, given=reference)
    with new_folder(output, [reference, *settings.input_files], [BLOCKS_TRUTH]) as folder:
        fasta = reference or simulate_genome(
            folder / "genome.fa", length, contigs=contigs, seed=seed
        )
        packed = load_reference(fasta)
        sites = reference_sites(packed)
        source = FragmentSource(packed, sites.offset, settings)
        sequenced = source.templates.contain(sites.offset, sites.offset + 1)
        # DMRs are planted only where this library can show them.
        levels = site_levels(sites, model)[sequenced]
        sites = Sites.of_cpgs(sites.contigs, sites.offset[sequenced])
        population = Population(sites, levels, groups, seed)
        fastqs = []
        for individual in population.individuals:
            rng = stream(seed, "donor", individual.donor)
            donor = draw_donor(packed, sites.offset, settings.substitutions, settings.indels, rng)
            methylome = Methylome(
                sites.offset,
                population.levels(individual),
                background_levels(model),
                settings.chemistry == NOME,
            )
            genome = Genome(packed, source, donor, methylome)
            library = prepare_library(genome, settings, seed, individual.name)
            fragments = library.fragments_for(individual.depth)
            fastqs.append(library.write(folder, fragments, Workers.local(threads)))
        firsts = [names[0] for names in fastqs]
        if settings.chemistry in PLATFORMS:
            population.write(folder, bam=firsts)
        else:
            seconds = [names[1] if len(names) == 2 else None for names in fastqs]
            population.write(folder, fastq_1=firsts, fastq_2=seconds)
    return population.study_in(Path(output), Path(reference or Path(output, "genome.fa")))
