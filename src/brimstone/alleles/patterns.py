"""A sink that keeps each fragment's CpG calls together, and tells which allele it is from."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.alleles.phasing import NO_BLOCK, phase_fragments
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import (
    NO_MATE,
    FragmentCalls,
    Fragments,
    Reads,
    base_at,
    quality_at,
)
from brimstone.call.sinks.frames import Spool
from brimstone.call.sinks.pileup import LEAST_QUALITY
from brimstone.call.sinks.sink import Called, Sink
from brimstone.call.site_counts import METHYLATED
from brimstone.core.arrays import Bools, Int8s, Int32s, Int64s, UInt8s
from brimstone.core.kernels import lean_kernel
from brimstone.genome.bases import N
from brimstone.genome.contexts import BOTTOM
from brimstone.genome.loci import CONTIG_SHIFT, is_among
from brimstone.genotypes.likelihoods import Reading

CALLS_IN_A_PART = 1 << 21


class Variants(NamedTuple):
    """Sorted loci."""

    heterozygous: Int64s
    ref: UInt8s
    alt: UInt8s
    changed: Int64s  # of every base that differs from the reference in either copy


class Patterns(NamedTuple):
    """A stretch of CpGs. The calls at CpG `i` are those from `firsts[i]` to `firsts[i + 1]`."""

    loci: Int64s  # of each CpG's C
    firsts: Int64s
    fragment: Int32s  # by call
    methylated: Bools
    block: Int32s  # by fragment: the phase block in which its side holds, or NO_BLOCK
    side: Int8s  # by fragment: 1 for the block's first allele, and -1 for its second
    # By block: the number of the variant whose ref is its first allele; none for HP tags.
    first_variant: Int64s

    def calls_in(self, first: int, after: int) -> slice:
        return slice(self.firsts[first], self.firsts[after])


class FragmentPatterns(Sink):
    def __init__(self, variants: Variants, reading: Reading, scratch: Path) -> None:
        self._variants, self._reading = variants, reading
        self._held: list[tuple[pl.DataFrame, pl.DataFrame]] = []
        self._parts: Spool[Patterns] = Spool(scratch / "patterns")

    def __iter__(self) -> Iterator[Patterns]:
        return iter(self._parts)

    def digest(self, called: Called) -> tuple[pl.DataFrame, pl.DataFrame, int] | None:
        fragments, rows = called.fragments, called.fragments.rows
        if fragments.on_control:
            return None
        own = np.arange(rows.size)
        first_mate = np.where(rows["mate"] == NO_MATE, own, np.minimum(own, rows["mate"]))
        fragment = fragments.window.number << 32 | first_mate
        calls = self._calls(called.written, fragment)
        return calls, self._alleles(fragments, fragment), fragments.window.settled

    def add(self, part: tuple[pl.DataFrame, pl.DataFrame, int] | None) -> None:
        if part is not None:
            self._held.append(part[:2])
            if sum(calls.height for calls, _ in self._held) > CALLS_IN_A_PART:
                self._settle(part[2] - 1)  # A CpG's G may be the first locus of the next window.

    def finish(self) -> None:
        if self._held:
            self._settle(1 << 62)

    def _calls(self, written: FragmentCalls, fragment: Int64s) -> pl.DataFrame:
        """Without the CpGs that a variant destroys, which would look unmethylated on its allele."""
        sites, calls, changed = written.sites, written.calls, self._variants.changed
        locus = sites.locus - (sites.strand == BOTTOM)
        is_whole = ~(is_among(locus, changed) | is_among(locus + 1, changed))
        calls = calls[calls["own"] & (calls["fate"] == KEPT) & is_whole[calls["site"]]]
        reads = written.rows[["haplotype", "phase_set"]][calls["read"]]
        return pl.DataFrame(
            {
                "locus": locus[calls["site"]],
                "fragment": fragment[calls["read"]],
                "methylated": calls["state"] == METHYLATED,
                "haplotype": reads["haplotype"].copy(),
                "phase_set": reads["phase_set"].copy(),
            }
        )

    def _alleles(self, fragments: Fragments, fragment: Int64s) -> pl.DataFrame:
        """A row for each heterozygous variant at which a fragment's strand tells the allele."""
        blocks, variants = fragments.reads.blocks, self._variants
        ends = blocks["locus"], blocks["locus"] + blocks["length"]
        first, after = (np.searchsorted(variants.heterozygous, it) for it in ends)
        found = np.empty((np.sum(after - first), 3), np.int64)
        count = _read_alleles(fragments.reads, first, after, variants, self._reading.shown, found)
        variant, row, side = found[:count].T
        return pl.DataFrame({"variant": variant, "fragment": fragment[row], "side": side})

    def _settle(self, before: int) -> None:
        calls, alleles = (pl.concat(it) for it in zip(*self._held, strict=True))
        done, waiting = (calls.filter((pl.col("locus") < before) == it) for it in (True, False))
        self._held = [(waiting, alleles.join(waiting, "fragment", "semi"))]
        if done.height:
            self._parts.append(_patterns(done.sort("locus", "fragment"), alleles))


def _patterns(calls: pl.DataFrame, alleles: pl.DataFrame) -> Patterns:
    locus = calls["locus"].to_numpy()
    loci, firsts = np.unique(locus, return_index=True)
    numbers, rows, fragment = np.unique(calls["fragment"], return_index=True, return_inverse=True)
    haplotype = calls["haplotype"].to_numpy()[rows]
    if haplotype.any():
        # HP 1 of one phase set has nothing to do with HP 1 of another.
        phase_set = locus[rows] >> CONTIG_SHIFT << 32 | calls["phase_set"].to_numpy()[rows]
        side = (haplotype == 1).astype(np.int8) - (haplotype == 2)
        block = np.where(side, np.unique(phase_set, return_inverse=True)[1], NO_BLOCK)
        first_variant = np.empty(0, np.int64)
    else:
        seen = (
            alleles.join(calls, "fragment", "semi")
            .group_by("variant", "fragment")
            .agg(pl.col("side").sum().sign())  # Mates may overlap.
            .filter(pl.col("side") != 0)
            .sort("variant", "fragment")
        )
        variant, seen_in, shown = (np.array(it, np.int64) for it in seen)
        block, side, first_variant = phase_fragments(
            variant, np.searchsorted(numbers, seen_in), shown, numbers.size
        )
    return Patterns(
        loci,
        np.append(firsts, locus.size),
        fragment.astype(np.int32),
        calls["methylated"].to_numpy(),
        block.astype(np.int32),
        side.astype(np.int8),
        first_variant,
    )


@lean_kernel
def _read_alleles(
    reads: Reads, first: Int64s, after: Int64s, variants: Variants, shown: UInt8s, found: Int64s
) -> int:
    data, rows, blocks = reads
    count = 0
    for index, block in enumerate(blocks):
        read = rows[block["read"]]
        kinds = shown[int(read["strand"] == BOTTOM)]
        for variant in range(first[index], after[index] * (read["fate"] == KEPT)):
            query = block["query"] + variants.heterozygous[variant] - block["locus"]
            ref, alt = variants.ref[variant], variants.alt[variant]
            base = base_at(data, read["sequence"], query, ref)
            if base != N and quality_at(data, read, query) >= LEAST_QUALITY:
                side = int(kinds[base] == kinds[ref]) - int(kinds[base] == kinds[alt])
                found[count, 0], found[count, 1], found[count, 2] = variant, block["read"], side
                count += side != 0
    return count
