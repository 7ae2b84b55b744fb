"""Markers: a thin sample of the reference's 32-mers, chosen by their sequence alone.

Two copies of a stretch choose the same ones, on either strand. So the share of one's markers that
the other holds is about their identity to the power of 32.
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import N
from brimstone.genome.reference import Reference

MARKER_LENGTH = 32
_MOST_MARKERS = 1 << 24
_LEAST_SPACING = 16
_PIECE = 1 << 22
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Markers(NamedTuple):
    """In order along the reference. Contig `i` has those from `firsts[i]` to `firsts[i + 1]`."""

    keys: Int64s
    offsets: Int64s
    firsts: Int64s


def choose_markers(reference: Reference) -> Markers:
    spacing = max(_LEAST_SPACING, reference.bases.size // _MOST_MARKERS)
    room, found = np.empty((2, _PIECE), np.int64), []
    for start in range(0, reference.bases.size, _PIECE):
        piece = reference.bases[start : start + _PIECE + MARKER_LENGTH - 1]
        count = find_markers(piece, np.uint64(2**64 // spacing), room[0], room[1])
        found.append(room[:, :count] + np.array([[0], [start]]))
    reference.unmap_pages()
    keys, offsets = np.concatenate(found, axis=1)
    return Markers(keys, offsets, np.append(np.searchsorted(offsets, reference.starts), len(keys)))


@lean_kernel
def find_markers(bases: UInt8s, limit: np.uint64, keys: Int64s, offsets: Int64s) -> int:
    """Write the 32-mers whose hash is under `limit`, and count them. Both strands share a hash."""
    forward = reverse = np.uint64(0)
    known = count = 0
    for at in range(len(bases)):
        base = bases[np.uint64(at)]
        known = 0 if base == N else known + 1
        forward = forward << np.uint64(2) | np.uint64(base & 3)
        reverse = reverse >> np.uint64(2) | np.uint64(~base & 3) << np.uint64(62)
        key = (min(forward, reverse) + np.uint64(1)) * _SCATTER
        if key < limit and known >= MARKER_LENGTH:
            keys[count], offsets[count] = key, at + 1 - MARKER_LENGTH
            count += 1
    return count
