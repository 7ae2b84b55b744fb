"""What a read's name tells: which fragment it is from."""

import numpy as np

from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.intrinsics import word_at
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.core.vectors import VECTOR_BYTES, bytes_equal
from brimstone.formats.bam.records import NAME, NAME_SIZE, PADDING

_COLON, _UNDERSCORE, _SPACE, _SLASH, _DOT, _ONE, _TWO, _NO, _YES = b":_ /.12NY"


def _any_of(letters: bytes) -> Bools:
    return np.isin(np.arange(256), list(letters))


_IN_COMMENT = _any_of(b"ACGTNY+-:0123456789")


@inner_kernel
def mix(state: int, value: int) -> int:
    """Fold a value into a 64-bit hash."""
    state = (state ^ value) * 0x2545F4914F6CDD1D
    state = (state ^ (state >> 32 & 0xFFFFFFFF)) * 0x5851F42D4C957F2D
    return state ^ (state >> 32 & 0xFFFFFFFF)


@lean_kernel
def hash_bytes(data: UInt8s, start: int, end: int) -> int:
    state = end - start
    while end - start > 8:
        state = mix(state, word_at(data, start))
        start += 8
    return mix(state, word_at(data, start) << 8 * (8 - (end - start))) if end > start else state


def hash_text(text: str) -> int:
    encoded = text.encode()
    data = np.frombuffer(bytearray(encoded + PADDING), np.uint8)
    return hash_bytes(data, 0, len(encoded))


@lean_kernel
def shared_name_end(data: UInt8s, record: int) -> int:
    """Where the part of a name that mates share ends.

    Mates may differ in `/1`, in SRA's `.1`, or in Illumina's comment `1:N:0:INDEX`, which Bismark
    joins on with `_`.
    """
    start = record + NAME
    end = _before_mate_number(data, start, start + data[record + NAME_SIZE] - 1)
    word = end if _may_have_comment(data, start, end) else start
    while word > start:
        while word > start and _IN_COMMENT[data[word - 1]]:
            word -= 1
        if word == start or (data[word - 1] != _UNDERSCORE and data[word - 1] != _SPACE):
            break
        if word <= end - 3 and data[word + 1] == _COLON and data[word + 2] in (_NO, _YES):
            return word - 1
        word -= 1  # A dual UMI may end the comment.
    return end


@inner_kernel
def _may_have_comment(data: UInt8s, start: int, end: int) -> bool:
    if end - start >= VECTOR_BYTES or start + VECTOR_BYTES > len(data):
        return True
    joints = bytes_equal(data, start, _UNDERSCORE) | bytes_equal(data, start, _SPACE)
    return joints & (1 << end - start) - 1 != 0


@inner_kernel
def _before_mate_number(data: UInt8s, start: int, end: int) -> int:
    if end - start < 3 or not _ONE <= data[end - 1] <= _TWO:
        return end
    if data[end - 2] == _DOT:
        for earlier in range(start, end - 2):  # In SRR1.2 the 2 is the fragment's own number.
            if data[earlier] == _DOT:
                return end - 2
    return end - 2 if data[end - 2] == _SLASH else end


@lean_kernel
def hash_names(data: UInt8s, offsets: Int64s, hashes: Int64s) -> None:
    for index, record in enumerate(offsets):
        hashes[index] = hash_bytes(data, record + NAME, shared_name_end(data, record))
