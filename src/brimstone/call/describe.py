"""Makes the summary of a finished sample, with its notes and warnings in words."""

from collections.abc import Iterator

import numpy as np

from brimstone.call.describe_chemistry import (
    Rate,
    chemistry_notes,
    chemistry_warnings,
    control_rates,
    long_read_figures,
)
from brimstone.call.describe_conversion import conversion_rate, conversion_warnings
from brimstone.call.describe_fragments import deduplication, fragment_notes, fragment_warnings
from brimstone.call.fates import END_REPAIR, FATE_NAMES, GPC
from brimstone.call.fragment_calls import FAR
from brimstone.call.profiling.masks import TOLERANCE, given_masks, widen_masks
from brimstone.call.sinks.mbias import SHORTEST_IN_CLASS, BiasTables
from brimstone.call.sinks.outputs import Outputs
from brimstone.call.summary import (
    COUNTED,
    ORIGINS,
    BiasCurve,
    Calls,
    CallSummary,
    Mask,
)
from brimstone.core.arrays import Int64s
from brimstone.core.wording import listed
from brimstone.genome.contexts import CONTEXT_NAMES, EVERY_CONTEXT
from brimstone.library.chemistries import CONVERT_UNMETHYLATED
from brimstone.library.facts import library_facts
from brimstone.library.kinds import DIRECTIONAL, PBAT, SHOTGUN

_BREADTH_DEPTHS = (1, 5, 10)
_NOTABLE_SHIFT = 0.005  # of the mean level, by a bias that is left
_HEAVY_LOSS = 0.5
# Duplicates have a warning of their own.
_EXPECTED_LOSSES = ("off target", "mate overlap", "duplicate", FATE_NAMES[GPC])
_REMEDIES = {
    "unmapped": "Check the reference, and look for contaminants and adapters.",
    "not in the FASTA": "Give the whole FASTA that the reads were aligned to.",
    "not a proper pair": "Leave out --proper-pairs, or align with a longer limit on inserts.",
    "strand unknown": "The reads are too short to show their strand: use an aligner that tags it.",
    "wrong strand": "The aligner took the library for directional: align it again without that.",
    "short read": "Lower --min-read-length.",
    "low MAPQ": "They fit several places: look for copies in the reference, or lower --min-mapq.",
    "unconverted": "Conversion failed in them, or --max-unconverted took real methylation.",
    "no MM tag": "Basecall with a model for modified bases, and keep the tags when aligning.",
    "stale MM tag": "Align the basecaller's own reads, untrimmed.",
    "not in the MM tag": "The basecaller's model is for other sites.",
    "low confidence": "Lower --mod-threshold, or leave it out.",
    "masked": "Read ends are biased over much of their length: look at the M-bias.",
    "other base": "Check that the FASTA is the genome that was sequenced.",
    "low base quality": "The run was poor, or its qualities are not Phred+33.",
    "variant": "The sample differs much from the reference: use a closer one.",
    "low depth": "Lower --min-depth, or sequence more deeply.",
}


def summarise(outputs: Outputs) -> CallSummary:
    sample, tallies, counts = outputs.sample, outputs.tallies, outputs.counts
    names, written = sample.contigs.names, sample.settings.context_codes
    levels = _levels(outputs)
    controls = _control_levels(outputs)
    (conversion, source), false_positives = (
        conversion_rate(controls, levels, outputs.profile),
        Rate(),
    )
    if outputs.profile.chemistry not in CONVERT_UNMETHYLATED:
        (conversion, source), false_positives = control_rates(controls, levels, outputs.profile)
    usable = int(tallies.on_target.sum())
    summary = CallSummary(
        inputs=[str(bam.source) for bam in sample.bams],
        settings=sample.settings.in_force() | {"min_mapq": outputs.profile.min_mapq},
        protocol=outputs.profile.fragmentation,
        deduplication=deduplication(outputs),
        umis=dict(sorted(tallies.umis.items())),
        reads=_by_fate(tallies.reads),
        bases=_by_fate(tallies.bases),
        calls=_by_fate(counts.calls),
        skipped_contigs={names[contig]: reads for contig, reads in sorted(tallies.skipped.items())},
        on_target=int(tallies.on_target[1]) / usable if usable and sample.targets else None,
        levels=levels,
        bias=list(_curves(outputs.bias.tables, sample.read_groups.names)),
        masks=list(_masks(outputs)),
        sites={EVERY_CONTEXT[context]: int(counts.sites[context]) for context in written},
        depths=np.trim_zeros(counts.depths, "b").tolist(),
        variants=dict(counts.variants.by_source),
        conversion=conversion,
        conversion_source=source,
        controls=controls,
        notes=[],
        warnings=[],
        profile=outputs.profile.decisions(),
        library=library_facts(outputs.profile, deduplication(outputs)),
        false_positives=false_positives.value,
        false_positives_source=false_positives.source,
        long_reads=long_read_figures(outputs),
        global_levels=_global_levels(outputs, levels),
        reference_cpgs=outputs.composition.cpgs,
        breadth=_breadth(outputs),
        inserts={str(size): n for size, n in enumerate(outputs.inserts.pairs.tolist()) if n},
        gc_bias=outputs.composition.gc_bias(),
        control_reads={
            names[it]: outputs.levels.control_reads[it] for it in sample.contigs.controls
        },
    )
    summary.notes.extend(chemistry_notes(summary, outputs.profile))
    summary.warnings.extend(chemistry_warnings(summary, outputs.profile))
    summary.notes.extend([*_library_notes(summary, outputs), *_profile_notes(summary, outputs)])
    summary.notes.extend(_result_notes(summary))
    summary.warnings.extend(fragment_warnings(summary, outputs.profile))
    summary.warnings.extend(_warnings(summary, outputs))
    return summary


