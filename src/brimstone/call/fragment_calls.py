"""What decoders make, filters thin out and sinks take: fragments, and their calls at cytosines.

A call is a read base on a cytosine of the reference. It is `own` where the read is of the
cytosine's strand, and so shows its state. Reads of the opposite strand show any variant.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brimstone.call.fates import FATE_NAMES
from brimstone.call.input.windows import Window
from brimstone.call.site_counts import (
    A_OR_G,
    COLUMNS,
    FILLED,
    OPPOSITE_C,
    OPPOSITE_T,
    OTHER,
    SURE_QUALITY,
    Counts,
)
from brimstone.core.arrays import Int8s, Int64s, UInt8s, UInt32s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES, nibbles_outside
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import CODES, COMPLEMENT, A, C, G, N, T
from brimstone.genome.contexts import TOP
from brimstone.genome.loci import CONTIG_SHIFT

Table = NDArray[np.void]
Row = np.void

CACHE_LINE = 64
# Passes over a window wait for memory, so fields that are used together share a line of the cache.
READ = np.dtype(
    [
        # For filters, calls and tallies
        ("sequence", "i8"),  # its offset in the window's data
        ("five_prime", "i8"),  # the locus of the first base sequenced, were it not clipped
        ("far_end", "i8"),  # the fragment's base furthest from that one; far off if not known
        ("mate", "i4"),  # its row, or NO_MATE
        ("first_block", "i4"),
        ("end_block", "i4"),
        ("length", "i4"),
        ("first_aligned", "i4"),  # indexes in SEQ, half-open
        ("end_aligned", "i4"),
        ("hard_clip", "u4"),  # bases sequenced before SEQ
        ("flag", "u2"),
        ("umi_size", "u1"),  # up to LONGEST_UMI
        ("read_group", "u1"),
        ("mapq", "u1"),
        ("fate", "u1"),
        ("strand", "i1"),  # TOP, BOTTOM, or 0 while unknown
        ("lean", "i1"),  # C-to-T changes less G-to-A changes, up to DECISIVE_LEAN
        ("second", "u1"),  # 1 for read 2
        ("forward", "?"),  # it was sequenced from left to right
        ("strand_is_sure", "?"),
        ("from_abismal", "?"),
        # For mates and duplicates
        ("name", "i8"),  # a hash
        ("group", "i8"),  # a hash of its read group, XOR its file's number
        ("umi", "i8"),  # packed
        ("start", "i8"),  # loci: the aligned part, half-open
        ("end", "i8"),
        ("mate_locus", "i8"),
        ("ends", "i8"),  # a hash of all that duplicates share, but for the UMI
        ("molecule", "i8"),  # and with it
        # Seldom used
        ("own_start", "i8"),  # in RRBS, half-open: what lies outside was added to the fragment
        ("own_end", "i8"),
        ("score", "i4"),
        ("mismap", "f4"),  # negative if the aligner gave none
        ("mm", "i4"),  # where these tags' values start among its tags, or NO_TAG
        ("ml", "i4"),
        ("cg", "i4"),
        ("mn", "i4"),  # its length when MM was written, or NO_TAG
        ("phase_set", "i4"),  # 0 if it has none
        ("file", "u2"),
        ("umi_in_tag", "?"),
        ("hard_clipped", "?"),
        ("duplex_parent", "?"),
        ("haplotype", "u1"),  # 0 if it has none
        ("record", "i8"),  # its offset in the window's data
    ],
    align=True,
)
BLOCK = np.dtype([("locus", "i8"), ("read", "i4"), ("query", "i4"), ("length", "i4")], align=True)
CALL = np.dtype(
    [
        ("site", "u4"),  # Unsigned indexes spare Numba a test for negative ones.
        ("read", "u4"),
        ("query", "i4"),  # its index in SEQ
        ("cycle", "u2"),  # its distances, up to FAR: from the first base sequenced,
        ("from_end", "u2"),  # from the last one aligned,
        ("into_fragment", "u2"),  # and from the fragment's two ends
        ("left_in_fragment", "u2"),
        ("state", "u1"),  # of an own call: METHYLATED, UNMETHYLATED or OTHER
        ("base", "u1"),  # as the cytosine's strand has it
        ("quality", "u1"),
        ("fate", "u1"),
        ("probability", "u1"),  # of a modification, in 256ths; only from MM tags
        ("own", "?"),
        ("usable", "?"),  # it passes every filter, unless that on other bases
    ],
    align=True,
)
NO_MATE = NO_TAG = -1
LONGEST_UMI = 255
FAR = LONGEST_READ  # stands for every greater distance from an end
_BASE_CODES = CODES[list(b"NACMGRSVTWYHKDBN")]
_CODES_ON_STRAND = np.array(
    [[C, *it[1:]] for it in (_BASE_CODES, COMPLEMENT[_BASE_CODES])], np.uint8
)
# Where a sure base is tallied, if the call is not `own` and if it is. OTHER stands for nowhere.
_COLUMN_OF_BASE = np.full((2, N + 1), OTHER, np.uint8)
_COLUMN_OF_BASE[:, [A, G]], _COLUMN_OF_BASE[0, [C, T]] = A_OR_G, (OPPOSITE_C, OPPOSITE_T)


class Reads(NamedTuple):
    data: UInt8s  # the usable records, and room for a vector; tags only of those that have MM
    rows: Table  # of READ
    blocks: Table  # of BLOCK: each read's gapless stretches, read by read


class Fragments(NamedTuple):
    """The reads of one window, with their mates and strands."""

    window: Window  # without its parts
    reads: Reads
    genome: UInt8s  # the bases of the reference, or of a control
    shifts: Int64s  # by contig: added to a locus, gives its offset in the genome
    on_control: bool

    @property
    def rows(self) -> Table:
        return self.reads.rows


class Ends(NamedTuple):
    """Where a read and its fragment start and end."""

    step: int  # along SEQ, from one cycle to the next
    first_cycle: int  # of SEQ's first base
    last_aligned: int  # the index in SEQ of the last such base to be sequenced
    far_end: int
    is_original: bool


class Sites(NamedTuple):
    """Cytosines, sorted and distinct."""

    locus: Int64s
    strand: Int8s
    context: UInt8s


class FragmentCalls:
    """`calls` is a table of CALL: read by read, and along the genome within a read."""

    def __init__(self, fragments: Fragments, sites: Sites, calls: Table) -> None:
        self.fragments, self.rows, self.sites, self.calls = fragments, fragments.rows, sites, calls
        self.filled = np.zeros(calls.size, np.uint8)  # each call's odds, in FILLED_UNITs
        self._sums: tuple[Counts, Int64s] | None = None

    def neighbours(self, step: int) -> UInt8s:
        """For each site, the reference's base so far along the cytosine's own strand."""
        locus, strand = self.sites.locus, self.sites.strand
        offset = locus + self.fragments.shifts[locus >> CONTIG_SHIFT] + step * strand
        bases = self.fragments.genome[offset]
        return np.where(strand == TOP, bases, COMPLEMENT[bases])

    def sums(self) -> tuple[Counts, Int64s]:
        """After the filters: the counts at each site, and how many own calls met each fate."""
        if self._sums is None:
            reads = np.zeros((self.sites.locus.size, len(COLUMNS)), np.uint32)
            fates = np.zeros(len(FATE_NAMES), np.int64)
            _count(self.calls, self.filled, reads, fates)
            self._sums = Counts(*self.sites, reads, np.empty((len(reads), 0))), fates
        return self._sums


@inner_kernel
def base_at(data: UInt8s, sequence: int, query: int, reference_base: int) -> int:
    """The code of a read's base. SEQ may hold `=` for the reference's."""
    nibble = data[np.uint64(sequence + (query >> 1))] >> (4 - 4 * (query & 1)) & 15
    return _BASE_CODES[nibble] if nibble else reference_base


@inner_kernel
def base_on_strand(data: UInt8s, read: Row, query: int, strand: int) -> int:
    """A read's base at a cytosine, as the cytosine's strand has it."""
    nibble = data[np.uint64(read["sequence"] + (query >> 1))] >> (4 - 4 * (query & 1)) & 15
    return _CODES_ON_STRAND[np.uint8(strand != TOP), nibble]


@inner_kernel
def unexpected_bases(
    data: UInt8s,
    read: Row,
    first: int,
    span: tuple[int, int],
    genome: UInt8s,
    lag: int,
    allowed: int,
) -> int:
    """A bit for each base of a vector, from the even index `first` in SEQ, that is within `span`
    and is not `allowed` over the genome's base `lag` further on. See `nibbles_outside`."""
    start, end = span
    bits = nibbles_outside(data, read["sequence"] + (first >> 1), genome, first + lag, allowed)
    bits &= -1 if end - first >= VECTOR_BYTES else (1 << end - first) - 1
    return bits & -1 << max(start - first, 0)


