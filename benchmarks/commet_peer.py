"""Our ComMet: its variants on simulated studies, and its time beside the program ComMet.

    python -m benchmarks.commet_peer variants FOLDER
    python -m benchmarks.commet_peer peer FOLDER

Each score is the number of true DMRs that the 100 best regions recover, at 50, 90 and 99% overlap.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import BRIMSTONE, measure, peer
from brimstone.dmr.find import find_dmrs
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.simulate.counts import plan_experiment, simulate_counts

DMRS = 200
# Bisulfighter's protocol, and then replicates with moderate differences.
PROTOCOL = {
    "samples": (1, 1),
    "variation": 0,
    "model": "dnemulator",
    "dmr_kind": "extreme",
    "dmr_sites": 2,
    "depth": 20,
}
STUDIES = {
    f"{length}bp": PROTOCOL | {"dmr_length": (length, length), "length": max(10**7, 800 * length)}
    for length in (50, 500, 5000, 50_000)
} | {"replicates": {"length": 2 * 10**7}}
VARIANTS = [
    {"emissions": emissions, "architecture": architecture}
    for emissions, architecture in product(["pseudocount", "beta"], ["naive", "dual"])
] + [{"emissions": "beta", "architecture": "dual", "unchanged_chance": 0}]


def simulated(study: str, folder: Path) -> Path:
    if not (folder / study).exists():
        simulate_counts(folder / study, dmrs=DMRS, **STUDIES[study])
    return folder / study


def recovered(regions: pl.DataFrame | Path, study: Path) -> list[int]:
    summary = evaluate_dmrs(regions, study / "truth.bed").summary
    return [summary[f"top_overlap_{share}"] for share in (50, 90, 99)]


def compare_variants(folder: Path) -> None:
    studies = [simulated(study, folder) for study in STUDIES]
    for options in VARIANTS:
        scores = [
            recovered(find_dmrs(study / "samples.csv", method="commet", **options), study)
            for study in studies
        ]
        print(options, *scores, f"mean of the protocol's {np.mean(scores[:4]):.1f}")


def compare_with_peer(folder: Path, name: str = "500bp") -> None:
    study = simulated(name, folder)
    rows = []
    for counts in plan_experiment(dmrs=DMRS, **STUDIES[name]).site_counts():
        hits, misses = counts.methylated, counts.coverage - counts.methylated
        columns = {"m1": hits[:, 1], "u1": misses[:, 1], "m2": hits[:, 0], "u2": misses[:, 0]}
        table = pl.DataFrame({"chrom": counts.chrom, "position": counts.position, **columns})
        rows.append(table.filter(counts.coverage.all(axis=1)))
    pairs, sites, theirs, ours = (study / f"{it}.tsv" for it in ("in", "sites", "theirs", "ours"))
    pl.concat(rows).write_csv(pairs, separator="\t", include_header=False)
    their_cost = measure(peer("ComMet"), pairs, sites, theirs)
    command = ("dmr", study / "samples.csv", "-o", ours, "--method", "commet", "--sites", sites)
    measure(*BRIMSTONE, *command)  # compiles
    print("brimstone", measure(*BRIMSTONE, *command, "-t", 1), recovered(ours, study))
    names = ["chrom", "start", "end", "direction", "score"]
    regions = pl.read_csv(theirs, separator="\t", has_header=False, infer_schema=False)
    regions = regions.select(pl.nth(at).alias(name) for at, name in enumerate(names)).select(
        "chrom",
        pl.col("start").cast(int),
        pl.col("end").cast(int) + 1,
        pl.col("score").cast(float),
        difference=pl.when(direction="UP").then(1.0).otherwise(-1.0),
    )
    print("ComMet", their_cost, recovered(regions.sort("score", descending=True), study))


def main() -> None:
    parts = {"variants": compare_variants, "peer": compare_with_peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.folder)


if __name__ == "__main__":
    main()
