"""People of one population, who share common variants, as reads or straight as fingerprints."""

from pathlib import Path

import numpy as np

from brimstone.core.workers import Workers
from brimstone.genome.bases import N
from brimstone.genome.reference import Reference
from brimstone.genotypes.fingerprint import (
    FIRST_BASE,
    LAST_BASE,
    PLACE_SHIFT,
    STRAND_SHIFT,
    Fingerprint,
)
from brimstone.genotypes.likelihoods import CONVERTED
from brimstone.simulate.donor import BOTH_COPIES, LONGEST_INDEL, Donor
from brimstone.simulate.fragments import FragmentSource
from brimstone.simulate.methylome import Methylome, background_levels, site_levels
from brimstone.simulate.reads import Genome, prepare_library
from brimstone.simulate.settings import MethylomeSettings, ReadSettings
from brimstone.simulate.sites import reference_sites

SITE_SPACING = 290  # With frequencies of 2% and up, a person then has about a variant in each kb.
ERROR_RATE = 0.003


class Population:
    """A haplotype is a mask over the population's variable sites."""

    def __init__(self, reference: Reference, seed: int):
        self.reference, self.rng = reference, np.random.default_rng(seed)
        size = reference.bases.size
        offsets = np.unique(self.rng.integers(0, size // 2, size // SITE_SPACING)) * 2
        self.offsets = offsets[reference.bases[offsets] != N]
        change = self.rng.choice(np.array([2, 2, 2, 2, 1, 3], np.uint8), self.offsets.size)
        self.alts = reference.bases[self.offsets] ^ change
        self.frequencies = np.exp(self.rng.uniform(np.log(0.02), 0, self.offsets.size))

    def person(self):
        return self.rng.random((2, self.offsets.size)) < self.frequencies

    def tumour(self, person, lost=0.4, purity=0.8):
        """The share of each variant, where a share of ten stretches has lost the second copy."""
        stretch = self.offsets * 10 // self.reference.bases.size
        first = np.where(self.rng.random(10) < lost, (1 + purity) / 2, 0.5)[stretch]
        return first * person[0] + (1 - first) * person[1]

    def fingerprint(self, shares, depth, covered=1.0):
        """Reads of one base each, at the variable sites and at as many that show only errors."""
        rng, bases = self.rng, self.reference.bases
        others = rng.integers(0, bases.size // 2, self.offsets.size) * 2 + 1
        offsets = np.append(self.offsets, others)
        shares, alts = np.append(shares, 0 * others), np.append(self.alts, bases[others])
        is_read = (offsets * 0x9E3779B1 >> 8) % 1000 < 1000 * covered
        reads = rng.poisson(depth * is_read * (bases[offsets] != N))
        site = np.repeat(np.arange(offsets.size), reads)
        ref, strand = bases[offsets[site]], rng.integers(0, 2, site.size)
        base = np.where(rng.random(site.size) < shares[site], alts[site], ref)
        base ^= rng.integers(1, 4, site.size, np.uint8) * (rng.random(site.size) < ERROR_RATE)
        place = offsets[site] << PLACE_SHIFT | strand << STRAND_SHIFT
        differs = CONVERTED.shown[strand, base] != CONVERTED.shown[strand, ref]
        events = np.concatenate([place | FIRST_BASE, place | LAST_BASE, (place | base)[differs]])
        return Fingerprint(*np.unique(events, return_counts=True), 0, CONVERTED, ["all"])

    def sequence(self, folder: Path, name: str, copies, **options):
        """Write a sample's FASTQ files from `copies`: each a haplotype, its depth, and its CpGs'
        levels or None."""
        settings, model = ReadSettings(**options), MethylomeSettings()
        sites = reference_sites(self.reference)
        source, fastqs = FragmentSource(self.reference, sites.offset, settings), []
        for number, (haplotype, depth, levels) in enumerate(copies):
            ones = np.ones(haplotype.sum(), np.uint8)
            letters = np.repeat(self.alts[haplotype, None], LONGEST_INDEL, axis=1)
            donor = Donor(self.offsets[haplotype], ones, ones, letters, ones * BOTH_COPIES)
            own = site_levels(sites, model) if levels is None else np.float32(levels)[:, None]
            methylome = Methylome(sites.offset, own, background_levels(model))
            genome = Genome(self.reference, source, donor, methylome)
            seed = int(self.rng.integers(1 << 30))
            library = prepare_library(genome, settings, seed, f"{name}-{number}")
            parts = library.write(folder, library.fragments_for(depth), Workers(1))
            fastqs = [folder / f"{name}_{mate + 1}.fq.gz" for mate in range(len(parts))]
            for whole, part in zip(fastqs, parts, strict=True):
                with whole.open("ab" if number else "wb") as file:
                    file.write((folder / part).read_bytes())
                (folder / part).unlink()
        return fastqs
