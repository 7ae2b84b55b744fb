"""Speed, memory and accuracy of `brimstone call` beside MethylDackel.

    python -m benchmarks.calling FOLDER [--reads 6000000] [--threads 2] [--earlier PROGRAM]

The simulated library is 20x, with end repair, variants and duplicates. It is kept in FOLDER.
"""

from pathlib import Path

import click
import pysam

from benchmarks.timing import BRIMSTONE, measure, peer
from brimstone.align.pipeline import align_reads
from brimstone.evaluate.levels import evaluate_levels
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.reads import simulate_reads

READ_LENGTH, DEPTH = 150, 20
LIBRARY = {"read_length": READ_LENGTH, "insert": 220, "end_repair": 12, "duplicates": 0.05}


def prepare(folder: Path, reads: int, threads: int) -> tuple[Path, Path]:
    fasta, bam = folder / "genome.fa", folder / "sorted.bam"
    if not bam.exists():
        simulate_genome(fasta, reads * READ_LENGTH // DEPTH)
        pysam.faidx(str(fasta))
        made = simulate_reads(fasta, folder / "reads", fragments=reads // 2, **LIBRARY)
        unsorted = align_reads(fasta, *made.fastqs, output=folder / "reads.bam", threads=threads)
        pysam.sort("-o", str(bam), str(unsorted))
        pysam.index(str(bam))
        unsorted.unlink()
    return fasta, bam


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--reads", default=6_000_000)
@click.option("--threads", default=2)
@click.option("--repeats", default=3, help="Runs of each caller; the fastest is reported.")
@click.option("--earlier", help="The brimstone program of an earlier release, to time as well.")
def main(folder: Path, reads: int, threads: int, repeats: int, earlier: str | None) -> None:
    folder /= str(reads)
    fasta, bam = prepare(folder, reads, threads)
    ours, prefix = folder / "brimstone.cov", folder / "methyldackel"
    call = [*BRIMSTONE, "call", fasta, bam, "-o", ours, "-t", threads]
    callers = {
        "brimstone": (ours, call),
        "with --vcf": (ours, [*call, "--vcf", folder / "brimstone.vcf"]),
        "MethylDackel": (
            Path(f"{prefix}_CpG.bedGraph"),
            [peer("MethylDackel"), "extract", "-@", threads, "-o", prefix, fasta, bam],
        ),
    }
    if earlier:
        counts = folder / "earlier.cov"
        callers["earlier"] = (counts, [earlier, "call", fasta, bam, "-o", counts, "-t", threads])
    print("caller\tseconds\tcpu_seconds\tpeak_gb\tbias\trmse\twrong_at_variants")
    rounds = [{name: measure(*it[1]) for name, it in callers.items()} for _ in range(repeats)]
    for name, (counts, _) in callers.items():
        cost = min(costs[name] for costs in rounds)
        scores = evaluate_levels(
            counts, folder / "reads" / "levels.tsv.gz", reference=fasta
        ).summary
        accuracy = (scores[f"CG_{it}"] for it in ("bias", "rmse", "wrong_at_variants"))
        print(name, *(f"{it:.2f}" for it in cost), *(f"{it:.4f}" for it in accuracy), sep="\t")


if __name__ == "__main__":
    main()
