"""Makes a library's profile from a bounded sample of its records, which stays in memory.

Each decision rests on those before it, so they are a list of steps. A step also does to the
sampled fragments what the main pass will do once that is decided.
"""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from brimstone.call.decode.decoders import orient_fragments, pair_reads
from brimstone.call.decode.strands import vote_on_flags
from brimstone.call.input.sample import Sample
from brimstone.call.input.sources import sampled_streams
from brimstone.call.input.windows import Windows
from brimstone.call.main_pass import Caller
from brimstone.call.profiling.aligner import check_strand_tags, choose_min_mapq
from brimstone.call.profiling.chemistry import recognise_chemistry
from brimstone.call.profiling.end_bias import find_end_bias
from brimstone.call.profiling.fragmentation import find_fragmentation
from brimstone.call.profiling.long_reads import profile_long_reads
from brimstone.call.profiling.masks import given_masks
from brimstone.call.profiling.non_cpg import find_escapes, judge_evenness, recognise_nome
from brimstone.call.profiling.sampled import Sampled
from brimstone.call.profiling.umis import find_umis
from brimstone.call.sinks.tallies import GenomeCheck
from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.genome.contexts import GCH, TOP
from brimstone.library.chemistries import CONVERT_UNMETHYLATED, LONG_READS, NOME
from brimstone.library.kinds import NON_DIRECTIONAL, recognise_strands
from brimstone.library.profile import LibraryProfile

_FEWEST_STRAYS = 10  # Fewer reads of a kind of strand may be there by chance.


def profile_library(
    sample: Sample, workers: Workers, scratch: Path, study: Mapping[str, Any] | None = None
) -> LibraryProfile:
    """`study` has the answers to take in case of doubt. Data that can't be called are refused."""
    return decide_library(take_sample(sample, workers, scratch), study or {})


def take_sample(
    sample: Sample, workers: Workers, scratch: Path, bases: int | None = None
) -> Sampled:
    streams = sampled_streams(sample, workers, bases)
    with closing(Windows(streams, sample.contigs.boundaries, scratch).cut()) as windows:
        decoded = workers.map(partial(pair_reads, sample), windows)
        return Sampled(sample, [it for it in decoded if it.rows.size], workers)


def decide_library(sampled: Sampled, study: Mapping[str, Any]) -> LibraryProfile:
    profile = LibraryProfile(masks=given_masks(sampled.sample), study=dict(study))
    profile = recognise_chemistry(sampled, choose_min_mapq(sampled, profile))
    if profile.chemistry == LONG_READS:
        return _check_gpc(sampled, profile_long_reads(sampled, profile))
    for step in (
        check_strand_tags,
        _flags,
        _strands,
        find_fragmentation,
        find_umis,
        _genome,
        recognise_nome,
        _check_gpc,
        find_escapes,
        find_end_bias,
        judge_evenness,
    ):
        profile = step(sampled, profile)
    return profile


def _flags(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    voters = sampled.windows if profile.chemistry in CONVERT_UNMETHYLATED else []
    votes = sum(sampled.workers.map(vote_on_flags, voters), np.zeros(2, np.int64))
    against, in_favour = votes.tolist()
    if against + in_favour:
        evidence = f"{in_favour / votes.sum():.0%} of untagged reads convert as their flags say"
        profile = profile.decide("flags", recognise_strands(in_favour, against), evidence)
    caller = Caller(sampled.sample, profile)
    sampled.each(partial(orient_fragments, caller.decoder))
    sampled.each(caller.filter_reads)
    return profile


def _strands(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    reads = sampled.leaders()
    originals = int(np.sum((reads["forward"] == (reads["strand"] == TOP)) != reads["second"]))
    evidence = f"read 1 is an original strand in {originals:,} of {reads.size:,} fragments"
    strands = recognise_strands(originals, reads.size - originals)
    is_clear = (
        strands != NON_DIRECTIONAL or min(originals, reads.size - originals) >= _FEWEST_STRAYS
    )
    return profile.decide(
        "strands", strands, evidence, clear=is_clear and reads.size >= _FEWEST_STRAYS
    )


def _check_gpc(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    settings = sampled.sample.settings
    if GCH in settings.context_codes and NOME not in (profile.chemistry, settings.chemistry):
        raise InputError(
            sampled.sample.bams[0].source,
            "its GpCs are not marked as NOMe-seq marks them, so they show no accessibility",
            "Leave out --context GCH. For a control with no enzyme, or for long reads, give "
            "--chemistry nome.",
        )
    return profile


def _genome(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    """A quick look. The main pass checks every contig."""
    replace(sampled, windows=sampled.windows[::4]).feed(profile, GenomeCheck(sampled.sample))
    return profile
