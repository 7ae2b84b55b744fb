"""Finds the part of an RRBS fragment that is the sample's own DNA.

End repair fills in the cut at the 3' end with new cytosines, and an adapter or diversity bases lie
beyond either cut. An aligner may have run into those, and their bases say nothing of methylation.
"""

from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import NO_MATE, Fragments, Table
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import COMPLEMENT
from brimstone.genome.contexts import TOP
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.library.digests import SiteTable, site_table

_OVERRUN = 6  # how far an alignment may run past a cut


def find_own_dna(sites: str, fragments: Fragments) -> None:
    _find_own_dna(fragments.rows, fragments.genome, fragments.shifts, site_table(sites))


@lean_kernel
def _find_own_dna(rows: Table, bases: UInt8s, shifts: Int64s, table: SiteTable) -> None:
    """Distances run along the converted strand, from the fragment's first aligned base."""
    allowed, lengths, cuts = table
    for read in rows:
        if read["fate"] != KEPT:
            continue
        mate = read if read["mate"] == NO_MATE else rows[read["mate"]]
        left, right = min(read["start"], mate["start"]), max(read["end"], mate["end"])
        step, length = read["strand"], right - left
        origin = (left if step == TOP else right - 1) + shifts[left >> CONTIG_SHIFT]
        start, end = 0, length
        for site in range(len(lengths)):
            letters, cut = allowed[site, : lengths[site]], cuts[site]
            for distance in range(1, _OVERRUN + 1):
                if _mismatches(bases, origin + step * (distance - cut), step, letters) == 0:
                    start = max(start, distance)
            # Enzymes that share a site cut it in different places, so all but its first base go.
            own, flush = min(cut, 1), length - (len(letters) - cut)
            for place in range(max(flush - _OVERRUN, _OVERRUN), length - own):
                # A variant may have made a site that the reference lacks.
                if _mismatches(bases, origin + step * place, step, letters) <= (place == flush):
                    end = min(end, place + own)
        read["own_start"] = left + start if step == TOP else right - end
        read["own_end"] = left + end if step == TOP else right - start


@inner_kernel
def _mismatches(bases: UInt8s, offset: int, step: int, letters: UInt8s) -> int:
    """Up to two, of a site with the strand that runs by `step` from an offset."""
    count = 0
    for index, letter in enumerate(letters):
        base = bases[offset + step * index]
        count += not letter >> (base if step == TOP else COMPLEMENT[base]) & 1
        if count == 2:
            break
    return count
