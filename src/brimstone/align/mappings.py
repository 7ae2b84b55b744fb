"""What every aligner gives for a batch of reads, and what BAM records are written from."""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools, Float32s, Int32s, UInt8s, UInt32s
from brimstone.core.kernels import lean_kernel
from brimstone.formats.bam.cigar import CODE_MASK, DELETION, LENGTH_SHIFT, MATCH

NO_CONTIG = -1
MOST_CIGAR_OPERATIONS = 32


class Mappings(NamedTuple):
    """One row for each read of a batch."""

    contig: Int32s  # the reference's contigs, then the controls'; or NO_CONTIG
    position: Int32s  # of the leftmost aligned base, 0-based
    reverse: Bools  # the read's reverse complement is what aligns
    bottom: Bools  # it reports on reference Gs (OB, CTOB), not Cs (OT, CTOT)
    proper: Bools  # it and its mate face each other at a plausible distance
    score: Int32s
    mismap: Float32s  # the probability that the place is wrong
    tied: Bools  # another place is just as likely
    cigar_length: UInt8s
    cigar: UInt32s  # BAM's encoding, over the whole read: trimmed ends are soft clips

    @classmethod
    def unmapped(cls, reads: int) -> "Mappings":
        return cls(
            contig=np.full(reads, NO_CONTIG, np.int32),
            position=np.zeros(reads, np.int32),
            reverse=np.zeros(reads, np.bool_),
            bottom=np.zeros(reads, np.bool_),
            proper=np.zeros(reads, np.bool_),
            score=np.zeros(reads, np.int32),
            mismap=np.ones(reads, np.float32),
            tied=np.zeros(reads, np.bool_),
            cigar_length=np.zeros(reads, np.uint8),
            cigar=np.empty((reads, MOST_CIGAR_OPERATIONS), np.uint32),
        )


def reference_spans(mappings: Mappings) -> Int32s:
    """The reference bases that each read covers; 0 if it is unmapped."""
    spans = np.zeros(len(mappings.contig), np.int32)
    _measure_spans(mappings, spans)
    return spans


@lean_kernel
def _measure_spans(mappings: Mappings, spans: Int32s) -> None:
    for read in range(len(spans)):
        if mappings.contig[read] != NO_CONTIG:
            for i in range(mappings.cigar_length[read]):
                operation = mappings.cigar[read, i]
                if operation & CODE_MASK == MATCH or operation & CODE_MASK == DELETION:
                    spans[read] += operation >> LENGTH_SHIFT
