"""Says in plain words which samples look wrong, and what the likely cause is.

What is normal depends on the organism and the kind of library, so most checks ask whether a
sample stands apart from the others, and only extreme values are faults in themselves.
"""

import re
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from brimstone.call.summary import POOR_CONVERSION
from brimstone.core.wording import listed
from brimstone.formats.sheets import column_key
from brimstone.qc.labels import (
    Fit,
    Outlier,
    RaisedFloor,
    Resemblance,
    Votes,
    find_outliers,
    find_raised_floors,
    find_swaps,
)
from brimstone.qc.measures import SampleQuality
from brimstone.qc.survey import Tiles
from brimstone.study.record import RunRecord

# Levels at CHH sites: what good conversion leaves, and the most that neurons have.
NEGLIGIBLE_CHH, MOST_NATURAL_CHH = 0.015, 0.06
LOWEST_MAPPING, MOST_DUPLICATES = 0.5, 0.6
WIDE_GAP = 0.2  # between a sample's share of reads and the others'
SHALLOW = 0.25  # of the others' calls

_CONVERSION_ADVICE = (
    "Unconverted cytosines read as methylated, so every level is too high. "
    "Repeat the conversion or leave the sample out"
)


class Finding(NamedTuple):
    kind: str  # for programs
    samples: list[str]
    headline: str
    detail: str
    is_warning: bool = True  # else a remark, which may need no action


def check_samples(
    record: RunRecord, samples: Sequence[SampleQuality], tiles: Tiles
) -> list[Finding]:
    """Warnings first. A sample with a known fault is not also called an outlier."""
    groups: dict[str | None, list[int]] = {}
    for column, sample in enumerate(samples):
        groups.setdefault(sample.group, []).append(column)
    swaps = find_swaps(tiles, groups)
    findings = [finding for swap in swaps for finding in _swap(record, swap)]
    # A sample under the wrong label would stand apart from its supposed replicates in every way.
    moved = {each.sample for swap in swaps for each in swap}
    groups = {name: [it for it in members if it not in moved] for name, members in groups.items()}
    floors = {floor.sample: floor for floor in find_raised_floors(tiles, groups)}
    paired = bool(record.comparison and record.comparison.paired)
    outliers = {outlier.sample: outlier for outlier in find_outliers(tiles, groups, paired)}
    for column, sample in enumerate(samples):
        mates = [samples[it] for it in groups[sample.group] if it != column and column not in moved]
        if conversion := _conversion(sample, mates) or _raised_floor(sample, floors.get(column)):
            findings.append(conversion)
        if column in outliers and not (conversion and conversion.is_warning):
            findings.append(_outlier(sample, outliers[column]))
        findings += _library_faults(sample, [other for other in samples if other is not sample])
    return sorted(_merge_alike(findings), key=lambda finding: not finding.is_warning)


def _outlier(sample: SampleQuality, outlier: Outlier) -> Finding:
    detail = (
        f"Its levels are typically {outlier.nearest:.2f} from those of the most similar sample, "
        f"against {outlier.usual:.2f} for the rest of {sample.group or 'the samples'}. It may "
        "be another tissue, be contaminated or degraded, or just differ. Check its origin, and "
        "whether the results hold without it."
    )
    return Finding("outlier", [sample.name], "An outlier", detail)


def _raised_floor(sample: SampleQuality, floor: RaisedFloor | None) -> Finding | None:
    is_converted = sample.has_control or sample.measures.get("level_CHH", 1) < NEGLIGIBLE_CHH
    if floor is None or is_converted:
        return None
    detail = (
        f"It is {floor.level:.0%} methylated where its replicates have {floor.usual:.0%}, nearly "
        f"everywhere. Contamination can do the same. {_CONVERSION_ADVICE}."
    )
    return Finding("conversion", [sample.name], "Conversion may have failed", detail)


