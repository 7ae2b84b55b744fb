"""Chooses seeds in the reference and in reads, and gives each a key.

A key is the sequence from the seed's first base on, in a Huffman code: C or T is 0, A is 10 and
G is 11. Each bit then halves the matches whatever the sequence, and any prefix of a key is a
shorter seed, so one sorted table serves seeds of every length.

Whether a seed starts at a base depends only on the pattern of purines and pyrimidines that
follows, so a read and its origin choose the same ones. The pattern goes through a band-pass
filter, and a seed starts where the output rises through zero. That spaces seeds more evenly than
minimizers or syncmers do, which matters in a short read.
"""

import numpy as np

from brimstone.core.arrays import Bools, UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import N

KEY_BITS = 56
SPACING = 8
_CONTEXT = 14  # bases

_CODES = np.array([0b10, 0, 0b11, 0, 0]) << (KEY_BITS - 2)

SEED = np.dtype(
    [
        ("key", np.int64),
        ("offset", np.int32),  # of its first base
        ("bits", np.int16),  # of the key that are real: an N or the read's end cuts it short
        # The rest is filled by a read's search.
        ("covered", np.int16),  # every place that shares so many bits has been tried
        ("bucket_start", np.int64),
        ("bucket_end", np.int64),
        ("tried_start", np.int64),
        ("tried_end", np.int64),
    ]
)


def _starts_by_pattern() -> Bools:
    signs = (np.arange(1 << _CONTEXT)[:, None] >> np.arange(_CONTEXT) & 1) * 2 - 1
    places = np.arange(_CONTEXT - 1) - (_CONTEXT - 2) / 2
    wave = np.sin(2 * np.pi * places / SPACING) * np.cos(np.pi * places / (_CONTEXT + 4))
    taps = np.rint(1000 * wave).astype(np.int64)  # Integers give one answer on every machine.
    return (signs[:, 1:] @ taps <= 0) & (signs[:, :-1] @ taps > 0)


_STARTS = _starts_by_pattern()


@lean_kernel
def find_seeds(bases: UInt8s, seed_bits: int, seeds: np.ndarray) -> int:
    """Fill `seeds`, last first, with those of at least `seed_bits` bits, and count them."""
    key = pattern = bits = count = 0
    for offset in range(len(bases) - 1, -1, -1):
        base = bases[np.uint64(offset)]
        pyrimidine = base & 1
        key = key >> (2 - pyrimidine) | _CODES[base]
        bits = 0 if base == N else bits + 2 - pyrimidine
        pattern = (pattern << 1 | pyrimidine) & (len(_STARTS) - 1)
        # Writing every seed and keeping some is quicker than a branch that can't be predicted.
        seed = seeds[min(count, len(seeds) - 1)]
        seed.key, seed.offset, seed.bits = key, offset, min(bits, KEY_BITS)
        count += _STARTS[pattern] & (bits >= seed_bits)
    count = min(count, len(seeds) - 1)
    for number in range(count):
        seeds[number].key = _scattered(seeds[number].key, seed_bits)
    return count


@lean_kernel
def _scattered(key: int, seed_bits: int) -> int:
    """Permute the keys' first `seed_bits` bits, so that the chosen seeds fill all buckets alike."""
    rest = KEY_BITS - seed_bits
    prefix = (key >> rest) * 0x1E3779B97F4A7C15 & ((1 << seed_bits) - 1)
    return prefix << rest | key & ((1 << rest) - 1)