def _by_fate(tally: Int64s) -> dict[str, int]:
    named = zip(FATE_NAMES, tally.tolist(), strict=True)
    return {fate: number for fate, number in named if number or fate == COUNTED}


def _control_levels(outputs: Outputs) -> dict[str, dict[str, Calls]]:
    return {
        outputs.sample.contigs.names[contig]: {
            name: Calls(*calls) for name, calls in zip(CONTEXT_NAMES, levels.tolist(), strict=False)
        }
        for contig, levels in outputs.levels.controls.items()
    }


def _levels(outputs: Outputs) -> dict[str, Calls]:
    written, surveyed = outputs.counts.levels.tolist(), outputs.levels.genome.tolist()
    return {
        name: Calls(*(written if name in outputs.sample.settings.contexts else surveyed)[context])
        for context, name in enumerate(EVERY_CONTEXT)
        if name in (*CONTEXT_NAMES, *outputs.sample.settings.contexts)
    }


def _global_levels(outputs: Outputs, levels: dict[str, Calls]) -> dict[str, float]:
    weighed = outputs.counts.global_levels.levels()
    return _shares(levels) | {name: part / whole for name, (part, whole) in weighed.items()}


def _shares(levels: dict[str, Calls]) -> dict[str, float]:
    return {name: calls.level for name, calls in levels.items() if calls.level is not None}


def _breadth(outputs: Outputs) -> dict[str, float]:
    cpgs, depths = outputs.composition.cpgs, outputs.counts.all_depths
    if not cpgs or "CG" not in outputs.sample.settings.contexts:
        return {}
    return {str(depth): int(depths[depth:].sum()) / cpgs for depth in _BREADTH_DEPTHS}


def _curves(tables: BiasTables, groups: list[str]) -> Iterator[BiasCurve]:
    raw, reach = tables.by_group[..., :2], tables.longest_read
    for group, origin, context in np.argwhere(raw[..., :reach, :].any(axis=(3, 4))):
        states = _trimmed(raw[group, origin, context, :reach])
        yield BiasCurve(ORIGINS[origin], CONTEXT_NAMES[context], groups[group], None, *states)
    shortest = [*SHORTEST_IN_CLASS.tolist(), FAR + 1]
    for length, mate in np.argwhere(tables.by_length.any(axis=(2, 3))):
        lengths = [max(shortest[length], 1), shortest[length + 1] - 1]
        states = _trimmed(tables.by_length[length, mate])
        yield BiasCurve(ORIGINS[2 * mate], CONTEXT_NAMES[0], None, lengths, *states)


def _trimmed(curve: Int64s) -> list[list[int]]:
    return curve[: np.flatnonzero(curve.any(axis=1))[-1] + 1].T.tolist()


def _masks(outputs: Outputs) -> Iterator[Mask]:
    given = given_masks(outputs.sample)
    for masks, automatic in ((given, False), (outputs.profile.masks & ~given, True)):
        edges = np.argwhere(np.diff(masks, prepend=False, append=False)).tolist()
        for (group, origin, start), (_, _, end) in zip(edges[::2], edges[1::2], strict=True):
            yield Mask(
                outputs.sample.read_groups.names[group], ORIGINS[origin], start, end, automatic
            )


