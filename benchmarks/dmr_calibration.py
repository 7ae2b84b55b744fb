"""The default DMR caller on simulated studies: what it finds, and whether its q-values are true.

python -m benchmarks.dmr_calibration [--seeds 2] [--nulls 18] [--figure calibration.png]
"""

import argparse
from pathlib import Path

import polars as pl

from brimstone.core.files import scratch_folder
from brimstone.dmr.find import find_dmrs
from brimstone.dmr.regions import significant
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.plots.style import MUTED, new_figure, save_figure, styled
from brimstone.simulate.counts import simulate_counts

STUDY = {"length": 10_000_000, "dmrs": 200, "variable_regions": 200, "difference": (0.15, 0.5)}
NULL = {"length": 2_000_000, "dmrs": 0, "variable_regions": 40}
SCENARIOS = {
    "3 v 3, 10x": {},
    "3 v 3, 4x": {"depth": 4},
    "2 v 2, 30x": {"samples": (2, 2), "depth": 30},
    "unequal depth": {"depth_spread": 6},
    "unequal variance": {"samples": (6, 3), "case_variation": 2},
    "an outlier": {"outlier": True},
    "a batch effect": {"samples": (4, 4), "batch": 0.6},
    "4 pairs": {"samples": (4, 4), "paired": True},
    "20 v 20": {"samples": (20, 20)},
}


def simulate_and_call(options: dict, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The regions called, and the true ones."""
    design = {"paired": "pair"} if options.get("paired") else {}
    design |= {"covariate": "batch"} if options.get("batch") else {}
    with scratch_folder() as scratch:
        made = simulate_counts(scratch / "study", format="store", seed=seed, **options)
        return find_dmrs(made.sheet, **design), made.dmrs


def measure(seeds: int) -> pl.DataFrame:
    """Means over the seeds, for each scenario and limit on q."""
    tables = []
    for name, options in SCENARIOS.items():
        for seed in range(1, seeds + 1):
            scores = evaluate_dmrs(*simulate_and_call(STUDY | options, seed))
            edges = scores.summary["recall_overlap_90"]
            tables.append(scores.tables["qvalues"].with_columns(scenario=pl.lit(name), edges=edges))
    means = pl.mean("fdr", "recall", "true_bases", "edges")
    return pl.concat(tables).group_by("scenario", "qvalue", maintain_order=True).agg(means)


@styled
def draw(results: pl.DataFrame, path: Path) -> None:
    figure = new_figure(5.5, 3.6)
    axes = figure.subplots()
    axes.plot([0, 0.2], [0, 0.2], color=MUTED, linestyle=":", label="as promised")
    for k, ((name,), rows) in enumerate(results.group_by("scenario", maintain_order=True)):
        axes.plot(rows["qvalue"], rows["fdr"], marker="os"[k // 8], markersize=3, label=name)
    axes.set(xlabel="Limit on q", ylabel="Share of calls that are false")
    axes.set_xticks(results["qvalue"].unique().sort())
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    save_figure(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--nulls", type=int, default=18)
    parser.add_argument("--figure", type=Path)
    arguments = parser.parse_args()
    results = measure(arguments.seeds)
    print(results.filter(qvalue=0.05).write_csv(separator="\t", float_precision=3))
    if arguments.figure:
        draw(results, arguments.figure)
    scenarios = list(SCENARIOS.values())
    with_calls = sum(
        significant(simulate_and_call(NULL | scenarios[k % len(scenarios)], k)[0]).height > 0
        for k in range(arguments.nulls)
    )
    print(f"{with_calls} of {arguments.nulls} studies with no DMR gave a call.")


if __name__ == "__main__":
    main()
