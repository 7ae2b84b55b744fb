"""Turns fragments of the donor into converted molecules, and copies the ends that are read."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from brimstone.core.arrays import Bools, Float32s, Floats, Int64s, UInt8s
from brimstone.core.kernels import inner_kernel, kernel
from brimstone.genome.bases import C, G, N, T
from brimstone.genome.contexts import CG, CHG, CHH
from brimstone.simulate.donor import LONGEST_INDEL, Donor
from brimstone.simulate.methylome import PERIOD, Methylome, accessibility

_FLANK = 2  # bases beyond a fragment, which set the context of its last cytosines
_TAIL_C_SHARE = 0.7


class Molecules(NamedTuple):
    """One strand of a fragment each. The two ends are the 5' and the 3' one, in that order."""

    start: Int64s
    end: Int64s
    copy: Int64s  # which of the donor's: FIRST_COPY or SECOND_COPY
    bottom: Bools
    conversion: Floats  # molecules by (unmethylated, methylated): the chance that a C becomes T
    filled_in: Int64s  # bases at the 3' end that lost their methylation
    tail: Int64s  # bases added after the 3' end
    cycles: Int64s  # molecules by ends: how far a read goes


class Ends(NamedTuple):
    """What is read from each end of each molecule: the strand itself, and its complement."""

    bases: UInt8s  # molecules by ends by cycles
    length: Int64s  # of the molecule, with its tail
    spans: Int64s  # molecules by ends by (start, end): the offsets that each read covers

    @classmethod
    def empty(cls, count: int, read_length: int) -> "Ends":
        return cls(
            np.full((count, 2, read_length), N, np.uint8),
            np.zeros(count, np.int64),
            np.zeros((count, 2, 2), np.int64),
        )


def read_ends(
    genome: UInt8s,
    donor: Donor,
    methylome: Methylome,
    molecules: Molecules,
    read_length: int,
    rng: Generator,
) -> Ends:
    ends = Ends.empty(molecules.start.size, read_length)
    longest = (molecules.end - molecules.start + molecules.tail).max(initial=0)
    room = (longest + 2 * _FLANK) * (1 + LONGEST_INDEL)
    firsts = (
        np.searchsorted(donor.offset, molecules.start),
        np.searchsorted(methylome.cpgs, molecules.start - 1),
    )
    scratch = np.empty(room, np.uint8), np.empty(room, np.int64)
    _read_ends(genome, donor, methylome, molecules, *firsts, *scratch, rng, ends)
    return ends


def methylation_of(
    genome: UInt8s,
    donor: Donor,
    methylome: Methylome,
    start: int,
    end: int,
    copy: int,
    bottom: bool,
) -> tuple[UInt8s, Int64s, Float32s]:
    """A whole molecule along the top strand: its bases, their offsets, and its strand's levels."""
    room = (end - start + 2 * _FLANK) * (1 + LONGEST_INDEL)
    bases, origins = np.empty(room, np.uint8), np.empty(room, np.int64)
    variant, cpg = np.searchsorted(donor.offset, start), np.searchsorted(methylome.cpgs, start - 1)
    length = _copy_donor(genome, donor, (start, end), copy, int(variant), bases, origins)
    levels = np.zeros(length, np.float32)
    _fill_levels(methylome, bases, origins, bottom, int(cpg), levels)
    return bases[_FLANK:][:length], origins[_FLANK:][:length], levels


