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
    OTHER,
    SURE_QUALITY,
    Counts,
)
from brimstone.core.arrays import Int8s, Int64s, UInt8s, UInt32s
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.bases import CODES, COMPLEMENT, C, N, T
from brimstone.genome.contexts import TOP
from brimstone.genome.loci import CONTIG_SHIFT

Table = NDArray[np.void]
Row = np.void

READ = np.dtype(
    [
        ("record", "i8"),  # offsets in the window's data
        ("sequence", "i8"),
        ("record_end", "i8"),
        ("name", "i8"),  # hashes
        ("umi", "i8"),  # packed
        ("group", "i8"),
        ("start", "i8"),  # loci: the aligned part, half-open
        ("end", "i8"),
        ("five_prime", "i8"),  # where the first base sequenced would lie, were it not clipped
        ("mate_locus", "i8"),
        ("far_end", "i8"),  # the fragment's base furthest from that one; far off if not known
        ("own_start", "i8"),  # in RRBS, half-open: what lies outside was added to the fragment
        ("own_end", "i8"),
        ("ends", "i8"),  # a hash of all that duplicates share, but for the UMI
        ("molecule", "i8"),  # and with it
        ("mate", "i4"),  # its row, or NO_MATE
        ("first_block", "i4"),
        ("end_block", "i4"),
        ("umi_size", "i4"),
        ("score", "i4"),
        ("mismap", "f4"),  # negative if the aligner gave none
        ("length", "i4"),
        ("first_aligned", "i4"),  # indexes in SEQ, half-open
        ("end_aligned", "i4"),
        ("hard_clip", "i4"),  # bases sequenced before SEQ
        ("mm", "i4"),  # where these tags' values start among its tags, or NO_TAG
        ("ml", "i4"),
        ("cg", "i4"),
        ("mn", "i4"),  # its length when MM was written, or NO_TAG
        ("phase_set", "i4"),  # 0 if it has none
        ("flag", "u2"),
        ("file", "u2"),
        ("read_group", "u1"),
        ("mapq", "u1"),
        ("fate", "u1"),
        ("strand", "i1"),  # TOP, BOTTOM, or 0 while unknown
        ("lean", "i1"),  # C-to-T changes less G-to-A changes, up to DECISIVE_LEAN
        ("second", "u1"),  # 1 for read 2
        ("forward", "?"),  # it was sequenced from left to right
        ("umi_in_tag", "?"),
        ("strand_is_sure", "?"),
        ("from_abismal", "?"),
        ("hard_clipped", "?"),
        ("duplex_parent", "?"),
        ("haplotype", "u1"),  # 0 if it has none
    ],
    align=True,
)
BLOCK = np.dtype([("locus", "i8"), ("read", "i4"), ("query", "i4"), ("length", "i4")], align=True)
CALL = np.dtype(
    [
        ("site", "i4"),
        ("read", "i4"),
        ("query", "i4"),  # its index in SEQ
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
FAR = LONGEST_READ  # stands for every greater distance from an end
_BASE_CODES = CODES[list(b"NACMGRSVTWYHKDBN")]


class Reads(NamedTuple):
    data: UInt8s  # the usable records; the tags only of those that have MM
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
    nibble = data[sequence + (query >> 1)] >> (4 - 4 * (query & 1)) & 15
    return _BASE_CODES[nibble] if nibble else reference_base


@inner_kernel
def quality_at(data: UInt8s, read: Row, query: int) -> int:
    return data[read["sequence"] + (read["length"] + 1) // 2 + query]


@inner_kernel
def distances(read: Row, query: int, locus: int) -> tuple[int, int, int, int]:
    """A base's distance from its read's start and aligned end, and its fragment's start and end.

    Where one mate overhangs the other's start, the overhang counts as the fragment's last base.
    """
    forward = read["forward"]
    cycle = min(read["hard_clip"] + (query if forward else read["length"] - 1 - query), FAR)
    from_end = read["end_aligned"] - 1 - query if forward else query - read["first_aligned"]
    # The read starts at one end of the fragment, and there its cycle is right despite indels.
    original = forward == (read["strand"] == TOP)
    other = max(min((read["far_end"] - locus) * (1 if forward else -1), FAR), 0)
    return cycle, min(from_end, FAR), cycle if original else other, other if original else cycle


@lean_kernel
def _count(calls: Table, filled: UInt8s, reads: UInt32s, fates: Int64s) -> None:
    for index, call in enumerate(calls):
        site, base, own = call["site"], call["base"], call["own"]
        fates[call["fate"]] += own
        # States are as good as random, so sums are quicker than branches.
        usable, is_c_or_t = call["usable"], (base == C) | (base == T)
        sure, shows_state = usable & (call["quality"] >= SURE_QUALITY), call["state"] < OTHER
        reads[site, min(call["state"], OTHER)] += usable & own
        reads[site, FILLED] += filled[index] * (usable & own & shows_state)
        column = OPPOSITE_C + (base == T) if is_c_or_t else A_OR_G
        reads[site, column] += sure & (base != N) & ~(is_c_or_t & own)
