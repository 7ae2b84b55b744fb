"""Each stage's time, memory and disk, at one size and at ten times that size.

python -m benchmarks.scaling reads WORK
python -m benchmarks.scaling counts WORK --sites 2800000 28000000
python -m benchmarks.scaling counts WORK --sites 2400000 --samples 100
python -m benchmarks.scaling counts WORK --sites 30000000 --samples 4 --context CHH
"""

import argparse
import math
import sys
from pathlib import Path

import brimstone
from benchmarks.timing import BRIMSTONE, measure

BASES_PER_SITE = {"CG": 100, "CHH": 3}
SITES_PER_CONTIG = 2_400_000  # as on human chromosome 1
READ_LENGTH, DEPTH = 150, 15

_SORT = """
import sys, pathlib
from brimstone.reads.bam_sort import sort_alignments
source, output = map(pathlib.Path, sys.argv[1:])
sort_alignments([source], output, threads=2, memory=300 << 20)
"""
_EXPORT = """
import sys, pathlib
from brimstone.workflow.counting import export_store
export_store(pathlib.Path(sys.argv[1]), "CG", *map(pathlib.Path, sys.argv[2:]))
"""


def report(stage: str, size: str, command: list[object], *outputs: Path) -> None:
    cost = measure(*command)
    files = [file for path in outputs for file in (path, *path.rglob("*")) if file.is_file()]
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(
        f"{stage}\t{size}\t{cost.seconds:.1f} s\t{cost.cpu_seconds:.1f} CPU s\t"
        f"{cost.peak_gb:.2f} GB\t{megabytes:.1f} MB",
        flush=True,
    )


def from_reads(work: Path, lengths: list[int]) -> None:
    for length in lengths:
        home, size = work / f"genome-{length}", f"{DEPTH * length / READ_LENGTH:,.0f} reads"
        fasta, reads = home / "genome.fa", home / "reads"
        if not reads.exists():
            brimstone.simulate_genome(fasta, length, repeats=True)
            brimstone.simulate_reads(
                fasta, reads, depth=DEPTH, read_length=READ_LENGTH, true_levels="none"
            )
        unsorted, bam, store = home / "unsorted.bam", home / "sorted.bam", home / "counts.parquet"
        exports = [home / name for name in ("counts.cov.gz", "level.bw", "depth.bw")]
        fastqs = sorted(reads.glob("*.gz"))
        index = fasta.with_name("genome.fa.brimstone")
        report("index", f"{length:,} bases", [*BRIMSTONE, "index", fasta], index)
        report("align", size, [*BRIMSTONE, "align", fasta, *fastqs, "-o", unsorted], unsorted)
        report("sort", size, [sys.executable, "-c", _SORT, unsorted, bam], bam)
        report("call", size, [*BRIMSTONE, "call", fasta, bam, "-o", store, "--memory=300M"], store)
        report("export", size, [sys.executable, "-c", _EXPORT, store, *exports], *exports)


def from_counts(work: Path, sites: int, samples: int, context: str, methods: list[str]) -> None:
    home, size = work / f"{context}-{sites}-{samples}", f"{sites:,} {context} x {samples}"
    if not home.exists():
        length, contigs = sites * BASES_PER_SITE[context], math.ceil(sites / SITES_PER_CONTIG)
        genome = {"length": length, "contigs": contigs}
        if context != "CG":
            genome = {"reference": brimstone.simulate_genome(home.with_suffix(".fa"), **genome)}
        brimstone.simulate_counts(
            home,
            **genome,
            format="store",
            samples=(samples // 2, samples // 2),
            context=context,
            dmrs=sites // 2000,
        )
    for method in methods:
        table = home / f"{method}.tsv"
        options = ["-o", table, "--method", method, "--context", context]
        report(f"dmr {method}", size, [*BRIMSTONE, "dmr", home / "samples.csv", *options], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", choices=("reads", "counts"))
    parser.add_argument("work", type=Path, help="a folder; its simulated inputs are used again")
    parser.add_argument("--lengths", type=int, nargs="+", default=[3_000_000, 30_000_000])
    parser.add_argument("--sites", type=int, nargs="+", default=[2_800_000, 28_000_000])
    parser.add_argument("--samples", type=int, default=12)
    parser.add_argument("--context", choices=BASES_PER_SITE, default="CG")
    parser.add_argument("--methods", nargs="*", default=["brimstone", "bsmooth"])
    args = parser.parse_args()
    if args.start == "reads":
        from_reads(args.work, args.lengths)
    for sites in args.sites if args.start == "counts" else ():
        from_counts(args.work, sites, args.samples, args.context, args.methods)


if __name__ == "__main__":
    main()
