"""Judges each library's measures, against fixed limits and against the other samples.

What is normal depends on the organism and the kind of library, so the fixed limits are wide.
"""

from collections.abc import Iterator, Sequence
from statistics import median

from brimstone.call.summary import POOR_CONVERSION, CallSummary, over_conversion_warning
from brimstone.library.chemistries import CONVERT_UNMETHYLATED, LONG_READS
from brimstone.qc.findings import Finding, Kind
from brimstone.qc.labels import RaisedFloor
from brimstone.qc.measures import SampleQuality

# Levels at CHH sites: what good conversion leaves, and the most that neurons have.
NEGLIGIBLE_CHH, MOST_NATURAL_CHH = 0.015, 0.06
LOWEST_MAPPING, MOST_DUPLICATES = 0.5, 0.6
WIDE_GAP = 0.2  # between a sample's share of reads and the others'
SHALLOW = 0.25  # of the others' calls
LOWEST_DEPTH = 2.5  # at covered sites, where it can't be under 1
LOWEST_BREADTH = 0.5
DEEP = 30  # as in a panel
LOWEST_Q30, MOST_MASKED = 0.6, 0.3
MOST_FALSE_CALLS, MOST_MISCALLS = 0.02, 0.2  # PacBio's older callers miss one in eight.
USUAL_GC, MOST_GC_FOLD = range(30, 66), 2.0

_CONVERSION_ADVICE = (
    "Unconverted cytosines read as methylated, so every level is too high. "
    "Repeat the conversion or leave the sample out"
)


def floor_finding(sample: SampleQuality, floor: RaisedFloor | None) -> Finding | None:
    is_converted = sample.has_control or sample.measures.get("level_CHH", 1) < NEGLIGIBLE_CHH
    if floor is None or is_converted or sample.chemistry not in CONVERT_UNMETHYLATED:
        return None
    detail = (
        f"It is {floor.level:.0%} methylated where its replicates have {floor.usual:.0%}, nearly "
        f"everywhere. Contamination can do the same. {_CONVERSION_ADVICE}."
    )
    return Finding(Kind.CONVERSION, [sample.name], "Conversion may have failed", detail)


def _usual(samples: Sequence[SampleQuality], measure: str) -> float | None:
    values = [sample.measures[measure] for sample in samples if measure in sample.measures]
    return median(values) if values else None


def conversion_finding(sample: SampleQuality, mates: Sequence[SampleQuality]) -> Finding | None:
    def finding(headline: str, evidence: str, is_warning: bool = True) -> Finding:
        remedy = "; --max-unconverted drops the worst reads." if sample.call else "."
        detail = f"{evidence} {_CONVERSION_ADVICE}{remedy}" if is_warning else evidence
        return Finding(Kind.CONVERSION, [sample.name], headline, detail, is_warning)

    if sample.call and sample.chemistry not in CONVERT_UNMETHYLATED:
        return _other_chemistry(sample, sample.call)
    if sample.call and (sample.has_control or sample.call.genome_belies_controls):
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


def _other_chemistry(sample: SampleQuality, call: CallSummary) -> Finding | None:
    """Where methylated cytosines are the ones that change, only a methylated control tells."""
    if (warning := call.conversion_warning) is None:
        if (
            rate := call.false_positives or 0
        ) <= MOST_FALSE_CALLS or sample.chemistry == LONG_READS:
            return None
        source, is_control = (
            call.false_positives_source,
            call.false_positives_source in call.controls,
        )
        detail = f"{rate:.1%} of the cytosines of {source} read as methylated; under 1% is usual."
        detail += (
            " Low levels are too high." if is_control else " In plants and neurons it is real."
        )
        return Finding(Kind.CONVERSION, [sample.name], "Many false calls", detail, is_control)
    detail = f"{warning} That was measured on {call.conversion_source}."
    return Finding(Kind.CONVERSION, [sample.name], "Conversion failed", detail)


def library_findings(sample: SampleQuality, others: Sequence[SampleQuality]) -> Iterator[Finding]:
    checks = (
        _mapping,
        _duplicates,
        _coverage,
        _over_conversion,
        _escapes,
        _quality,
        _miscalls,
        _masks,
        _gc_bias,
    )
    findings = list(filter(None, (check(sample, others) for check in checks)))
    yield from findings
    steps = {
        Kind.ALIGNMENT: sample.alignment.warnings if sample.alignment else (),
        Kind.CALLING: sample.call.warnings if sample.call else (),
        Kind.IMPORT: sample.import_warnings,
    }
    judged_here = {sample.call and sample.call.conversion_warning, *(it.detail for it in findings)}
    for step, warnings in steps.items():
        for warning in warnings:
            if warning not in judged_here:
                yield Finding(step, [sample.name], f"A note from {step}", warning, is_warning=False)


def _against(usual: float | None) -> str:
    return "" if usual is None else f", against {usual:.0%} in the other samples"


