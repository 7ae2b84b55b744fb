"""Scores ranked DMRs against the true ones, by reciprocal overlap (Saito et al. 2014)."""

from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.core.progress import warn
from brimstone.evaluate.scores import Evaluation, share
from brimstone.formats.bed import overlap_bases
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.genome.overlaps import first_hits, overlapping_pairs

# A true DMR is recovered by a call that shares more than this much of both their lengths.
OVERLAPS = {"touched": 0.0, "overlap_50": 0.5, "overlap_90": 0.9, "overlap_99": 0.99}
FALSE_SHARE = 0.05
QVALUE_LIMITS = (0.01, 0.05, 0.1, 0.2)


def evaluate_dmrs(dmrs: Regions, truth: Regions, *, top: int = 100) -> Evaluation:
    """`dmrs` is best first. A call is false if it touches no true DMR of its own direction.

    `top_*` count the true DMRs that the `top` calls recover. `recall_*` are the shares recovered
    by the longest head of the list with at most 5% false calls. `q05_*` describe the calls with
    q <= 0.05.
    """
    true = _read_truth(truth)
    calls = on_contigs_of(read_regions(dmrs), true["chrom"], dmrs)
    pairs = matching_pairs(calls, true)
    if pairs["agree"].len() >= 10 and pairs["agree"].sum() < pairs.height / 4:
        warn(
            "Most calls have the opposite sign to the true DMR under them. "
            "A difference must be case minus control."
        )
    pairs = pairs.filter("agree")
    longer = np.maximum(lengths(calls)[pairs["left"]], lengths(true)[pairs["right"]])
    false = ~np.isin(np.arange(calls.height), pairs["left"])
    first_call = {
        name: first_hits(pairs.filter(pairs["bases"] > least * longer), true.height, calls.height)
        for name, least in OVERLAPS.items()
    }
    by_rank = pl.DataFrame(
        {
            "calls": np.arange(1, calls.height + 1),
            "false_calls": np.cumsum(false),
            **{name: running_count(ranks, calls.height) for name, ranks in first_call.items()},
        }
    )
    sound = by_rank.filter(pl.col("false_calls") <= FALSE_SHARE * pl.col("calls"))
    summary: dict[str, float | None] = {"true_dmrs": true.height, "calls": calls.height}
    summary |= {f"top_{name}": _last(by_rank[:top], name) for name in OVERLAPS}
    summary |= {f"recall_{name}": share(_last(sound, name), true.height) for name in OVERLAPS}
    tables = {"ranks": by_rank, "true_dmrs": _fates(true, first_call, calls.height)}
    if "qvalue" in calls.columns:
        rows = [_at_qvalue(calls, true, pairs, limit) for limit in QVALUE_LIMITS]
        tables["qvalues"] = pl.DataFrame(
            rows, schema_overrides=dict.fromkeys(("fdr", "recall", "true_bases"), pl.Float64)
        )
        at_05 = rows[QVALUE_LIMITS.index(0.05)]
        summary |= {f"q05_{name}": value for name, value in at_05.items() if name != "qvalue"}
    return Evaluation(summary, tables)


def matching_pairs(calls: pl.DataFrame, true: pl.DataFrame) -> pl.DataFrame:
    """Overlapping pairs, and whether they `agree` in sign. They do if either has none."""
    pairs = overlapping_pairs(calls, true)
    if "difference" not in calls.columns or "difference" not in true.columns:
        return pairs.with_columns(agree=pl.repeat(True, pairs.height))
    product = calls["difference"].gather(pairs["left"]) * true["difference"].gather(pairs["right"])
    return pairs.with_columns(agree=(product >= 0).fill_null(True))


def lengths(regions: pl.DataFrame) -> Int64s:
    return (regions["end"] - regions["start"]).to_numpy()


def running_count(first: Int64s, calls: int) -> Int64s:
    """How many regions the first 1, 2, ... calls have hit."""
    return np.cumsum(np.bincount(first, minlength=calls + 1)[:calls])


def _read_truth(truth: Regions) -> pl.DataFrame:
    """A study with no DMRs has an empty truth, which `read_regions` would take for a cut file."""
    if isinstance(truth, pl.DataFrame) or not Path(truth).is_file() or Path(truth).stat().st_size:
        return read_regions(truth)
    warn(f"{truth} is empty, so every call counts as false.")
    return pl.DataFrame(schema={"chrom": pl.String, "start": pl.Int64, "end": pl.Int64})


def _last(by_rank: pl.DataFrame, column: str) -> int:
    return by_rank[column][-1] if by_rank.height else 0


def _fates(true: pl.DataFrame, first_call: dict[str, Int64s], calls: int) -> pl.DataFrame:
    """Each true DMR, with the rank of the first call to recover it at each overlap."""
    ranks = {
        f"rank_{name}": pl.Series(row + 1).replace(calls + 1, None)
        for name, row in first_call.items()
    }
    return true.select("chrom", "start", "end").with_columns(**ranks)


def _at_qvalue(
    calls: pl.DataFrame, true: pl.DataFrame, pairs: pl.DataFrame, limit: float
) -> dict[str, float | None]:
    passes = (calls["qvalue"] <= limit).fill_null(False)
    made, hits = calls.filter(passes), pairs.filter(passes.gather(pairs["left"]))
    false, found = made.height - hits["left"].n_unique(), hits["right"].n_unique()
    return {
        "qvalue": limit,
        "calls": made.height,
        "false_calls": false,
        "found": found,
        # A DMR called in pieces counts once, or breaking it up would lower the rate.
        "fdr": share(false, false + min(found, made.height - false)),
        "recall": share(found, true.height),
        "true_bases": share(int(overlap_bases(made, true).sum()), int(lengths(made).sum())),
    }
