"""Times reading and writing count tables, on simulated counts.

python -m benchmarks.tables FOLDER [--cpgs 28000000]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import BRIMSTONE, measure

BASES_PER_CPG = 100


def prepare(folder: Path, cpgs: int) -> tuple[Path, Path, Path]:
    """A gzipped coverage file, its store, and a CX report with about as many rows."""
    store, report = folder / "sample.parquet", folder / "sample.CX_report.txt.gz"
    if not report.exists():
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as process:
            process.submit(simulate, folder, cpgs).result()
        measure(*BRIMSTONE, "convert", first_sample(folder / "human"), "-o", store)
        small, fasta = first_sample(folder / "small"), folder / "genome.fa"
        measure(*BRIMSTONE, "convert", small, "--reference", fasta, "-o", report)
    return first_sample(folder / "human"), store, report


def simulate(folder: Path, cpgs: int) -> None:
    from brimstone.simulate.counts import simulate_counts
    from brimstone.simulate.genome import simulate_genome

    simulate_counts(folder / "human", length=cpgs * BASES_PER_CPG, contigs=24, samples=(1, 1))
    simulate_genome(folder / "genome.fa", int(2.5 * cpgs))
    simulate_counts(folder / "small", reference=folder / "genome.fa", samples=(1, 1))


def first_sample(study: Path) -> Path:
    return min(study.glob("*.cov.gz"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cpgs", type=int, default=28_000_000)
    arguments = parser.parse_args()
    coverage, store, report = prepare(arguments.folder, arguments.cpgs)
    out = arguments.folder / "out"
    steps = {
        "coverage to store": (coverage, "-o", out / "a.parquet"),
        "CX report to store": (report, "--context", "CG", "-o", out / "b.parquet"),
        "store to coverage": (store, "-o", out / "a.cov.gz"),
    }
    print("step\tseconds\tCPU seconds\tpeak GB")
    for name, step in steps.items():
        cost = measure(*BRIMSTONE, "convert", *step)
        print(f"{name}\t{cost.seconds:.1f}\t{cost.cpu_seconds:.1f}\t{cost.peak_gb:.2f}")


if __name__ == "__main__":
    main()
