"""From the bases that differ from the reference at a site to the likelihoods of its genotypes.

Conversion makes C and T alike on the top strand, and G and A on the bottom one. A read tells two
alleles apart only if they still differ on its strand, whichever state conversion marks.
"""

from typing import NamedTuple

import numpy as np

from brimstone.core.arrays import Floats, Int64s, UInt8s
from brimstone.genome.bases import A, C, G, T

UNSURE = 4  # after the four bases: a mismatch of low quality
HOM_REF, HET, HOM_ALT = range(3)
_PRIOR = np.array([1 - 1.5e-3, 1e-3, 5e-4])  # as in a human


class Reading(NamedTuple):
    """How a sample's reads show its bases."""

    is_converted: bool
    error: float  # the chance that a sure base shows the other allele

    @property
    def shown(self) -> UInt8s:
        """By strand, top first: what each base may be taken for."""
        kinds = [[A, T, G, T], [A, C, A, T]] if self.is_converted else [[A, C, G, T]] * 2
        return np.array(kinds, np.uint8)


CONVERTED, UNCONVERTED = Reading(True, 0.003), Reading(False, 0.02)  # short reads, and long


class Pileup(NamedTuple):
    mismatches: Int64s  # sites by strand by base, and then UNSURE
    depth: Int64s  # sites by strand


def count_alleles(
    pileup: Pileup, ref: UInt8s, alt: UInt8s, reading: Reading
) -> tuple[Int64s, Int64s]:
    """The fragments that show `alt`, and those that show either allele."""
    shown = reading.shown
    as_alt = shown[:, alt].T
    tells = as_alt != shown[:, ref].T
    with_alt = np.sum(pileup.mismatches[..., :UNSURE] * (shown == as_alt[..., None]), axis=2)
    with_ref = pileup.depth - pileup.mismatches.sum(axis=2)
    return np.sum(with_alt * tells, axis=1), np.sum((with_alt + with_ref) * tells, axis=1)


def likeliest_alt(pileup: Pileup, ref: UInt8s, reading: Reading) -> UInt8s:
    """The allele that explains most mismatches; of two that do, the one that was read most."""
    shown, sure = reading.shown, pileup.mismatches[..., :UNSURE].astype(np.float64)
    explained = sum(
        sure[:, strand] @ (kinds[:, None] == kinds) * (kinds[ref, None] != kinds)
        for strand, kinds in enumerate(shown)
    )
    read = sure[:, 0] + sure[:, 1]
    return np.argmax(explained + read / (1 + read), axis=1).astype(np.uint8)


def log_likelihoods(alt_reads: Int64s, reads: Int64s, error: float) -> Floats:
    """Sites by genotype, in natural logs, with 0 for the likeliest."""
    share = np.array([error, 0.5, 1 - error])
    logs = np.outer(alt_reads, np.log(share)) + np.outer(reads - alt_reads, np.log1p(-share))
    return logs - logs.max(axis=1, keepdims=True)


def posteriors(alt_reads: Int64s, reads: Int64s, error: float) -> Floats:
    odds = np.exp(log_likelihoods(alt_reads, reads, error)) * _PRIOR
    return odds / odds.sum(axis=1, keepdims=True)
