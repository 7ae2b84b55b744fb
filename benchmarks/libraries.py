"""How often a library's profile is wrong, and what that costs, as handling varies.

    python -m benchmarks.libraries [--seed N] [--only PATTERN] [--rows]

Each combination is a study with no true DMR. Two controls have no PCR copies and untouched reads.
Two cases have the same methylation and depth, and the combination's copies and earlier trimming.
"""

import argparse
import gzip
import random
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from itertools import chain, product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import brimstone
from brimstone.call.pipeline import call_sample
from brimstone.call.profiling.survey import survey_sample
from brimstone.call.settings import CallSettings
from brimstone.genome.reference import load_reference
from brimstone.library.study import decide_together


class Kind(NamedTuple):
    fragmentation: str
    name: str
    options: dict[str, Any]
    target: int = 0  # the length of each
    diversity: bool = False


_RRBS = "rrbs", "RRBS (MspI)"
KINDS = {
    "whole genome": Kind("shotgun", "whole genome", {"end_repair": 12}),
    "capture": Kind("shotgun", "capture panel", {"end_repair": 12}, 400),
    "RRBS": Kind(*_RRBS, {"library": "rrbs"}),
    "RRBS, non-directional": Kind(*_RRBS, {"library": "rrbs", "strands": "all"}),
    "RRBS, diversity bases": Kind(*_RRBS, {"library": "rrbs"}, diversity=True),
    "amplicons": Kind(
        "amplicon", "amplicons", {"library": "amplicon", "strands": "originals"}, 220
    ),
}
DEPTHS = (1, 20, 500)
DUPLICATES = (0, 0.8, 0.98)
READS = {"1 x 50": {"single": True, "read_length": 50}, "2 x 100": {"read_length": 100}}
TRIMMING = {
    "none": None,
    "adapters and 2 bases": 2,
    "adapters and 10 bases": 10,
}  # clipped from both ends
CONVERSION = 0.99
BASES = 1_000_000  # about so many are read of each sample, so the deeper it is, the less it covers
FIRST_TARGET, SPACING = 2000, 4000
MOST_BIAS, STANDARD_ERRORS = 0.01, 3


