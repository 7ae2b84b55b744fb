"""Reads a record's tags."""

import numpy as np

from brimstone.call.decode.names import hash_bytes
from brimstone.call.decode.strand_tags import STRAND_TAGS, meaning_of, note_strand
from brimstone.call.fragment_calls import LONGEST_UMI
from brimstone.core.arrays import UInt8s
from brimstone.core.intrinsics import trailing_zeros, word_at
from brimstone.core.kernels import inner_kernel
from brimstone.core.vectors import VECTOR_BYTES, bytes_equal
from brimstone.library.umis import pack_umi

NO_SCORE = -(2**31)


def _word(text: bytes) -> int:
    return int.from_bytes(text, "little")


_STRAND, _CLIPS, _TRUE_MATE, _UMI, _GROUP, _MISMAP, _MM, _ML, _LONG_CIGAR, _NUMBER = range(1, 11)
_SCORE, _MN, _HAPLOTYPE, _PHASE_SET, _DUPLEX = map(_word, (b"AS", b"MN", b"HP", b"PS", b"dx"))
_ROLES = np.zeros(1 << 16, np.uint8)  # by a tag's name; 0 if it is not read
_ROLES[np.array(STRAND_TAGS) & 0xFFFF] = _STRAND
_ROLES[[_SCORE, _MN, _HAPLOTYPE, _PHASE_SET, _DUPLEX]] = _NUMBER
# XC and YM are ours: the bases clipped off each side of SEQ, and the mate that the flags disguise.
_ROLES[[*map(_word, b"XC YM RX RG XP CG".split())]] = (
    _CLIPS,
    _TRUE_MATE,
    _UMI,
    _GROUP,
    _MISMAP,
    _LONG_CIGAR,
)
_ROLES[[*map(_word, b"MM Mm ML Ml".split())]] = _MM, _MM, _ML, _ML
_TWO_SHORTS, _INTEGERS = _word(b"BS\2\0\0\0"), _word(b"BI")
_LETTER, _FLOAT, _TWO = b"Af2"
_TEXT, _HEX, _ARRAY, _LOWER_CASE = b"ZHBa"
_SIZES = np.zeros(256, np.uint8)
_SIZES[list(b"AcCsSiIf")] = [1, 1, 1, 2, 2, 4, 4, 4]
_IS_INTEGER = np.isin(np.arange(256), list(b"cCsSiI"))


@inner_kernel
def read_tags(data: UInt8s, tag: int, end: int, read: np.void) -> bool:
    """Note in a blank READ what its tags say. False if they are malformed."""
    meanings = clips = 0
    first = tag
    while tag < end:
        word = word_at(data, tag)
        following = _skip_tag(data, word, tag, end)
        if following > end:
            return False
        role, kind, value = _ROLES[word & 0xFFFF], word >> 16 & 0xFF, tag + 3
        if not role:
            pass
        elif role == _STRAND:
            meanings |= meaning_of(word, following - tag)
        elif role == _NUMBER and _IS_INTEGER[kind]:
            number = _integer(word >> 24, following - value, kind >= _LOWER_CASE)
            _note_number(word & 0xFFFF, number, read)
        elif role == _GROUP and kind == _TEXT:
            read["group"] = hash_bytes(data, value, following - 1)
        elif role == _MISMAP and kind == _FLOAT:
            read["mismap"] = np.uint32(word >> 24 & 0xFFFFFFFF).view(np.float32)
        elif role == _CLIPS and word >> 16 == _TWO_SHORTS:
            clips = word_at(data, tag + 8)
        elif role == _TRUE_MATE and kind == _LETTER:
            read["second"] = data[value] == _TWO
        elif role == _UMI and kind == _TEXT:
            note_umi(data, value, following - 1, read)
            read["umi_in_tag"] = True
        elif role == _MM and kind == _TEXT:
            read["mm"] = value - first
        elif role == _ML and kind == _ARRAY:
            read["ml"] = value + 1 - first
        elif role == _LONG_CIGAR and word >> 16 & 0xFFFF == _INTEGERS:
            read["cg"] = value + 1 - first
        tag = following
    note_strand(meanings, read)
    read["hard_clip"] = (clips if read["forward"] else clips >> 16) & 0xFFFF
    return True


@inner_kernel
def note_umi(data: UInt8s, start: int, end: int, read: np.void) -> None:
    packed, size = pack_umi(data, start, end)
    read["umi"], read["umi_size"] = packed, min(size, LONGEST_UMI)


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
def _skip_tag(data: UInt8s, word: int, tag: int, end: int) -> int:
    """Where the next tag starts; past `end` if this one, which starts with `word`, is malformed."""
    if tag + 4 > end:
        return end + 1
    kind, value = word >> 16 & 0xFF, tag + 3
    if kind in (_TEXT, _HEX):
        # Most texts end within the word. The lowest zero byte is the first to borrow.
        text = word >> 24
        zeros = text - 0x0101010101 & ~text & 0x8080808080
        if zeros:
            return value + (trailing_zeros(zeros) >> 3) + 1
        while value < end and value + VECTOR_BYTES <= len(data):
            zeros = bytes_equal(data, value, 0)
            if zeros:
                return value + trailing_zeros(zeros) + 1
            value += VECTOR_BYTES
        while value < end and data[value]:  # No vector fits in the buffer's last bytes.
            value += 1
        return value + 1
    if kind == _ARRAY and _SIZES[data[value]]:
        return value + 5 + _SIZES[data[value]] * (word_at(data, value) >> 8 & 0xFFFFFFFF)
    return value + _SIZES[kind] if _SIZES[kind] else end + 1


@inner_kernel
def _integer(word: int, size: int, signed: bool) -> int:
    unused = 64 - 8 * size
    return word << unused >> unused if signed else word & ((1 << 8 * size) - 1)
