"""Times reading and writing count tables, and reading a large cohort, on simulated counts.

python -m benchmarks.tables FOLDER [--cpgs 28000000] [--only STEP ...]
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import BRIMSTONE, measure

BASES_PER_CPG = 100
COHORT_SAMPLES = 100
READ_COHORT = f"""
import sys
from pathlib import Path
from brimstone.core.workers import Workers
from brimstone.methylome.cohort import open_cohort

store, workers = Path(sys.argv[1]), Workers.local()
cohort = open_cohort({{str(n): [store] for n in range({COHORT_SAMPLES})}}, scratch=store.parent)
cohort = cohort.without(cohort.contigs[1:])
for _ in workers.map(lambda part: cohort.load(*part), cohort.partitions(100_000, workers)):
    pass
"""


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
    parser.add_argument("--only", nargs="*")
    arguments = parser.parse_args()
    coverage, store, report = prepare(arguments.folder, arguments.cpgs)
    convert, out = (*BRIMSTONE, "convert"), arguments.folder / "out"
    steps = {
        "load-cov": (*convert, coverage, "-o", out / "a.parquet"),
        "load-cx": (*convert, report, "--context", "CG", "-o", out / "b.parquet"),
        "write-cov": (*convert, store, "-o", out / "a.cov.gz"),
        "write-bedmethyl": (*convert, store, "-o", out / "a.bed.gz"),
        "write-bigwig": (*convert, store, "-o", out / "a.bw"),
        "cohort": (sys.executable, "-c", READ_COHORT, store),
    }
    print("step\tseconds\tCPU seconds\tpeak GB")
    for name in steps if arguments.only is None else arguments.only:
        cost = measure(*steps[name])
        print(f"{name}\t{cost.seconds:.1f}\t{cost.cpu_seconds:.1f}\t{cost.peak_gb:.2f}", flush=True)


if __name__ == "__main__":
    main()
