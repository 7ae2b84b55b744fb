"""What the aligner's word is worth: its strand tags, and its MAPQ."""

import numpy as np

from brimstone.call.decode.strand_tags import forget_strand_tags
from brimstone.call.decode.strands import DECISIVE_LEAN, measure_leans
from brimstone.call.fates import STRAND_UNKNOWN
from brimstone.call.fragment_calls import Fragments
from brimstone.call.profiling.sampled import Sampled
from brimstone.core.arrays import Int64s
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
    programs = [_programs(bam) for bam in sample.bams]
    if all("bismark" in it for it in programs):
        reason = "the header names Bismark, whose MAPQ falls with mismatches in unique alignments"
        return profile.decide("min_mapq", 0, reason)
    tagged = [it.rows["mapq"][it.rows["strand_is_sure"]] for it in sampled.windows]
    top = max((it.max(initial=0) for it in tagged), default=0)
    if top == _TOP_OF_BISMARK and not any("brimstone" in it for it in programs):
        reason = "tags and MAPQs are Bismark's, which fall with mismatches in unique alignments"
        return profile.decide("min_mapq", 0, reason)
    return profile.decide(
        "min_mapq", profile.min_mapq, "MAPQ is taken as the odds of a wrong place"
    )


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
