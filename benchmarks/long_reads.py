"""Long reads: speed beside minimod, the bias of each threshold, and the error rate of DMRs.

python -m benchmarks.long_reads FOLDER speed [--length 20000000] [--threads 2]
python -m benchmarks.long_reads FOLDER thresholds
python -m benchmarks.long_reads FOLDER dmrs [--seeds 3]

The simulated reads stay in FOLDER.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import BRIMSTONE, measure, peer
from brimstone import call_methylation, find_dmrs, simulate_counts, simulate_genome, simulate_reads
from brimstone.call.pipeline import summary_path
from brimstone.call.summary import CallSummary
from brimstone.core.files import scratch_folder
from brimstone.dmr.regions import significant
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.simulate.libraries import PLATFORMS

STUDY = {"chemistry": "nanopore", "length": 6_000_000, "dmrs": 100, "variable_regions": 100}
SCENARIOS = {
    "3 v 3, 10x": {},
    "3 v 3, 30x": {"depth": 30},
    "tight linkage": {"linkage": 0.95, "variation": 0.15},
    "unequal depth": {"depth_spread": 8, "depth": 12},
    "2 v 2, 30x": {"samples": (2, 2), "depth": 30},
    "1 v 1, 30x": {"samples": (1, 1), "depth": 30, "variation": 0, "variable_regions": 0},
}


def prepare(folder: Path, platform: str, length: int, **options: object) -> tuple[Path, Path]:
    folder /= f"{platform}-{length}"
    if not (bam := folder / "reads" / "reads.bam").exists():
        simulate_genome(folder / "genome.fa", length)
        simulate_reads(folder / "genome.fa", bam.parent, chemistry=platform, depth=30, **options)
    return folder / "genome.fa", bam


def speed(folder: Path, length: int, threads: int) -> None:
    for bases in length // 4, length:
        fasta, bam = prepare(folder, "nanopore", bases)
        ours = (*BRIMSTONE, "call", fasta, bam, "-o", bam.with_suffix(".cov"), "-t", threads)
        commands = {
            "brimstone": ours,
            "minimod": (peer("minimod"), "freq", "-t", threads, "-c", "m[CG]", fasta, bam),
            "samtools view -c": (peer("samtools"), "view", "-c", "-@", threads - 1, bam),
        }
        for name, command in commands.items():
            print(
                f"{bases:,} bases\t{name}\t{min(measure(*command) for _ in range(2))}", flush=True
            )


def thresholds(folder: Path) -> None:
    """The mean error at sites of each true level. modkit's default drops the least sure tenth."""
    for platform in PLATFORMS:
        fasta, bam = prepare(folder, platform, 2_000_000, model="dnemulator", substitutions=0)
        truth = pl.read_csv(bam.with_name("levels.tsv.gz"), separator="\t").filter(copies=2)

        def count(
            threshold: float | None, fasta: Path = fasta, bam: Path = bam
        ) -> tuple[Path, float]:
            output = bam.with_suffix(".parquet")
            call_methylation(fasta, bam, output=output, mod_threshold=threshold)
            calls = CallSummary.read(summary_path(output)).calls
            return output, 1 / (1 + calls["counted"] / max(calls.get("low confidence", 0), 1))

        tenth = min(np.arange(0.6, 0.9, 0.04), key=lambda it: abs(count(it)[1] - 0.1))
        for name, threshold in {"learnt": None, "0": 0, f"{tenth:.2f}": tenth}.items():
            output, dropped = count(threshold)
            sites = pl.read_parquet(output).join(truth, on=["chrom", "start"])
            seen = pl.sum("methylated") / (pl.sum("methylated") + pl.sum("unmethylated"))
            bias = sites.group_by("level").agg(seen=seen).sort("level").rows()
            errors = "  ".join(f"{level:g}: {seen - level:+.3f}" for level, seen in bias)
            print(f"{platform}\t{name}\tdropped {dropped:.1%}\t{errors}", flush=True)


def simulate_and_call(options: dict, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The regions called, and the true ones."""
    with scratch_folder() as scratch:
        made = simulate_counts(scratch / "study", format="store", seed=seed, **options)
        return find_dmrs(made.sheet), made.dmrs


def dmrs(seeds: int) -> None:
    print("scenario\tcalls\tfalse\trecall\tnull studies with a call")
    for name, options in SCENARIOS.items():
        made = (simulate_and_call(STUDY | options, seed) for seed in range(1, seeds + 1))
        scores = pl.DataFrame([evaluate_dmrs(*it).summary for it in made])
        null = STUDY | options | {"length": 2_000_000, "dmrs": 0}
        null["variable_regions"] //= 3
        alarms = sum(significant(simulate_and_call(null, it)[0]).height > 0 for it in range(seeds))
        calls, false = scores["q05_calls"].sum(), scores["q05_false_calls"].sum()
        print(
            name, calls, false, f"{scores['q05_recall'].mean():.2f}", alarms, sep="\t", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=["speed", "thresholds", "dmrs"])
    parser.add_argument("--length", type=int, default=20_000_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if options.part == "speed":
        speed(options.folder, options.length, options.threads)
    elif options.part == "thresholds":
        thresholds(options.folder)
    else:
        dmrs(options.seeds)


if __name__ == "__main__":
    main()
