"""The notes and warnings on a library's fragments: how they were made, their UMIs and copies."""

from collections.abc import Iterator

from brimstone.call.fates import FATE_NAMES, FILLED_IN
from brimstone.call.filters.duplicates import (
    removes_by_position,
    removes_by_umi,
    removes_flagged,
    thins_stacks,
)
from brimstone.call.sinks.outputs import Outputs
from brimstone.call.summary import CallSummary
from brimstone.library.kinds import SHOTGUN
from brimstone.library.profile import GIVEN, LibraryProfile

BY_THINNING = "thinning"
_MANY_DUPLICATES = 0.5


def deduplication(outputs: Outputs) -> str:
    settings, profile = outputs.sample.settings, outputs.profile
    if outputs.tallies.umis and removes_by_umi(settings, profile):
        return "position and UMI"
    if removes_by_position(settings, profile):
        return "position"
    if thins_stacks(settings, profile):
        return BY_THINNING
    return "flags" if removes_flagged(settings, profile) else "none"


def fragment_notes(summary: CallSummary, profile: LibraryProfile) -> Iterator[str]:
    if evidence := profile.evidence.get("targeted" if profile.targeted else "fragmentation"):
        seen = f", {GIVEN}" if evidence == GIVEN else f". Seen: {evidence}"
        yield f"Library: {summary.library['library']}{seen}."
    if profile.fragmentation != SHOTGUN and summary.deduplication == "none":
        yield "Fragments share their ends by design, so none was taken for a duplicate."
    if filled_in := summary.calls.get(FATE_NAMES[FILLED_IN]):
        yield f"Left out {filled_in:,} calls at cytosines that end repair filled in."
    if summary.umis and profile.evidence.get("use_umis", GIVEN) != GIVEN:
        forms = "; ".join(f"{form} of {count:,} fragments" for form, count in summary.umis.items())
        unused = (
            "" if profile.use_umis else " They recur as a sample's index does, and were not used."
        )
        yield f"UMIs: {forms}.{unused}"
    if summary.deduplication != "none":
        yield f"Duplicates, by {summary.deduplication}: {summary.duplicate_rate:.1%} of reads."


def fragment_warnings(summary: CallSummary, profile: LibraryProfile) -> Iterator[str]:
    yield from profile.warnings
    share = f"{summary.duplicate_rate:.0%} of the reads"
    more_dna = "More reads won't help: make the library from more DNA, with fewer cycles of PCR."
    if summary.deduplication == BY_THINNING:
        yield (
            f"Each molecule was read about {profile.copies:.0f} times, and no UMI tells its copies "
            f"from others. So {share} were left out at random, to keep the depth honest. "
            f"{more_dna} To count them all, give --duplicates keep."
        )
    elif summary.duplicate_rate <= _MANY_DUPLICATES:
        return
    elif profile.fragmentation != SHOTGUN and not profile.use_umis:
        yield (
            f"{share} were left out as duplicates, though such fragments share their ends by "
            "design. Leave out --duplicates to count them."
        )
    elif profile.odds_of_fixed_ends > 0 and not profile.use_umis:
        yield (
            f"{share} were left out as duplicates, but they may be separate molecules. If this is "
            "RRBS or amplicons, give --protocol rrbs or --protocol amplicon."
        )
    elif profile.saturated and not profile.use_umis:
        yield (
            f"{share} were left out as duplicates, but the library is so deep that separate "
            "molecules share their ends by chance. Levels stay right. To count them all, give "
            "--duplicates keep; UMIs or paired reads would tell them apart."
        )
    else:
        yield f"{share} are PCR copies of others, and were left out. {more_dna}"
