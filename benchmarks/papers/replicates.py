"""BSmooth, figure 4: ROC curves against a gold standard, on replicates that vary."""

import numpy as np
import polars as pl

from brimstone.dmr.find import find_dmrs
from brimstone.evaluate.roc import DEFINITIONS, SPECIFICITY, evaluate_roc, gold_standard
from brimstone.simulate.counts import simulate_counts

STUDY = {"dmrs": 500, "dmr_length": (500, 10_000), "variable_regions": 1000, "format": "store"}
SHALLOW, DEEP = 4, 60
CAPTURE_REGIONS, CAPTURE_LENGTH = 40_000, 300
THRESHOLDS = {
    "bsmooth": ("cutoff", (6, 4.6, 3.5, 3, 2.5, 2, 1.75, 1.5, 1.25, 1, 0.5)),
    "fisher": ("max_pvalue", (0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)),
}


def bsmooth_against_fisher(inputs, folder):
    """The same six individuals are read twice: shallowly everywhere, and deeply for the gold."""
    shallow, deep = (
        simulate_counts(
            folder / str(depth), baseline=inputs.imr90, depth=depth, seed=inputs.seed, **STUDY
        )
        for depth in (SHALLOW, DEEP)
    )
    gold = gold_standard(deep.sheet, _capture_regions(shallow.dmrs, inputs.seed))
    ours = evaluate_roc(find_dmrs(shallow.sheet), gold)
    curves = [ours.tables["roc"].with_columns(method=pl.lit("brimstone"))]
    for method, (option, thresholds) in THRESHOLDS.items():
        for threshold in thresholds:
            dmrs = find_dmrs(shallow.sheet, method=method, **{option: threshold})
            whole_list = evaluate_roc(dmrs, gold).tables["roc"].unique("definition", keep="last")
            curves.append(
                whole_list.with_columns(method=pl.lit(method), threshold=float(threshold))
            )
    points = pl.concat(curves, how="diagonal").sort("definition", maintain_order=True)
    best = (
        points.filter(pl.col("specificity") >= SPECIFICITY)
        .group_by("definition", "method", maintain_order=True)
        .agg(sensitivity_at_95=pl.max("sensitivity"))
    )
    sizes = pl.DataFrame(
        {
            "definition": name,
            **{it: ours.summary[f"{name}_{it}"] for it in ("positives", "negatives")},
        }
        for name in DEFINITIONS
    )
    return {"roc-points": points, "roc": best.join(sizes, "definition")}


def _capture_regions(dmrs, seed):
    """Distinct tiles, chosen with no regard to where the DMRs are."""
    tiles = np.arange(dmrs["start"].min(), dmrs["end"].max(), CAPTURE_LENGTH)
    start = np.sort(np.random.default_rng(seed).permutation(tiles)[:CAPTURE_REGIONS])
    return pl.DataFrame({"chrom": dmrs["chrom"][0], "start": start, "end": start + CAPTURE_LENGTH})
