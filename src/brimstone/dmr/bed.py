"""Writes DMRs as a BED file for genome browsers."""

import polars as pl

from brimstone.core.files import StrPath, atomic_output
from brimstone.dmr.regions import significant

_GAIN, _LOSS = "213,94,0", "0,114,178"


def write_bed(regions: pl.DataFrame, path: StrPath) -> None:
    """Write, in the genome's order, the regions with q <= 0.05; all, if the method has no q-value.

    A region is named by its row and direction, and by its comparison where there are several.
    Its score is its difference, in thousandths.
    """
    ranked = significant(regions.with_row_index("rank", offset=1))
    gains = pl.col("difference") > 0
    direction = pl.when(gains).then(pl.lit("gain")).otherwise(pl.lit("loss"))
    name = pl.format("dmr{}_{}", "rank", direction)
    if "comparison" in regions.columns:
        label = pl.col("comparison").str.replace_all(r"[^\w.+-]+", "_")
        name = pl.format("{}_{}_{}", name, label, "context")
    bed = ranked.sort("chrom", "start").select(
        "chrom",
        "start",
        "end",
        name=name,
        score=(1000 * pl.col("difference").abs()).fill_nan(0).fill_null(0).round().cast(int),
        strand=pl.lit("."),
        thick_start="start",
        thick_end="end",
        colour=pl.when(gains).then(pl.lit(_GAIN)).otherwise(pl.lit(_LOSS)),
    )
    with atomic_output(path) as unfinished:
        bed.write_csv(unfinished, separator="\t", include_header=False, quote_style="never")
