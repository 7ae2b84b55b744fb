"""Merman on simulated SOLiD reads: placement, speed, and whether either state is favoured.

python -m benchmarks.colour genome.fa WORK
"""

import argparse
from pathlib import Path

import polars as pl

import brimstone
from benchmarks.timing import BRIMSTONE, measure

COLOURS = 50
QUALITY = 17  # 2% of colours are wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--reads", type=int, default=400_000)
    args = parser.parse_args()
    print("true level\tcalled\tplaced\twrong\treads a CPU second")
    for level in (0, 0.5, 1):
        folder = args.work / f"level-{level}"
        if not folder.exists():
            simulate(args.fasta, folder, level, args.reads)
        csfasta, bam = next(folder.glob("*.csfasta")), folder / "reads.bam"
        if level == 0:
            warm_up(args.fasta, args.work)
        cost = measure(*BRIMSTONE, "align", args.fasta, csfasta, "-o", bam)
        by_mapq = brimstone.evaluate_placements(bam, args.reads).tables["mapq"]
        unique = by_mapq.filter(pl.col("mapq") > 0)
        placed, wrong = unique["reads"].sum(), unique["wrong"].sum()
        store = brimstone.call_methylation(args.fasta, bam, output=folder / "counts.parquet")
        print(
            f"{level}\t{called_level(store):.4f}\t{placed / args.reads:.1%}\t{wrong / placed:.2%}\t"
            f"{args.reads / cost.cpu_seconds:,.0f}"
        )


def simulate(fasta: Path, folder: Path, level: float, reads: int) -> None:
    """Conversion is complete, so that any error in the level is the aligner's or the decoder's."""
    brimstone.simulate_reads(
        fasta,
        folder,
        fragments=reads,
        colour=True,
        read_length=COLOURS,
        qualities=QUALITY,
        cpg_level=level,
        conversion=1,
        true_levels="none",
    )


def warm_up(fasta: Path, work: Path) -> None:
    """Build the index and compile the kernels, outside the timing."""
    (work / "one.fastq").write_text(f"@one\nT{'0123' * 10}\n+\n{'5' * 40}\n")
    measure(*BRIMSTONE, "align", fasta, work / "one.fastq", "-o", work / "one.bam")


def called_level(store: Path) -> float:
    cpgs = pl.read_parquet(store).filter(context="CG")
    return cpgs["methylated"].sum() / (cpgs["methylated"].sum() + cpgs["unmethylated"].sum())


if __name__ == "__main__":
    main()
