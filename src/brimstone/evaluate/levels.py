"""Scores any tool's methylation calls against the simulator's true levels (Saito et al. 2014)."""

import polars as pl

from brimstone.core.errors import InputError
from brimstone.core.files import StrPath, open_input
from brimstone.counts.importers.readers import read_sites
from brimstone.evaluate.scores import Evaluation, share
from brimstone.formats.regions import on_contigs_of
from brimstone.genome.contexts import EVERY_CONTEXT, POOLED
from brimstone.genome.reference import load_reference

LEAST_DEPTHS = (1, 3, 5, 10)
SUMMARY_DEPTH = 5  # for the error of levels
WRONG_AT_VARIANT = 0.25
_BINS = 20  # on each side of an error of 0
_TRUTH = {
    "chrom": pl.Categorical(),
    "start": pl.Int64(),
    "strand": pl.Enum(["+", "-"]),
    "context": pl.Enum(EVERY_CONTEXT),
    "level": pl.Float32(),
    "copies": pl.UInt8(),
}
_CALLS = {"chrom": pl.String, "start": pl.Int64, "estimate": pl.Float64, "depth": pl.Int64}


def evaluate_levels(
    counts: StrPath, truth: StrPath, *, reference: StrPath | None = None, layout: str | None = None
) -> Evaluation:
    """`counts` is in any format that brimstone reads, and `truth` is from `simulate reads`."""
    true = read_true_levels(truth)
    packed = load_reference(reference) if reference else None
    parts, pooled = [pl.DataFrame(schema=_CALLS)], False
    for block in read_sites(counts, reference=packed, layout=layout):
        pooled |= bool((block.strand == POOLED).any())
        depth = block.methylated + block.unmethylated
        columns = block.chrom, block.position, block.methylated / depth, depth
        parts.append(pl.DataFrame(dict(zip(_CALLS, columns, strict=True)), _CALLS))
    calls = on_contigs_of(pl.concat(parts), true["chrom"].unique(), counts)
    evaluation = score_levels(calls, _pool_strands(true) if pooled else true)
    if not evaluation.summary:
        cause = f"none of its sites is a cytosine of {truth}"
        raise InputError(counts, cause, "Give the calls and the truth of one simulation.")
    return evaluation


def read_true_levels(path: StrPath) -> pl.DataFrame:
    try:
        with open_input(path) as stream:
            text = stream.read()
        return pl.read_csv(text, separator="\t", columns=list(_TRUTH), schema_overrides=_TRUTH)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            path,
            f"this is not a table of true levels, with the columns {', '.join(_TRUTH)}",
            "Give the levels.tsv.gz that `brimstone simulate reads` wrote.",
        ) from error


def score_levels(calls: pl.DataFrame, true: pl.DataFrame) -> Evaluation:
    """`calls` has chrom, start, estimate and depth. Contexts with no call at all are left out.

    A cytosine is an mC if its level is above 0, and is called one if its estimate is. An mC with no
    call counts as missed. Errors of levels leave out the sites that the donor has changed.
    """
    calls = calls.with_columns(pl.col("chrom").cast(pl.Categorical))
    sites = true.join(calls, ["chrom", "start"], how="left").with_columns(
        pl.col("depth").fill_null(0),
        error=pl.col("estimate") - pl.col("level"),
        is_mc=(pl.col("level") > 0) & (pl.col("copies") > 0),
    )
    summary: dict[str, float | None] = {}
    rows, histograms = [], []
    for context in EVERY_CONTEXT:
        own = sites.filter(context=context)
        if not own["depth"].sum():
            continue
        by_depth = {least: _at_depth(own, least) for least in LEAST_DEPTHS}
        rows += [
            {"context": context, "least_depth": least, **row} for least, row in by_depth.items()
        ]
        headline = {name: by_depth[1][name] for name in ("covered", "mean_depth", "tpr", "fdr")}
        headline |= {name: by_depth[SUMMARY_DEPTH][name] for name in ("bias", "rmse")}
        headline["wrong_at_variants"] = _wrong_at_variants(own)
        summary |= {f"{context}_{name}": value for name, value in headline.items()}
        histograms.append(_histogram(own, context))
    if not rows:
        return Evaluation({}, {})
    return Evaluation(summary, {"depths": pl.DataFrame(rows), "errors": pl.concat(histograms)})


def _pool_strands(true: pl.DataFrame) -> pl.DataFrame:
    on_g = (pl.col("context") == "CG") & (pl.col("strand") == "-")
    return true.group_by("chrom", pl.col("start") - on_g, "context").agg(
        pl.mean("level"), pl.min("copies")
    )


def _at_depth(sites: pl.DataFrame, least: int) -> dict[str, float | None]:
    deep = sites.filter(pl.col("depth") >= least)
    called = deep.filter(pl.col("estimate") > 0)
    right = int(called["is_mc"].sum())
    error = pl.col("error").filter(pl.col("copies") == 2)
    return {
        "sites": deep.height,
        "covered": deep.height / sites.height,
        "true_positives": right,
        "false_positives": called.height - right,
        "tpr": share(right, int(sites["is_mc"].sum())),
        "fdr": share(called.height - right, called.height),
        **deep.select(
            mean_depth=pl.mean("depth"),
            bias=error.mean(),
            mean_error=error.abs().mean(),
            rmse=(error**2).mean().sqrt(),
        ).row(0, named=True),
    }


def _wrong_at_variants(sites: pl.DataFrame) -> float | None:
    """A cytosine that both copies have lost has no level, so any call there is wrong."""
    changed = sites.filter(pl.col("copies") < 2)
    wrong = (pl.col("error").abs() > WRONG_AT_VARIANT) | (pl.col("copies") == 0)
    return share(changed.filter(wrong, pl.col("depth") > 0).height, changed.height)


def _histogram(sites: pl.DataFrame, context: str) -> pl.DataFrame:
    bins = (pl.col("error") * _BINS).round().cast(pl.Int64) / _BINS
    counted = sites.filter(pl.col("depth") > 0, copies=2).group_by(bins).len("sites").sort("error")
    return counted.select(
        pl.lit(context).alias("context"), "error", "sites", share=pl.col("sites") / pl.sum("sites")
    )
