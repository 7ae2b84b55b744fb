"""The methods paragraph: what was done to these samples, with versions, settings and citations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from brimstone.call.summary import CallSummary
from brimstone.core.wording import counted, listed
from brimstone.dmr.settings import METHODS
from brimstone.report.results import Results
from brimstone.study.record import Comparison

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
    "and the Benjamini-Hochberg procedure gives the q-values"
)
# The design's own words cover these, or they only say where files are.
_SAID_ELSEWHERE = {
    *("method", "contrast", "paired", "covariate", "variable", "context"),
    *("reference", "layout", "sites"),
}


def methods_paragraph(results: Results) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    record = results.record
    sentences = [f"Bisulfite sequencing data were analysed with brimstone {record.version}."]
    sentences += _alignment(results)
    if calls := [sample.call for sample in results.samples if sample.call]:
        sentences += _calling(calls)
    if (imported := len(results.samples) - len(calls)) > 0:
        sentences.append(
            f"Methylation counts of {counted(imported, 'sample')} were read from tables."
        )
    if record.context == "CG":
        sentences.append("The two strands of each CpG were pooled.")
    if record.comparison:
        sentences += _comparison(results, record.comparison)
    text = " ".join(sentences)
    return text, sorted(reference for key, reference in REFERENCES.items() if key in text)


def _alignment(results: Results) -> Iterator[str]:
    aligned = [sample.alignment for sample in results.samples if sample.alignment]
    if not aligned:
        return
    settings = results.record.align_settings
    libraries = listed(list(dict.fromkeys(name for it in aligned for name in it.libraries)))
    trimmed = ""
    if any(it.trimmed for it in aligned):  # Colour reads never are, whatever the settings.
        trimmed = f"trimmed of adapters and of ends below quality {settings['trim_quality']}, and "
    chosen = [settings.get("aligner") or "brimstone"]  # All that 0.1.0's results can tell.
    used = dict.fromkeys(name for it in aligned for name in it.aligners or chosen)
    aligners = " or ".join(map(_aligner_in_words, used))
    genome = Path(str(results.record.reference)).name
    yield f"Reads ({libraries}) were {trimmed}aligned to {genome} with {aligners}."


def _aligner_in_words(aligner: str) -> str:
    name, _, version = aligner.partition(" ")
    return _ALIGNERS[name].format(version=version and f"version {version}; ")


def _calling(calls: list[CallSummary]) -> Iterator[str]:
    settings = calls[0].settings
    once = ", counting overlapping mates once" if settings["overlap"] != "both" else ""
    yield (
        f"Methylation was called from reads with a MAPQ of at least {settings['min_mapq']} "
        f"and bases with a quality of at least {settings['min_base_quality']}{once}."
    )

    def where(count: int) -> str:
        return "" if count == len(calls) else f" in {count} of {len(calls)} samples"

    if removed := [call.deduplication for call in calls if call.deduplication != "none"]:
        keys = " or ".join(sorted(set(removed)))
        yield f"Duplicates were removed by {keys}{where(len(removed))}."
    else:
        yield "Duplicates were kept."
    if masked := sum(bool(call.masks) for call in calls):
        yield f"Positions with M-bias (Hansen et al. 2012) were masked{where(masked)}."
    if settings["variant_filter"]:
        yield "Sites where the opposite strand showed a sequence variant were left out."
    if rates := [call.conversion for call in calls if call.conversion is not None]:
        sources = sorted({call.conversion_source for call in calls if call.conversion_source})
        span = " to ".join(dict.fromkeys(f"{rate:.1%}" for rate in (min(rates), max(rates))))
        bound = "" if all(it.conversion_source in it.controls for it in calls) else "at least "
        yield f"Conversion, estimated from {listed(sources)}, was {bound}{span}."


def _comparison(results: Results, comparison: Comparison) -> Iterator[str]:
    settings, is_given = _in_words(comparison), comparison.settings.get("regions")
    method = _GIVEN_REGIONS_IN_WORDS if is_given else _METHODS_IN_WORDS[comparison.method]
    yield (
        f"Differentially methylated regions (DMRs) of {results.view.site_name} were found with "
        f"{method}{f' ({settings})' if settings else ''}."
    )
    yield _design(results, comparison)
    if results.cut:
        yield f"Regions with a q-value of at most {results.cut} were taken as DMRs."


def _design(results: Results, comparison: Comparison) -> str:
    sizes = results.compared_groups
    groups = {group: f"{group} (n = {size})" for group, size in sizes.items()}
    if comparison.variable:
        test = f"a linear trend with {comparison.variable} in {sizes.total()} samples"
    elif comparison.case:
        test = f"{groups[comparison.case]} against {groups[comparison.control]}"
    else:
        test = f"any difference among {listed(list(groups.values()), len(groups))}"
    paired = f", paired by {comparison.paired}" if comparison.paired else ""
    adjusted = (
        f", adjusting for {listed(comparison.covariates, 99)}" if comparison.covariates else ""
    )
    return f"The test was of {test}{paired}{adjusted}."


def _in_words(comparison: Comparison) -> str:
    """The settings that are on or were turned off, named as their options are."""

    def word(value: Any) -> str:
        if isinstance(value, list):
            return " ".join(map(word, value))
        if isinstance(value, bool):
            return "on" if value else "off"
        return Path(str(value)).name

    def is_told(name: str, value: Any) -> bool:
        if name in _SAID_ELSEWHERE or (name.startswith("block_") and not settings.get("blocks")):
            return False
        return bool(value or (value is not None and getattr(defaults, name, None)))

    settings, defaults = comparison.settings, METHODS[comparison.method].settings
    return ", ".join(
        f"{name.replace('_', '-')} {word(value)}"
        for name, value in settings.items()
        if is_told(name, value)
    )
