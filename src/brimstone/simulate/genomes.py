"""The DNA in a simulated tube."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from brimstone.core.files import StrPath
from brimstone.genome.contig_names import is_methylated_control
from brimstone.genome.reference import Reference, load_reference
from brimstone.simulate.chance import stream
from brimstone.simulate.donor import Donor, draw_donor
from brimstone.simulate.fragments import FragmentSource
from brimstone.simulate.methylome import PERIOD, Methylome
from brimstone.simulate.settings import ReadSettings
from brimstone.simulate.sites import contigs_of, reference_sites

METHYLATED_CONTROL_LEVEL = 0.97


class Genome(NamedTuple):
    """DNA in the tube: a sample's, or a spike-in's."""

    reference: Reference
    source: FragmentSource
    donor: Donor
    methylome: Methylome


def spike_in(fasta: StrPath, settings: ReadSettings) -> Genome:
    """pUC19 is methylated at its CpGs, and every other control not at all."""
    reference = load_reference(fasta)
    cpgs = reference_sites(reference).offset
    methylated = np.array([is_methylated_control(name) for name in reference.names])
    levels = METHYLATED_CONTROL_LEVEL * methylated[contigs_of(reference).number_at(cpgs)]
    if settings.targets is not None:
        settings = replace(settings, library="directional", targets=None)
    return Genome(
        reference,
        FragmentSource(reference, cpgs, settings),
        draw_donor(reference, cpgs, 0, 0, stream(0)),
        Methylome(
            cpgs, levels.astype(np.float32)[:, np.newaxis], np.zeros((3, PERIOD), np.float32)
        ),
    )
