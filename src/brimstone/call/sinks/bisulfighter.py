"""Bisulfighter's levels (Saito 2014): calls weighted by alignment probability and base accuracy."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import FragmentCalls
from brimstone.call.sinks.frames import locate
from brimstone.call.site_counts import METHYLATED, OTHER, Counts
from brimstone.core.files import atomic_output
from brimstone.formats.tables import as_text

_GRAIN = 2.0**-24  # Multiples of this add up exactly, and so alike in any order.


def weigh_calls(batch: FragmentCalls, weights: str) -> Counts:
    """The counts with the summed weights of their methylated and their unmethylated calls."""
    counts, rows, calls = batch.sums()[0], batch.rows, batch.calls
    calls = calls[calls["own"] & (calls["fate"] == KEPT)]
    weight = np.ones(calls.size)
    if weights in ("both", "alignment"):
        mismap = np.where(rows["mismap"] >= 0, rows["mismap"], 10 ** (rows["mapq"] / -10))
        weight *= 1 - np.minimum(mismap, 1)[calls["read"]]
    if weights in ("both", "quality"):
        weight *= 1 - 10 ** (calls["quality"] / -10)
    cells = 2 * calls["site"] + calls["state"]
    sums = np.bincount(cells, np.rint(weight / _GRAIN) * _GRAIN, 2 * counts.locus.size)
    return counts._replace(weights=sums.reshape(-1, 2).astype(np.float64))


def write_levels(
    parts: Iterable[Counts], names: pl.Series, formula: str, min_depth: int, path: Path
) -> None:
    """Write bsf-call's table: contig, 0-based position, strand, context, level and all reads."""
    with atomic_output(path) as unfinished, xopen(unfinished, "wb", threads=0) as stream:
        for counts in parts:
            reads = counts.depth + counts.reads[:, OTHER]
            total = reads if formula == "paper" else counts.weights.sum(axis=1)
            shown = (total > 0) & (reads >= min_depth)
            counts = counts.subset(shown)
            table = locate(counts.locus, counts.strand, counts.context, names).with_columns(
                level=counts.weights[:, METHYLATED] / total[shown], reads=reads[shown]
            )
            text = as_text(table).write_csv(separator="\t", include_header=False, float_precision=6)
            stream.write(text.encode())
