"""Turns a read's chosen hit on the text into a place on a contig, with its CIGAR."""

from brimstone.align.mappings import Mappings
from brimstone.align.native.index import Index
from brimstone.align.native.scores import DECIBEL
from brimstone.align.native.workspace import Read
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.cigar import (
    CODE_MASK,
    DELETION,
    INSERTION,
    LENGTH_SHIFT,
    MATCH,
    SOFT_CLIP,
)


@lean_kernel
def write_mapping(
    read: Read, index: Index, trimmed: tuple[int, int], mappings: Mappings, row: int
) -> None:
    """Fill a row. `trimmed` counts the bases cut from each end of the read as sequenced."""
    hit = read.hits[read.chosen]
    text_length = len(index.text) * 32
    start, end = hit.start_diagonal + hit.first, hit.end_diagonal + hit.after
    bottom = start >= text_length // 2
    position = text_length - end if bottom else start
    contig = _contig_at(index, position + (end - start) // 2)
    contig_start, contig_end = index.contig_starts[contig], index.contig_ends[contig]
    reverse = read.turned != bottom
    offset = trimmed[1] if reverse else trimmed[0]
    offset += read.length - hit.after if bottom else hit.first

    # Matches beyond the contig's ends are clipped, and so are the gaps beside them.
    cigar, count, written = mappings.cigar[row], 0, 0
    for step in range(hit.operation_count):
        operation = hit.operations[step if bottom else hit.operation_count - 1 - step]
        code, length = operation & CODE_MASK, operation >> LENGTH_SHIFT
        skipped = max(contig_start - position, 0)
        inside = min(position + length, contig_end) - position - skipped
        if code == MATCH and inside > 0:
            if written == 0:
                mappings.position[row] = position + skipped - contig_start
                cigar[0] = (offset + skipped) << LENGTH_SHIFT | SOFT_CLIP
                count = int(offset + skipped > 0)
            cigar[count] = inside << LENGTH_SHIFT | MATCH
            count += 1
            mappings.cigar_length[row], written = count, offset + skipped + inside
        elif code != MATCH:
            cigar[count] = operation
            count += 1
        offset += length * (code != DELETION)
        position += length * (code != INSERTION)
    if written == 0:
        return
    clipped = trimmed[0] + read.length + trimmed[1] - written
    if clipped > 0:
        cigar[mappings.cigar_length[row]] = clipped << LENGTH_SHIFT | SOFT_CLIP
        mappings.cigar_length[row] += 1
    odds = read.rivalry + read.doubt
    mappings.contig[row], mappings.mismap[row] = contig, odds / (1 + odds)
    mappings.reverse[row], mappings.bottom[row] = reverse, bottom
    mappings.proper[row], mappings.tied[row] = read.proper, read.tied
    mappings.score[row] = hit.score // DECIBEL


@inner_kernel
def _contig_at(index: Index, position: int) -> int:
    low, high = 0, len(index.contig_starts)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if index.contig_starts[middle] <= position else (low, middle)
    return low
