"""Each stage's time, memory and disk, at one size and at ten times that size.

python -m benchmarks.scaling reads WORK
python -m benchmarks.scaling counts WORK --sites 2800000 28000000
python -m benchmarks.scaling counts WORK --sites 28000000 --samples 100
python -m benchmarks.scaling counts WORK --sites 31000000 --samples 6 --context CHH
python -m benchmarks.scaling counts WORK --sites 10000000 --samples 6 --contigs 100000
"""

import argparse
import math
import shutil
import sys
from itertools import product
from pathlib import Path

import brimstone
from benchmarks.timing import BRIMSTONE, measure

BASES_PER_SITE = {"CG": 100, "CHH": 3}
SITES_PER_CONTIG = 2_400_000  # as on human chromosome 1
SIMULATED_SAMPLES = 12
READ_LENGTH, DEPTH = 150, 15
MEGABYTES = 750  # so little that the larger sort spills to disk

_EXPORT = """
import sys, pathlib
from brimstone.workflow.steps.counting import export_store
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
        home, size = work / f"genome-{length}", f"{length:,} bases at {DEPTH}x"
        fasta, reads = home / "genome.fa", home / "reads"
        if not reads.exists():
            brimstone.simulate_genome(fasta, length, repeats=True)
            brimstone.simulate_reads(
                fasta, reads, depth=DEPTH, read_length=READ_LENGTH, true_levels="none"
            )
        unsorted, bam, store = (
            home / "unsorted.bam",
            home / "results/alignments/s.bam",
            home / "counts.parquet",
        )
        exports = [home / name for name in ("counts.cov.gz", "level.bw", "depth.bw")]
        fastqs = sorted(reads.glob("*.gz"))
        index = fasta.with_name("genome.fa.brimstone")
        report("index", f"{length:,} bases", [*BRIMSTONE, "index", fasta], index)
        report("align", size, [*BRIMSTONE, "align", fasta, *fastqs, "-o", unsorted], unsorted)
        (sheet := home / "samples.csv").write_text(
            "sample,fastq_1,fastq_2\ns,{},{}\n".format(*fastqs)
        )
        shutil.rmtree(results := home / "results", ignore_errors=True)
        run = [*BRIMSTONE, "run", sheet, "--reference", fasta, "-o", results]
        report("run", size, [*run, f"--memory={MEGABYTES}M"], bam)
        call = [*BRIMSTONE, "call", fasta, bam, "-o", store, f"--memory={MEGABYTES}M"]
        report("call", size, call, store)
        report("export", size, [sys.executable, "-c", _EXPORT, store, *exports], *exports)


def simulated_counts(work: Path, sites: int, samples: int, context: str, contigs: int) -> Path:
    """The sheet of a study of two equal groups. Beyond SIMULATED_SAMPLES, its stores repeat."""
    simulated = min(samples, SIMULATED_SAMPLES)
    home = work / f"{context}-{sites}-{simulated}-on-{contigs}"
    if not home.exists():
        genome = {"length": sites * BASES_PER_SITE[context], "contigs": contigs}
        if context != "CG":
            genome = {"reference": brimstone.simulate_genome(home.with_suffix(".fa"), **genome)}
        brimstone.simulate_counts(
            home,
            **genome,
            format="store",
            samples=(simulated // 2, simulated // 2),
            context=context,
            dmrs=sites // 2000,
        )
    rows = ["sample,group,counts\n"]
    for group, number in product(("control", "case"), range(samples // 2)):
        store = home / f"{group}{number + 1}.parquet"
        if not store.exists():  # A hard link is opened and read as a file of its own.
            store.hardlink_to(home / f"{group}{number % (simulated // 2) + 1}.parquet")
        rows.append(f"{store.stem},{group},{store.name}\n")
    (sheet := home / f"{samples}-samples.csv").write_text("".join(rows))
    return sheet


def from_counts(sheet: Path, size: str, context: str, methods: list[str]) -> None:
    for method in methods:
        table = sheet.with_name(f"{method}.tsv")
        if method == "smooth":
            command = ["smooth", sheet.with_name("control1.parquet")]
        else:
            command = ["dmr", sheet, "--method", method]
        options = ["-o", table, "--context", context, "--threads", 2]
        report(method, size, [*BRIMSTONE, *command, *options], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", choices=("reads", "counts"))
    parser.add_argument("work", type=Path, help="a folder; its simulated inputs are used again")
    parser.add_argument("--lengths", type=int, nargs="+", default=[3_000_000, 30_000_000])
    parser.add_argument("--sites", type=int, nargs="+", default=[2_800_000, 28_000_000])
    parser.add_argument("--samples", type=int, default=12)
    parser.add_argument("--contigs", type=int, help="by default, one for 2.4 million sites")
    parser.add_argument("--context", choices=BASES_PER_SITE, default="CG")
    parser.add_argument("--methods", nargs="*", default=["brimstone", "bsmooth"], help="or smooth")
    args = parser.parse_args()
    if args.start == "reads":
        from_reads(args.work, args.lengths)
    for sites in args.sites if args.start == "counts" else ():
        contigs = args.contigs or math.ceil(sites / SITES_PER_CONTIG)
        sheet = simulated_counts(args.work, sites, args.samples, args.context, contigs)
        size = f"{sites:,} {args.context} x {args.samples}, {contigs:,} contigs"
        from_counts(sheet, size, args.context, args.methods)


if __name__ == "__main__":
    main()
