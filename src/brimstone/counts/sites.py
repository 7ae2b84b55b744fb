"""The two shapes in which counts travel: one sample's stream, and sites by samples."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Int8s, Int32s, Int64s, UInt8s, UInt32s
from brimstone.core.errors import OptionError
from brimstone.genome.contexts import (
    CG,
    CHG,
    CHH,
    CONTEXT_NAMES,
    CONTEXT_SYNONYMS,
    EVERY_CONTEXT,
    GCH,
)

UNKNOWN_STRAND = 2  # one cytosine, from a table with no strands that was read with no reference
MOST_READS = 1_000_000_000  # in one row; a CpG's two strands then still fit in 32 bits
# With more, samples must list contigs in one order, or reading a few means reading whole files.
MANY_CONTIGS = 1000


class SiteBlock(NamedTuple):
    """A stretch of one sample's covered sites on one contig, sorted and distinct.

    A sample is a stream of blocks, with each contig's blocks together and in order.
    """

    chrom: str
    position: Int64s  # of the cytosine, 0-based
    strand: Int8s  # TOP, BOTTOM, POOLED or UNKNOWN_STRAND
    context: UInt8s
    methylated: UInt32s
    unmethylated: UInt32s

    @property
    def coverage(self) -> UInt32s:
        return self.methylated + self.unmethylated

    def take(self, rows: Bools | Int64s | slice) -> "SiteBlock":
        return SiteBlock._make([self.chrom, *(column[rows] for column in self[1:])])


NO_SITES = SiteBlock._make(
    ["", *(np.empty(0, kind) for kind in (np.int64, np.int8, np.uint8, np.uint32, np.uint32))]
)


class SiteCounts(NamedTuple):
    """Sites of one context on one contig that any sample covers, sorted and distinct.

    The two strands of a CpG are pooled at its C; other contexts keep a row for each cytosine.
    """

    chrom: str
    position: Int64s  # 0-based
    methylated: UInt32s  # sites by samples, C-contiguous
    coverage: UInt32s  # the same shape; 0 where a sample lacks the site


def is_new(values: Int64s | Int32s) -> Bools:
    """Where a value differs from the one before it."""
    new = np.ones(values.size, np.bool_)
    new[1:] = values[1:] != values[:-1]
    return new


def context_codes(names: Iterable[str]) -> list[int]:
    """The codes of contexts named CG, CHG, CHH or GCH."""
    names = [
        CONTEXT_SYNONYMS.get(it.upper(), it)
        for it in ([names] if isinstance(names, str) else names)
    ]
    if not names or not set(names) <= set(EVERY_CONTEXT):
        raise OptionError(f"{names} are not contexts. Choose from {', '.join(EVERY_CONTEXT)}.")
    return sorted({EVERY_CONTEXT.index(name) for name in names})


def context_filter(names: Iterable[str] | None) -> list[int] | None:
    """The codes to keep. None keeps every site, so also those whose context is unknown."""
    codes = context_codes(names or CONTEXT_NAMES)
    return None if codes[:GCH] == [CG, CHG, CHH] else codes


def keep_contexts(block: SiteBlock, codes: Sequence[int]) -> SiteBlock:
    wanted = reduce(np.logical_or, [block.context == code for code in codes])
    return block if wanted.all() else block.take(np.flatnonzero(wanted))


def join_blocks(blocks: Sequence[SiteBlock]) -> SiteBlock:
    """Blocks of one contig as one."""
    columns = zip(*(block[1:] for block in blocks), strict=True)
    return blocks[0] if len(blocks) == 1 else SiteBlock(blocks[0].chrom, *map(np.concat, columns))
