"""The decoder for chemistries that turn some cytosines into T."""

from dataclasses import dataclass

import numpy as np

from brimstone.call.decode.reads import CACHE_LINE, READS_AHEAD
from brimstone.call.decode.sites import Coverage
from brimstone.call.decode.strands import find_strands
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import CALL, Fragments, Reads, Table, base_at, quality_at
from brimstone.call.site_counts import METHYLATED, OTHER, UNMETHYLATED
from brimstone.core.arrays import UInt8s
from brimstone.core.intrinsics import prefetch
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import COMPLEMENT, C, G, N, T
from brimstone.genome.contexts import TOP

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
    for number, row in enumerate(readers):
        coming = rows[readers[min(number + READS_AHEAD, len(readers) - 1)]]
        for line in range(0, coming["length"] * 3 // 2 + CACHE_LINE, CACHE_LINE):
            prefetch(data, coming["sequence"] + line)
        read = rows[row]
        for index in range(read["first_block"], read["end_block"]):
            for site in range(first_site[index], end_site[index]):
                own = sites.strand[site] == read["strand"]
                if not (own or with_opposite):
                    continue
                query = blocks[index]["query"] + sites.locus[site] - blocks[index]["locus"]
                call, top = calls[count], sites.strand[site] == TOP
                base = base_at(data, read["sequence"], query, C if top else G)
                call["site"], call["read"], call["query"], call["own"] = site, row, query, own
                call["base"] = base if top else COMPLEMENT[base]
                call["state"], call["quality"] = states[call["base"]], quality_at(data, read, query)
                call["fate"], call["usable"] = KEPT, True
                count += 1
    return count
