"""Fills a made-up genome with what makes a human one hard to align to.

About 10% becomes Alu-like and 17% L1-like copies at 2 to 20% divergence, 1% microsatellites, 3%
centromeric satellites, 5% segmental duplications at 0.5 to 5%, and 3% gaps of N.
"""

import numpy as np
from numpy.random import Generator

from brimstone.core.arrays import Floats, Int64s, UInt8s
from brimstone.genome.bases import A, N, reverse_complement

_ALU_SHARE, _L1_SHARE, _MICROSATELLITE_SHARE, _DUPLICATED_SHARE = 0.107, 0.182, 0.01, 0.05
_DIVERGENCE = (0.02, 0.20)
_DUPLICATION_LENGTH, _DUPLICATION_DIVERGENCE = (5_000, 100_000), (0.005, 0.05)
_INDELS_PER_SUBSTITUTION = 0.08
_MEAN_L1_COPY = 1100
_MONOMER, _MONOMERS_IN_ARRAY_UNIT = 171, 12
# As shares of a contig's length.
_CENTROMERE = (0.38, 0.41)
_GAPS = ((0, 0.001), (0.41, 0.438), (0.999, 1))
_REMEMBERED_PIECES = 32


class Repeats:
    """One genome's repeat families, and the earlier pieces that duplications are taken from."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        body = rng.choice(4, 282, p=[0.22, 0.28, 0.34, 0.16]).astype(np.uint8)
        self.alu = np.append(body, np.full(18, A, np.uint8))
        self.l1 = rng.choice(4, 6000, p=[0.39, 0.21, 0.19, 0.21]).astype(np.uint8)
        self.monomer = rng.choice(4, _MONOMER, p=[0.31, 0.19, 0.19, 0.31]).astype(np.uint8)
        self.array_unit = self.monomer
        self.earlier: list[UInt8s] = []

    def fill(self, piece: UInt8s, start: int, contig_length: int) -> UInt8s:
        """A piece of unique sequence from `start` on its contig, with repeats written over it."""
        if start == 0:  # Each contig's centromere repeats a run of monomers of its own.
            self.array_unit = self._diverged(np.tile(self.monomer, _MONOMERS_IN_ARRAY_UNIT), 0.2)
        piece = self._intersperse(piece)
        self._duplicate(piece)

        def stretch(shares: tuple[float, float]) -> UInt8s:
            first, last = (max(round(share * contig_length) - start, 0) for share in shares)
            return piece[first:last]

        centromere = stretch(_CENTROMERE)
        centromere[:] = self._diverged(np.resize(self.array_unit, centromere.size), 0.015)
        for gap in _GAPS:
            stretch(gap)[:] = N
        return piece

    def _intersperse(self, piece: UInt8s) -> UInt8s:
        rng = self.rng
        copies = self._copies(piece.size)
        lengths = np.array([copy.size for copy in copies], np.int64)
        if not copies or lengths.sum() > piece.size:
            return piece
        unique_before = np.sort(rng.integers(0, piece.size - lengths.sum() + 1, lengths.size))
        starts = unique_before + np.cumsum(lengths) - lengths
        for start, copy in zip(starts.tolist(), copies, strict=True):
            piece[start : start + copy.size] = copy
        divergence = rng.uniform(*_DIVERGENCE, lengths.size)
        self._substitute(piece, self._scatter(starts, lengths, divergence))
        # As many bases come as go, so the piece keeps its length.
        slips = rng.permutation(
            np.unique(self._scatter(starts, lengths, divergence * _INDELS_PER_SUBSTITUTION))
        )
        lost, gained = np.sort(slips[: slips.size // 2 * 2].reshape(2, -1))
        extra = rng.integers(0, 4, gained.size, np.uint8)
        return np.insert(np.delete(piece, lost), gained - np.searchsorted(lost, gained), extra)

    def _copies(self, bases: int) -> list[UInt8s]:
        """Exact copies of the families, in random order and orientation."""
        rng = self.rng
        alus = [self.alu, reverse_complement(self.alu)]
        copies = [alus[side] for side in rng.integers(0, 2, rng.poisson(bases * _ALU_SHARE / 300))]
        # Most L1 copies lack their 5' end.
        l1_backwards = reverse_complement(self.l1)
        kept = rng.exponential(_MEAN_L1_COPY - 100, rng.poisson(bases * _L1_SHARE / _MEAN_L1_COPY))
        for number, length in enumerate((kept + 100).astype(int).tolist()):
            copies.append(self.l1[-length:] if number % 2 else l1_backwards[:length])
        for _ in range(rng.poisson(bases * _MICROSATELLITE_SHARE / 70)):
            unit = rng.bytes(int(rng.integers(1, 7)))
            copies.append(np.frombuffer((unit * 120)[: rng.integers(20, 120)], np.uint8) & 3)
        return [copies[number] for number in rng.permutation(len(copies))]

    def _duplicate(self, piece: UInt8s) -> None:
        rng = self.rng
        # A new piece replaces a random one, so that sources lie both near and far.
        if len(self.earlier) == _REMEMBERED_PIECES:
            del self.earlier[rng.integers(_REMEMBERED_PIECES)]
        self.earlier.append(piece.copy())
        for _ in range(rng.poisson(piece.size * _DUPLICATED_SHARE / np.mean(_DUPLICATION_LENGTH))):
            source = self.earlier[rng.integers(len(self.earlier))]
            length = min(int(rng.integers(*_DUPLICATION_LENGTH)), source.size // 4, piece.size // 4)
            taken, put = rng.integers(source.size - length), rng.integers(piece.size - length)
            copy = self._diverged(
                source[taken : taken + length], rng.uniform(*_DUPLICATION_DIVERGENCE)
            )
            piece[put : put + length] = reverse_complement(copy) if rng.random() < 0.5 else copy

    def _diverged(self, bases: UInt8s, divergence: float) -> UInt8s:
        copy = bases.copy()
        self._substitute(copy, self.rng.choice(copy.size, round(copy.size * divergence), False))
        return copy

    def _scatter(self, starts: Int64s, lengths: Int64s, rates: Floats) -> Int64s:
        """Random positions that hit each stretch at its own rate, allowing for double hits."""
        hits = self.rng.poisson(-np.log1p(-rates) * lengths)
        within = self.rng.random(hits.sum()) * np.repeat(lengths, hits)
        return np.repeat(starts, hits) + within.astype(np.int64)

    def _substitute(self, bases: UInt8s, positions: Int64s) -> None:
        # XOR with 2 is a transition, which two in three substitutions are.
        changes = np.array([2, 2, 2, 2, 1, 3], np.uint8)
        bases[positions] ^= changes[self.rng.integers(0, changes.size, positions.size)]