def _library_notes(summary: CallSummary, outputs: Outputs) -> Iterator[str]:
    yield from fragment_notes(summary, outputs.profile)
    if outputs.profile.flags != DIRECTIONAL and summary.chemistry in CONVERT_UNMETHYLATED:
        kind = "PBAT" if outputs.profile.flags == PBAT else "non-directional"
        yield f"Reads have no strand tags and look {kind}, so conversions gave their strands."
    groups_by_stretch: dict[str, list[str]] = {}
    for mask in summary.masks:
        bases = (
            f"bases {mask.start + 1}-{mask.end}"
            if mask.end > mask.start + 1
            else f"base {mask.end}"
        )
        stretch = f"{bases} from the {mask.origin}{' as biased' if mask.automatic else ''}"
        groups_by_stretch.setdefault(stretch, []).append(mask.lane)
    for stretch, groups in groups_by_stretch.items():
        everywhere = len(groups) == len(outputs.sample.read_groups.names)
        yield f"Masked {stretch}{'' if everywhere else ' in ' + ', '.join(groups)}."


def _profile_notes(summary: CallSummary, outputs: Outputs) -> Iterator[str]:
    profile = outputs.profile
    if filled := summary.calls.get(FATE_NAMES[END_REPAIR]):
        yield (
            f"Corrected for long end repair, as {profile.evidence['end_repair']}: took "
            f"{filled:,} unmethylated calls off the counts."
        )
    if FATE_NAMES[GPC] in summary.calls:
        yield (
            f"Treated as NOMe-seq ({profile.evidence['chemistry']}): left out GCG and CCG from "
            "the CpGs, and GpC from the other contexts and from the conversion rate. "
            "--context GCH gives the accessibility."
        )
    if not profile.strand_tags:
        yield f"Ignored the aligner's strand tags: only {profile.evidence['strand_tags']}."
    if profile.min_mapq == 0 and outputs.sample.settings.min_mapq is None:
        yield f"Kept reads of any MAPQ: {profile.evidence['min_mapq']}."


def _result_notes(summary: CallSummary) -> Iterator[str]:
    for unit, tally in (("reads", summary.reads), ("calls", summary.calls)):
        lost = ", ".join(f"{fate} {number:,}" for fate, number in tally.items() if fate != COUNTED)
        total = sum(tally.values())
        yield f"Counted {tally[COUNTED]:,} of {total:,} {unit}{f' (lost: {lost})' if lost else ''}."
    if summary.on_target is not None:
        yield f"On target: {summary.on_target:.1%} of usable reads."
    if variants := sum(summary.variants.values()):
        yield f"Left out {variants:,} sites that carry a variant."
    if levels := _levels_in_words(summary.global_levels):
        yield f"Methylated: {levels}."
    for name, control in summary.controls.items():
        if levels := _levels_in_words(_shares(control)):
            yield f"Methylated in {name}: {levels}."
    if summary.conversion is not None:
        yield f"Conversion: {summary.conversion:.2%}, from {summary.conversion_source}."


def _levels_in_words(levels: dict[str, float]) -> str:
    return ", ".join(f"{name} {level:.1%}" for name, level in levels.items())


def _warnings(summary: CallSummary, outputs: Outputs) -> Iterator[str]:
    if skipped := summary.skipped_contigs:
        yield (
            f"Skipped {sum(skipped.values()):,} reads on {len(skipped):,} contigs that the FASTA "
            f"lacks or holds only in part ({listed(list(skipped))}). To count them, give the "
            "FASTA that the reads were aligned to."
        )
    for unit, tally in (("reads", summary.reads), ("calls", summary.calls)):
        lost = {fate: n for fate, n in tally.items() if fate not in (COUNTED, *_EXPECTED_LOSSES)}
        if sum(lost.values()) > _HEAVY_LOSS * (total := sum(lost.values()) + tally[COUNTED]):
            worst = max(lost, key=lost.__getitem__)
            share = sum(lost.values()) / total
            remedy = _REMEDIES.get(worst, "Check how the alignments were made.")
            yield f"Filters took {share:.0%} of the {unit}, most of them as: {worst}. {remedy}"
    if not summary.calls[COUNTED]:
        yield "No call was counted. The tallies of reads and calls show which filter took them."
    if outputs.haplotypes and not outputs.haplotypes.calls:
        yield "No read has a haplotype (an HP tag). Phase them first, as with whatshap haplotag."
    if summary.conversion_warning:
        yield summary.conversion_warning
    profile, tables = outputs.profile, outputs.bias.tables
    if profile.chemistry in CONVERT_UNMETHYLATED:
        yield from conversion_warnings(summary, profile)
    is_judged = profile.fragmentation == SHOTGUN and "masks" in profile.evidence
    if is_judged and widen_masks(profile.masks, tables, _NOTABLE_SHIFT) is not None:
        yield (
            f"Some positions in the reads are still biased by over {TOLERANCE}. Look at the "
            "M-bias, and give masks for them."
        )
