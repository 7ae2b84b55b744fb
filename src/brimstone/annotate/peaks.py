"""How well ranked DMRs agree with the peaks, such as DNase sites, that only one condition has."""

import numpy as np
import polars as pl

from brimstone.annotate.chance import scattered
from brimstone.core.arrays import Int64s
from brimstone.formats.bed import overlap_bases
from brimstone.genome.overlaps import first_hits, holding_pairs


def differential_peaks(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The peaks of either set that overlap none of the other's."""
    alone = [
        own.filter(overlap_bases(own, rest) == 0) for own, rest in ((one, other), (other, one))
    ]
    return pl.concat(peaks.select("chrom", "start", "end").unique() for peaks in alone)


def peak_agreement(
    dmrs: pl.DataFrame, peaks: pl.DataFrame, tops: Int64s, window: int
) -> pl.DataFrame:
    """The peaks with a whole top DMR within `window` of their middle (Saito et al. 2014).

    Each peak counts once, so that neither overlong nor fragmented DMRs gain.
    """
    middle = (pl.col("start") + pl.col("end")) // 2
    windows = peaks.select("chrom", start=middle - window, end=middle + window + 1)

    def peaks_hit(regions: pl.DataFrame) -> Int64s:
        first = first_hits(holding_pairs(regions, windows), windows.height, regions.height)
        return np.searchsorted(np.sort(first), tops)

    return pl.DataFrame(
        {
            "top": tops,
            "differential_peaks": peaks.height,
            "with_dmr": peaks_hit(dmrs),
            "random": np.mean([peaks_hit(moved) for moved in scattered(dmrs, peaks)], axis=0),
        }
    )
