"""Exact quantiles of a statistic at every site of a genome, where those are too many to hold."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Int32s

_CHUNK_BYTES = 1 << 22
_DIGIT_BITS = 16
_DIGITS = 1 << _DIGIT_BITS


def file_quantile(path: Path, share: float) -> float:
    """`np.quantile` of a file of 32-bit floats, none of them NaN."""
    place = (path.stat().st_size // np.float32().itemsize - 1) * share
    codes = np.array([_select(path, math.floor(place)), _select(path, math.ceil(place))], np.int32)
    return float(np.quantile(_flip_negatives(codes).view(np.float32), [place % 1])[0])


def _select(path: Path, rank: int) -> int:
    """The code that has `rank` others below it, found by its high digit and then its low one."""
    high, rank = _digit_at(rank, ((it >> _DIGIT_BITS) + _DIGITS // 2 for it in _codes(path)))
    high -= _DIGITS // 2  # It carries the sign.
    low, _ = _digit_at(rank, (it[it >> _DIGIT_BITS == high] % _DIGITS for it in _codes(path)))
    return high * _DIGITS + low


def _digit_at(rank: int, chunks: Iterator[Int32s]) -> tuple[int, int]:
    """The digit of a given rank, and that rank among those that equal it."""
    counts = np.zeros(_DIGITS, np.int64)
    for digits in chunks:
        counts += np.bincount(digits, minlength=_DIGITS)
    digit = int(np.searchsorted(counts.cumsum(), rank, "right"))
    return digit, rank - int(counts[:digit].sum())


def _codes(path: Path) -> Iterator[Int32s]:
    with path.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            yield _flip_negatives(np.frombuffer(chunk, np.int32))


def _flip_negatives(bits: Int32s) -> Int32s:
    """Turn the bits of floats into integers that sort as the floats do, or back again."""
    return bits ^ ((bits >> 31) & np.iinfo(np.int32).max)
