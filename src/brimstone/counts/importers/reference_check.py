"""Checks a table's sites against a reference, which also gives their strands and contexts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Bools, Int64s
from brimstone.core.errors import InputError
from brimstone.core.wording import listed
from brimstone.counts.batches import SiteBatch
from brimstone.counts.sites import UNKNOWN_STRAND, SiteBlock
from brimstone.genome.contexts import (
    BOTTOM,
    CG,
    CHG,
    CHH,
    GCH,
    NO_CYTOSINE,
    POOLED,
    TOP,
    UNKNOWN_CONTEXT,
)
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.cytosines import describe_offsets
from brimstone.genome.loci import (
    contig_of,
    position_of,
)
from brimstone.genome.reference import Reference

# Variants and indels put under 1% of rows out of place; a shift or another build, 25% or more.
_MOST_MISFITS = 0.1
_MISFITS_IN_ANY_FILE = 5
_SAME_GENOME = "Give the reference that the reads were aligned to."


def describe_by_reference(
    sites: SiteBlock, numbers: Int64s, reference: Reference, with_gpc: bool = False
) -> tuple[SiteBlock, Bools]:
    """A batch's sites with the reference's strands and contexts, and which are where they claim."""
    contig, position = numbers[contig_of(sites.position)], position_of(sites.position)
    is_inside = (contig >= 0) & (position < reference.lengths[contig])
    offset = reference.starts[contig] + np.where(is_inside, position, 0)
    strand, context = describe_offsets(reference, offset, with_gpc | (sites.context == GCH))
    found = sites._replace(strand=strand, context=context)
    is_pooled = sites.strand == POOLED
    # A merged CHG row on CGG holds only the last G's reads: the C is that of a CpG.
    if (is_lone := is_pooled & (sites.context == CHG) & (found.context == CG)).any():
        strand = np.where(is_lone, BOTTOM, sites.strand)
        moved = sites._replace(position=sites.position + 2 * is_lone, strand=strand)
        return describe_by_reference(moved, numbers, reference, with_gpc)
    fits = is_inside & (found.context != NO_CYTOSINE)
    fits &= (sites.strand == UNKNOWN_STRAND) | (
        found.strand == np.where(is_pooled, TOP, sites.strand)
    )
    fits &= ~is_pooled | (found.context < CHH)
    return found._replace(strand=np.where(is_pooled, POOLED, strand).astype(np.int8)), fits


def contradicts_context(claimed: SiteBlock, found: SiteBlock) -> Bools:
    known = (claimed.context != UNKNOWN_CONTEXT) & (found.context != UNKNOWN_CONTEXT)
    known &= (found.context != GCH) | (claimed.context == CG)  # A GpC is CHG or CHH as well.
    return known & (claimed.context != found.context)


def rename_to(path: Path, contigs: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Match a file's contigs with those known, and refuse two that mean the same one."""
    names = match_contigs(contigs, known)
    seen: dict[str, str] = {}
    for name, match in names.items():
        if (twin := seen.setdefault(match, name)) != name:
            cause = f"it has both {twin} and {name}, which name one contig"
            raise InputError(path, cause, "List files from different sources in separate rows.")
    return names


class ReferenceCheck:
    """Passes on the sites of one file that fit the reference, and accounts for the others."""

    def __init__(
        self, path: Path, reference: Reference, contigs: Sequence[str], is_pileup: bool
    ) -> None:
        self.path, self.reference, self.is_pileup = path, reference, is_pileup
        names = rename_to(path, contigs, reference.names)
        if not names:
            raise InputError(
                path,
                f"none of its contigs ({listed(contigs)}) is in {reference.fasta.name} "
                f"({listed(reference.names)})",
                _SAME_GENOME,
            )
        self._contigs = [names.get(name, name) for name in contigs]
        self._numbers = reference.numbers_of(contigs)
        self._absent: Counter[str] = Counter()
        self._checked = self._misplaced = self._recast = 0
        self._calls = self._misfit_calls = 0
        self._first_misfit = ""

    def apply(self, batch: SiteBatch, with_gpc: bool) -> SiteBatch:
        sites = batch.sites
        if (is_absent := (self._numbers < 0)[batch.contig]).any():
            for block in SiteBatch(self._contigs, sites.take(is_absent)).blocks():
                self._absent[block.chrom] += block.position.size
            sites = sites.take(~is_absent)
        found, fits = describe_by_reference(sites, self._numbers, self.reference, with_gpc)
        self._refuse_past_the_end(SiteBatch(self._contigs, sites.take(~fits)))
        recast = fits & contradicts_context(sites, found)
        self._checked += fits.size
        self._misplaced += int((~fits).sum())
        self._recast += int(recast.sum())
        misfit = ~fits | recast
        self._calls += int(sites.coverage.sum())
        self._misfit_calls += int(sites.coverage[misfit].sum())
        if not self._first_misfit and misfit.any():
            self._first_misfit = self._place(sites.position[misfit.argmax()])
        if self._checked > 100_000:  # Enough to stop early on.
            self._refuse_many_misfits()
        return SiteBatch(self._contigs, found.take(fits))

    def _place(self, key: Int64s) -> str:
        return f"{self._contigs[contig_of(key)]}:{position_of(key) + 1:,}"

    def _refuse_past_the_end(self, misfits: SiteBatch) -> None:
        length = self.reference.lengths[self._numbers[misfits.contig]]
        if (is_past := misfits.position >= length).any():
            row = is_past.argmax()
            chrom = self._contigs[misfits.contig[row]]
            cause = f"the site is past the end of {chrom}, which has {length[row]:,} bases"
            place = self._place(misfits.sites.position[row])
            raise InputError(self.path, cause, _SAME_GENOME, place=place)

    def finish(self) -> list[str]:
        """Warnings about what did not fit."""
        self._refuse_many_misfits()
        warnings = []
        if self._absent:
            warnings.append(
                f"left out {self._absent.total():,} rows on contigs that the reference lacks "
                f"({listed(list(self._absent))})"
            )
        if self._misplaced:
            warnings.append(f"left out {self._misplaced:,} rows that are on no reference cytosine")
        if self._recast:
            warnings.append(f"{self._recast:,} rows take another context from the reference")
        return warnings

    def _refuse_many_misfits(self) -> None:
        misfits = self._misplaced + self._recast
        allowed = max(_MOST_MISFITS * self._checked, min(_MISFITS_IN_ANY_FILE, self._checked / 2))
        # A pileup of long reads has a row for each miscalled base: many rows, but few calls.
        is_stray = self._misfit_calls < _MOST_MISFITS * self._calls and self.is_pileup
        if misfits > allowed and not is_stray:
            raise InputError(
                self.path,
                f"{misfits:,} of {self._checked:,} sites are not on a cytosine of their strand and "
                f"context in {self.reference.fasta.name}, the first at {self._first_misfit}",
                f"{_SAME_GENOME} If positions are off by one, name the layout with --layout.",
            )
