"""A library's profile in plain words, and where the groups of a study differ in it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from brimstone.core.wording import listed
from brimstone.library.digests import enzyme_names
from brimstone.library.kinds import AMPLICON, RRBS
from brimstone.library.profile import LibraryProfile

# The facts that can make DMRs, as a sentence names them, and why they can.
_CONFOUNDERS = {
    "chemistry": "Chemistries differ in what they read as methylated, and in their errors",
    "library": "Such libraries read different molecules and sites",
    "strands": "Such libraries are amplified differently, which can favour methylated DNA",
    "duplicates": "PCR can favour methylated DNA, and its copies count in only some samples",
}


def library_name(profile: LibraryProfile) -> str:
    if profile.fragmentation == RRBS:
        return f"RRBS ({enzyme_names(profile.cut_sites)})"
    if profile.fragmentation == AMPLICON:
        return "amplicons"
    return "capture panel" if profile.targeted else "whole genome"


def library_facts(profile: LibraryProfile, deduplication: str) -> dict[str, str]:
    duplicates = "kept" if deduplication == "none" else f"removed by {deduplication}"
    return {
        "chemistry": profile.platform or profile.chemistry,
        "library": library_name(profile),
        "strands": profile.strands,
        "duplicates": duplicates,
    }


def between_groups(
    facts: Mapping[str, Mapping[str, str]], groups: Mapping[str, str | None]
) -> list[str]:
    """Warnings, from each sample's `library_facts` and group. Samples with no facts are skipped."""
    found = dict(_differences(facts, groups))
    kinds = {
        (it.get("chemistry"), groups.get(name)) for name, it in facts.items() if groups.get(name)
    }
    if len(kinds) > len(dict(kinds)):  # One is in several groups, so `dmr` adjusts for it.
        found.pop("chemistry", None)
    if len(dict(kinds)) > 1:  # These follow from the chemistry.
        found = {name: it for name, it in found.items() if name in ("chemistry", "library")}
    if "library" in found:
        found.pop("duplicates", None)  # It follows from the library.
    return [
        f"The groups' libraries differ: {difference}. {_CONFOUNDERS[name]}, so a DMR may come from "
        "that and not from biology. Compare samples that were prepared alike, or name the "
        "preparation in the sheet and give it to --covariate if both groups have each kind."
        for name, difference in found.items()
    ]


def _differences(
    facts: Mapping[str, Mapping[str, str]], groups: Mapping[str, str | None]
) -> Iterator[tuple[str, str]]:
    """A mixture that every group has in the same proportions is no difference."""
    for name in _CONFOUNDERS:
        by_group: dict[str, Counter[str]] = {}
        for sample, group in groups.items():
            if group and name in facts.get(sample, {}):
                by_group.setdefault(group, Counter())[facts[sample][name]] += 1
        mixtures = {
            frozenset((value, count / it.total()) for value, count in it.items())
            for it in by_group.values()
        }
        if len(mixtures) > 1:
            parts = (f"in {group}, {_mixture(name, it)}" for group, it in by_group.items())
            yield name, "; ".join(parts)


def _mixture(name: str, values: Counter[str]) -> str:
    subject = "duplicates " if name == "duplicates" else ""
    if len(values) == 1:
        return subject + next(iter(values))
    return subject + listed([f"{value} ({count})" for value, count in values.most_common()])
