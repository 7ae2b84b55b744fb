"""Checks a table's sites against a reference, which also gives their strands and contexts."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Bools
from brimstone.core.errors import InputError
from brimstone.genome.contexts import CHH, NO_CYTOSINE, POOLED, TOP, UNKNOWN_CONTEXT
from brimstone.genome.contig_names import match_contigs
from brimstone.genome.cytosines import describe_sites
from brimstone.genome.reference import Reference
from brimstone.methylome.sites import UNKNOWN_STRAND, SiteBlock

# Variants and indels put under 1% of rows out of place; a shift or another build, 25% or more.
_MOST_MISFITS = 0.1
_MISFITS_IN_ANY_FILE = 5
_SAME_GENOME = "Give the reference that the reads were aligned to."


def describe_by_reference(block: SiteBlock, reference: Reference) -> tuple[SiteBlock, Bools]:
    """A block with the reference's strands and contexts, and which rows are where they claim."""
    last = reference.lengths[reference.contig_numbers[block.chrom]] - 1
    found = describe_sites(reference, block.chrom, np.minimum(block.position, last))
    is_pooled = block.strand == POOLED
    fits = (found.context != NO_CYTOSINE) & (block.position <= last)
    fits &= (block.strand == UNKNOWN_STRAND) | (
        found.strand == np.where(is_pooled, TOP, block.strand)
    )
    fits &= ~is_pooled | (found.context < CHH)
    strand = np.where(is_pooled, POOLED, found.strand).astype(np.int8)
    return block._replace(strand=strand, context=found.context), fits


def contradicts_context(claimed: SiteBlock, found: SiteBlock) -> Bools:
    known = (claimed.context != UNKNOWN_CONTEXT) & (found.context != UNKNOWN_CONTEXT)
    return known & (claimed.context != found.context)


def rename_to(path: Path, contigs: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Match a file's contigs with those known, and refuse two that mean the same one."""
    names = match_contigs(contigs, known)
    seen: dict[str, str] = {}
    for name, match in names.items():
        if (twin := seen.setdefault(match, name)) != name:
            cause = f"it has both {twin} and {name}, which name one contig"
            raise InputError(path, cause, "List files from different sources as separate lanes.")
    return names


class ReferenceCheck:
    """Passes on the sites of one file that fit the reference, and accounts for the others."""

    def __init__(self, path: Path, reference: Reference, contigs: list[str]) -> None:
        self.path, self.reference = path, reference
        self.names = rename_to(path, contigs, reference.names)
        if contigs and not self.names:
            raise InputError(
                path,
                f"none of its contigs ({list_some(contigs)}) is in {reference.fasta.name} "
                f"({list_some(reference.names)})",
                _SAME_GENOME,
            )
        self._absent: Counter[str] = Counter()
        self._checked = self._misplaced = self._recast = 0
        self._first_misfit = ""

    def apply(self, block: SiteBlock) -> SiteBlock:
        if block.chrom not in self.names:
            self._absent[block.chrom] += block.position.size
            return block.take(slice(0))
        block = block._replace(chrom=self.names[block.chrom])
        length = self.reference.lengths[self.reference.contig_numbers[block.chrom]]
        if block.position[-1] >= length:
            cause = f"the site is past the end of {block.chrom}, which has {length:,} bases"
            place = f"{block.chrom}:{block.position[-1] + 1:,}"
            raise InputError(self.path, cause, _SAME_GENOME, place=place)
        found, fits = describe_by_reference(block, self.reference)
        recast = fits & contradicts_context(block, found)
        self._checked += fits.size
        self._misplaced += int((~fits).sum())
        self._recast += int(recast.sum())
        if not self._first_misfit and (misfit := ~fits | recast).any():
            self._first_misfit = f"{block.chrom}:{block.position[misfit.argmax()] + 1:,}"
        if self._checked > 100_000:  # Enough to stop early on.
            self._refuse_many_misfits()
        return found.take(fits)

    def finish(self) -> list[str]:
        """Warnings about what did not fit."""
        self._refuse_many_misfits()
        warnings = []
        if self._absent:
            warnings.append(
                f"left out {self._absent.total():,} rows on contigs that the reference lacks "
                f"({list_some(self._absent)})"
            )
        if self._misplaced:
            warnings.append(f"left out {self._misplaced:,} rows that are on no reference cytosine")
        if self._recast:
            warnings.append(f"{self._recast:,} rows take another context from the reference")
        return warnings

    def _refuse_many_misfits(self) -> None:
        misfits = self._misplaced + self._recast
        allowed = max(_MOST_MISFITS * self._checked, min(_MISFITS_IN_ANY_FILE, self._checked / 2))
        if misfits > allowed:
            raise InputError(
                self.path,
                f"{misfits:,} of {self._checked:,} sites are not on a cytosine of their strand and "
                f"context in {self.reference.fasta.name}, the first at {self._first_misfit}",
                f"{_SAME_GENOME} If positions are off by one, name the layout with --layout.",
            )


def list_some(names: Iterable[str], most: int = 4) -> str:
    """The first few names, for a message."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))
