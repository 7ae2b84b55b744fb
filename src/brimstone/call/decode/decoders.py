"""A decoder for each chemistry, and the steps that all of them share."""

from collections.abc import Callable
from typing import Protocol

from brimstone.call.decode.conversion import BISULFITE_STATES, ConversionDecoder
from brimstone.call.decode.fragments import describe_fragments, pair_mates
from brimstone.call.decode.modifications import ModificationDecoder, whole_reads
from brimstone.call.decode.reads import decode_reads
from brimstone.call.decode.sites import Coverage, find_covered
from brimstone.call.decode.taps import TapsDecoder
from brimstone.call.fragment_calls import FragmentCalls, Fragments, Table
from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import Window
from brimstone.core.arrays import Bools
from brimstone.library.chemistries import BISULFITE, FIVE_BASE, LONG_READS, NOME, TAPS
from brimstone.library.profile import LibraryProfile


class Decoder(Protocol):
    by_read: bool  # whether it takes the sites under each whole read, and not under each block

    def find_strands(self, fragments: Fragments) -> None:
        """Give each usable read its strand, or the fate STRAND_UNKNOWN."""

    def list_calls(self, fragments: Fragments, coverage: Coverage, with_opposite: bool) -> Table:
        """The calls of the coverage's reads at its sites, all usable and with the fate KEPT."""


DECODERS: dict[str, Callable[[LibraryProfile], Decoder]] = {
    BISULFITE: lambda profile: ConversionDecoder(BISULFITE_STATES, profile.flags),
    NOME: lambda profile: ConversionDecoder(BISULFITE_STATES, profile.flags),
    TAPS: lambda profile: TapsDecoder(profile.flags),
    FIVE_BASE: lambda profile: TapsDecoder(profile.flags),
    LONG_READS: ModificationDecoder,
}


def pair_reads(sample: Sample, window: Window, with_umis: bool = True) -> Fragments:
    """What can be known without the chemistry: the reads, their read groups and their mates."""
    contigs, contig = sample.contigs, window.first_contig
    reads = decode_reads(window.parts, contigs.lengths, sample.bams, with_umis)
    sample.read_groups.assign(reads.rows)
    pair_mates(reads.rows)
    genome, on_control = contigs.bases(contig), contig in contigs.controls
    return Fragments(window._replace(parts=[]), reads, genome, contigs.shifts, on_control)


def orient_fragments(decoder: Decoder, fragments: Fragments) -> None:
    decoder.find_strands(fragments)
    describe_fragments(fragments.rows)


def decode_calls(
    decoder: Decoder,
    fragments: Fragments,
    chosen: Bools,
    contexts: tuple[int, ...],
    with_opposite: bool = False,
) -> FragmentCalls:
    """The chosen reads' calls in some contexts, before any filter on calls."""
    coverage = find_covered(
        whole_reads(fragments) if decoder.by_read else fragments, chosen, contexts
    )
    calls = decoder.list_calls(fragments, coverage, with_opposite)
    return FragmentCalls(fragments, coverage.sites, calls)
