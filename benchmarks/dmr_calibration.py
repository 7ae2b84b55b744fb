"""The default DMR caller on simulated studies: what it finds, and whether its q-values are true.

python -m benchmarks.dmr_calibration [--seeds 20] [--nulls 2] [--figure calibration.png]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.hard_studies import HARD_STUDIES
from brimstone.core.files import scratch_folder
from brimstone.dmr.find import find_dmrs
from brimstone.dmr.regions import significant
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.plots.colours import MUTED
from brimstone.plots.style import new_figure, save_figure, styled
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


LIMITS = (0.01, 0.05, 0.1, 0.2)


def simulated(name: str, seed: int, is_null: bool) -> Iterator[dict]:
    """A row for each limit on q."""
    options = (NULL if is_null else STUDY) | SCENARIOS[name]
    design = {"paired": "pair"} if options.get("paired") else {}
    design |= {"covariate": "batch"} if options.get("batch") else {}
    with scratch_folder() as scratch:
        made = simulate_counts(scratch / "study", format="store", seed=seed, threads=1, **options)
        regions = find_dmrs(made.sheet, threads=1, **design)
    if is_null:
        yield {"calls": significant(regions).height}
        return
    scores = evaluate_dmrs(regions, made.dmrs)
    for row in scores.tables["qvalues"].select("qvalue", "fdr", "recall", "true_bases").to_dicts():
        yield row | {"edges": scores.summary["recall_overlap_90"]}


def hard(name: str, seed: int, is_null: bool) -> Iterator[dict]:
    loci = HARD_STUDIES[name](seed, share=0) if is_null else HARD_STUDIES[name](seed)
    with scratch_folder() as scratch:
        regions = find_dmrs(loci.write(scratch), threads=1, **loci.options)
    if is_null:
        yield {"calls": loci.tally(regions).calls}
        return
    for limit in LIMITS:
        calls, false, found, planted = loci.tally(regions, limit)
        yield {"qvalue": limit, "fdr": false / max(calls, 1), "recall": found / planted}


def measure(name: str, seeds: int, nulls: int) -> pl.DataFrame:
    """Means over the seeds, for each limit on q."""
    study = simulated if name in SCENARIOS else hard
    rows = pl.DataFrame(row for seed in range(1, seeds + 1) for row in study(name, seed, False))
    calls = [row["calls"] for seed in range(nulls) for row in study(name, 1000 + seed, True)]
    means = (
        rows.with_columns(pl.col("fdr").fill_null(0)).group_by("qvalue", maintain_order=True).mean()
    )
    return means.with_columns(scenario=pl.lit(name), nulls_with_calls=sum(map(bool, calls)))


@styled
def draw(results: pl.DataFrame, path: Path) -> None:
    figure = new_figure(9, 4.8)
    for axes, names in zip(figure.subplots(1, 2), (SCENARIOS, HARD_STUDIES), strict=True):
        axes.plot([0, 0.2], [0, 0.2], color=MUTED, linestyle=":", label="as promised")
        for k, name in enumerate(names):
            rows = results.filter(scenario=name)
            axes.plot(rows["qvalue"], rows["fdr"], marker="os"[k // 8], markersize=3, label=name)
        axes.set(xlabel="Limit on q", ylabel="Share of calls that are false", xticks=LIMITS)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    save_figure(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--nulls", type=int, default=2, help="studies with no DMR, of each kind")
    parser.add_argument("--figure", type=Path)
    arguments, tables = parser.parse_args(), []
    for name in [*SCENARIOS, *HARD_STUDIES]:
        tables.append(measure(name, arguments.seeds, arguments.nulls))
        print(
            tables[-1].filter(qvalue=0.05).write_csv(separator="\t", float_precision=3), flush=True
        )
    if arguments.figure:
        draw(pl.concat(tables, how="diagonal"), arguments.figure)


if __name__ == "__main__":
    main()
