"""The decoder for chemistries that turn some cytosines into T."""

from dataclasses import dataclass

import numpy as np

from brimstone.call.decode.reads import prefetch_read
from brimstone.call.decode.sites import Coverage
from brimstone.call.decode.strands import find_strands
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import (
    CALL,
    Fragments,
    Reads,
    Table,
    base_on_strand,
    ends_of,
    place_call,
    quality_at,
)
from brimstone.call.site_counts import METHYLATED, OTHER, UNMETHYLATED
from brimstone.core.arrays import UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import C, N, T

# What a cytosine's state is, by the base that it reads as.
BISULFITE_STATES = np.full(N + 1, OTHER, np.uint8)
BISULFITE_STATES[[C, T]] = METHYLATED, UNMETHYLATED


@dataclass
class ConversionDecoder:
    states: UInt8s
    flags: str  # as in the profile
    by_read: bool = False

    def find_strands(self, fragments: Fragments) -> None:
        find_strands(fragments, self.flags)

    def list_calls(self, fragments: Fragments, coverage: Coverage, with_opposite: bool) -> Table:
        calls = np.empty(int(coverage.end_site.sum() - coverage.first_site.sum()), CALL)
        return calls[: _list_calls(fragments.reads, coverage, self.states, with_opposite, calls)]


@lean_kernel
def _list_calls(
    reads: Reads, coverage: Coverage, states: UInt8s, with_opposite: bool, calls: Table
) -> int:
    data, rows, blocks = reads
    readers, sites, first_site, end_site = coverage
    count = 0
    for row in readers:
        prefetch_read(data, rows, row)
        read = rows[row]
        strand, ends = read["strand"], ends_of(read)
        for index in range(read["first_block"], read["end_block"]):
            lag = blocks[index]["locus"] - blocks[index]["query"]
            for site in range(np.uint64(first_site[index]), np.uint64(end_site[index])):
                locus, own = sites.locus[site], sites.strand[site] == strand
                if not (with_opposite or own):
                    continue
                base = base_on_strand(data, read, locus - lag, sites.strand[site])
                call, quality = calls[np.uint64(count)], quality_at(data, read, locus - lag)
                place_call(call, ends, locus - lag, locus)
                call["site"], call["read"], call["own"], call["usable"] = site, row, own, True
                call["base"], call["state"], call["quality"] = base, states[base], quality
                call["fate"] = KEPT
                count += 1
    return count
