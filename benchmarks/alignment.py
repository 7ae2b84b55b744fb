"""Our aligner beside minibwa: indexing, speed, accuracy, honesty of MAPQ, and bias.

python -m benchmarks.alignment FOLDER [--length BASES | --reference FASTA] [--alone] [--checks]

The genome, the reads and the indexes stay in FOLDER, and a second run reuses them.
"""

import argparse
from pathlib import Path

import polars as pl

from benchmarks.timing import BRIMSTONE, Cost, measure, peer
from brimstone.evaluate.placements import evaluate_placements
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads

THREADS = 2
READS = {
    "150 paired": {"read_length": 150, "insert": 320},
    "87 noisy": {"read_length": 87, "single": True, "qualities": "poor"},
    "50 single": {"read_length": 50, "single": True},
}


def reads_of(genome: Path, name: str, fragments: int, **options: object) -> list[Path]:
    folder = genome.with_name(name.replace(" ", "-"))
    if not folder.exists():
        simulate_reads(genome, folder, fragments=fragments, true_levels="none", seed=5, **options)
    return sorted(folder.glob("*.fq.gz"))


def index(genome: Path, tool: str) -> None:
    if tool == "brimstone":
        made, command = f"{genome}.brimstone", (*BRIMSTONE, "index")
    else:
        made, command = f"{genome}.meth.mbw", (peer(tool), "index", "--meth")
    if not Path(made).exists():
        print(f"{tool} index: {measure(*command, '-t', THREADS, genome)}", flush=True)


def align(genome: Path, fastqs: list[Path], tool: str, threads: int = THREADS) -> tuple[Cost, Path]:
    if tool == "brimstone":
        bam = fastqs[0].with_name("brimstone.bam")
        return measure(*BRIMSTONE, "align", "-t", threads, genome, *fastqs, "-o", bam), bam
    sam = fastqs[0].with_name("minibwa.sam")
    return measure(peer(tool), "map", "--meth", "-t", threads, genome, *fastqs, stdout=sam), sam


def compare(genome: Path, tools: list[str], fragments: int) -> None:
    rows, tallies = [], []
    for name, options in READS.items():
        fastqs = reads_of(genome, name, fragments, **options)
        if not rows:
            align(genome, fastqs, "brimstone")  # Compiles, and brings the index into memory.
        for tool in tools:
            cost, alignments = align(genome, fastqs, tool)
            result = evaluate_placements(alignments, fastqs)
            scores = {key: result.summary[key] for key in ("placed_1e-3", "right", "wrong_at_q20")}
            rows.append({"reads": name, "tool": tool, **cost._asdict(), **scores})
            tallies.append(result.tables["mapq"].with_columns(tool=pl.lit(tool)))
    print(pl.DataFrame(rows))
    band = (pl.col("mapq") // 10 * 10).alias("mapq_from")
    claimed = (pl.col("reads") * pl.col("claimed_error")).sum().alias("claimed_wrong")
    banded = pl.concat(tallies).sort("tool", "mapq").group_by("tool", band, maintain_order=True)
    print(banded.agg(pl.sum("reads", "wrong"), claimed))


def check_bias(genome: Path, fragments: int) -> None:
    """The same fragments with every CpG methylated, and with none."""
    for level in 0, 1:
        fastqs = reads_of(
            genome, f"level {level}", fragments, **READS["50 single"], cpg_level=level
        )
        summary = evaluate_placements(align(genome, fastqs, "brimstone")[1], fastqs).summary
        print(f"CpG level {level}: {summary}")


def check_threads(genome: Path, fragments: int) -> None:
    """Start-up is serial, so a longer job gains more."""
    for name, pairs in ("150 paired", fragments), ("150 paired long", 10 * fragments):
        fastqs = reads_of(genome, name, pairs, **READS["150 paired"])
        for threads in 1, THREADS:
            cost = align(genome, fastqs, "brimstone", threads)[0]
            print(f"{pairs:,} pairs, {threads} threads: {cost}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--length", type=int, default=50_000_000, help="of a repeat-rich genome")
    parser.add_argument("--reference", type=Path, help="a plain FASTA, in place of that genome")
    parser.add_argument("--fragments", type=int, default=500_000, help="in each set of reads")
    parser.add_argument("--alone", action="store_true", help="leave minibwa out")
    parser.add_argument("--checks", action="store_true", help="measure bias and threads instead")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    genome = options.folder / "genome.fa"
    if not genome.exists() and options.reference:
        genome.symlink_to(options.reference.resolve())
    elif not genome.exists():
        simulate_genome(genome, options.length, contigs=24, repeats=True)
    tools = ["brimstone"] if options.alone or options.checks else ["brimstone", "minibwa"]
    for tool in tools:
        index(genome, tool)
    if options.checks:
        check_bias(genome, options.fragments)
        check_threads(genome, options.fragments)
    else:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=120, float_precision=4):
            compare(genome, tools, options.fragments)


if __name__ == "__main__":
    main()
