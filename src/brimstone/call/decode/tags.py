"""Reads a record's tags."""

import numpy as np

from brimstone.call.decode.names import hash_bytes
from brimstone.call.decode.strand_tags import STRAND_TAGS, meaning_of, note_strand
from brimstone.call.fragment_calls import NO_TAG
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel
from brimstone.core.vectors import VECTOR_BYTES, bytes_equal
from brimstone.library.umis import pack_umi

NO_SCORE = -(2**31)


def _word(text: bytes) -> int:
    return int.from_bytes(text, "little")


# A tag's name and type.
_UMI, _GROUP, _MISMAP, _MM, _DRAFT_MM = map(_word, (b"RXZ", b"RGZ", b"XPf", b"MMZ", b"MmZ"))
_ML, _DRAFT_ML, _LONG_CIGAR = map(_word, (b"MLB", b"MlB", b"CGBI"))
_SCORE, _MN, _HAPLOTYPE, _PHASE_SET, _DUPLEX = map(_word, (b"AS", b"MN", b"HP", b"PS", b"dx"))
_CLIPS = _word(b"XCBS\2\0\0\0")  # ours: the bases clipped off the left and the right of SEQ
_TRUE_MATE, _TWO = _word(b"YMA"), ord("2")  # ours, where the flags name the other mate
_IS_READ = np.zeros(1 << 16, np.bool_)  # by a tag's name
_IS_READ[np.array([*STRAND_TAGS, _UMI, _GROUP, _MISMAP, _MM, _DRAFT_MM, _TRUE_MATE]) & 0xFFFF] = (
    True
)
_IS_READ[np.array([_ML, _DRAFT_ML, _LONG_CIGAR, _CLIPS]) & 0xFFFF] = True
_IS_READ[[_SCORE, _MN, _HAPLOTYPE, _PHASE_SET, _DUPLEX]] = True

_TEXT, _HEX, _ARRAY, _LOWER_CASE = b"ZHBa"
_SIZES = np.zeros(256, np.uint8)
_SIZES[list(b"AcCsSiIf")] = [1, 1, 1, 2, 2, 4, 4, 4]
_IS_INTEGER = np.isin(np.arange(256), list(b"cCsSiI"))


@inner_kernel
def read_tags(data: UInt8s, words: Int64s, tag: int, end: int, read: np.void) -> bool:
    """Note in a READ what its tags say. False if they are malformed."""
    meanings = clips = 0
    read["mismap"], read["score"] = -1, NO_SCORE
    read["mm"] = read["ml"] = read["cg"] = read["mn"] = NO_TAG
    first = tag
    while tag < end:
        following = _skip_tag(data, words, tag, end)
        if following > end:
            return False
        if not _IS_READ[words[tag] & 0xFFFF]:
            tag = following
            continue
        head, name, value = words[tag] & 0xFFFFFFFF, words[tag] & 0xFFFFFF, tag + 3
        said = meaning_of(words[tag], following - tag)
        if said:
            meanings |= said
        elif words[tag] == _CLIPS:
            clips = words[tag + 8]
        elif name == _TRUE_MATE:
            read["second"] = data[value] == _TWO
        elif name == _UMI:
            read["umi"], read["umi_size"] = pack_umi(data, value, following - 1)
            read["umi_in_tag"] = True
        elif name == _GROUP:
            read["group"] = hash_bytes(words, value, following - 1)
        elif name == _MISMAP:
            read["mismap"] = np.uint32(words[value] & 0xFFFFFFFF).view(np.float32)
        elif name in (_MM, _DRAFT_MM):
            read["mm"] = value - first
        elif name in (_ML, _DRAFT_ML):
            read["ml"] = value + 1 - first
        elif head == _LONG_CIGAR:
            read["cg"] = value + 1 - first
        elif _IS_INTEGER[data[tag + 2]]:
            number = _integer(words[value], following - value, data[tag + 2] >= _LOWER_CASE)
            _note_number(name & 0xFFFF, number, read)
        tag = following
    note_strand(meanings, read)
    read["hard_clip"] = (clips if read["forward"] else clips >> 16) & 0xFFFF
    return True


@inner_kernel
def _note_number(name: int, number: int, read: np.void) -> None:
    if name == _SCORE:
        read["score"] = number
    elif name == _MN:
        read["mn"] = max(number, 0)
    elif name == _HAPLOTYPE:
        read["haplotype"] = number if 0 < number <= 0xFF else 0
    elif name == _PHASE_SET:
        read["phase_set"] = number
    elif name == _DUPLEX:
        read["duplex_parent"] = number < 0


@inner_kernel
def _skip_tag(data: UInt8s, words: Int64s, tag: int, end: int) -> int:
    """Where the next tag starts; past `end` if this one is malformed."""
    if tag + 4 > end:
        return end + 1
    kind, value = data[tag + 2], tag + 3
    if kind in (_TEXT, _HEX):
        while value < end and value + VECTOR_BYTES <= len(data):
            zeros = bytes_equal(data, value, 0)
            if zeros:
                return value + trailing_zeros(zeros) + 1
            value += VECTOR_BYTES
        while value < end and data[value]:  # No vector fits in the buffer's last bytes.
            value += 1
        return value + 1
    if kind == _ARRAY and _SIZES[data[value]]:
        return value + 5 + _SIZES[data[value]] * (words[value] >> 8 & 0xFFFFFFFF)
    return value + _SIZES[kind] if _SIZES[kind] else end + 1


@inner_kernel
def _integer(word: int, size: int, signed: bool) -> int:
    unused = 64 - 8 * size
    return word << unused >> unused if signed else word & ((1 << 8 * size) - 1)
