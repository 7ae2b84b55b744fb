"""What the aligner's word is worth: its strand tags, and its MAPQ."""

from dataclasses import replace

import numpy as np

from brimstone.call.decode.strand_tags import forget_strand_tags
from brimstone.call.decode.strands import DECISIVE_LEAN, measure_leans
from brimstone.call.fates import STRAND_UNKNOWN
from brimstone.call.fragment_calls import Fragments
from brimstone.call.profiling.sampled import Sampled
from brimstone.core.arrays import Int64s
from brimstone.core.wording import listed
from brimstone.formats.bam.stream import Header
from brimstone.library.profile import GIVEN, LibraryProfile

# A misread tag is wrong for half. Fewer were forced onto the wrong strand, which a filter finds.
_MOST_CONTRADICTED, _FEWEST_READS = 1 / 3, 20
_ONE_WINDOW_IN = 4
_TOP_OF_BISMARK = 42


def check_strand_tags(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    """Another program may use a tag of the same name, and even the same values, for other ends."""
    votes = sampled.workers.map(_vote_on_tags, sampled.windows[::_ONE_WINDOW_IN])
    against, in_favour = sum(votes, np.zeros(2, np.int64)).tolist()
    if (total := against + in_favour) < _FEWEST_READS:
        return profile
    trusted = against <= _MOST_CONTRADICTED * total
    if not trusted:
        sampled.each(lambda fragments: forget_strand_tags(fragments.rows))
    evidence = f"{in_favour / total:.1%} of tagged reads convert as their tags say"
    return profile.decide("strand_tags", trusted, evidence)


def choose_min_mapq(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    """Bismark writes only unique alignments, and lowers MAPQ for mismatches, down to 0.

    A cut would then drop the allele that differs from the reference, and no misplaced read.
    """
    sample = sampled.sample
    if sample.settings.min_mapq is not None:
        return profile.decide("min_mapq", sample.settings.min_mapq, GIVEN)
    by_file = [_is_bismarks(sampled, number) for number in range(len(sample.bams))]
    bismarks = "the MAPQs are Bismark's, which fall with mismatches in unique alignments"
    if all(by_file):
        return profile.decide("min_mapq", 0, bismarks)
    evidence = "MAPQ is taken as the odds of a wrong place"
    if spared := tuple(np.flatnonzero(by_file).tolist()):
        names = listed([sample.bams[it].source.name for it in spared])
        evidence += f", but in {names} {bismarks}, so no read goes for its MAPQ there"
    return replace(profile, files_of_any_mapq=spared).decide("min_mapq", profile.min_mapq, evidence)


def _is_bismarks(sampled: Sampled, file: int) -> bool:
    """By its header, or else by its tags and its highest MAPQ."""
    programs = _programs(sampled.sample.bams[file])
    if "bismark" in programs or "brimstone" in programs:
        return "bismark" in programs
    tables = (it.rows for it in sampled.windows)
    tagged = (it["mapq"][it["strand_is_sure"] & (it["file"] == file)] for it in tables)
    return bool(max((it.max(initial=0) for it in tagged), default=0) == _TOP_OF_BISMARK)


def _vote_on_tags(fragments: Fragments) -> Int64s:
    rows = fragments.rows.copy()
    rows["strand_is_sure"] = False
    rows["fate"][rows["strand"] == 0] = STRAND_UNKNOWN
    measure_leans(fragments._replace(reads=fragments.reads._replace(rows=rows)))
    agreement = rows["lean"] * rows["strand"]
    return np.bincount(agreement[np.abs(agreement) == DECISIVE_LEAN] > 0, minlength=2)


def _programs(bam: Header) -> str:
    """The names in the header's @PG lines, without the commands, whose paths may say anything."""
    lines = (line.split("\t") for line in bam.lines if line.startswith("@PG\t"))
    return " ".join(it for line in lines for it in line if it.startswith(("ID:", "PN:"))).lower()
