"""Compares the fingerprints of a study's samples: which share a donor, and which mix two.

One sample's sure variants are looked up in the other's reads, and the score is the log10 odds that
the other has those alleles too. A tumour loses alleles and gains almost none, so the better of the
two directions counts. Only scores leave this module, and no genotypes.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.workers import Workers
from brimstone.genome.reference import Reference
from brimstone.genotypes.fingerprint import Fingerprint, is_in_tiles
from brimstone.genotypes.likelihoods import count_alleles, log_likelihoods
from brimstone.genotypes.mixtures import weigh_mixture
from brimstone.genotypes.scores import Donors, Genotyped
from brimstone.genotypes.variants import SURE, call_variants

# A sample's genotype, where another shows both alleles and where it shows only the variant.
_IF_SAME = np.array([[0.05, 0.9, 0.05], [0.05, 0.4, 0.55]])
_IF_UNRELATED = np.array([[0.4, 0.43, 0.17], [0.25, 0.35, 0.4]])
_LEAST_ERROR = 0.01  # PCR copies of one error look like several reads.
_FEW_SITES = 0.2  # of those that the other direction has: too few to outweigh it
# With fewer variants for each base, a sample is of the reference's own strain, and they are errors.
_LEAST_DIVERSITY = 5e-5
_APART = 5  # bases
_MOST_SITES = 200_000
_SURELY_BOTH, _SURELY_ONE = 20, 12  # Phred-scaled likelihoods; four reads of one allele give 12
_ENOUGH_TO_SHOW_BOTH, _LEAST_HETEROZYGOUS = 5, 0.25


def compare_fingerprints(
    files: Mapping[str, Path], reference: Reference, workers: Workers
) -> Donors:
    """Each sample's file is read twice, so that only one for each thread is in memory."""
    names, paths = list(files), list(files.values())
    survey = partial(_survey, reference)
    thinnings, tables, groups = zip(*workers.track("Genotyping", survey, paths), strict=True)
    panel = _Panel(tables, max(thinnings))

    def look_up(number: int) -> tuple[Floats, Genotyped]:
        fingerprint, own = Fingerprint.read(paths[number]), tables[number]
        alt_reads, reads = panel.alleles_in(fingerprint)
        others, error = panel.homozygous_in_others(number), fingerprint.reading.error
        at_own = own["alt_reads"].to_numpy(), own["reads"].to_numpy()
        mixture = weigh_mixture(at_own, (alt_reads[others], reads[others]), error)
        deep = own.filter(pl.col("reads") >= _ENOUGH_TO_SHOW_BOTH)
        is_outbred = bool(
            (deep["pl_alt"] >= _SURELY_BOTH).sum() > _LEAST_HETEROZYGOUS * deep.height
        )
        found = Genotyped(names[number], own.height, is_outbred, *mixture, groups[number])
        return panel.odds(alt_reads, reads, error), found

    odds, samples = zip(*workers.track("Comparing", look_up, range(len(paths))), strict=True)
    return Donors(list(samples), _better_direction(odds))


def _survey(
    reference: Reference, path: Path
) -> tuple[int, pl.DataFrame, list[tuple[str, str, float]]]:
    fingerprint = Fingerprint.read(path)
    names, pairs = fingerprint.read_groups, []
    if len(names) > 1:
        scores = _compare_read_groups(fingerprint, reference)
        pairs = [
            (names[a], names[b], float(scores[a, b])) for a, b in combinations(range(len(names)), 2)
        ]
    return fingerprint.thinning, sure_variants(fingerprint, reference), pairs


def _compare_read_groups(fingerprint: Fingerprint, reference: Reference) -> Floats:
    groups = [fingerprint.of_read_group(it) for it in range(len(fingerprint.read_groups))]
    panel = _Panel([sure_variants(it, reference) for it in groups], groups[0].thinning)
    return _better_direction([panel.odds(*panel.alleles_in(it), it.reading.error) for it in groups])


def sure_variants(fingerprint: Fingerprint, reference: Reference) -> pl.DataFrame:
    offsets = fingerprint.variable_offsets()
    pileup, ref = fingerprint.pileup(offsets), reference.bases[offsets]
    found = call_variants(offsets, ref, pileup, fingerprint.reading).filter(
        pl.col("quality") >= SURE
    )
    # Variants side by side are often one indel, which some reads end too soon to show.
    gap = pl.col("offset").diff()
    found = found.filter(pl.min_horizontal(gap, gap.shift(-1), _APART) >= _APART)
    is_diverse = found.height >= _LEAST_DIVERSITY * fingerprint.bases_at_depth(3)
    return found if is_diverse else found.clear()


class _Panel:
    """The sites at which some samples have sure variants; the commonest, if there are too many."""

    def __init__(self, tables: Sequence[pl.DataFrame], thinning: int) -> None:
        calls = pl.concat(
            it.select("offset", "ref", "alt", "pl_het", "pl_alt", sample=pl.lit(number))
            for number, it in enumerate(tables)
        )
        calls = calls.filter(is_in_tiles(calls["offset"].to_numpy(), thinning))
        sites = (
            calls.group_by("offset", "ref", "alt")
            .len()
            .sort("len", pl.col("offset").hash(), "alt", descending=True)
            .unique("offset", keep="first", maintain_order=True)
            .head(_MOST_SITES)
            .sort("offset")
        )
        self.offsets, self.ref, self.alt = (sites[it].to_numpy() for it in ("offset", "ref", "alt"))
        calls = calls.join(sites.with_row_index("site"), on=["offset", "alt"])

        def matrix(chosen: pl.Expr) -> sparse.csr_array:
            sample, site = calls.filter(chosen).select("sample", "site").cast(pl.Int64).to_numpy().T
            shape = len(tables), sites.height
            return sparse.csr_array((np.ones(site.size), (sample, site)), shape)

        shows_both = pl.col("pl_alt") >= _SURELY_BOTH
        self._shows_both, self._shows_one = matrix(shows_both), matrix(~shows_both)
        self._homozygous = matrix(pl.col("pl_het") >= _SURELY_ONE)
        self._homozygotes = self._homozygous.sum(axis=0)

    def alleles_in(self, fingerprint: Fingerprint) -> tuple[Int64s, Int64s]:
        pileup = fingerprint.pileup(self.offsets)
        return count_alleles(pileup, self.ref, self.alt, fingerprint.reading)

    def homozygous_in_others(self, sample: int) -> Int64s:
        return np.flatnonzero(self._homozygotes > self._homozygous[[sample]].toarray()[0])

    def odds(self, alt_reads: Int64s, reads: Int64s, error: float) -> Floats:
        """For each sample's variants, the odds that these reads have them, and the sites read."""
        likelihoods = np.exp(log_likelihoods(alt_reads, reads, max(error, _LEAST_ERROR)))
        ratios = np.log10(likelihoods @ _IF_SAME.T / (likelihoods @ _IF_UNRELATED.T))
        both, only = (np.column_stack([ratio, reads > 0]) for ratio in ratios.T)
        return self._shows_both @ both + self._shows_one @ only


def _better_direction(odds: Sequence[Floats]) -> Floats:
    scores, sites = np.transpose(odds, (2, 0, 1))
    scores = np.where(sites >= _FEW_SITES * sites.T, scores, -np.inf)
    return np.maximum(scores, scores.T)
