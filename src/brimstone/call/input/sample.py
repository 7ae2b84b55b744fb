"""One sample's inputs, opened and checked against each other."""

from dataclasses import dataclass

import numpy as np

from brimstone.call.input.contigs import Contigs, Targets, read_targets, tie_contigs
from brimstone.call.input.read_groups import ReadGroups
from brimstone.call.settings import CallSettings
from brimstone.core.arrays import Int64s
from brimstone.formats.bam.stream import Header, SortedRecords
from brimstone.formats.vcf import read_known_variants
from brimstone.genome.controls import load_controls
from brimstone.genome.reference import Reference


@dataclass(frozen=True)
class Sample:
    bams: tuple[Header, ...]  # the headers
    settings: CallSettings
    contigs: Contigs
    read_groups: ReadGroups
    targets: Targets | None
    known_variants: Int64s  # sorted offsets in the reference
    sources: tuple[SortedRecords, ...] = ()

    @classmethod
    def open(cls, bams: list[Header], reference: Reference, settings: CallSettings) -> "Sample":
        controls = load_controls(settings.controls)
        contigs = tie_contigs(bams, reference, controls)
        targets = read_targets(settings.targets, contigs) if settings.targets else None
        known = np.empty(0, np.int64)
        if settings.known_variants:
            known = read_known_variants(settings.known_variants, reference, settings.context_codes)
        return cls(tuple(bams), settings, contigs, ReadGroups.of(bams), targets, known)
