"""Times the simulator, as whole commands: a repeat-rich genome, and reads from it."""

from benchmarks.timing import BRIMSTONE, measure
from brimstone.core.files import scratch_folder

GENOME_BASES, FRAGMENTS = 100_000_000, 500_000


def main():
    with scratch_folder() as folder:
        fasta = folder / "genome.fa"
        genome = ("genome", "--length", GENOME_BASES, "--repeats", "-o", fasta)
        cost = measure(*BRIMSTONE, "simulate", *genome)
        print(f"genome: {GENOME_BASES / cost.seconds / 1e6:.0f} Mb a second, {cost.peak_gb:.2f} GB")
        reads = (*BRIMSTONE, "simulate", "reads", fasta, "-o", folder, "--true-levels", "none")
        measure(*reads, "--fragments", 1)  # compiles, and packs the reference
        for threads in (1, 2):
            cost = measure(*reads, "--fragments", FRAGMENTS, "--read-length", 150, "-t", threads)
            rate = 2 * FRAGMENTS / cost.seconds
            print(f"2 x 150 bases, -t {threads}: {rate:,.0f} reads a second, {cost.peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
