"""A study's quality: each sample's measures and curves, and what the checks make of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from brimstone.core.workers import Workers
from brimstone.library.facts import between_groups
from brimstone.qc.curves import Curve, study_curves
from brimstone.qc.findings import Check, Finding, Kind, merge_alike
from brimstone.qc.identity import read_identity
from brimstone.qc.label_checks import outlier_finding, swap_findings
from brimstone.qc.labels import find_outliers, find_raised_floors, find_swaps
from brimstone.qc.library_checks import conversion_finding, floor_finding, library_findings
from brimstone.qc.measures import SampleQuality, read_qualities
from brimstone.qc.similarity import FEWEST_SHARED_TILES
from brimstone.qc.survey import Tiles, survey_study
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.view import StudyView


@dataclass(frozen=True, eq=False)
class StudyQuality:
    samples: list[SampleQuality]  # in the sheet's order
    tiles: Tiles
    curves: dict[str, Curve]
    findings: list[Finding]  # warnings first
    checks: list[Check]
    identities: dict[str, dict[str, Any]]  # by sample, for those with genotypes

    def warnings_of(self, name: str) -> list[Finding]:
        return [it for it in self.findings if it.is_warning and name in it.samples]

    @property
    def worst_first(self) -> list[int]:
        """The samples' numbers: by their warnings, and then by how few calls they have."""
        keys = [(-len(self.warnings_of(it.name)), it.calls) for it in self.samples]
        return sorted(range(len(keys)), key=keys.__getitem__)


def assess_study(run: RunResults, view: StudyView, workers: Workers) -> StudyQuality:
    survey = survey_study(view, workers)
    samples = read_qualities(run, view.cohort.context, survey)
    findings = check_samples(run.record, samples, survey.tiles)
    identity = read_identity(run)
    identities = identity.verdicts() if identity else {}
    findings += merge_alike(identity.findings()) if identity else []
    told = [it["can_tell"] for it in identities.values()]
    return StudyQuality(
        samples,
        survey.tiles,
        study_curves(samples, survey, view.site_name),
        sorted(findings, key=lambda finding: not finding.is_warning),
        [*_checks_made(samples, survey.tiles), Check("donors", len(told) > 1 and all(told))],
        identities,
    )


def check_samples(
    record: RunRecord, samples: Sequence[SampleQuality], tiles: Tiles
) -> list[Finding]:
    """Warnings first. A sample with a known fault is not also called an outlier."""
    groups: dict[str | None, list[int]] = {}
    for column, sample in enumerate(samples):
        groups.setdefault(sample.group, []).append(column)
    swaps = find_swaps(tiles, groups)
    findings = [finding for swap in swaps for finding in swap_findings(record, swap)]
    # A sample under the wrong label would stand apart from its supposed replicates in every way.
    moved = {each.sample for swap in swaps for each in swap}
    groups = {name: [it for it in members if it not in moved] for name, members in groups.items()}
    floors = {floor.sample: floor for floor in find_raised_floors(tiles, groups)}
    paired = bool(record.comparison and record.comparison.paired)
    outliers = {outlier.sample: outlier for outlier in find_outliers(tiles, groups, paired)}
    for column, sample in enumerate(samples):
        mates = [samples[it] for it in groups[sample.group] if it != column and column not in moved]
        if conversion := conversion_finding(sample, mates) or floor_finding(
            sample, floors.get(column)
        ):
            findings.append(conversion)
        if column in outliers and not (conversion and conversion.is_warning):
            findings.append(outlier_finding(sample, outliers[column]))
        findings += library_findings(sample, [other for other in samples if other is not sample])
    findings = [*_unlike_libraries(record, samples), *merge_alike(findings)]
    return sorted(findings, key=lambda finding: not finding.is_warning)


def _unlike_libraries(record: RunRecord, samples: Sequence[SampleQuality]) -> list[Finding]:
    """Where the groups of a comparison were prepared differently."""
    profiles = {sample.name: sample.profile for sample in samples}
    found = {
        warning: [name for name in comparison.samples if profiles[name]]
        for comparison in record.comparisons
        for warning in between_groups(
            profiles, {it.name: it.group for it in samples if it.name in comparison.samples}
        )
    }
    headline = "The DMRs may be technical"
    return [Finding(Kind.LIBRARY, names, headline, warning) for warning, names in found.items()]


def _checks_made(samples: Sequence[SampleQuality], tiles: Tiles) -> Iterator[Check]:
    """A check of a measure is claimed only for the samples that have it."""
    measured = {
        "conversion": "conversion",
        "mapping": "mapping_rate",
        "duplicates": "duplicate_rate",
        "base qualities": "q30_rate",
        "depth": "depth",
        "the share of CpGs covered": "breadth_1x",
    }
    for subject, measure in measured.items():
        count = sum(measure in sample.measures for sample in samples)
        some = f" (in {count} of {len(samples)} samples)" if 0 < count < len(samples) else ""
        yield Check(subject + some, count > 0)
    largest = max(Counter(sample.group for sample in samples).values())
    has_tiles = len(tiles.level) >= FEWEST_SHARED_TILES
    yield Check("outliers", has_tiles and largest >= 3)
    yield Check("the groups' labels", has_tiles and 2 <= largest < len(samples))
