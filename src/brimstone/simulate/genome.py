"""Makes up a genome with CpG islands and, on request, repeats like a human's.

It is written piece by piece, so memory doesn't depend on its length.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from xopen import xopen

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, atomic_output, check_output
from brimstone.core.progress import progress
from brimstone.genome.bases import LETTERS, A, C, G, T
from brimstone.genome.cytosines import find_cpgs
from brimstone.simulate.chance import stream
from brimstone.simulate.repeats import Repeats

LINE_BASES = 60
PIECE_BASES = 20_000 * LINE_BASES
CONTIGS, MOST_CONTIGS = 2, 1_000_000
SHORTEST_MEAN_CONTIG, LONGEST_GENOME = 200, 20_000_000_000

_MEAN_CPG_GAP, _MEAN_ISLAND_GAP = 125, 11
_BASES_PER_ISLAND = 50_000
_ISLAND_CPGS = (45, 160)
# A random byte picks a base: 42% are C or G.
_BASE_BY_BYTE = np.repeat(np.array([A, C, G, T], np.uint8), [74, 54, 54, 74])


def simulate_genome(
    output: StrPath,
    length: int = 1_000_000,
    *,
    contigs: int = CONTIGS,
    repeats: bool = False,
    seed: int = 1,
) -> Path:
    """Write a FASTA of `length` bases in all, in contigs chr1, chr2, ... of falling length."""
    output = check_output(output, [])
    lengths = contig_lengths(length, contigs)
    rng = stream(seed, "genome")
    families = Repeats(rng) if repeats else None
    with progress("Making the genome", length) as advance:

        def pieces(contig_length: int) -> Iterator[UInt8s]:
            for start in range(0, contig_length, PIECE_BASES):
                piece = _unique_sequence(min(PIECE_BASES, contig_length - start), rng)
                yield families.fill(piece, start, contig_length) if families else piece
                advance(piece.size)

        _write_fasta(output, ((name, pieces(bases)) for name, bases in lengths.items()))
    return output


def size_to_make_up(
    length: int | None, contigs: int | None, default_length: int, given: object
) -> tuple[int, int]:
    """A made-up genome's length and contigs, which can't be chosen if a real one is `given`."""
    if given and (length, contigs) != (None, None):
        raise OptionError("--length and --contigs are for a made-up genome. Drop them.")
    return default_length if length is None else length, CONTIGS if contigs is None else contigs


def contig_lengths(length: int, contigs: int) -> dict[str, int]:
    """The last contig is half as long as the first."""
    if not 1 <= contigs <= MOST_CONTIGS or length > LONGEST_GENOME:
        raise OptionError(
            f"A made-up genome has 1 to {MOST_CONTIGS:,} contigs, and at most "
            f"{LONGEST_GENOME:,} bases. Change --contigs or --length."
        )
    if length < SHORTEST_MEAN_CONTIG * contigs:
        raise OptionError(
            f"{length:,} bases are too few for {contigs:,} contigs. Raise --length, "
            "or lower --contigs."
        )
    shares = np.cumsum(np.linspace(2, 1, contigs))
    lengths = np.diff(np.round(shares / shares[-1] * length).astype(int), prepend=0)
    return {f"chr{number}": int(bases) for number, bases in enumerate(lengths, 1)}


def made_up_cpgs(length: int, rng: Generator) -> Int64s:
    """Positions of CpGs, about one in a hundred bases: loosely clustered, and dense in islands."""
    enough = length // 80 + 100
    crowding = np.repeat(rng.gamma(5, 1 / 5, enough // 8 + 1), 8)[:enough]
    mean_gap = _MEAN_CPG_GAP * crowding
    islands = rng.poisson(enough * _MEAN_CPG_GAP * 0.8 / _BASES_PER_ISLAND)
    for first in rng.integers(0, enough, islands):
        mean_gap[first : first + rng.integers(*_ISLAND_CPGS)] = _MEAN_ISLAND_GAP
    position = np.cumsum(2 + rng.exponential(mean_gap).astype(np.int64))
    return position[position < length - 1]


def _unique_sequence(length: int, rng: Generator) -> UInt8s:
    bases = _BASE_BY_BYTE[rng.integers(0, 256, length, np.uint8)]
    # Chance CpGs decay to TG or CA, as methylated ones do, and only the chosen ones remain.
    chance = find_cpgs(bases)
    bases[chance[::2]] = T
    bases[chance[1::2] + 1] = A
    cpgs = made_up_cpgs(length, rng)
    bases[cpgs], bases[cpgs + 1] = C, G
    # One CpG in twelve lies in an MspI site (CCGG) in a human; chance alone gives half as many.
    roomy = cpgs[1:-1][(np.diff(cpgs)[:-1] > 3) & (np.diff(cpgs)[1:] > 3)]
    cut = roomy[rng.random(roomy.size) < 0.05]
    bases[cut - 1], bases[cut + 2] = C, G
    return bases


def _write_fasta(output: Path, contigs: Iterable[tuple[str, Iterable[UInt8s]]]) -> None:
    """All of a contig's pieces but the last hold whole lines."""
    with atomic_output(output) as unfinished, xopen(unfinished, "wb", threads=0) as fasta:
        for name, pieces in contigs:
            fasta.write(f">{name}\n".encode())
            for piece in pieces:
                letters = np.frombuffer(
                    piece.tobytes().translate(LETTERS.tobytes().ljust(256)), np.uint8
                )
                whole = letters.size - letters.size % LINE_BASES
                lines = np.full((whole // LINE_BASES, LINE_BASES + 1), ord("\n"), np.uint8)
                lines[:, :-1] = letters[:whole].reshape(-1, LINE_BASES)
                fasta.write(lines.tobytes())
                if whole < letters.size:
                    fasta.write(letters[whole:].tobytes() + b"\n")
