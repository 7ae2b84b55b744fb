"""The first pass's decisions about long reads: what their tags list, and which calls to trust."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from brimstone.call.decode.decoders import decode_calls, orient_fragments
from brimstone.call.decode.mm_tags import (
    ABSENT,
    C_SIDE,
    G_SIDE,
    HYDROXYMETHYL,
    METHYL,
    SAYS_UNMODIFIED,
    UNMARKED,
    UNSPECIFIED,
    Parsed,
    count_listed,
    has_side,
)
from brimstone.call.decode.modifications import ModificationDecoder, is_current, room_for
from brimstone.call.fates import KEPT
from brimstone.call.fragment_calls import NO_TAG, Fragments, Table
from brimstone.call.input.sample import Sample
from brimstone.call.main_pass import Caller
from brimstone.call.profiling.sampled import Sampled
from brimstone.call.profiling.thresholds import learn_thresholds
from brimstone.call.sinks.tallies import GenomeCheck
from brimstone.call.site_counts import OTHER
from brimstone.core.arrays import UInt8s
from brimstone.core.errors import InputError
from brimstone.core.kernels import lean_kernel
from brimstone.formats.bam.read import KEEP_MM_TAGS
from brimstone.formats.bam.records import REVERSE
from brimstone.genome.contexts import BOTTOM, CG
from brimstone.library.chemistries import (
    BOTH,
    FIVE_HMC,
    FIVE_MC,
    UNKNOWN,
    UNMODIFIED,
    UNMODIFIED_IN_CPG,
)
from brimstone.library.profile import GIVEN, LibraryProfile

LISTING = np.dtype(
    [
        ("current", "?"),
        ("duplex", "?"),
        ("marks", "u1", 3),  # of the groups for 5mC, 5hmC and any modification
        ("listed", "i4"),
        ("cpgs", "i4"),
        ("listed_cpgs", "i4"),
    ],
    align=True,
)
_FEWEST_LISTED = 50
_NEARLY_ALL = 0.97
_PLATFORMS = {
    "nanopore": re.compile(r"\tPL:ONT|dorado|guppy|bonito|map-ont|lr:hq", re.IGNORECASE),
    "PacBio": re.compile(r"\tPL:PACBIO|pbmm2|jasmine|primrose|map-hifi|map-pb", re.IGNORECASE),
}


def profile_long_reads(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    sample = sampled.sample
    listings = np.concatenate(list(sampled.workers.map(_survey_tags, sampled.windows)))
    profile = _describe_tags(sample, listings, profile)
    caller = Caller(sample, profile)
    sampled.each(partial(orient_fragments, caller.decoder))
    sampled.each(caller.filter_reads)
    sampled.feed(profile, GenomeCheck(sample))
    return _choose_threshold(sample, sampled.windows, profile)


def _survey_tags(fragments: Fragments) -> Table:
    """A LISTING for each usable read that has an MM tag."""
    data, rows, _ = fragments.reads
    rows = rows[(rows["fate"] == KEPT) & (rows["mm"] != NO_TAG)]
    listings = np.zeros(rows.size, LISTING)
    if rows.size:
        _survey(data, rows, room_for(rows), listings)
    return listings


def _describe_tags(sample: Sample, listings: Table, profile: LibraryProfile) -> LibraryProfile:
    """Refuses reads that lack the modification that was asked for."""
    listings = listings[listings["current"]]
    _check_modifications(sample, listings)
    profile = replace(profile, modification=sample.settings.modification)
    header = "\n".join(line for bam in sample.bams for line in bam.lines if line[:3] != "@SQ")
    if named := [name for name, marks in _PLATFORMS.items() if marks.search(header)]:
        profile = profile.decide("platform", named[0], "the header names it or its programs")
    if duplex := int(listings["duplex"].sum()):
        evidence = f"{duplex:,} of {listings.size:,} reads have calls on both strands"
        profile = profile.decide("duplex", True, evidence)

    of_cpgs = listings[listings["listed"] == listings["listed_cpgs"]]
    listed, in_cpg_reads = int(listings["listed"].sum()), int(of_cpgs["listed"].sum())
    cpgs_only = (
        in_cpg_reads >= max(_FEWEST_LISTED, listed / 2)
        and not (listings["marks"] == SAYS_UNMODIFIED).any()
    )
    evidence = f"{int(listings['listed_cpgs'].sum()):,} of {listed:,} listed bases are in CpGs"
    profile = profile.decide("cpgs_only", bool(cpgs_only), evidence)
    if (listings["marks"] == UNMARKED).any():
        # Old PacBio files list every CpG and mean nothing by the rest. Guppy omits unlikely ones.
        share = in_cpg_reads / max(int(of_cpgs["cpgs"].sum()), 1)
        skipped = UNKNOWN if share >= _NEARLY_ALL else UNMODIFIED_IN_CPG
        evidence = f"the tags don't say, and list {share:.0%} of the CpGs and nothing else"
        if not cpgs_only:
            skipped, evidence = UNMODIFIED, "the tags don't say, and the specification then says so"
        profile = profile.decide("skipped_bases", skipped, evidence)
    return profile


def _choose_threshold(
    sample: Sample, windows: Sequence[Fragments], profile: LibraryProfile
) -> LibraryProfile:
    if (given := sample.settings.mod_threshold) is not None:
        return profile.decide("mod_threshold", given, GIVEN)
    decoder = ModificationDecoder(replace(profile, mod_threshold=0.0))
    sites, probabilities = [np.empty(0, np.int64)], [np.empty(0, np.uint8)]
    for fragments in windows:
        batch = decode_calls(decoder, fragments, fragments.rows["fate"] == KEPT, (CG,))
        calls = batch.calls[batch.calls["state"] != OTHER]
        sites.append((batch.sites.locus - (batch.sites.strand == BOTTOM))[calls["site"]])
        probabilities.append(calls["probability"])
    learnt = learn_thresholds(np.concatenate(sites), np.concatenate(probabilities))
    profile = profile.decide(
        "mod_threshold", (learnt.low / 256, learnt.high / 256), learnt.evidence
    )
    if learnt.errors:
        evidence = "the shares of unmodified and of modified cytosines that are called wrongly"
        profile = profile.decide("miscalls", learnt.errors, evidence)
    return profile


def _check_modifications(sample: Sample, listings: Table) -> None:
    source, wanted = sample.bams[0].source, sample.settings.modification
    if not listings.size:
        cause = "its MM tags no longer fit the reads, which were trimmed or hard-clipped since"
        raise InputError(source, cause, f"Align the basecaller's own reads. {KEEP_MM_TAGS}")
    has = (listings["marks"] != ABSENT).any(axis=0)
    offered = {
        BOTH: has[METHYL] or has[UNSPECIFIED],
        FIVE_MC: has[METHYL],
        FIVE_HMC: has[HYDROXYMETHYL],
    }
    if not offered[wanted]:
        others = [name for name, present in offered.items() if present]
        remedy = "Basecall with a model that calls it"
        remedy += f", or give --modification {others[0]}." if others else "."
        name = FIVE_MC if wanted == BOTH else wanted
        raise InputError(source, f"its MM tags hold no calls of {name}", remedy)


@lean_kernel
def _survey(data: UInt8s, rows: Table, parsed: Parsed, listings: Table) -> None:
    for row, read in enumerate(rows):
        listing, side = listings[row], G_SIDE if read["flag"] & REVERSE else C_SIDE
        listing["current"] = is_current(data, read, parsed)
        if not listing["current"]:
            continue
        listing["duplex"] = has_side(parsed, C_SIDE) and has_side(parsed, G_SIDE)
        side = side if has_side(parsed, side) else 1 - side
        if has_side(parsed, side):
            for kind in (METHYL, HYDROXYMETHYL, UNSPECIFIED):
                listing["marks"][kind] = parsed.skipped[side, kind]
            listed, cpgs, listed_cpgs = count_listed(parsed, side, read)
            listing["listed"], listing["cpgs"], listing["listed_cpgs"] = listed, cpgs, listed_cpgs