def make_genome(folder: Path, kind: Kind, depth: int, seed: int) -> dict[str, Any]:
    """The simulator's options for a genome, and any targets, that suit this depth."""
    covered = max(BASES // depth, 6000)
    targets = min(covered // kind.target, 500) if kind.target else 0
    length = min(40 * covered, 2 * BASES) if kind.fragmentation == "rrbs" else covered
    fasta = folder / "genome.fa"
    brimstone.simulate_genome(fasta, SPACING * targets or length, contigs=1, seed=seed)
    if not targets:
        return {"reference": fasta}
    starts = range(FIRST_TARGET, SPACING * targets, SPACING)
    bed = folder / "targets.bed"
    bed.write_text("".join(f"chr1\t{at}\t{at + kind.target}\n" for at in starts))
    return {"reference": fasta, "targets": bed}


def handle(source: Path, target: Path, mate: int, clip: int | None, diversity: bool) -> Path:
    """Add diversity bases, and trim as another tool would, by the true span in each read's name."""
    lines, chance = gzip.decompress(source.read_bytes()).decode().splitlines(), random.Random(mate)
    prefixes: dict[str, str] = {}
    with target.open("w") as output:
        for name, bases, qualities in zip(lines[::4], lines[1::4], lines[3::4], strict=True):
            start, end = map(int, name.split("|")[3 + mate].split("-"))
            molecule = name.split("|")[1]
            if diversity and molecule not in prefixes:  # PCR copies have the same.
                prefixes[molecule] = "".join(chance.choices("AGT", k=chance.randrange(4)))
            added = prefixes.get(molecule, "")
            kept = slice(len(bases))
            if clip is not None:
                kept = slice(clip, min(len(added) + end - start, len(bases)) - clip)
            bases, qualities = (added + bases)[kept], ("I" * len(added) + qualities)[kept]
            output.write(f"{name}\n{bases}\n+\n{qualities}\n")
    return target


def align(fasta: Path, folder: Path, name: str, clip: int | None, diversity: bool) -> Path:
    sources = sorted(folder.glob(f"{name}_?.fq.gz"))
    reads = [handle(it, folder / f"{n}.fq", n, clip, diversity) for n, it in enumerate(sources)]
    return brimstone.align_reads(fasta, *reads, output=folder / f"{name}.bam", threads=1)


def bias(paths: list[Path], truth: pl.DataFrame) -> tuple[float, float]:
    """The mean error of the calls, and its standard error, with 200 bases as the unit."""
    calls = pl.col("methylated") + pl.col("unmethylated")
    error = pl.col("methylated") - calls * (1 - CONVERSION * (1 - pl.col("level")))
    counts = pl.concat(pl.read_parquet(it) for it in paths)
    sites = counts.cast(dict.fromkeys(("start", "methylated", "unmethylated"), pl.Int64)).join(
        truth, "start"
    )
    tiles = sites.group_by(pl.col("start") // 200).agg(calls=calls.sum(), error=error.sum())
    total = max(tiles["calls"].sum(), 1)
    return tiles["error"].sum() / total, np.sqrt((tiles["error"] ** 2).sum()) / total


def false_dmrs(folder: Path, counts: dict[str, Path]) -> int:
    rows = [f"{name},{name[:-1]},{path}" for name, path in counts.items()]
    (folder / "sheet.csv").write_text("\n".join(["sample,group,counts", *rows, ""]))
    try:
        regions = brimstone.find_dmrs(folder / "sheet.csv", threads=1)
    except brimstone.BrimstoneError:  # A handful of molecules may have no site in common.
        return 0
    return int((regions["qvalue"] <= 0.05).sum())


def combinations(folder: Path, kind: Kind, depth: int, reads: str, seed: int) -> Iterator[dict]:
    genome, settings = make_genome(folder, kind, depth, seed), CallSettings()
    fasta, reference = genome["reference"], load_reference(genome["reference"])
    levels = brimstone.simulate_reads(fasta, folder / "truth", fragments=1, seed=seed).levels
    truth = pl.read_csv(levels, separator="\t").select("start", "level")
    if kind.target:  # A simulated study has these levels only on its targets.
        truth = truth.filter(
            ((pl.col("start") - FIRST_TARGET) % SPACING).is_between(1, kind.target - 2)
        )
    options = genome | kind.options | READS[reads] | {"depth": depth, "seed": seed, "threads": 1}
    options |= {
        "dmrs": 0,
        "variation": 0,
        "substitutions": 0,
        "indels": 0,
        "conversion": CONVERSION,
    }
    bams, surveys, counts, summaries = {}, {}, {}, {}

    def prepare(source: Path, names: tuple[str, ...], clip: int | None) -> None:
        for name in names:
            bams[name] = align(fasta, source, name, clip, kind.diversity)
            surveys[name] = survey_sample(reference, [bams[name]], settings, folder)

    def count(names: tuple[str, ...]) -> None:
        answers = decide_together(surveys)
        for name in names:
            counts[name] = folder / f"{name}.parquet"
            summaries[name] = call_sample(
                reference, [bams[name]], counts[name], settings, 1, answers[name]
            )

    controls, cases = ("control1", "control2"), ("case1", "case2")
    brimstone.simulate_study(folder / "controls", samples=(2, 1), **options)
    prepare(folder / "controls", controls, None)
    count(controls)
    for duplicates in DUPLICATES:
        source = folder / f"cases-{duplicates}"
        brimstone.simulate_study(source, samples=(1, 2), duplicates=duplicates, **options)
        for trimming, clip in TRIMMING.items():
            prepare(source, cases, clip)
            count(cases)
            error, doubt = bias([counts[it] for it in cases], truth)
            own, alone = [summaries[it] for it in cases], [surveys[it].decisions for it in cases]
            yield {
                "duplicates": duplicates,
                "trimming": trimming,
                "wrong alone": sum(it.get("fragmentation") != kind.fragmentation for it in alone),
                "wrong": sum(it.protocol != kind.fragmentation for it in own),
                "misnamed": sum(it.library["library"] != kind.name for it in own),
                "duplicate rate": np.mean([it.duplicate_rate for it in own]),
                "bias": error,
                "doubt": doubt,
                "2 v 2": false_dmrs(folder, counts),
                "1 v 1": false_dmrs(folder, {it: counts[it] for it in ("control1", "case1")}),
            }


def summarise(results: pl.DataFrame, factor: str) -> None:
    size, doubt = pl.col("bias").abs(), pl.col("doubt")
    table = results.group_by(factor, maintain_order=True).agg(
        pl.len().alias("studies"),
        pl.sum("wrong alone", "wrong", "misnamed"),
        (size.filter(STANDARD_ERRORS * doubt < MOST_BIAS).max().round(4)).alias("worst bias"),
        ((size > MOST_BIAS) & (size > STANDARD_ERRORS * doubt)).sum().alias("over 0.01"),
        pl.sum("2 v 2", "1 v 1"),
    )
    print("", "| " + " | ".join(table.columns) + " |", "|---" * table.width + "|", sep="\n")
    for row in table.iter_rows():
        print("| " + " | ".join(map(str, row)) + " |")


def run_block(seed: int, block: tuple[str, int, str]) -> list[dict]:
    """The combinations that share their controls."""
    library, depth, reads = block
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        rows = combinations(Path(folder), KINDS[library], depth, reads, seed)
        return [{"library": library, "depth": depth, "reads": reads} | row for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help='a pattern, as "amplicons 500 2 x 100"')
    parser.add_argument("--rows", action="store_true", help="print each combination too")
    options, rows = parser.parse_args(), []
    blocks = [
        it
        for it in product(KINDS, DEPTHS, READS)
        if re.search(options.only, " ".join(map(str, it)))
    ]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for row in chain.from_iterable(pool.map(partial(run_block, options.seed), blocks)):
            rows.append(row)
            if options.rows:
                cells = (f"{it:.4f}" if isinstance(it, float) else it for it in row.values())
                print(*cells, sep="\t", flush=True)
    for factor in ("library", "depth", "duplicates", "reads", "trimming"):
        summarise(pl.DataFrame(rows), factor)


if __name__ == "__main__":
    main()
