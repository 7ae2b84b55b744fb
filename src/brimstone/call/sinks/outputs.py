"""The sinks of one sample."""

from pathlib import Path

from brimstone.call.input.sample import Sample
from brimstone.call.sinks.bsmooth import Evidence
from brimstone.call.sinks.counts import SiteCounts
from brimstone.call.sinks.coverage import Composition, Inserts
from brimstone.call.sinks.genotypes import Genotypes, reading_of
from brimstone.call.sinks.haplotypes import HaplotypeCounts, haplotypes_path
from brimstone.call.sinks.long_reads import LongReadTallies
from brimstone.call.sinks.mbias import MBias
from brimstone.call.sinks.sink import Sink
from brimstone.call.sinks.tallies import GenomeCheck, Levels, ReadTallies
from brimstone.library.chemistries import LONG_READS, NOME
from brimstone.library.profile import LibraryProfile


class Outputs:
    """Each attribute that is a sink gets every window, and they finish in this order."""

    def __init__(
        self, sample: Sample, profile: LibraryProfile, variants: Path, scratch: Path
    ) -> None:
        self.sample, self.profile = sample, profile
        self.genome_check = GenomeCheck(sample)
        self.tallies = ReadTallies()
        self.levels = Levels(sample)
        self.bias = MBias(sample)
        self.inserts = Inserts()
        self.composition = Composition(sample, profile.chemistry == NOME)
        self.counts = SiteCounts(sample, variants, scratch)
        self.evidence = Evidence(sample, scratch) if sample.settings.lists_evidence else None
        self.long_reads = LongReadTallies() if profile.chemistry == LONG_READS else None
        self.haplotypes = None
        if sample.settings.haplotypes:
            self.haplotypes = HaplotypeCounts(sample, haplotypes_path(variants), scratch)
        is_asked = sample.settings.vcf or sample.settings.genotypes
        self.genotypes = Genotypes(sample, reading_of(profile), scratch) if is_asked else None

    @property
    def sinks(self) -> list[Sink]:
        return [it for it in vars(self).values() if isinstance(it, Sink)]
