"""Turns fragments of the donor into converted molecules, and copies the ends that are read."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from brimstone.core.arrays import Bools, Floats, Int64s, UInt8s
from brimstone.core.kernels import kernel
from brimstone.genome.bases import C, G, N, T
from brimstone.genome.contexts import CG, CHG, CHH
from brimstone.simulate.donor import LONGEST_INDEL, Donor
from brimstone.simulate.methylome import PERIOD, Methylome

_FLANK = 2  # bases beyond a fragment, which set the context of its last cytosines
_TAIL_C_SHARE = 0.7


class Molecules(NamedTuple):
    """One strand of a fragment each. The two ends are the 5' and the 3' one, in that order."""

    start: Int64s
    end: Int64s
    copy: Int64s  # which of the donor's: FIRST_COPY or SECOND_COPY
    bottom: Bools
    conversion: Floats  # the chance that an unmethylated C becomes T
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
        length = _copy_donor(genome, donor, molecules, row, first_variant[row], bases, origins)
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
    molecules: Molecules,
    row: int,
    variant: int,
    bases: UInt8s,
    origins: Int64s,
) -> int:
    """Write the top strand and its flanks, with each base's offset. Returns the strand's length."""
    start, end = molecules.start[row], molecules.end[row]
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
            if inside and donor.copies[variant] & molecules.copy[row]:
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
    """Convert one strand's unmethylated Cs, in top-strand letters. Context is the donor's own."""
    cpgs, levels, background = methylome
    bottom = molecules.bottom[row]
    cytosine, guanine, step = (G, C, -1) if bottom else (C, G, 1)
    column = levels.shape[1] - 1 if bottom else 0
    filled_in, conversion = molecules.filled_in[row], molecules.conversion[row]
    for at in range(_FLANK, _FLANK + length):
        if bases[at] != cytosine:
            continue
        context = (
            CG if bases[at + step] == guanine else CHG if bases[at + 2 * step] == guanine else CHH
        )
        level = background[context, origins[at] % PERIOD]
        if context == CG:
            site = origins[at] - bottom
            while cpg < cpgs.size and cpgs[cpg] < site:
                cpg += 1
            if cpg < cpgs.size and cpgs[cpg] == site:
                level = levels[cpg, column]
        to_3_prime_end = at - _FLANK if bottom else _FLANK + length - 1 - at
        methylated = level if to_3_prime_end >= filled_in else 0.0
        if rng.random() < (1 - methylated) * conversion:
            bases[at] ^= 2  # C to T, or G to A