@kernel
def _read_ends(
    genome: UInt8s,
    donor: Donor,
    methylome: Methylome,
    molecules: Molecules,
    first_variant: Int64s,
    first_cpg: Int64s,
    bases: UInt8s,
    origins: Int64s,
    rng: Generator,
    ends: Ends,
) -> None:
    for row in range(molecules.start.size):
        span, copy = (molecules.start[row], molecules.end[row]), molecules.copy[row]
        length = _copy_donor(genome, donor, span, copy, first_variant[row], bases, origins)
        _convert(methylome, molecules, row, first_cpg[row], length, bases, origins, rng)
        bottom, tail = molecules.bottom[row], molecules.tail[row]
        ends.length[row] = length + tail
        for end in range(2):
            skipped = tail if end else 0
            cycles = min(molecules.cycles[row, end], length + tail)
            backwards = bottom != (end == 1)
            for cycle in range(cycles):
                along = cycle - skipped
                if not 0 <= along < length:
                    added = C if rng.random() < _TAIL_C_SHARE else T
                    ends.bases[row, end, cycle] = 3 - added if end else added
                elif backwards:
                    ends.bases[row, end, cycle] = 3 - bases[_FLANK + length - 1 - along]
                else:
                    ends.bases[row, end, cycle] = bases[_FLANK + along]
            covered = max(min(cycles - skipped, length), 1)
            leftmost = _FLANK + (length - covered if backwards else 0)
            ends.spans[row, end, 0] = origins[leftmost]
            ends.spans[row, end, 1] = origins[leftmost + covered - 1] + 1


@kernel
def _copy_donor(
    genome: UInt8s,
    donor: Donor,
    span: tuple[int, int],
    copy: int,
    variant: int,
    bases: UInt8s,
    origins: Int64s,
) -> int:
    """Write the top strand and its flanks, with each base's offset. Returns the strand's length."""
    start, end = span
    at, size = start - _FLANK, 0
    while at < end + _FLANK:
        if variant < donor.offset.size and donor.offset[variant] == at:
            after = at + donor.removed[variant]
            # An indel at the very edge would have no base of the fragment beside it.
            inside = (
                after <= end
                if donor.removed[variant] == donor.added[variant]
                else start < at and after < end
            )
            if inside and donor.copies[variant] & copy:
                for letter in range(donor.added[variant]):
                    bases[size], origins[size] = donor.letters[variant, letter], at
                    size += 1
                at = after
            variant += 1
        else:
            bases[size], origins[size] = genome[at], at
            size += 1
            at += 1
    return size - 2 * _FLANK


@kernel
def _convert(
    methylome: Methylome,
    molecules: Molecules,
    row: int,
    cpg: int,
    length: int,
    bases: UInt8s,
    origins: Int64s,
    rng: Generator,
) -> None:
    """Convert one strand's Cs, in top-strand letters."""
    bottom, filled_in = molecules.bottom[row], molecules.filled_in[row]
    if_unmethylated, if_methylated = molecules.conversion[row]
    for at in range(_FLANK, _FLANK + length):
        if bases[at] != (G if bottom else C):
            continue
        level, cpg = _level(methylome, bases, origins, at, bottom, cpg)
        to_3_prime_end = at - _FLANK if bottom else _FLANK + length - 1 - at
        methylated = level if to_3_prime_end >= filled_in else 0.0
        if rng.random() < (1 - methylated) * if_unmethylated + methylated * if_methylated:
            bases[at] ^= 2  # C to T, or G to A


@kernel
def _fill_levels(
    methylome: Methylome, bases: UInt8s, origins: Int64s, bottom: bool, cpg: int, levels: Float32s
) -> None:
    for at in range(_FLANK, _FLANK + levels.size):
        if bases[at] == (G if bottom else C):
            levels[at - _FLANK], cpg = _level(methylome, bases, origins, at, bottom, cpg)


@inner_kernel
def _level(
    methylome: Methylome, bases: UInt8s, origins: Int64s, at: int, bottom: bool, cpg: int
) -> tuple[float, int]:
    """A cytosine's level, by its context in the donor, and the first CpG that is not before it."""
    cpgs, levels, background, marks_gpcs = methylome
    guanine, step = (C, -1) if bottom else (G, 1)
    context = CG if bases[at + step] == guanine else CHG if bases[at + 2 * step] == guanine else CHH
    level, site = (
        background[context, origins[at] % PERIOD],
        origins[at] - (bottom and context == CG),
    )
    while cpg < cpgs.size and cpgs[cpg] < site:
        cpg += 1
    if context == CG and cpg < cpgs.size and cpgs[cpg] == site:
        level = levels[cpg, levels.shape[1] - 1 if bottom else 0]
    if marks_gpcs and bases[at - step] == guanine and cpgs.size:
        level += (1 - level) * accessibility(levels[min(cpg, cpgs.size - 1), 0])
    return level, cpg