@inner_kernel
def quality_at(data: UInt8s, read: Row, query: int) -> int:
    return data[np.uint64(read["sequence"] + (read["length"] + 1 >> 1) + query)]


@inner_kernel
def ends_of(read: Row) -> Ends:
    forward, first, end = read["forward"], read["first_aligned"], read["end_aligned"]
    return Ends(
        2 * forward - 1,
        read["hard_clip"] + (read["length"] - 1) * (not forward),
        end - 1 if forward else first,
        read["far_end"],
        forward == (read["strand"] == TOP),
    )


@inner_kernel
def place_call(call: Row, ends: Ends, query: int, locus: int) -> None:
    """Where one mate overhangs the other's start, the overhang counts as the fragment's end."""
    cycle = min(ends.first_cycle + ends.step * query, FAR)
    call["query"], call["cycle"] = query, cycle
    call["from_end"] = min(ends.step * (ends.last_aligned - query), FAR)
    # The read starts at one end of the fragment, and there its cycle is right despite indels.
    other = max(min(ends.step * (ends.far_end - locus), FAR), 0)
    call["into_fragment"] = cycle if ends.is_original else other
    call["left_in_fragment"] = other if ends.is_original else cycle


@lean_kernel
def _count(calls: Table, filled: UInt8s, reads: UInt32s, fates: Int64s) -> None:
    for index in range(len(calls)):
        call = calls[index]
        site, base, own, state = call["site"], call["base"], call["own"], call["state"]
        fates[call["fate"]] += own
        # States are as good as random, so sums and tables are quicker than branches.
        column = _COLUMN_OF_BASE[np.uint8(own), base]
        counted, sure = call["usable"] & own, call["usable"] & (call["quality"] >= SURE_QUALITY)
        reads[site, state] += counted
        reads[site, column] += sure & (column != OTHER)
        if filled[index]:
            reads[site, FILLED] += filled[index] * (counted & (state != OTHER))
