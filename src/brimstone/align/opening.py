"""Chooses the slice that a lane is judged by.

A lane starts at the edge of a flow cell, where thousands of reads in a row may have failed. They
show neither the library nor the adapters, nor even the encoding of qualities.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Bools
from brimstone.formats.colour import colour_files
from brimstone.formats.fastq import FastqLayout, check_format
from brimstone.formats.fastq_slices import Slice
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import G, N

_MOST_SLICES = 32
_JUDGED_BASES = 20
_LEAST_QUALITY = 10
_FAILED_AT_64 = ord("B") - 33  # how Phred+64 marks a failed base, read as Phred+33


class Opening(NamedTuple):
    slices: list[Slice]  # all that were read to find the best
    best: Slice


def open_lane(files: tuple[Path, ...], slices: Iterator[Slice]) -> Opening:
    """Read on until most of a slice's fragments are sound. Failing that, take the one with most."""
    first = next(slices)
    if colour_files(files):
        return Opening([first], first)
    check_format(files, first)
    seen, counts = [], []
    for piece in islice(chain([first], slices), _MOST_SLICES):
        sound = _sound_fragments(FastqLayout(files).parse(piece))
        seen.append(piece)
        counts.append(sound.sum())
        if sound.mean() > 0.5:
            break
    return Opening(seen, seen[np.argmax(counts)])


def _sound_fragments(batch: ReadBatch) -> Bools:
    """Those whose reads start with called bases of fair quality, and not with poly-G."""
    sound = np.diff(batch.offsets) >= _JUDGED_BASES
    starts = batch.offsets[:-1][sound, None] + np.arange(_JUDGED_BASES)
    bases, qualities = batch.bases[starts], batch.qualities[starts]
    poor = (qualities < _LEAST_QUALITY) | (qualities == _FAILED_AT_64)
    sound[sound] = (bases != N).all(axis=1) & (bases != G).any(axis=1) & (poor.mean(axis=1) < 0.5)
    return sound[:: batch.mates] & sound[batch.mates - 1 :: batch.mates]
