"""The one pass over a sample's sorted records: decode, filter, and hand the calls to the sinks.

Any thread may work on a window. Only two things happen in order: dropping the duplicates of
earlier windows, and adding to the sinks.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from brimstone.call.decode.decoders import DECODERS, decode_calls, orient_fragments, pair_reads
from brimstone.call.decode.strand_tags import forget_strand_tags
from brimstone.call.fates import KEPT, LOW_MAPQ, TOO_SHORT
from brimstone.call.filters.duplicates import Molecules, SeenMolecules, drop_duplicates
from brimstone.call.filters.steps import call_steps, fragment_steps, read_steps
from brimstone.call.fragment_calls import FragmentCalls, Fragments
from brimstone.call.input.sample import Sample
from brimstone.call.input.windows import Stream, Window, Windows, weights
from brimstone.call.sinks.sink import Called, Sink
from brimstone.core.arrays import Bools
from brimstone.core.workers import Workers
from brimstone.genome.contexts import CG, CHG, CHH
from brimstone.library.profile import LibraryProfile

NON_CPG = (CHG, CHH)
# There are twenty times as many other cytosines as CpGs. For bias and conversion, they are read in
# small windows and on controls, and otherwise in a falling share of the fragments.
_SMALL_WINDOW, _LEAST_SHARE = 4096, 1 / 128


class Caller:
    """The decoder and the filters that a sample's settings and profile ask for."""

    def __init__(self, sample: Sample, profile: LibraryProfile) -> None:
        self.sample, self.profile = sample, profile
        self.decoder = DECODERS[profile.chemistry](profile)
        self._read_steps = list(read_steps(sample, profile))
        self._fragment_steps = list(fragment_steps(sample, profile))
        self._call_steps = list(call_steps(sample, profile))

    def filter_reads(self, fragments: Fragments) -> None:
        for step in self._read_steps:
            step(fragments)

    def filter_fragments(self, fragments: Fragments) -> None:
        for step in self._fragment_steps:
            step(fragments, self.calls)

    def calls(
        self, fragments: Fragments, chosen: Bools, contexts: tuple[int, ...], opposite: bool = False
    ) -> FragmentCalls:
        calls = decode_calls(self.decoder, fragments, chosen, contexts, opposite)
        for step in self._call_steps:
            step(calls)
        return calls

    def call(self, fragments: Fragments, contexts: tuple[int, ...], opposite: bool) -> Called:
        fates = fragments.rows["fate"].copy()
        kept = fates == KEPT
        listed = kept | (fates == TOO_SHORT) | (fates == LOW_MAPQ)  # BSmooth tallies their calls.
        written = self.calls(fragments, listed, contexts, opposite)
        cpgs = written if contexts == (CG,) else self.calls(fragments, kept, (CG,))
        reads = weights(fragments.rows["length"]) @ kept
        if reads > _SMALL_WINDOW and not fragments.on_control:
            share = max(_SMALL_WINDOW / reads / (1 + fragments.window.number / 2), _LEAST_SHARE)
            kept &= fragments.rows["name"] >> 24 & 0xFFFF < share * 0x10000
        kept &= not self.profile.cpgs_only
        return Called(fragments, written, (cpgs, self.calls(fragments, kept, NON_CPG)))


def feed_sinks(
    caller: Caller, streams: list[Stream], sinks: Sequence[Sink], workers: Workers, scratch: Path
) -> Generator[int, None, None]:
    """Each time that the sinks have taken a window, yields the locus that it reached."""
    sample, settings = caller.sample, caller.sample.settings

    def sift(window: Window) -> tuple[Fragments, Molecules]:
        fragments = pair_reads(sample, window, caller.profile.has_umis)
        if not caller.profile.strand_tags:
            forget_strand_tags(fragments.rows)
        orient_fragments(caller.decoder, fragments)
        caller.filter_reads(fragments)
        return fragments, drop_duplicates(settings, caller.profile, fragments.rows)

    def digest(fragments: Fragments) -> tuple[int, list[Any]]:
        caller.filter_fragments(fragments)
        called = caller.call(fragments, settings.context_codes, settings.variant_filter)
        return fragments.window.settled, [sink.digest(called) for sink in sinks]

    with closing(Windows(streams, sample.contigs.boundaries, scratch).cut()) as windows:
        for settled, parts in workers.map(digest, without_seen(workers.map(sift, windows))):
            for sink, part in zip(sinks, parts, strict=True):
                sink.add(part)
            yield settled
            sample.contigs.reference.unmap_pages()


def without_seen(windows: Iterable[tuple[Fragments, Molecules]]) -> Iterator[Fragments]:
    seen = SeenMolecules()
    for fragments, molecules in windows:
        seen.drop_seen(fragments.window, fragments.rows, molecules)
        yield fragments
