"""Time and memory of the papers' methods on cohorts of human size, read from stores.

    python -m benchmarks.paper_methods_scale FOLDER --samples 12 --chromosomes 12

Every chromosome is a copy of one with as many CpGs as human chromosome 1, the hardest case for
memory. Beyond twelve samples, the stores are used again under new names.
"""

import argparse
from pathlib import Path

from benchmarks.timing import BRIMSTONE, measure
from brimstone.methylome.writers import write_sites
from brimstone.simulate.counts import plan_experiment

CHROMOSOMES, GROUP_SIZE = 12, 6
LENGTH = 236_000_000


def write_stores(folder: Path) -> None:
    sizes = (GROUP_SIZE, GROUP_SIZE)
    experiment = plan_experiment(length=LENGTH, contigs=1, samples=sizes, dmrs=2000)
    print(f"{len(experiment.relative_depth):,} CpGs on each chromosome")
    for number, individual in enumerate(experiment.population.individuals):
        (block,) = experiment.blocks(individual)
        copies = (block._replace(chrom=f"chr{n + 1}") for n in range(CHROMOSOMES))
        write_sites(copies, folder / f"{number}.parquet", contexts=["CG"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=2 * GROUP_SIZE)
    parser.add_argument("--chromosomes", type=int, default=CHROMOSOMES)
    parser.add_argument("--method", nargs="*", default=["bsmooth"])
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (folder / f"{2 * GROUP_SIZE - 1}.parquet").exists():
        write_stores(folder)
    rows = [
        f"{group}{n},{group},{first + n % GROUP_SIZE}.parquet\n"
        for group, first in (("control", 0), ("case", GROUP_SIZE))
        for n in range(arguments.samples // 2)
    ]
    (sheet := folder / "samples.csv").write_text("sample,group,counts\n" + "".join(rows))
    unused = [f"--exclude=chr{n + 1}" for n in range(arguments.chromosomes, CHROMOSOMES)]
    for method in arguments.method:
        command = ("dmr", sheet, "-o", folder / f"{method}.tsv", "--method", method, *unused)
        print(method, measure(*BRIMSTONE, *command))


if __name__ == "__main__":
    main()
