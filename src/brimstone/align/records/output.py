"""Writes numbers and bytes into a buffer. Each function takes and returns the buffer's end."""

import numpy as np

from brimstone.core.arrays import UInt8s
from brimstone.core.intrinsics import copy_bytes
from brimstone.core.kernels import inner_kernel

_ZERO = ord("0")


def tag_head(name_and_type: bytes) -> int:
    """A tag's first three bytes, for `put_integer`."""
    return int.from_bytes(name_and_type, "little")


@inner_kernel
def put_bytes(out: UInt8s, at: int, source: UInt8s) -> int:
    return copy_bytes(source, 0, len(source), out, at)


@inner_kernel
def put_integer(out: UInt8s, at: int, value: int, width: int) -> int:
    for i in range(width):
        out[np.uint64(at + i)] = value >> 8 * i & 255
    return at + width


@inner_kernel
def put_decimal(out: UInt8s, at: int, value: int) -> int:
    if value < 100:
        tens = value * 103 >> 10
        out[np.uint64(at)] = _ZERO + tens
        at += value >= 10
        out[np.uint64(at)] = _ZERO + value - 10 * tens
        return at + 1
    power = 100
    while 10 * power <= value:
        power *= 10
    while power:
        out[at] = _ZERO + value // power % 10
        at, power = at + 1, power // 10
    return at
