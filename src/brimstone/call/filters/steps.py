"""The filters, as lists of steps. A read or a call is tallied under the first step that takes it.

First come the steps on reads, then duplicates, then the steps on fragments, which may ask for
calls. Last come the steps on calls, in BSmooth's order (Hansen 2012).
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from brimstone.call.decode.strands import contradict_their_tags
from brimstone.call.fates import KEPT, LOW_MAPQ, NOT_PROPER, OFF_TARGET, TOO_SHORT, WRONG_STRAND
from brimstone.call.filters.calls import (
    expect_filled,
    reject_added,
    reject_gpc,
    reject_new_cpgs,
    reject_off_target,
    reject_positions,
    reject_weak,
    settle_overlaps,
)
from brimstone.call.filters.cut_sites import find_own_dna
from brimstone.call.filters.unconverted import ListCalls, drop_escaped, drop_over_limit
from brimstone.call.fragment_calls import FragmentCalls, Fragments, Table
from brimstone.call.input.contigs import Targets
from brimstone.call.input.sample import Sample
from brimstone.core.arrays import Bools
from brimstone.formats.bam.records import PAIRED, PROPER
from brimstone.library.chemistries import LONG_READS, NOME
from brimstone.library.kinds import RRBS
from brimstone.library.profile import LibraryProfile

ReadStep = Callable[[Fragments], None]
FragmentStep = Callable[[Fragments, ListCalls], None]
CallStep = Callable[[FragmentCalls], None]


def read_steps(sample: Sample, profile: LibraryProfile) -> Iterator[ReadStep]:
    settings = sample.settings
    if profile.fragmentation == RRBS and settings.auto_mask is not False:
        yield partial(find_own_dna, profile.cut_sites)
    if settings.proper_pairs:
        yield _drop(NOT_PROPER, lambda rows: rows["flag"] & (PAIRED | PROPER) == PAIRED)
    if settings.strand_check:
        yield _drop(WRONG_STRAND, contradict_their_tags)
    if shortest := settings.min_read_length:
        yield _drop(TOO_SHORT, lambda rows: rows["end_aligned"] - rows["first_aligned"] < shortest)
    yield _drop(LOW_MAPQ, partial(_have_low_mapq, profile))
    if sample.targets:
        yield partial(_drop_off_target, sample.targets)


def fragment_steps(sample: Sample, profile: LibraryProfile) -> Iterator[FragmentStep]:
    if sample.settings.max_unconverted is not None:
        yield partial(drop_over_limit, sample.settings.max_unconverted)
    if profile.unconverted.size:
        yield partial(drop_escaped, profile.unconverted)


def call_steps(sample: Sample, profile: LibraryProfile) -> Iterator[CallStep]:
    settings = sample.settings
    if sample.targets:
        yield partial(reject_off_target, sample.targets)
    if NOME in (profile.chemistry, settings.chemistry):  # Long reads may be of NOMe-seq too.
        yield reject_gpc
    if profile.end_repair.size:
        yield partial(expect_filled, profile.end_repair)
    if profile.masks.any():
        yield partial(reject_positions, profile.masks)
    if profile.fragmentation == RRBS:
        yield reject_added
    if profile.cpgs_only and settings.variant_filter:
        yield reject_new_cpgs
    # A long read's calls have a confidence of their own.
    yield partial(reject_weak, 0 if profile.chemistry == LONG_READS else settings.min_base_quality)
    if settings.overlap != "both":
        yield partial(settle_overlaps, settings.overlap == "best", settings.min_base_quality)


def _drop(fate: int, fails: Callable[[Table], Bools]) -> ReadStep:
    def step(fragments: Fragments) -> None:
        rows = fragments.rows
        failing = np.flatnonzero(fails(rows))
        rows["fate"][failing[rows["fate"][failing] == KEPT]] = fate

    return step


def _have_low_mapq(profile: LibraryProfile, rows: Table) -> Bools:
    low, spared = rows["mapq"] < profile.min_mapq, profile.files_of_any_mapq
    return low & ~np.isin(rows["file"], spared) if spared else low


def _drop_off_target(targets: Targets, fragments: Fragments) -> None:
    if not fragments.on_control:
        _drop(OFF_TARGET, lambda rows: ~targets.touch(rows["start"], rows["end"]))(fragments)