def _usual(samples: Sequence[SampleQuality], measure: str) -> float | None:
    values = [sample.measures[measure] for sample in samples if measure in sample.measures]
    return median(values) if values else None


def _conversion(sample: SampleQuality, mates: Sequence[SampleQuality]) -> Finding | None:
    def finding(headline: str, evidence: str, is_warning: bool = True) -> Finding:
        remedy = "; --max-unconverted drops the worst reads." if sample.call else "."
        detail = f"{evidence} {_CONVERSION_ADVICE}{remedy}" if is_warning else evidence
        return Finding("conversion", [sample.name], headline, detail, is_warning)

    if sample.call and sample.has_control:
        if (rate := sample.measures["conversion"]) >= POOR_CONVERSION:
            return None
        evidence = f"Conversion is {rate:.1%} on {sample.call.conversion_source}; 99% is usual."
        return finding("Conversion failed", evidence)
    chg, chh = (sample.measures.get(f"level_{context}") for context in ("CHG", "CHH"))
    if chg is None or chh is None or chh < NEGLIGIBLE_CHH:
        return None
    usual = _usual(mates, "level_CHH")
    if usual is not None and usual < NEGLIGIBLE_CHH and chh > usual + NEGLIGIBLE_CHH:
        evidence = (
            f"{chh:.1%} of its CHH cytosines read as C, against {usual:.1%} in its replicates."
        )
        return finding("Conversion probably failed", evidence)
    # Failure is blind to context, while a plant methylates CHG well above CHH.
    if not 0.85 < chg / chh < 1.15:
        return None
    if chh > MOST_NATURAL_CHH:
        evidence = "Over 6% of cytosines outside CpGs read as C, in CHG and CHH alike."
        return finding("Conversion probably failed", evidence)
    if chh > 1 - POOR_CONVERSION and sample.measures.get("level_CG", 0) > 0.4:
        evidence = (
            "Over 2% of cytosines outside CpGs read as C. That is natural in neurons, oocytes and "
            "stem cells; elsewhere it means incomplete conversion. A lambda spike-in would tell."
        )
        return finding("Non-CpG methylation, or incomplete conversion", evidence, False)
    return None


def _library_faults(sample: SampleQuality, others: Sequence[SampleQuality]) -> Iterator[Finding]:
    def against(usual: float | None) -> str:
        return "" if usual is None else f", against {usual:.0%} in the other samples"

    name, own = [sample.name], sample.measures
    if (rate := own.get("mapping_rate")) is not None:
        usual = _usual(others, "mapping_rate")
        if rate < max(LOWEST_MAPPING, (usual or 0) - WIDE_GAP):
            causes = sample.alignment.likely_causes() if sample.alignment else []
            cause = " ".join(causes) or "Check the reference, the library type and the trimming."
            detail = f"{rate:.0%} of reads were placed{against(usual)}. {cause}"
            yield Finding("mapping", name, "Low mapping rate", detail)
    if (rate := own.get("duplicate_rate")) is not None:
        usual = _usual(others, "duplicate_rate")
        apart = usual is not None and rate > usual + WIDE_GAP
        if apart or rate > MOST_DUPLICATES:
            detail = (
                f"{rate:.0%} of reads were duplicates{against(usual)}, and were left out. Too "
                "little DNA or too many PCR cycles cause this, so more reads would add little."
            )
            # A deep panel has many duplicates by design.
            yield Finding("duplicates", name, "Many duplicates", detail, apart or own["depth"] < 30)
    calls = [it.measures["sites"] * it.measures["depth"] for it in (sample, *others)]
    if calls[0] == 0 or (others and calls[0] < SHALLOW * median(calls[1:])):
        detail = f"It covers {own['sites']:,} sites at a depth of {own['depth']:.1f}"
        if others:
            sites, depth = _usual(others, "sites"), _usual(others, "depth")
            detail += f", against {sites:,.0f} at {depth:.1f} in the other samples"
        detail += ". A lane may be missing, or the library may have failed."
        yield Finding("depth", name, "Few reads", detail)
    steps = {
        "alignment": sample.alignment.warnings if sample.alignment else (),
        "calling": sample.call.warnings if sample.call else (),
        "import": sample.import_warnings,
    }
    judged_above = sample.call and sample.call.conversion_warning
    for step, warnings in steps.items():
        for warning in warnings:
            if warning != judged_above:
                yield Finding(step, name, f"A note from {step}", warning, is_warning=False)


