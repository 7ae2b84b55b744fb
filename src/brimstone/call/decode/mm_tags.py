"""Parses one read's MM and ML tags (SAMtags specification, 1.7).

MM numbers the occurrences of a base in the read as sequenced. Here that number is the base's rank,
always from the left of SEQ, where a C is a cytosine of the top strand and a G one of the bottom.
Running counts give any base's rank at once, so the bases between calls are never visited.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from brimstone.call.fragment_calls import NO_TAG, Row
from brimstone.core.arrays import Int32s, Int64s, UInt8s
from brimstone.core.intrinsics import popcount, trailing_zeros, word_at
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.formats.bam.records import REVERSE, int32_at

C_SIDE, G_SIDE = 0, 1
METHYL, HYDROXYMETHYL, UNSPECIFIED, ANOTHER = KINDS = range(4)
CERTAIN = 512  # Byte v of ML stands for the middle of its interval: 2v + 1 of so many.
# What a group says of the bases that it skips.
ABSENT, SAYS_NOTHING, UNMARKED, SAYS_UNMODIFIED = range(4)

_A, _C, _G, _T, _U, _N, _PLUS, _MINUS, _DOT, _QUERY, _COMMA, _CLOSE, _ZERO, _NINE = (
    b"ACGTUN+-.?,;09"
)
_KIND_OF_LETTER = np.full(256, ANOTHER, np.uint8)
_KIND_OF_LETTER[list(b"mhC")] = METHYL, HYDROXYMETHYL, UNSPECIFIED
_IS_LETTER = np.array([chr(byte).isascii() and chr(byte).isalpha() for byte in range(256)])
_CHEBI_METHYL, _CHEBI_HYDROXYMETHYL = 27551, 76792
_LARGEST_NUMBER = 1 << 40
_LOW_NIBBLES, _EACH_NIBBLE = 0x0F0F0F0F0F0F0F0F, 0x1111111111111111
_C_NIBBLE = 2  # and twice that for G


class Parsed(NamedTuple):
    """Room for one read. Each array's first axis is the side."""

    marks: Int64s  # for each 16 bases: bit 4i is set if base i is of that side
    before: Int32s  # for each 16 bases: how many of that side come before them
    chances: NDArray[np.uint16]  # by rank and kind, out of CERTAIN; 0 if not listed
    skipped: UInt8s  # by kind

    @classmethod
    def with_room(cls, bases: int) -> "Parsed":
        return cls(
            np.empty((2, bases // 16 + 2), np.int64),
            np.empty((2, bases // 16 + 2), np.int32),
            np.empty((2, bases, len(KINDS)), np.uint16),
            np.empty((2, len(KINDS)), np.uint8),
        )


@lean_kernel
def parse_tags(data: UInt8s, read: Row, parsed: Parsed) -> bool:
    """False if the tags don't fit the bases, or each other."""
    tags = read["sequence"] + (read["length"] + 1) // 2 + read["length"]
    at, byte, end_byte = tags + read["mm"], NO_TAG, NO_TAG
    if read["ml"] != NO_TAG:
        byte = tags + read["ml"] + 4
        end_byte = byte + int32_at(data, byte - 4)
        if data[byte - 5] != _C:  # The array's type must be that of bytes.
            return False
    _count_bases(data, read, parsed)
    parsed.skipped[:] = ABSENT
    while data[at]:
        at, byte = _parse_group(data, read, parsed, at, byte, end_byte)
        if at == NO_TAG:
            return False
    return byte == end_byte


@inner_kernel
def rank_of(parsed: Parsed, side: int, query: int) -> int:
    """The rank of a base of SEQ, or -1 if it is not of that side."""
    word, bit = query >> 4, 4 * (query & 15)
    marks = parsed.marks[side, word]
    rank = parsed.before[side, word] + popcount(marks & ((1 << bit) - 1))
    return rank if marks >> bit & 1 else -1


@inner_kernel
def total_of(parsed: Parsed, side: int, read: Row) -> int:
    return parsed.before[side, (read["length"] + 15) >> 4]


@lean_kernel
def count_listed(parsed: Parsed, side: int, read: Row) -> tuple[int, int, int]:
    """On one side of a parsed read: the bases that are listed, the CpGs, and the listed CpGs."""
    listed = cpgs = listed_cpgs = 0
    for rank in range(total_of(parsed, side, read)):
        listed += _is_listed(parsed, side, rank)
    for word in range((read["length"] + 15) >> 4):
        next_is_g = parsed.marks[G_SIDE, word] >> 4 | parsed.marks[G_SIDE, word + 1] << 60
        starts = parsed.marks[C_SIDE, word] & next_is_g
        while starts:
            query = 16 * word + (trailing_zeros(starts) >> 2) + side
            starts &= starts - 1
            cpgs += 1
            listed_cpgs += _is_listed(parsed, side, rank_of(parsed, side, query))
    return listed, cpgs, listed_cpgs


@inner_kernel
def has_side(parsed: Parsed, side: int) -> bool:
    skipped = parsed.skipped
    return (skipped[side, 0] | skipped[side, 1] | skipped[side, 2] | skipped[side, 3]) != ABSENT


@inner_kernel
def _is_listed(parsed: Parsed, side: int, rank: int) -> bool:
    it = parsed.chances
    return (it[side, rank, 0] | it[side, rank, 1] | it[side, rank, 2] | it[side, rank, 3]) != 0


@inner_kernel
def _count_bases(data: UInt8s, read: Row, parsed: Parsed) -> None:
    length = np.int64(read["length"])
    count = (length + 15) >> 4
    for side in (C_SIDE, G_SIDE):
        so_far = 0
        for word in range(count):
            packed = word_at(data, read["sequence"] + 8 * word)
            nibbles = packed >> 4 & _LOW_NIBBLES | (packed & _LOW_NIBBLES) << 4  # now in order
            unlike = nibbles ^ (_C_NIBBLE << side) * _EACH_NIBBLE
            marks = ~(unlike | unlike >> 1 | unlike >> 2 | unlike >> 3) & _EACH_NIBBLE
            if 16 * word + 16 > length:
                marks &= (1 << 4 * (length & 15)) - 1
            parsed.marks[side, word], parsed.before[side, word] = marks, so_far
            so_far += popcount(marks)
        parsed.marks[side, count], parsed.before[side, count] = 0, so_far


@lean_kernel
def _parse_group(
    data: UInt8s, read: Row, parsed: Parsed, at: int, byte: int, end_byte: int
) -> tuple[int, int]:
    """Where the next group starts in MM, or NO_TAG, and where it starts in ML."""
    base, sign = data[at], data[at + 1]
    if base not in (_A, _C, _G, _T, _U, _N) or sign not in (_PLUS, _MINUS):
        return NO_TAG, byte
    first_code = at + 2
    chebi, at = _number(data, first_code)
    while not chebi and _IS_LETTER[data[at]]:
        at += 1
    codes = 1 if chebi else at - first_code
    mark = SAYS_NOTHING if data[at] == _QUERY else SAYS_UNMODIFIED if data[at] == _DOT else UNMARKED
    at += mark != UNMARKED

    reverse = read["flag"] & REVERSE != 0
    side = G_SIDE if (sign == _MINUS) != reverse else C_SIDE
    of_cytosines = base in (_N, _C if sign == _PLUS else _G)
    total = total_of(parsed, side, read) if of_cytosines and base != _N else read["length"]
    if of_cytosines:
        if not has_side(parsed, side):
            parsed.chances[side, : total_of(parsed, side, read)] = 0
        for code in range(codes):
            parsed.skipped[side, _kind(data[first_code + code], chebi)] = mark

    number = -1
    while data[at] == _COMMA and _ZERO <= data[at + 1] <= _NINE:
        skip, at = _number(data, at + 1)
        number += skip + 1
        if number >= total or (byte != NO_TAG and byte + codes > end_byte):
            return NO_TAG, byte
        rank = total - 1 - number if reverse else number
        if base == _N:
            rank = rank_of(parsed, side, rank)
        for code in range(codes if of_cytosines and rank >= 0 else 0):
            chance = CERTAIN - 1 if byte == NO_TAG else 2 * data[byte + code] + 1
            parsed.chances[side, rank, _kind(data[first_code + code], chebi)] += chance
        byte += 0 if byte == NO_TAG else codes
    at += data[at] == _COMMA  # Some writers leave one before the end, and some leave out the end.
    closed = codes > 0 and data[at] in (_CLOSE, 0)
    return at + (data[at] == _CLOSE) if closed else NO_TAG, byte


@inner_kernel
def _number(data: UInt8s, at: int) -> tuple[int, int]:
    """The number that starts here, or 0, and where it ends."""
    value = 0
    while _ZERO <= data[at] <= _NINE:
        value = min(10 * value + data[at] - _ZERO, _LARGEST_NUMBER)
        at += 1
    return value, at


@inner_kernel
def _kind(letter: int, chebi: int) -> int:
    if chebi == _CHEBI_METHYL:
        return METHYL
    return HYDROXYMETHYL if chebi == _CHEBI_HYDROXYMETHYL else int(_KIND_OF_LETTER[letter])
