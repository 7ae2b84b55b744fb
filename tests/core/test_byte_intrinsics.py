"""The intrinsics that read and copy bytes, against plain Python."""

import numpy as np
import pytest
from numba import njit

from brimstone.core.intrinsics import copy_bytes, word_at
from brimstone.core.vectors import nibbles_outside

DATA = np.random.default_rng(0).integers(256, size=200, dtype=np.uint8)


def test_a_word_is_eight_bytes_from_any_offset():
    read = njit(lambda data, offset: word_at(data, offset), boundscheck=True)
    for offset in range(DATA.size - 7):
        assert read(DATA, offset) == int.from_bytes(DATA[offset:][:8], "little", signed=True)
    with pytest.raises(IndexError):
        read(DATA, DATA.size - 7)


def test_a_copy_touches_only_its_own_bytes():
    copy = njit(lambda data, end, target: copy_bytes(data, 3, end, target, 5), boundscheck=True)
    for end in range(3, 99):
        target = np.zeros(100, np.uint8)
        assert copy(DATA, end, target) == end + 2
        assert target.tobytes() == bytes(5) + DATA[3:end].tobytes() + bytes(98 - end)
    with pytest.raises(IndexError):
        copy(DATA, 99, target)


@pytest.mark.parametrize("allowed", [(1, 2, 4, 8), (1, 10, 4, 10), (15, 2, 4, 15)])
def test_nibbles_are_held_to_what_their_codes_allow(allowed):
    compare = njit(lambda data, at, codes, bits: nibbles_outside(data, at, codes, at + 1, bits))
    codes = DATA[::-1] % 5
    for at in range(100):
        nibbles = [int(digit, 16) for digit in DATA[at : at + 32].tobytes().hex()]
        pairs = zip(nibbles, codes[at + 1 :], strict=False)
        expected = [bool(nibble & ~(*allowed, 15)[code]) for nibble, code in pairs]
        found = compare(DATA, at, codes, int.from_bytes(allowed, "little"))
        assert [bool(found >> bit & 1) for bit in range(64)] == expected
