"""Simulates nanopore and PacBio reads, as a sorted BAM of their true alignments with MM and ML.

A read's name is `serial|contig|start-end`. Its HP tag is its copy of the donor's genome.
"""

import struct
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from brimstone.core.arrays import Bools, Float32s, Int64s, UInt8s, UInt32s
from brimstone.core.bgzf import END_OF_FILE, compress
from brimstone.core.kernels import kernel
from brimstone.core.workers import Workers
from brimstone.formats.bam.cigar import DELETION, INSERTION, LENGTH_SHIFT, MATCH
from brimstone.formats.bam.records import REVERSE
from brimstone.formats.bam.stream import Header
from brimstone.formats.bam.write import encode_header
from brimstone.genome.bases import C, G, reverse_complement
from brimstone.simulate.chance import stream
from brimstone.simulate.donor import FIRST_COPY, SECOND_COPY
from brimstone.simulate.genomes import Genome
from brimstone.simulate.libraries import PLATFORMS, Platform
from brimstone.simulate.molecules import methylation_of
from brimstone.simulate.settings import ReadSettings
from brimstone.simulate.sites import contigs_of

_BASES_IN_A_BATCH = 2_000_000
_LINKAGE_REACH = 3_000  # bases, over which a molecule keeps its leaning
_HYDROXYMETHYLATED = 0.05  # of modified cytosines
_SHARE_OF_TRUE_KIND = 0.9  # of the chance of a modification, where 5mC and 5hmC are both called
_DROPPED, _MISCALLED = 0.1, 0.02  # of calls, where only counts are made
_NIBBLES = np.array([1, 2, 4, 8, 15], np.uint8)
_FIELDS = struct.Struct("<iiBBHHHiiii")
_MAPQ, _BIN_OF_ALL = 60, 0


class _Read(NamedTuple):
    """Arrays run along the top strand."""

    bases: UInt8s
    modified: Bools
    cigar: Int64s