def _mapping(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    rate, usual = sample.measures.get("mapping_rate"), _usual(others, "mapping_rate")
    if rate is None or rate >= max(LOWEST_MAPPING, (usual or 0) - WIDE_GAP):
        return None
    causes = sample.alignment.likely_causes() if sample.alignment else []
    cause = " ".join(causes) or "Check the reference, the library type and the trimming."
    detail = f"{rate:.0%} of reads were mapped{_against(usual)}. {cause}"
    return Finding(Kind.MAPPING, [sample.name], "Low mapping rate", detail)


def _duplicates(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    rate, usual = sample.measures.get("duplicate_rate", 0), _usual(others, "duplicate_rate")
    apart = usual is not None and rate > usual + WIDE_GAP
    if not apart and rate <= MOST_DUPLICATES:
        return None
    detail = (
        f"{rate:.0%} of reads were duplicates{_against(usual)}, and were left out. Too "
        "little DNA or too many PCR cycles cause this, so more reads would add little."
    )
    is_by_design = not apart and sample.measures["depth"] >= DEEP
    return Finding(Kind.DUPLICATES, [sample.name], "Many duplicates", detail, not is_by_design)


def _coverage(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    name, own = [sample.name], sample.measures
    breadth = own.get("breadth_1x")
    extent = f"{own['sites']:,} sites"
    if breadth is not None:
        extent = f"{breadth:.0%} of the CpGs of the {'targets' if sample.has_targets else 'genome'}"
    covers = f"It covers {extent} at a depth of {own['depth']:.1f}"
    if not sample.calls or (others and sample.calls < SHALLOW * median(it.calls for it in others)):
        if others:
            sites, depth = _usual(others, "sites"), _usual(others, "depth")
            covers += f", and the other samples {sites:,.0f} sites at {depth:.1f}"
        detail = f"{covers}. A lane may be missing, or the library may have failed."
        return Finding(Kind.DEPTH, name, "Few reads", detail)
    if own["depth"] < LOWEST_DEPTH:
        detail = f"{covers}. Only long or large differences can show. Sequence more, if you can."
        return Finding(Kind.DEPTH, name, "Low coverage", detail)
    if breadth is None or breadth >= LOWEST_BREADTH or sample.is_reduced:
        return None
    if sample.has_targets:
        detail = f"{covers}. Check that --targets belongs to this panel and this assembly."
        return Finding(Kind.BREADTH, name, "Targets are missed", detail)
    detail = (
        f"{covers}. That is natural for RRBS or a panel, whose --targets would give a fairer "
        "figure. In a whole-genome library it means too little DNA, or the wrong reference."
    )
    return Finding(Kind.BREADTH, name, "Part of the genome is covered", detail, is_warning=False)


def _over_conversion(sample: SampleQuality, _: Sequence[SampleQuality]) -> Finding | None:
    if sample.chemistry not in CONVERT_UNMETHYLATED:
        return None
    for (contig, context), calls in sample.controls.items():
        if context == "CG" and (detail := over_conversion_warning(contig, calls)):
            return Finding(Kind.CONVERSION, [sample.name], "Methylation is being lost", detail)
    return None


def _escapes(sample: SampleQuality, _: Sequence[SampleQuality]) -> Finding | None:
    if sample.call and (detail := sample.call.escape_warning):
        return Finding(Kind.CONVERSION, [sample.name], "Molecules escaped conversion", detail)
    return None


def _quality(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    rate, usual = sample.measures.get("q30_rate"), _usual(others, "q30_rate")
    if rate is None or rate >= max(LOWEST_Q30, (usual or 0) - WIDE_GAP):
        return None
    detail = (
        f"{rate:.0%} of bases have a quality of 30 or more{_against(usual)}. Poor bases are "
        "trimmed or left out, which costs depth. Ask whoever ran the instrument."
    )
    return Finding(Kind.QUALITY, [sample.name], "Poor base qualities", detail, is_warning=False)


def _miscalls(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    if (rate := sample.measures.get("miscall_rate", 0)) <= MOST_MISCALLS:
        return None
    detail = (
        f"About {rate:.0%} of its calls are wrong{_against(_usual(others, 'miscall_rate'))}, which "
        "draws levels towards a half. Basecall all samples with one recent model."
    )
    return Finding(Kind.QUALITY, [sample.name], "Many miscalls", detail)


def _masks(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    rate, usual = sample.measures.get("masked_rate", 0), _usual(others, "masked_rate")
    if rate <= min(MOST_MASKED, (MOST_MASKED if usual is None else usual) + WIDE_GAP):
        return None
    detail = (
        f"{rate:.0%} of usable calls were left out for their place in a read{_against(usual)}. "
        "Degraded DNA and random priming cause this. See the sample's M-bias."
    )
    return Finding(Kind.MASKS, [sample.name], "Many calls are masked", detail, is_warning=False)


def _gc_bias(sample: SampleQuality, others: Sequence[SampleQuality]) -> Finding | None:
    """Every protocol has some, so only a sample unlike the rest is named."""
    curves = [it.gc_bias for it in others if it.gc_bias and it.profile == sample.profile]
    folds = {
        percent: depth / usual
        for percent, depth in sample.gc_bias.items()
        if percent in USUAL_GC and len(curves) >= 2
        if (usual := median(curve.get(percent, 0) for curve in curves)) > 0
    }
    apart = [it for it, fold in folds.items() if not 1 / MOST_GC_FOLD < fold < MOST_GC_FOLD]
    if 5 * len(apart) <= len(folds):
        return None
    detail = (
        "Its depth follows GC content otherwise than the other samples' does, by twofold or more. "
        "Amplification or harsh conversion cause this, and it can shift mean levels."
    )
    return Finding(Kind.GC, [sample.name], "Unusual GC bias", detail, is_warning=False)
