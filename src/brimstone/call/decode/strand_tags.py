"""The tags in which aligners write a read's strand, each with its type and its whole value.

Names alone would mislead: BS-Seeker2's XG is a stretch of the genome, and Bowtie 2's a number.
"""

from itertools import count

import numpy as np

from brimstone.call.fragment_calls import Row, Table
from brimstone.core.kernels import inner_kernel
from brimstone.formats.bam.records import REVERSE
from brimstone.genome.contexts import BOTTOM, TOP

# What a tag says, as bits. A read is `original` if it is the converted strand, and not its copy.
_IS_TOP, _IS_BOTTOM, _ORIGINAL, _COPY = 1, 2, 4, 8
_OF_READ_1 = 16  # Read 2 is the other of original and copy.
_SURE = 32  # The aligner weighed all four strands, so single reads need no check.
_BY_FLAG = 64  # The strand is the top where an original runs forward.

_MEANINGS = {
    # Bismark, DRAGEN, BSBolt and our own
    "XG:Z:CT": _IS_TOP | _SURE,
    "XG:Z:GA": _IS_BOTTOM | _SURE,
    "XR:Z:CT": _ORIGINAL,
    "XR:Z:GA": _COPY,
    # abismal
    "CV:A:T": _ORIGINAL | _BY_FLAG,
    "CV:A:A": _COPY | _BY_FLAG,
    # BS-Seeker2, whose flags give both mates the direction of their strand
    **{
        f"XO:Z:{sign}{kind}": strand | meaning
        for sign, strand in (("+", _IS_TOP), ("-", _IS_BOTTOM))
        for kind, meaning in (
            ("FW", _ORIGINAL),
            ("RC", _COPY),
            ("FR", _ORIGINAL | _OF_READ_1),
            ("RF", _COPY | _OF_READ_1),
        )
    },
    # bwa-meth, BISCUIT, BSMAP, HISAT-3N, GEM3 (gemBS) and Novoalign
    **dict.fromkeys(
        ("YD:Z:f", "YD:A:f", "ZS:Z:++", "ZS:Z:+-", "YZ:A:+", "XB:A:C", "ZB:Z:CT"), _IS_TOP
    ),
    **dict.fromkeys(
        ("YD:Z:r", "YD:A:r", "ZS:Z:-+", "ZS:Z:--", "YZ:A:-", "XB:A:G", "ZB:Z:GA"), _IS_BOTTOM
    ),
}
_LONGEST = 7  # in bytes, with the zero that ends a text

# A table with no collisions, by some bits of the product of a tag's bytes and a factor.
STRAND_TAGS = [int.from_bytes(it.replace(":", "").encode(), "little") for it in _MEANINGS]
_SLOTS, _SHIFT = 256, 48
_FACTOR = next(
    it
    for it in count(1, 0x9E3779B97F)
    if len({word * it >> _SHIFT & _SLOTS - 1 for word in STRAND_TAGS}) == len(STRAND_TAGS)
)
_TABLE = np.zeros((_SLOTS, 2), np.int64)
_TABLE[np.array(STRAND_TAGS) * _FACTOR >> _SHIFT & _SLOTS - 1] = list(
    zip(STRAND_TAGS, _MEANINGS.values(), strict=True)
)


@inner_kernel
def meaning_of(word: int, size: int) -> int:
    """What a tag of so many bytes says of the strand, given the word that starts with it."""
    if size > _LONGEST:
        return 0
    word &= (1 << 8 * size) - 1
    slot = word * _FACTOR >> _SHIFT & _SLOTS - 1
    return _TABLE[slot, 1] * (_TABLE[slot, 0] == word)


@inner_kernel
def note_strand(meanings: int, read: Row) -> None:
    """Given the bits of all its tags. Tags that contradict each other say nothing."""
    strand = TOP * (meanings & _IS_TOP != 0) + BOTTOM * (meanings & _IS_BOTTOM != 0)
    original = int(meanings & _ORIGINAL != 0) - int(meanings & _COPY != 0)
    if meanings & _OF_READ_1 and read["second"]:
        original = -original
    if meanings & _BY_FLAG:
        strand, read["from_abismal"] = original if read["forward"] else -original, True
    read["strand"], read["strand_is_sure"] = strand, strand != 0 and meanings & _SURE != 0
    if strand and original:  # Bismark's flags disguise reads of the copied strands.
        read["forward"] = strand == original


def forget_strand_tags(rows: Table) -> None:
    """Leave the strands to the reads' conversions and flags."""
    rows["strand"], rows["strand_is_sure"] = 0, False
    forward = rows["flag"] & REVERSE == 0
    turned = forward != rows["forward"]
    rows["five_prime"][turned] = np.where(forward, rows["start"], rows["end"] - 1)[turned]
    rows["forward"] = forward