@dataclass(frozen=True)
class LongReadLibrary:
    name: str
    genome: Genome
    settings: ReadSettings
    seed: int

    @property
    def platform(self) -> Platform:
        return PLATFORMS[self.settings.chemistry]

    def fragments_for(self, depth: float) -> int:
        return self.genome.source.fragments_for(depth, self.genome.source.insert)

    def write(self, folder: Path, fragments: int, workers: Workers) -> list[str]:
        reference, name = self.genome.reference, f"{self.name}.bam"
        start, end = self.genome.source.draw(fragments, stream(self.seed, self.name))
        spans = np.column_stack([start, end])[np.argsort(start, kind="stable")]
        size = max(_BASES_IN_A_BATCH // self.genome.source.insert, 1)
        contigs = list(zip(reference.names, reference.lengths.tolist(), strict=True))
        lines = [
            "@HD\tVN:1.6\tSO:coordinate",
            *(f"@SQ\tSN:{contig}\tLN:{length}" for contig, length in contigs),
            f"@RG\tID:{self.name}\tPL:{self.platform.name}",
        ]
        names, lengths = zip(*contigs, strict=True)
        header = Header(folder / name, names, lengths, tuple(lines))
        with header.source.open("wb") as file:
            file.write(compress(encode_header(header)))
            work, firsts = partial(self._batch, spans, size), range(0, fragments, size)
            file.writelines(workers.track(f"Simulating {self.name}", work, firsts))
            file.write(END_OF_FILE)
        return [name]

    def _batch(self, spans: Int64s, size: int, first: int) -> bytes:
        rng = stream(self.seed, self.name, first)
        numbered = enumerate(spans[first : first + size].tolist(), first)
        return compress(
            b"".join(self._record(number, start, end, rng) for number, (start, end) in numbered)
        )

    def _record(self, serial: int, start: int, end: int, rng: Generator) -> bytes:
        genome, platform = self.genome, self.platform
        copy, bottom = int(rng.integers(FIRST_COPY, SECOND_COPY + 1)), rng.random() < 0.5
        bases, origins, levels = methylation_of(
            genome.reference.bases, genome.donor, genome.methylome, start, end, copy, bottom
        )
        at, modified = np.flatnonzero(levels), np.zeros(levels.size, np.bool_)
        modified[at] = _draw_states(at, levels[at], self.settings.linkage, rng)
        read = _Read(*_sequence(bases, origins, modified, platform.errors, rng))
        contig = int(contigs_of(genome.reference).number_at(np.array(start)))
        origin = int(genome.reference.starts[contig])
        name = (
            f"{serial}|{genome.reference.names[contig]}|{start - origin}-{end - origin}\0".encode()
        )
        length, nibbles = read.bases.size, np.append(_NIBBLES[read.bases], np.uint8(0))
        qualities = rng.integers(platform.quality - 10, platform.quality + 11, length, np.uint8)
        fields = (len(name), _MAPQ, _BIN_OF_ALL, read.cigar.size, REVERSE * bottom, length)
        record = b"".join(
            [
                _FIELDS.pack(contig, start - origin, *fields, -1, -1, 0),
                name,
                read.cigar.astype("<u4").tobytes(),
                (nibbles[:-1:2] << 4 | nibbles[1::2]).tobytes(),
                qualities.tobytes(),
                _modification_tags(read, bottom, platform, rng),
                b"HPi%bPSi%b" % (struct.pack("<i", copy), struct.pack("<i", 1)),
                f"RGZ{self.name}\0".encode(),
            ]
        )
        return struct.pack("<i", len(record)) + record


def count_long_reads(
    offsets: Int64s, levels: Float32s, depth: float, settings: ReadSettings, rng: Generator
) -> tuple[UInt32s, UInt32s]:
    """The methylated calls and the coverage that long reads would give some sites."""
    length = settings.protocol.insert
    reads = rng.poisson(depth * (offsets[-1] - offsets[0] + length) / length)
    starts = rng.integers(offsets[0] - length, offsets[-1], reads)
    methylated, coverage = np.zeros((2, offsets.size), np.uint32)
    for first, last in np.searchsorted(offsets, np.column_stack([starts, starts + length])):
        at = offsets[first:last] - offsets[first]
        states = _draw_states(at, levels[first:last], settings.linkage, rng)
        chance = rng.random(at.size)
        kept = chance > _DROPPED
        methylated[first:last] += kept & (states != (chance > 1 - _MISCALLED))
        coverage[first:last] += kept
    return methylated, coverage


def _draw_states(at: Int64s, levels: Float32s, linkage: float, rng: Generator) -> Bools:
    """A linked cytosine is drawn against its stretch's number, so neighbours are alike."""
    stretch = (at + rng.integers(_LINKAGE_REACH)) // _LINKAGE_REACH
    shared = rng.random(stretch.max(initial=0) + 1)[stretch]
    return np.where(rng.random(at.size) < linkage, shared, rng.random(at.size)) < levels


@kernel
def _sequence(
    bases: UInt8s, origins: Int64s, modified: Bools, errors: float, rng: Generator
) -> tuple[UInt8s, Bools, Int64s]:
    """Errors are substitutions, insertions and deletions in equal parts, and none at the ends."""
    read, states = np.empty(2 * bases.size, np.uint8), np.zeros(2 * bases.size, np.bool_)
    cigar, length, operations, reached = np.zeros(3 * bases.size, np.int64), 0, 0, origins[0]
    next_error = rng.geometric(errors)
    for at in range(bases.size):
        error = -1
        if at == next_error and at + 1 < bases.size:
            error, next_error = int(rng.integers(0, 3)), at + rng.geometric(errors)
        if error == DELETION:
            continue
        if origins[at] > reached:
            operations = _extend(cigar, operations, DELETION, origins[at] - reached)
            reached = origins[at]
        if error == INSERTION:
            read[length], length = rng.integers(0, 4), length + 1
            operations = _extend(cigar, operations, INSERTION, 1)
        # The donor's inserted bases have the origin of the base that follows them.
        inserted = at + 1 < bases.size and origins[at + 1] == origins[at]
        operations = _extend(cigar, operations, INSERTION if inserted else MATCH, 1)
        reached += not inserted
        read[length] = bases[at] ^ rng.integers(1, 4) if error == MATCH else bases[at]
        states[length], length = modified[at] and error != MATCH, length + 1
    return read[:length], states[:length], cigar[:operations]


@kernel
def _extend(cigar: Int64s, operations: int, code: int, length: int) -> int:
    if operations and cigar[operations - 1] % (1 << LENGTH_SHIFT) == code:
        cigar[operations - 1] += length << LENGTH_SHIFT
        return operations
    cigar[operations] = length << LENGTH_SHIFT | code
    return operations + 1


def _modification_tags(read: _Read, bottom: bool, platform: Platform, rng: Generator) -> bytes:
    """MM, ML and MN, with a call at each CpG of the read."""
    bases = reverse_complement(read.bases) if bottom else read.bases
    cytosines = np.flatnonzero(bases[:-1] == C)
    ranks = np.flatnonzero(bases[cytosines + 1] == G)
    modified = (read.modified[::-1] if bottom else read.modified)[cytosines[ranks]]
    shapes = np.where(modified[:, np.newaxis], platform.modified, platform.unmodified)
    chance = np.asarray(rng.beta(shapes[:, 0], shapes[:, 1]))
    groups = {"m": chance}
    if platform.calls_5hmc:
        is_5hmc = rng.random(ranks.size) < _HYDROXYMETHYLATED
        share = np.where(is_5hmc, _SHARE_OF_TRUE_KIND, 1 - _SHARE_OF_TRUE_KIND)
        groups = {"h": chance * share, "m": chance * (1 - share)}
    skips = "".join(f",{skip}" for skip in (np.diff(ranks, prepend=-1) - 1).tolist())
    mm = "".join(f"C+{code}?{skips};" for code in groups).encode()
    ml = np.minimum(np.concatenate(list(groups.values())) * 256, 255).astype(np.uint8).tobytes()
    return b"MMZ%b\0MLBC%b%bMNi%b" % (
        mm,
        struct.pack("<i", len(ml)),
        ml,
        struct.pack("<i", bases.size),
    )
