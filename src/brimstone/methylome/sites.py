"""The two shapes in which counts travel: one sample's stream, and sites by samples."""

from typing import NamedTuple

from brimstone.core.arrays import Int8s, Int64s, UInt8s, UInt32s


class SiteBlock(NamedTuple):
    """A stretch of one sample's covered sites on one contig, sorted and distinct.

    A sample is a stream of blocks, with each contig's blocks together and in order.
    """

    chrom: str
    position: Int64s  # of the cytosine, 0-based
    strand: Int8s  # TOP, BOTTOM or POOLED
    context: UInt8s
    methylated: UInt32s
    unmethylated: UInt32s


class SiteCounts(NamedTuple):
    """Sites of one context on one contig that any sample covers, sorted and distinct.

    The two strands of a CpG are pooled at its C; other contexts keep a row for each cytosine.
    """

    chrom: str
    position: Int64s  # 0-based
    methylated: UInt32s  # sites by samples, C-contiguous
    coverage: UInt32s  # the same shape; 0 where a sample lacks the site
