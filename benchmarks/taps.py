"""TAPS and 5-base reads: mapping beside minibwa's ordinary mode, and the bias of levels.

python -m benchmarks.taps FOLDER mapping [--length BASES | --reference FASTA] [--fragments N]
python -m benchmarks.taps FOLDER levels

The genome, the reads and the indexes stay in FOLDER.
"""

import argparse
from pathlib import Path

from benchmarks.alignment import READS, reads_of
from benchmarks.timing import BRIMSTONE, measure, peer
from brimstone import align_reads, call_methylation, simulate_genome, simulate_reads
from brimstone.evaluate.levels import evaluate_levels
from brimstone.evaluate.placements import evaluate_placements

# Conversion is complete, so that any bias is the caller's.
FAULTS = {"end_repair": 12, "duplicates": 0.1, "conversion": 1, "false_conversion": 0}
LIBRARIES = {
    "TAPS, 20x": {"chemistry": "taps", "depth": 20},
    "TAPS, 5x": {"chemistry": "taps", "depth": 5},
    "TAPS, reversed": {"chemistry": "taps", "depth": 20, "strands": "copies"},
    "TAPS, non-directional": {"chemistry": "taps", "depth": 20, "strands": "all"},
    "5-base, 20x": {"chemistry": "5-base", "depth": 20},
}


def mapping(genome: Path, fragments: int, threads: int) -> None:
    if not Path(f"{genome}.mbw").exists():
        measure(peer("minibwa"), "index", "-t", threads, genome)
    measure(*BRIMSTONE, "index", "-t", threads, genome)
    print("reads\ttool\tseconds\tcpu_seconds\tplaced_1e-3\tright\twrong_at_q20")
    for name, options in READS.items():
        for chemistry, tool in (
            ("taps", "brimstone"),
            ("taps", "minibwa"),
            ("bisulfite", "brimstone"),
        ):
            fastqs = reads_of(
                genome, f"{name} {chemistry}", fragments, chemistry=chemistry, **options
            )
            if tool == "brimstone":
                output = fastqs[0].with_name("brimstone.bam")
                cost = measure(*BRIMSTONE, "align", "-t", threads, genome, *fastqs, "-o", output)
            else:
                output = fastqs[0].with_name("minibwa.sam")
                cost = measure(peer(tool), "map", "-t", threads, genome, *fastqs, stdout=output)
            scores = evaluate_placements(output, fastqs).summary
            shares = (f"{scores[it]:.5f}" for it in ("placed_1e-3", "right", "wrong_at_q20"))
            times = (f"{it:.1f}" for it in cost[:2])
            print(f"{name}, {chemistry}", tool, *times, *shares, sep="\t", flush=True)


def levels(folder: Path) -> None:
    genome = simulate_genome(folder / "small.fa", 1_500_000)
    print("library\tbias\trmse\twrong_at_variants")
    for name, options in LIBRARIES.items():
        made = simulate_reads(genome, folder / "levels", read_length=150, **FAULTS, **options)
        bam = align_reads(genome, *made.fastqs, output=folder / "levels.bam")
        counts = call_methylation(genome, bam, output=folder / "levels.parquet")
        scores = evaluate_levels(counts, made.levels, reference=genome).summary
        figures = (f"{scores[f'CG_{it}']:.4f}" for it in ("bias", "rmse", "wrong_at_variants"))
        print(name, *figures, sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=["mapping", "levels"])
    parser.add_argument("--length", type=int, default=50_000_000, help="of a repeat-rich genome")
    parser.add_argument("--reference", type=Path, help="a plain FASTA, in place of that genome")
    parser.add_argument("--fragments", type=int, default=500_000, help="in each set of reads")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.part == "levels":
        return levels(options.folder)
    genome = options.folder / "genome.fa"
    if not genome.exists() and options.reference:
        genome.symlink_to(options.reference.resolve())
    elif not genome.exists():
        simulate_genome(genome, options.length, contigs=24, repeats=True)
    return mapping(genome, options.fragments, options.threads)


if __name__ == "__main__":
    main()
