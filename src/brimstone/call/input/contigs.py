"""Ties the contigs of a BAM's header to the FASTA, the controls and the targets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brimstone.core.arrays import Bools, Int64s, UInt8s
from brimstone.core.errors import InputError
from brimstone.formats.bam.stream import Header
from brimstone.formats.bed import read_intervals, rename_contigs, spans_by_contig
from brimstone.genome.contig_names import is_control, match_contigs
from brimstone.genome.loci import CONTIG_SHIFT
from brimstone.genome.reference import Reference

SAME_FASTA = "Give the FASTA that the reads were aligned to."


@dataclass(frozen=True)
class Contigs:
    """Arrays and lists have an entry for each contig of the BAM's header."""

    reference: Reference
    names: list[str]  # as the FASTA spells them
    lengths: Int64s  # in the FASTA; 0 where it lacks the contig
    shifts: Int64s  # added to a locus, gives its offset in the bases
    controls: dict[int, Reference]  # spike-ins and chloroplasts, with the FASTA that holds each

    def bases(self, contig: int) -> UInt8s:
        return self.controls.get(contig, self.reference).bases

    def is_written(self, contig: int) -> bool:
        """Contigs from the FASTA of controls are measured, but have no place in the counts."""
        return self.controls.get(contig, self.reference) is self.reference

    @property
    def boundaries(self) -> list[int]:
        """The loci where a control starts or ends."""
        return sorted(
            {(contig + end) << CONTIG_SHIFT for contig in self.controls for end in (0, 1)}
        )


@dataclass(frozen=True)
class Targets:
    """Sorted, disjoint ranges of loci."""

    starts: Int64s
    ends: Int64s

    def touch(self, start: Int64s, end: Int64s) -> Bools:
        return np.searchsorted(self.starts, end) > np.searchsorted(self.ends, start, "right")


def tie_contigs(bams: list[Header], reference: Reference, controls: Reference | None) -> Contigs:
    bam = bams[0]
    for other in bams[1:]:
        if (other.contigs, other.lengths) != (bam.contigs, bam.lengths):
            cause = f"its header lists other contigs than that of {bam.source}"
            raise InputError(
                other.source, cause, "Align all of a sample's reads to the same FASTA."
            )
    homes = dict.fromkeys(controls.names, controls) if controls else {}
    homes |= dict.fromkeys(reference.names, reference)
    matches = match_contigs(bam.contigs, homes)
    if not matches:
        raise InputError(
            bam.source,
            f"none of its contigs ({', '.join(bam.contigs[:3])}) is in {reference.fasta} "
            f"({', '.join(reference.names[:3])})",
            SAME_FASTA,
        )
    names, control_homes, taken = list(bam.contigs), {}, set(bam.contigs)
    lengths, shifts = np.zeros((2, len(names)), np.int64)
    for contig, spelling in enumerate(bam.contigs):
        name = matches.get(spelling)
        if name is None or (name != spelling and name in taken):
            continue
        taken.add(name)
        home = homes[name]
        number = home.contig_numbers[name]
        names[contig], lengths[contig] = name, home.lengths[number]
        shifts[contig] = home.starts[number] - (contig << CONTIG_SHIFT)
        if home is not reference or is_control(name, homes):
            control_homes[contig] = home
        # A shorter contig may be the first part of the BAM's. The reads will show whether it is.
        if lengths[contig] > bam.lengths[contig]:
            raise InputError(
                bam.source,
                f"it is from another genome build: {spelling} has {bam.lengths[contig]:,} bases "
                f"in its header, and {lengths[contig]:,} in {home.fasta}",
                SAME_FASTA,
            )
    return Contigs(reference, names, lengths, shifts, control_homes)


def read_targets(bed: Path, contigs: Contigs) -> Targets:
    spans = spans_by_contig(rename_contigs(read_intervals(bed), contigs.names))
    ranges = [
        np.minimum(spans[name], contigs.lengths[contig]) + (contig << CONTIG_SHIFT)
        for contig, name in enumerate(contigs.names)
        if name in spans
    ]
    targets = Targets(*np.hstack([np.empty((2, 0), np.int64), *ranges]))
    if not np.any(targets.ends > targets.starts):
        cause = "none of its regions lies on a contig of the alignments and the FASTA"
        raise InputError(bed, cause, "Check that it is for the same genome.")
    return targets
