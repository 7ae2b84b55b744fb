"""How well `brimstone call` deals with end repair of any length.

    python -m benchmarks.end_repair FOLDER [--seeds 5]

Fragments of 165 bases, as in cell-free DNA, are filled in at their 3' end for up to so many bases.
Each row gives the mean and the worst error of the level, and the share of calls that is kept.
"""

from itertools import product
from pathlib import Path

import click
import numpy as np

from brimstone.align.pipeline import align_reads
from brimstone.call.pipeline import call_sample
from brimstone.call.settings import CallSettings
from brimstone.genome.reference import load_reference
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads

LEVEL, FRAGMENTS = 0.8, 20_000
LIBRARY = {"cpg_level": LEVEL, "insert": 165, "fragments": FRAGMENTS, "conversion": 1}
GENOMES = {"20x": 200_000, "2x": 2_000_000}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--seeds", default=5)
def main(folder: Path, seeds: int) -> None:
    print("depth\tend_repair\tuncorrected\terror\tworst\tkept")
    for (depth, length), filled_in in product(GENOMES.items(), (0, 30, 90)):
        if not (fasta := folder / f"{depth}.fa").exists():
            simulate_genome(fasta, length)
        rows = []
        for seed in range(1, seeds + 1):
            made = simulate_reads(
                fasta, folder / "reads", end_repair=filled_in, seed=seed, **LIBRARY
            )
            bam = align_reads(fasta, *made.fastqs, output=folder / "reads.bam", threads=1)
            raw, called = (
                call_sample(load_reference(fasta), [bam], folder / "counts.cov", settings, 1)
                for settings in (CallSettings(auto_mask=False), CallSettings())
            )
            errors = [it.global_levels["CG"] - LEVEL for it in (raw, called)]
            rows.append([*errors, 1 - called.masked_share])
        uncorrected, error, kept = np.mean(rows, axis=0)
        worst = max((row[1] for row in rows), key=abs)
        figures = (f"{it:+.4f}" for it in (uncorrected, error, worst))
        print(depth, filled_in, *figures, f"{kept:.2f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
