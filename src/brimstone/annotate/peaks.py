"""How well ranked DMRs agree with the peaks, such as DNase sites, that only one condition has."""

import numpy as np
import polars as pl

from brimstone.core.arrays import Int64s
from brimstone.formats.bed import overlap_bases
from brimstone.genome.overlaps import first_hits, holding_pairs


def label_peaks(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The `differential` peaks, which overlap none of the other set's, and the first's others."""
    first, second = (
        own.select("chrom", "start", "end", differential=overlap_bases(own, rest) == 0).unique()
        for own, rest in ((one, other), (other, one))
    )
    return pl.concat([first, second.filter("differential")])


def peak_agreement(
    dmrs: pl.DataFrame, peaks: pl.DataFrame, tops: Int64s, window: int
) -> pl.DataFrame:
    """The differential peaks with a whole top DMR within `window` of their middle (Saito 2014).

    Each peak counts once, so that neither overlong nor fragmented DMRs gain. The baseline is the
    number to expect of as many of all the peaks, which are alike in how well they are covered.
    """
    middle = (pl.col("start") + pl.col("end")) // 2
    windows = peaks.select("chrom", start=middle - window, end=middle + window + 1)
    first = first_hits(holding_pairs(dmrs, windows), windows.height, dmrs.height)
    differential = peaks["differential"].to_numpy()
    share = np.nan if differential.all() else differential.mean()
    columns = {
        "top": tops,
        "differential_peaks": differential.sum(),
        "with_dmr": np.searchsorted(np.sort(first[differential]), tops),
        "random": np.searchsorted(np.sort(first), tops) * share,
    }
    return pl.DataFrame(columns, nan_to_null=True)
