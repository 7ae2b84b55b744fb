"""A diploid donor: where its two copies of the genome differ from the reference."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from brimstone.core.arrays import Int64s, UInt8s
from brimstone.genome.bases import LETTERS, A, N, T
from brimstone.genome.reference import Reference
from brimstone.simulate.sites import contigs_of

LONGEST_INDEL = 12
CPG_MUTABILITY = 10  # a CpG's transitions, against all substitutions at another base
FIRST_COPY, SECOND_COPY, BOTH_COPIES = 1, 2, 3


class Donor(NamedTuple):
    """Variants, sorted and apart. Each replaces `removed` bases from `offset` on with `added`."""

    offset: Int64s
    removed: UInt8s
    added: UInt8s
    letters: UInt8s  # variants by LONGEST_INDEL: the added base codes
    copies: UInt8s  # FIRST_COPY, SECOND_COPY or BOTH_COPIES

    def intact_copies(self, start: Int64s, end: Int64s) -> UInt8s:
        """How many of the two copies have no variant in each range of offsets."""
        intact = np.zeros(start.size, np.uint8)
        for copy in (FIRST_COPY, SECOND_COPY):
            carried = self.copies & copy > 0
            begun = np.searchsorted(self.offset[carried], end)
            over = np.searchsorted((self.offset + self.removed)[carried], start, "right")
            intact += begun == over
        return intact


def draw_donor(
    reference: Reference, cpgs: Int64s, substitutions: float, indels: float, rng: Generator
) -> Donor:
    """The rates are for each base. A third of the variants are on both copies."""
    bases = reference.bases
    anywhere = rng.integers(0, bases.size, rng.poisson((substitutions + indels) * bases.size))
    at_cpgs = rng.permutation(cpgs)[: rng.poisson(2 * CPG_MUTABILITY * substitutions * cpgs.size)]
    on_g = rng.integers(0, 2, at_cpgs.size)
    offset = np.concatenate([anywhere, at_cpgs + on_g])

    letters = rng.integers(0, 4, (offset.size, LONGEST_INDEL), np.uint8)
    # XOR with 2 is a transition.
    letters[:, 0] = bases[offset] ^ rng.choice(np.array([2, 2, 2, 2, 1, 3], np.uint8), offset.size)
    letters[anywhere.size :, 0] = np.where(on_g, A, T)
    removed, added = np.ones((2, offset.size), np.uint8)
    gapped = rng.binomial(anywhere.size, indels / (substitutions + indels or 1))
    length = np.minimum(rng.geometric(0.45, gapped), LONGEST_INDEL)
    inserted = rng.random(gapped) < 0.5
    removed[:gapped], added[:gapped] = length * ~inserted, length * inserted
    copies = rng.integers(FIRST_COPY, BOTH_COPIES + 1, offset.size, np.uint8)

    order = np.argsort(offset, kind="stable")
    start, end = offset[order], (offset + removed)[order]
    apart = start > np.maximum.accumulate(np.append(-1, end))[:-1] + 1
    # The guards between contigs are Ns too, so no variant touches a contig's end.
    known = np.ones(start.size, np.bool_)
    for step in range(-1, LONGEST_INDEL + 1):
        known &= bases.take(np.minimum(start + step, end), mode="clip") != N
    kept = order[apart & known]
    return Donor(offset[kept], removed[kept], added[kept], letters[kept], copies[kept])


def write_vcf(donor: Donor, reference: Reference, output: Path) -> None:
    anchored = (donor.removed != donor.added).astype(np.uint8)  # VCF starts an indel a base early
    start = donor.offset - anchored
    before = reference.bases[start[:, np.newaxis] + np.arange(LONGEST_INDEL + 1)]
    after = np.where(
        anchored[:, np.newaxis],
        np.hstack([before[:, :1], donor.letters]),
        np.hstack([donor.letters, before[:, :1]]),
    )
    genotypes = pl.Series(["", "1|0", "0|1", "1|1"]).gather(donor.copies)
    records = (
        contigs_of(reference)
        .intervals(start, start)
        .select(
            pl.col("chrom").alias("#CHROM"),
            POS=pl.col("start") + 1,
            ID=pl.lit("."),
            REF=as_strings(LETTERS[before]).str.head(pl.Series(donor.removed + anchored)),
            ALT=as_strings(LETTERS[after]).str.head(pl.Series(donor.added + anchored)),
            QUAL=pl.lit("."),
            FILTER=pl.lit("PASS"),
            INFO=pl.lit("."),
            FORMAT=pl.lit("GT"),
            donor=genotypes,
        )
    )
    header = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        *(
            f"##contig=<ID={name},length={length}>"
            for name, length in zip(reference.names, reference.lengths, strict=True)
        ),
    ]
    output.write_text("\n".join([*header, records.write_csv(separator="\t", quote_style="never")]))


def as_strings(characters: UInt8s) -> pl.Series:
    """A string for each row of ASCII codes."""
    rows = np.ascontiguousarray(characters).view(f"S{characters.shape[1]}")[:, 0]
    return pl.Series(rows, dtype=pl.Binary).cast(pl.String)