def _swap(record: RunRecord, swap: list[Resemblance]) -> Iterator[Finding]:
    samples = record.samples
    names = [samples[each.sample].name for each in swap]
    evidence = " ".join(_evidence(record, each) for each in swap[:4])
    modelled = (
        [record.comparison.paired, *record.comparison.covariates] if record.comparison else []
    )
    if columns := _explaining_columns(record, swap):
        if not set(map(column_key, columns)) & {column_key(it) for it in modelled if it}:
            detail = (
                f"{evidence} The sheet's column {columns[0]} would explain that. If it marks pairs "
                "or batches, name it with --paired or --covariate; if not, check the labels."
            )
            yield Finding("structure", names, f"Samples cluster by {columns[0]}", detail, False)
        return
    if all(len(each.peers) == 1 for each in swap):
        twins = listed([samples[each.peers[0]].name for each in swap])
        evidence += f" With so few samples, it could equally be {twins} that were exchanged."
    advice = (
        "Check the sheet and the tubes; a donor or batch that the sheet omits can also do this."
    )
    headline = "Probable label swap" if len(swap) > 1 else "Probably mislabelled"
    yield Finding("swap", names, headline, f"{evidence} {advice}")


def _evidence(record: RunRecord, resemblance: Resemblance) -> str:
    sample, peer = record.samples[resemblance.sample], record.samples[resemblance.peers[0]]
    start = f"{sample.name} is labelled {sample.group}, but"
    match resemblance.evidence:
        case Votes(agreeing, markers):
            places = f"{agreeing:,} of the {markers:,} places that best tell the two apart"
            return f"{start} sides with {peer.group} at {places}."
        case Fit(own, usual, is_joining):
            sizes = f"(differences of {own:.2f} and {usual:.2f})"
            if is_joining:
                return (
                    f"{start} is as like {peer.group} samples as they are like each other {sizes}."
                )
            return (
                f"{start} is much less like the rest of them than they are like each other {sizes}."
            )


def _explaining_columns(record: RunRecord, swap: list[Resemblance]) -> list[str]:
    """The sheet's columns in which each suspect matches those it resembles, not its replicates."""

    def share(column: str, sample: int, among: list[int]) -> float:
        values = [record.samples[it].columns.get(column) for it in (sample, *among)]
        return values[1:].count(values[0]) / len(among)

    return [
        column
        for column in record.samples[swap[0].sample].columns
        if all(
            share(column, it.sample, it.peers) > share(column, it.sample, it.replicates) + 0.5
            for it in swap
        )
    ]


def _merge_alike(findings: Sequence[Finding]) -> list[Finding]:
    """One finding for a fault that many samples share, so that it doesn't bury the rest."""
    alike: dict[tuple[str, str, bool], list[Finding]] = {}
    for finding in findings:
        wording = re.sub(r"[\d.,]+", "", finding.detail)
        alike.setdefault((finding.headline, wording, finding.is_warning), []).append(finding)
    merged = []
    for first, *rest in alike.values():
        same = all(it.detail == first.detail for it in rest)
        if same or len(rest) >= 2:
            detail = first.detail if same else f"Take {listed(first.samples)}. {first.detail}"
            names = [name for it in (first, *rest) for name in it.samples]
            merged.append(first._replace(samples=names, detail=detail))
        else:
            merged += [first, *rest]
    return merged
