"""Four comparisons in one run, beside a run for each: two contrasts, in two contexts.

python -m benchmarks.comparisons counts WORK --length 20000000
python -m benchmarks.comparisons reads WORK --length 2000000
"""

import argparse
import shutil
from itertools import product
from pathlib import Path

import polars as pl

import brimstone
from benchmarks.timing import BRIMSTONE, Cost, measure

GROUPS = {"control": "control", "case": "first", "case3": "second", "case4": "second"}
CONTRASTS = (("--contrast", "first", "control"), ("--contrast", "second", "control"))
CONTEXTS = ("CG", "CHG")


def simulate(start: str, home: Path, length: int) -> None:
    """Three groups of two samples. From counts, each sample has a table for each context."""
    if start == "reads":
        sheet = pl.read_csv(brimstone.simulate_study(home, length=length, samples=(2, 4)).sheet)
    else:
        genome, sheets = brimstone.simulate_genome(home / "genome.fa", length), []
        for context in CONTEXTS:
            made = brimstone.simulate_counts(
                home / context, reference=genome, samples=(2, 4), context=context
            )
            sheets.append(
                pl.read_csv(made.sheet).with_columns(counts=f"{context}/" + pl.col("counts"))
            )
        sheet = pl.concat(sheets).select("sample", "group", "counts")
    group = pl.col("sample").replace_strict(GROUPS, default=pl.col("group").replace(GROUPS))
    sheet.with_columns(group=group).write_csv(home / "three-groups.csv")


def run(home: Path, *options: str) -> Cost:
    shutil.rmtree(results := home / "results", ignore_errors=True)
    files = [home / "three-groups.csv", "--reference", home / "genome.fa", "-o", results]
    return measure(*BRIMSTONE, "run", *files, "--threads", 2, *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", choices=("reads", "counts"))
    parser.add_argument("work", type=Path, help="a folder; its simulated inputs are used again")
    parser.add_argument("--length", type=int, required=True, help="the genome's bases")
    args = parser.parse_args()
    if not (home := args.work / f"{args.start}-{args.length}").exists():
        simulate(args.start, home, args.length)
        run(home)  # to compile the kernels and index the genome
    apart = [run(home, *pair, "--context", it) for pair, it in product(CONTRASTS, CONTEXTS)]
    together = run(home, *CONTRASTS[0], *CONTRASTS[1], *(f"--context={it}" for it in CONTEXTS))
    for name, costs in (("four runs", apart), ("one run", [together])):
        seconds, cpu_seconds, peaks = zip(*costs, strict=True)
        print(f"{name}\t{sum(seconds):.1f} s\t{sum(cpu_seconds):.1f} CPU s\t{max(peaks):.2f} GB")


if __name__ == "__main__":
    main()
