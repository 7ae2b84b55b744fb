"""Chooses seeds in the reference and in reads, and gives each a key.

A key is the sequence from the seed's first base on, in a Huffman code: C or T is 0, A is 10 and
G is 11. Each bit then halves the matches whatever the sequence, and any prefix of a key is a
shorter seed, so one sorted table serves seeds of every length.

Whether a seed starts at a base depends only on the first bits of its key, so a read and its
origin choose the same ones. The bits go through a band-pass filter, and a seed starts where the
output crosses zero upwards. That leaves few long gaps between seeds, which matters in a short read.
"""

import numpy as np

from brimstone.core.arrays import Int16s, UInt8s
from brimstone.core.intrinsics import trailing_zeros
from brimstone.core.kernels import inner_kernel, lean_kernel
from brimstone.genome.bases import N

KEY_BITS = 56
# The filter's period, in bits, gives a seed every 5 bases. A genome with longer seeds than
# _DENSE_UP_TO (one past 500 Mb) has one every 8, so that a human index fits in memory.
_PERIODS = 7, 13
_DENSE_UP_TO = 27
_HALF = 9  # of the bits that the filter sees
_RUN = 64  # bases, one for each bit of a word

_CODES = np.array([0b10, 0, 0b11, 0, 0]) << (KEY_BITS - 2)

# A seed's key, its first base, and how many bits there are up to an N or the sequence's end.
FOUND = np.dtype([("key", np.int64), ("offset", np.int32), ("bits", np.int32)])


def _filter_table(period: int) -> Int16s:
    """The filter's output for each value of the first half of its bits, and of the second."""
    places = np.arange(2 * _HALF) - _HALF + 0.5
    wave = np.sin(2 * np.pi * places / period) * np.cos(np.pi * places / (2.6 * _HALF))
    taps = np.rint(1000 * wave).reshape(2, _HALF)  # Integers give one answer on every machine.
    bits = np.arange(1 << _HALF)[:, None] >> np.arange(_HALF)[::-1] & 1
    return (taps @ bits.T).astype(np.int16)


_FILTERS = np.array([_filter_table(period) for period in _PERIODS])


def room_for_seeds(bases: int) -> int:
    """There is at most one in two bases."""
    return bases // 2 + 1 + _RUN


@lean_kernel
def find_seeds(bases: UInt8s, seed_bits: int, found: np.ndarray) -> int:
    """List those of at least `seed_bits` bits, last first. `found` needs `room_for_seeds`.

    Each base of a run gets a row, and the seeds are then moved up. A branch for each base can't be
    predicted, and a store whose place depends on the last base holds up the next one's loads.
    """
    key = bits = count = 0
    was_positive, outputs = True, _FILTERS[int(seed_bits > _DENSE_UP_TO)]
    for end in range(len(bases), 0, -_RUN):
        run, positives = found[count:], 0
        for step in range(min(end, _RUN)):
            base = bases[np.uint64(end - 1 - step)]
            width = 2 - (base & 1)
            key = key >> width | _CODES[base]
            bits = 0 if base == N else bits + width
            first, second = key >> (KEY_BITS - _HALF), key >> (KEY_BITS - 2 * _HALF)
            positive = outputs[0, np.uint64(first)] + outputs[1, second & ((1 << _HALF) - 1)] > 0
            run[step].key, run[step].bits = key, bits
            positives |= positive << step
        are_seeds, was_positive = positives & ~(positives << 1 | was_positive), positives < 0
        while are_seeds:
            step, seed = trailing_zeros(are_seeds), found[np.uint64(count)]
            are_seeds &= are_seeds - 1
            row = run[np.uint64(step)]
            seed.key, seed.offset, seed.bits = row.key, end - 1 - step, row.bits
            count += seed.bits >= seed_bits
    return count


@inner_kernel
def scattered(key: int, seed_bits: int) -> int:
    """Permute the keys' first `seed_bits` bits, so that the chosen seeds fill all buckets alike."""
    rest = KEY_BITS - seed_bits
    prefix = (key >> rest) * 0x1E3779B97F4A7C15 & ((1 << seed_bits) - 1)
    return prefix << rest | key & ((1 << rest) - 1)


@lean_kernel
def scatter_keys(found: np.ndarray, seed_bits: int) -> None:
    for seed in found:
        seed.key = scattered(seed.key, seed_bits)
