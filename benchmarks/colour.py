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
# With no variants and full conversion, any error in a level is the aligner's or the decoder's.
_EXACT = {"substitutions": 0, "indels": 0, "conversion": 1}
SETS = {"ordinary": {}} | {f"level {it}": {**_EXACT, "cpg_level": it} for it in (0, 0.5, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--reads", type=int, default=400_000)
    args = parser.parse_args()
    print("reads\tcalled level\tplaced\twrong\treads a CPU second")
    for name, options in SETS.items():
        folder = args.work / name
        if not folder.exists():
            simulate(args.fasta, folder, args.reads, options)
        csfasta, bam = next(folder.glob("*.csfasta")), folder / "reads.bam"
        align = (*BRIMSTONE, "align", args.fasta, csfasta, "-o", bam)
        if name == "ordinary":
            measure(*align)  # compiles the kernels, and builds the index or reads it from disk
        cost = measure(*align)
        by_mapq = brimstone.evaluate_placements(bam, args.reads).tables["mapq"]
        unique = by_mapq.filter(pl.col("mapq") > 0)
        placed, wrong = unique["reads"].sum(), unique["wrong"].sum()
        store = brimstone.call_methylation(args.fasta, bam, output=folder / "counts.parquet")
        print(
            f"{name}\t{called_level(store):.4f}\t{placed / args.reads:.1%}\t{wrong / placed:.2%}\t"
            f"{args.reads / cost.cpu_seconds:,.0f}"
        )


def simulate(fasta: Path, folder: Path, reads: int, options: dict) -> None:
    brimstone.simulate_reads(
        fasta,
        folder,
        fragments=reads,
        colour=True,
        read_length=COLOURS,
        qualities=QUALITY,
        true_levels="none",
        **options,
    )


def called_level(store: Path) -> float:
    cpgs = pl.read_parquet(store).filter(context="CG")
    return cpgs["methylated"].sum() / (cpgs["methylated"].sum() + cpgs["unmethylated"].sum())


if __name__ == "__main__":
    main()
