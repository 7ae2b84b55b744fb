"""How many regions with allele-specific methylation `alleles` finds, and how many it makes up.

python -m benchmarks.alleles --length 3000000 --depth 30
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import brimstone
from benchmarks.people import Population
from brimstone.genome.reference import load_reference
from brimstone.simulate.methylome import site_levels
from brimstone.simulate.settings import MethylomeSettings
from brimstone.simulate.sites import reference_sites

STEP, LEAST_CPGS, RICH = 25_000, 8, 15


def planted_sample(folder: Path, length: int, depth: float, difference: float, seed: int):
    """A FASTA of one contig, a BAM, and each planted region's start, end and CpGs."""
    fasta = brimstone.simulate_genome(folder / "genome.fa", length, contigs=1, seed=seed)
    reference = load_reference(fasta)
    population, sites = Population(reference, seed), reference_sites(reference)
    position, rng = sites.offset - reference.starts[0], population.rng
    levels = np.repeat(site_levels(sites, MethylomeSettings(seed=seed))[:, :1].T, 2, axis=0)
    truth = []
    for start in range(STEP // 2, length - STEP // 2, STEP) if difference else ():
        end = start + rng.integers(500, 2000)
        if (inside := (position >= start) & (position < end)).sum() >= LEAST_CPGS:
            low = rng.uniform(0.05, 0.95 - difference)
            levels[:, inside] = rng.permutation([low, low + difference])[:, None]
            truth.append((start, end, inside.sum()))
    copies = zip(population.person(), [depth / 2] * 2, levels, strict=True)
    fastqs = population.sequence(folder, "reads", copies, read_length=150)
    return fasta, brimstone.align_reads(fasta, *fastqs, output=folder / "a.bam"), np.array(truth)


def score(regions: pl.DataFrame, truth) -> dict[str, int]:
    calls, truth = regions.filter(pl.col("qvalue") <= 0.05), truth.reshape(-1, 3)
    start, end = (calls[it].to_numpy()[:, None] for it in ("start", "end"))
    meets, by_alleles = (start < truth[:, 1]) & (end > truth[:, 0]), calls["evidence"] == "alleles"
    return {
        "planted": len(truth),
        "found": int(meets.any(axis=0).sum()),
        "found by variants": int(meets[by_alleles.to_numpy()].any(axis=0).sum()),
        f"planted with {RICH} CpGs or more": int(np.sum(truth[:, 2] >= RICH)),
        "found of those": int(meets.any(axis=0)[truth[:, 2] >= RICH].sum()),
        "calls": calls.height,
        "false": int((~meets.any(axis=1)).sum()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=3_000_000)
    parser.add_argument("--depth", type=float, default=30)
    parser.add_argument("--difference", type=float, default=0.5)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        fasta, bam, truth = planted_sample(Path(folder), **vars(parser.parse_args()))
        print(score(brimstone.find_allelic_regions(fasta, bam), truth))


if __name__ == "__main__":
    main()
