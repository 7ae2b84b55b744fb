"""The methods paragraph: what was done to these samples, with versions, settings and citations.

It is made from the settings in force and from what the steps recorded, never from a fixed text.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from brimstone.align.summary import AlignmentSummary
from brimstone.annotate.features import PROMOTER
from brimstone.call.summary import CallSummary
from brimstone.core.wording import bases, counted, listed
from brimstone.dmr.settings import METHODS
from brimstone.library.chemistries import CHEMISTRY_LABELS, LONG_READS
from brimstone.qc.measures import SampleQuality
from brimstone.report.results import Outcome, Results
from brimstone.report.settings_in_words import (
    ALIGNMENT,
    ANNOTATION,
    CALLING,
    COMPARISON,
    Phrases,
    clauses,
    in_words,
    remaining,
)
from brimstone.study.record import RunRecord

REFERENCES = {
    "Hansen et al. 2012": (
        "Hansen KD, Langmead B, Irizarry RA (2012). BSmooth: from whole genome bisulfite "
        "sequencing reads to differentially methylated regions. Genome Biology 13:R83."
    ),
    "Saito et al. 2014": (
        "Saito Y, Tsuji J, Mituyama T (2014). Bisulfighter: accurate detection of methylated "
        "cytosines and differentially methylated regions. Nucleic Acids Research 42:e45."
    ),
    "Lister et al. 2009": (
        "Lister R et al. (2009). Human DNA methylomes at base resolution show widespread "
        "epigenomic differences. Nature 462:315-322."
    ),
    "Langmead and Salzberg 2012": (
        "Langmead B, Salzberg SL (2012). Fast gapped-read alignment with Bowtie 2. "
        "Nature Methods 9:357-359."
    ),
    "Kiełbasa et al. 2011": (
        "Kiełbasa SM, Wan R, Sato K, Horton P, Frith MC (2011). Adaptive seeds tame genomic "
        "sequence comparison. Genome Research 21:487-493."
    ),
}
_ALIGNERS = {
    "brimstone": "brimstone's own aligner",
    "bowtie2": "Bowtie 2 ({version}Langmead and Salzberg 2012) as in BSmooth (Hansen et al. 2012)",
    "last": "LAST ({version}Kiełbasa et al. 2011) as in Bisulfighter (Saito et al. 2014)",
    "merman": "brimstone's implementation of Merman (Hansen et al. 2012)",
}
_METHODS_IN_WORDS = {
    "brimstone": (
        "brimstone's own method, which builds on BSmooth (Hansen et al. 2012) and ComMet (Saito "
        "et al. 2014): a hidden Markov model proposes regions, each is scored against the "
        "variation between samples, and decoy contrasts estimate the false discovery rate"
    ),
    "bsmooth": "brimstone's implementation of BSmooth (Hansen et al. 2012)",
    "commet": "brimstone's implementation of ComMet (Saito et al. 2014), with replicates pooled",
    "fisher": (
        "Fisher's exact test at each site and the region rule of Lister et al. 2009, with "
        "replicates pooled"
    ),
}
_GIVEN_REGIONS_IN_WORDS = (
    "brimstone's own method: each given region is tested against the variation between samples, "
    "decoy contrasts calibrate the p-values, and the Benjamini-Hochberg procedure gives q-values"
)


def methods_paragraph(results: Results) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    record, samples = results.record, results.quality.samples
    sentences = [f"Methylation data were analysed with brimstone {record.version}."]
    sentences += _libraries(samples)
    if aligned := [sample.alignment for sample in samples if sample.alignment]:
        sentences += _alignment(record, aligned)
    if calls := [sample.call for sample in samples if sample.call]:
        sentences += _calling(record, calls)
    if (imported := len(samples) - len(calls)) > 0:
        checked = f" and checked against {in_words(record.reference)}" if record.reference else ""
        whose = counted(imported, "sample")
        sentences.append(f"Methylation counts of {whose} were read from tables{checked}.")
    if "CG" in record.contexts:
        sentences.append("The two strands of each CpG were pooled.")
    if outcomes := [it for it in results.outcomes if not it.comparison.error]:
        sentences += _comparisons(outcomes)
        sentences += _annotation(record)
    text = " ".join(sentences)
    return text, sorted(reference for key, reference in REFERENCES.items() if key in text)


def _sentence(parts: Sequence[str]) -> Iterator[str]:
    if text := "; ".join(parts):
        yield f"{text[0].upper()}{text[1:]}."


def _settings(settings: Mapping[str, Any], phrases: Phrases) -> Iterator[str]:
    others = remaining(settings, phrases)
    told = [f"further settings were {', '.join(others)}"] if others else []
    yield from _sentence([*clauses(settings, phrases), *told])


def _libraries(samples: Sequence[SampleQuality]) -> Iterator[str]:
    kinds = Counter(
        (CHEMISTRY_LABELS[it.chemistry], it.profile["library"], it.profile["strands"])
        for it in samples
        if it.profile
    )
    for (chemistry, library, strands), count in kinds.items():
        sort = [library] if chemistry == CHEMISTRY_LABELS[LONG_READS] else [library, strands]
        yield f"The libraries of {counted(count, 'sample')} were {chemistry} ({', '.join(sort)})."


def _alignment(record: RunRecord, aligned: list[AlignmentSummary]) -> Iterator[str]:
    settings = record.align_settings
    trimmed = "" if settings["trim"] else "not trimmed, and were "
    if any(it.trimmed for it in aligned):  # Colour reads never are, whatever the settings.
        trimmed = f"trimmed of adapters and of ends below quality {settings['trim_quality']}, and "
    chosen = [settings.get("aligner") or "brimstone"]  # All that 0.1.0's results can tell.
    used = dict.fromkeys(name for it in aligned for name in it.aligners or chosen)
    aligners = " or ".join(map(_aligner_in_words, used))
    yield f"Reads were {trimmed}aligned to {in_words(record.reference)} with {aligners}."
    yield from _settings(settings, ALIGNMENT)


def _aligner_in_words(aligner: str) -> str:
    name, _, version = aligner.partition(" ")
    return _ALIGNERS[name].format(version=version and f"version {version}; ")


def _decided(name: str, calls: list[CallSummary]) -> list[Any]:
    """The values that calling chose, where the user left that to it."""
    return [call.profile[name]["value"] for call in calls if name in call.profile]


def _calling(record: RunRecord, calls: list[CallSummary]) -> Iterator[str]:
    def where(count: int) -> str:
        return "" if count == len(calls) else f" in {count} of {len(calls)} samples"

    settings = dict(record.call_settings)
    if any(least := sorted({call.settings["min_mapq"] or 0 for call in calls})):
        settings["min_mapq"] = " or ".join(map(str, least))
    if not any("mate overlap" in call.calls for call in calls):
        settings.pop("overlap", None)
    yield f"Methylation was called against {in_words(record.reference)}."
    yield from _settings(settings, CALLING)
    if settings.get("mod_threshold") is None and (limits := _decided("mod_threshold", calls)):
        low, high = (_span(ends) for ends in zip(*limits, strict=True))
        yield f"Bases with a probability of methylation between {low} and {high} were left out."
    if filtered := sum(bool(call.reads.get("unconverted")) for call in calls):
        yield f"Molecules that had escaped conversion were left out{where(filtered)}."
    if repaired := sum(bool(call.calls.get("end repair")) for call in calls):
        yield f"Calls that end repair had overwritten were left out{where(repaired)}."
    if removed := [call.deduplication for call in calls if call.deduplication != "none"]:
        keys = " or ".join(sorted(set(removed)))
        yield f"Duplicates were removed by {keys}{where(len(removed))}."
    else:
        yield "Duplicates were kept."
    if masked := sum(any(mask.automatic for mask in call.masks) for call in calls):
        yield f"Positions with M-bias (Hansen et al. 2012) were masked{where(masked)}."
    by_source: dict[tuple[str, bool], list[float]] = {}
    for call in calls:
        if call.conversion is not None and (source := call.conversion_source):
            by_source.setdefault((source, source in call.controls), []).append(call.conversion)
    for (source, is_control), rates in by_source.items():
        told = _span(rates) if is_control else f"at least {math.floor(1000 * min(rates)) / 10}%"
        yield f"Conversion, estimated from {source}{where(len(rates))}, was {told}."


def _span(rates: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{rate:.2%}" for rate in (min(rates), max(rates))))


def _comparisons(outcomes: Sequence[Outcome]) -> Iterator[str]:
    first = outcomes[0].comparison
    method, sites = (
        _METHODS_IN_WORDS[first.method],
        dict.fromkeys(it.view.site_name for it in outcomes),
    )
    if regions := first.settings.get("regions"):
        method = f"{_GIVEN_REGIONS_IN_WORDS}; the regions were {in_words(regions)}"
    elif width := first.settings.get("tiles"):
        method = f"{_GIVEN_REGIONS_IN_WORDS}; the regions were tiles of {width:,} bases"
    own = ", ".join(remaining(first.settings, COMPARISON, METHODS[first.method].settings))
    yield (
        f"Differentially methylated regions (DMRs) of {listed(list(sites))} were found with "
        f"{method}{f' ({own})' if own else ''}."
    )
    yield from dict.fromkeys(map(_design, outcomes))
    yield from _sentence(list(clauses(first.settings, COMPARISON)))
    if any(it.comparison.fitted.get("hidden_factors") for it in outcomes):
        yield "Structure among the samples that the design omits was estimated and allowed for."
    if cut := outcomes[0].cut:
        within = ", within each comparison and context," if len(outcomes) > 1 else ""
        yield f"Regions with a q-value of at most {cut}{within} were taken as DMRs."
    if any(it.blocks is not None for it in outcomes):
        yield "Blocks of broad change were searched for as well, and are listed apart from DMRs."


def _design(outcome: Outcome) -> str:
    comparison, sizes = outcome.comparison, outcome.group_sizes
    groups = {group: f"{group} (n = {size})" for group, size in sizes.items()}
    if formula := comparison.settings.get("design"):
        term = comparison.settings["test"] or comparison.label
        test = f"{term} in the model {formula}, over {sizes.total()} samples"
        if comparison.case:
            test += f" ({comparison.case} against {comparison.control})"
    elif comparison.variable:
        test = f"a linear trend with {comparison.variable} in {sizes.total()} samples"
    elif comparison.case:
        test = f"{groups[comparison.case]} against {groups[comparison.control]}"
    else:
        test = f"any difference among {listed(list(groups.values()), len(groups))}"
    paired = f", paired by {comparison.paired}" if comparison.paired else ""
    adjusted = (
        f", adjusting for {listed(comparison.covariates, 99)}" if comparison.covariates else ""
    )
    cluster = comparison.settings.get("cluster")
    related = f", with samples that share a {cluster} taken as related" if cluster else ""
    return f"The test was of {test}{paired}{adjusted}{related}."


def _annotation(record: RunRecord) -> Iterator[str]:
    settings = record.annotation_settings
    if record.genes:
        before, after = map(bases, settings.get("promoter", PROMOTER))
        yield (
            f"Regions were annotated with the genes of {in_words(record.genes)}, with promoters "
            f"from {before} before a transcription start site to {after} after it."
        )
    yield from _sentence(list(clauses(settings, ANNOTATION)))
