"""Finds the DMRs whose levels follow a nearby variant better than they follow what was tested."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats, Int64s
from brimstone.counts.parquet import scan_file
from brimstone.genome.reference import Reference
from brimstone.genotypes.variants import SURE, spelt_out
from brimstone.study.design import Design

REACH = 1000  # bases on each side of a region
_BETTER = np.log(3)  # a likelihood ratio


def mark_variants(
    listed: pl.DataFrame,
    regions: pl.DataFrame,
    levels: pl.DataFrame,
    design: Design,
    variants: Sequence[Path],
    reference: Reference,
) -> pl.DataFrame:
    """Add the column `variant` to the listed regions: for some `regions`, such as `chr1:1234 C>T`.

    `levels` has their rows, and a column for each sample. `variants` has the file of each of the
    design's samples. One with reads in a region and no variant there has the reference's base.
    """
    contig = reference.numbers_of(regions["chrom"].to_list())
    starts, ends = (
        reference.starts[contig]
        + np.clip(regions[it].to_numpy() + by, 0, reference.lengths[contig])
        for it, by in (("start", -REACH), ("end", REACH))
    )
    calls = pl.concat(
        _within(scan_file(path).collect(), starts, ends).with_columns(sample=number)
        for number, path in enumerate(variants)
    )
    calls = calls.filter(pl.col("quality").max().over("offset") >= SURE).sort("offset", "sample")
    offset, sample, copies = (calls[it].to_numpy() for it in ("offset", "sample", "genotype"))
    rows: list[int | None] = []
    by_sample = np.column_stack([levels[name].to_numpy() for name in design.samples])
    for level, first, after in zip(
        by_sample, *np.searchsorted(offset, [starts, ends]), strict=True
    ):
        _, firsts, site = np.unique(offset[first:after], return_index=True, return_inverse=True)
        dosage = np.zeros((len(variants), firsts.size))
        dosage[sample[first:after], site] = copies[first:after]
        best = _best_variant(level, dosage, design)
        rows.append(None if best is None else first + firsts[best])
    names = spelt_out(calls, reference).select(
        pl.format("{}:{} {}>{}", "chrom", "position", "ref", "alt")
    )
    place = ["chrom", "start", "end"]
    marks = regions.select(
        *place, variant=names.to_series().gather(pl.Series(rows, dtype=pl.Int64))
    )
    return listed.join(marks.unique(place), place, "left", maintain_order="left")


def _within(variants: pl.DataFrame, starts: Int64s, ends: Int64s) -> pl.DataFrame:
    begun, over = (
        np.searchsorted(np.sort(it), variants["offset"], "right") for it in (starts, ends)
    )
    return variants.filter(begun > over)


def _best_variant(level: Floats, dosage: Floats, design: Design) -> int | None:
    seen = np.isfinite(level)
    if not dosage.size or seen.sum() <= design.matrix.shape[1]:
        return None

    def unexplained(values: Floats, by: Floats) -> Floats:
        return values[seen] - by[seen] @ np.linalg.lstsq(by[seen], values[seen])[0]

    rest, copies = unexplained(level, design.nuisance), unexplained(dosage, design.nuisance)
    by_variant = rest @ rest - (rest @ copies) ** 2 / np.maximum(np.sum(copies**2, axis=0), 1e-9)
    by_design = np.sum(unexplained(level, design.matrix) ** 2)
    is_better = by_design > by_variant.min() * np.exp(2 * _BETTER / seen.sum()) + 1e-9
    return int(by_variant.argmin()) if is_better else None
