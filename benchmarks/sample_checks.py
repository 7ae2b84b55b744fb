"""How often the report's checks raise a false alarm, and how often they name a planted fault.

python -m benchmarks.sample_checks [SEEDS]
"""

import sys

import numpy as np

from brimstone.counts.sites import SiteCounts
from brimstone.qc.labels import find_outliers, find_raised_floors, find_swaps
from brimstone.qc.survey import tile_sites
from brimstone.simulate.counts import plan_experiment

SCENARIOS = {
    "3 against 3": {},
    "2 against 2": {"samples": (2, 2)},
    "20 against 20": {"samples": (20, 20)},
    "depth 3": {"depth": 3},
    "depths differ fivefold": {"depth_spread": 5},
    "pairs": {"paired": True},
    "batches": {"batch": 0.8, "samples": (4, 4)},
    "strong batches": {"batch": 1.5},
    "tumour-like": {"case_variation": 3, "variable_regions": 100},
    "no DMRs": {"dmrs": 0, "variable_regions": 100, "case_variation": 2},
    "no DMRs, pairs": {"dmrs": 0, "variable_regions": 100, "paired": True},
}
FAULTS = ("none", "swap", "outlier", "conversion")
UNCONVERTED = 0.1


def accused(fault: str, seed: int, **options: object) -> dict[str, set[int]]:
    """The samples that each check names, in a study whose last sample has the fault."""
    options = {"length": 2_000_000, "contigs": 1, "dmrs": 50, **options}
    experiment = plan_experiment(seed=seed, outlier=fault == "outlier", **options)
    [(chrom, position, methylated, coverage)] = experiment.site_counts()
    labels = [individual.group for individual in experiment.population.individuals]
    if fault == "swap":
        labels[0], labels[-1] = labels[-1], labels[0]
    if fault == "conversion":
        unmethylated = (coverage - methylated)[:, -1]
        escaped = np.random.default_rng(seed).binomial(unmethylated, UNCONVERTED)
        methylated[:, -1] += escaped.astype(np.uint32)
    tiles = tile_sites(SiteCounts(chrom, position, methylated, coverage), "CG")
    groups = {it: [at for at, own in enumerate(labels) if own == it] for it in sorted(set(labels))}
    last = len(labels)
    return {
        "swap": {it.sample - last for swap in find_swaps(tiles, groups) for it in swap},
        "outlier": {it.sample - last for it in find_outliers(tiles, groups, "paired" in options)},
        "conversion": {it.sample - last for it in find_raised_floors(tiles, groups)},
    }


def main(seeds: int) -> None:
    print("| Study | False alarms | Swaps named | Outliers named | Failed conversions named |")
    print("|---|---|---|---|---|")
    for name, options in SCENARIOS.items():
        counts = dict.fromkeys(FAULTS, 0)
        for seed in range(seeds):
            counts["none"] += any(accused("none", seed, **options).values())
            counts["swap"] += len(accused("swap", seed, **options)["swap"]) == 2
            for fault in "outlier", "conversion":
                counts[fault] += accused(fault, seed, **options)[fault] == {-1}
        print(f"| {name} |", *(f"{count} of {seeds} |" for count in counts.values()), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
