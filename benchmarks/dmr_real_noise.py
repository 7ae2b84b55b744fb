"""DMRs planted in real samples: the default caller beside BSmooth and the R package DSS.

    python -m benchmarks.dmr_real_noise SHEET FOLDER [--studies 6]

The sheet lists the counts of one contig, with a column `patient`. Each group gets all the samples
of half of the patients, so that the groups differ only by what is planted.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.bsseq_peer import load_counts
from benchmarks.timing import measure, peer
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.find import find_dmrs
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.study.sheet import read_sheet

DMRS, LEAST_SITES, LEAST_DEPTH, WIDEST_GAP, CLEARANCE = 20, 5, 4, 500, 10
MEASURES = ["recall_touched", "recall_overlap_50", "recall_overlap_90"]


def plant(counts: SiteCounts, case: np.ndarray, seed: int) -> tuple[SiteCounts, pl.DataFrame]:
    """Switch a share of the cases' reads in each DMR, which keeps their own noise."""
    rng, (chrom, position, methylated, coverage) = np.random.default_rng(seed), counts
    methylated, free, truth = methylated.astype(int), np.ones(len(position), bool), []
    while len(truth) < DMRS:
        first = rng.integers(CLEARANCE, len(position))
        stop = np.searchsorted(position, position[first] + 200 * 10 ** rng.random())
        rows = slice(first, stop)
        if stop - first < LEAST_SITES or not free[first - CLEARANCE : stop + CLEARANCE].all():
            continue
        if np.diff(position[rows]).max() > WIDEST_GAP or coverage[rows].mean() < LEAST_DEPTH:
            continue
        level, size = methylated[rows].sum() / coverage[rows].sum(), rng.uniform(0.15, 0.5)
        sign = -1 if level > 0.5 else 1
        room = methylated[rows] if sign < 0 else coverage[rows] - methylated[rows]
        methylated[rows] += sign * case * rng.binomial(room, size / max(level, 1 - level))
        free[rows] = False
        truth.append((chrom, position[first], position[stop - 1] + 2, sign * size))
    table = pl.DataFrame(truth, ["chrom", "start", "end", "difference"], orient="row")
    return counts._replace(methylated=methylated), table


def write_study(counts: SiteCounts, case: np.ndarray, folder: Path) -> Path:
    """Counts in the layout of DSS, which brimstone reads too."""
    folder.mkdir(parents=True, exist_ok=True)
    sheet = []
    for k in np.argsort(case, kind="stable"):
        columns = {"N": counts.coverage[:, k], "X": counts.methylated[:, k]}
        table = pl.DataFrame({"chr": counts.chrom, "pos": counts.position + 1, **columns})
        table.filter(pl.col("N") > 0).write_csv(folder / f"s{k}.txt", separator="\t")
        sheet.append((f"s{k}", "case" if case[k] else "control", f"s{k}.txt"))
    pl.DataFrame(sheet, ["sample", "group", "counts"], orient="row").write_csv(
        folder / "samples.csv"
    )
    return folder / "samples.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--studies", type=int, default=6)
    arguments = parser.parse_args()
    study = read_sheet(arguments.sheet)
    (counts,), patients = load_counts(study), [it.columns["patient"] for it in study.samples]
    halves = list(combinations(sorted(set(patients)), len(set(patients)) // 2))
    truths = {}
    for seed in range(arguments.studies):
        case = np.isin(patients, halves[seed % len(halves)])
        planted, truth = plant(counts, case, seed)
        truths[write_study(planted, case, arguments.folder / str(seed))] = truth
    measure(peer("Rscript"), Path(__file__).with_name("dss.R"), *truths)
    rows = []
    for sheet, truth in truths.items():
        calls = {method: find_dmrs(sheet, method=method) for method in ("brimstone", "bsmooth")}
        for method, regions in (calls | {"DSS": sheet.with_name("dss.tsv")}).items():
            summary = evaluate_dmrs(regions, truth).summary
            rows.append({"method": method} | {k: summary.get(k) for k in [*MEASURES, "q05_fdr"]})
    means = pl.DataFrame(rows).group_by("method", maintain_order=True).mean()
    print(means.write_csv(separator="\t", float_precision=3))


if __name__ == "__main__":
    main()
