"""Compares the four aligners on long pairs, noisy reads and short reads.

Usage: python -m benchmarks.four_aligners FOLDER [--reference FASTA]
"""

import argparse
from pathlib import Path
from typing import Any

from benchmarks.timing import BRIMSTONE, measure
from brimstone.evaluate.placements import evaluate_placements
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads

GENOME_BASES = 10_000_000
READ_SETS: dict[str, dict[str, Any]] = {
    "Long pairs": {"read_length": 150, "insert": 320},
    "Noisy reads": {"read_length": 87, "single": True, "qualities": "poor"},
    "Short reads": {"read_length": 50, "single": True},
}
# The quicker aligners get more reads, so that start-up is not most of their time.
READS = {"brimstone": 400_000, "bowtie2": 16_000, "last": 16_000, "merman": 400_000}


def simulate(reference: Path, folder: Path, reads: int, options: dict[str, Any]) -> list[Path]:
    if not folder.exists():
        fragments = reads if options.get("single") else reads // 2
        simulate_reads(reference, folder, fragments=fragments, true_levels="none", **options)
    return sorted(folder.glob("reads_*.fq.gz"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the genome, indexes and reads")
    parser.add_argument("--reference", type=Path, help="in place of a made-up genome")
    parser.add_argument("--aligners", nargs="+", choices=READS, default=list(READS))
    arguments = parser.parse_args()
    folder, bam = arguments.folder, arguments.folder / "aligned.bam"
    reference = arguments.reference or folder / "genome.fa"
    if not arguments.reference and not reference.exists():
        simulate_genome(reference, GENOME_BASES, repeats=True)

    for aligner in arguments.aligners:
        # Builds the index and compiles the kernels, so that neither is timed.
        few = simulate(reference, folder / "warm-up", 100, {})
        measure(*BRIMSTONE, "align", reference, *few, "-o", bam, "--aligner", aligner)
    print(
        "| Reads | Aligner | Reads a CPU second | Right | Placed at 1 in 1,000 | Wrong at MAPQ 20 |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for number, (name, options) in enumerate(READ_SETS.items()):
        for aligner in arguments.aligners:
            reads = READS[aligner]
            fastqs = simulate(reference, folder / f"set{number}-{reads}", reads, options)
            cost = measure(*BRIMSTONE, "align", reference, *fastqs, "-o", bam, "--aligner", aligner)
            score = evaluate_placements(bam, reads).summary
            print(
                f"| {name} | {aligner} | {round(reads / cost.cpu_seconds, -2):,.0f} "
                f"| {score['right']:.1%} | {score['placed_1e-3']:.1%} "
                f"| {score['wrong_at_q20']:.2%} |"
            )


if __name__ == "__main__":
    main()
