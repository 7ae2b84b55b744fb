"""Makes the summary of a finished sample, with its notes and warnings in words."""

from collections.abc import Iterator

import numpy as np

from brimstone.call.describe_chemistry import (
    Rate,
    chemistry_notes,
    chemistry_warnings,
    control_rates,
)
from brimstone.call.describe_fragments import deduplication, fragment_notes, fragment_warnings
from brimstone.call.fates import FATE_NAMES
from brimstone.call.fragment_calls import FAR
from brimstone.call.profiling.end_bias import TOLERANCE, given_masks, widen_masks
from brimstone.call.sinks.mbias import SHORTEST_IN_CLASS, BiasTables
from brimstone.call.sinks.outputs import Outputs
from brimstone.call.summary import (
    COUNTED,
    NON_CPG_SITES,
    ORIGINS,
    BiasCurve,
    Calls,
    CallSummary,
    Mask,
)
from brimstone.core.arrays import Int64s
from brimstone.core.wording import listed
from brimstone.genome.contexts import CONTEXT_NAMES
from brimstone.genome.contig_names import (
    is_chloroplast,
    is_methylated_control,
    is_unmethylated_control,
)
from brimstone.library.chemistries import CONVERT_UNMETHYLATED
from brimstone.library.facts import library_facts
from brimstone.library.kinds import DIRECTIONAL, PBAT, SHOTGUN

_NON_CPG = CONTEXT_NAMES[1:]
_FEWEST_CONTROL_CALLS = 200
_HEAVY_LOSS = 0.5
_EXPECTED_LOSSES = ("off target", "mate overlap", "duplicate")  # Duplicates have their own warning.


def summarise(outputs: Outputs) -> CallSummary:
    sample, tallies, counts = outputs.sample, outputs.tallies, outputs.counts
    names, written = sample.contigs.names, sample.settings.context_codes
    levels = {
        name: Calls(
            *(counts.levels if context in written else outputs.levels.genome)[context].tolist()
        )
        for context, name in enumerate(CONTEXT_NAMES)
    }
    controls = _control_levels(outputs)
    (conversion, source), false_positives = _conversion(controls, levels), Rate()
    if outputs.profile.chemistry not in CONVERT_UNMETHYLATED:
        (conversion, source), false_positives = control_rates(controls, levels, outputs.profile)
    usable = int(tallies.on_target.sum())
    summary = CallSummary(
        inputs=[str(bam.source) for bam in sample.bams],
        settings=sample.settings.in_force(),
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
        sites={CONTEXT_NAMES[context]: int(counts.sites[context]) for context in written},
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
    )
    summary.notes.extend(chemistry_notes(summary, outputs.profile))
    summary.warnings.extend(chemistry_warnings(summary, outputs.profile))
    summary.notes.extend([*_library_notes(summary, outputs), *_result_notes(summary)])
    summary.warnings.extend(fragment_warnings(summary, outputs.profile))
    summary.warnings.extend(_warnings(summary, outputs))
    return summary


def _by_fate(tally: Int64s) -> dict[str, int]:
    named = zip(FATE_NAMES, tally.tolist(), strict=True)
    return {fate: number for fate, number in named if number or fate == COUNTED}


def _control_levels(outputs: Outputs) -> dict[str, dict[str, Calls]]:
    return {
        outputs.sample.contigs.names[contig]: {
            name: Calls(*calls) for name, calls in zip(CONTEXT_NAMES, levels.tolist(), strict=True)
        }
        for contig, levels in outputs.levels.controls.items()
    }


def _conversion(
    controls: dict[str, dict[str, Calls]], levels: dict[str, Calls]
) -> tuple[float | None, str | None]:
    # In order of trust: how to know a control, and the contexts in which it has no methylation.
    unmethylated_in = (
        (is_unmethylated_control, CONTEXT_NAMES),
        (is_methylated_control, _NON_CPG),
        (lambda name: is_chloroplast(name, controls), CONTEXT_NAMES),
    )
    sources = [
        (name, [control[context] for context in contexts], _FEWEST_CONTROL_CALLS)
        for recognises, contexts in unmethylated_in
        for name, control in controls.items()
        if recognises(name)
    ]
    for name, calls, fewest in [*sources, (NON_CPG_SITES, [levels[it] for it in _NON_CPG], 1)]:
        if (total := sum(it.total for it in calls)) >= fewest:
            return sum(it.unmethylated for it in calls) / total, name
    return None, None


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


def _result_notes(summary: CallSummary) -> Iterator[str]:
    for unit, tally in (("reads", summary.reads), ("calls", summary.calls)):
        lost = ", ".join(f"{fate} {number:,}" for fate, number in tally.items() if fate != COUNTED)
        total = sum(tally.values())
        yield f"Counted {tally[COUNTED]:,} of {total:,} {unit}{f' (lost: {lost})' if lost else ''}."
    if summary.on_target is not None:
        yield f"On target: {summary.on_target:.1%} of usable reads."
    if variants := sum(summary.variants.values()):
        yield f"Left out {variants:,} sites that carry a variant."
    if levels := _levels_in_words(summary.levels):
        yield f"Methylated: {levels}."
    for name, control in summary.controls.items():
        if levels := _levels_in_words(control):
            yield f"Methylated in {name}: {levels}."
    if summary.conversion is not None:
        yield f"Conversion: {summary.conversion:.2%}, from {summary.conversion_source}."


def _levels_in_words(levels: dict[str, Calls]) -> str:
    return ", ".join(f"{name} {calls.level:.1%}" for name, calls in levels.items() if calls.total)


def _warnings(summary: CallSummary, outputs: Outputs) -> Iterator[str]:
    if skipped := summary.skipped_contigs:
        yield (
            f"Skipped {sum(skipped.values()):,} reads on {len(skipped):,} contigs that the FASTA "
            f"lacks or holds only in part ({listed(list(skipped))})."
        )
    for unit, tally in (("reads", summary.reads), ("calls", summary.calls)):
        lost = {fate: n for fate, n in tally.items() if fate not in (COUNTED, *_EXPECTED_LOSSES)}
        if sum(lost.values()) > _HEAVY_LOSS * (total := sum(lost.values()) + tally[COUNTED]):
            worst = max(lost, key=lost.__getitem__)
            share = sum(lost.values()) / total
            yield f"Filters took {share:.0%} of the {unit}, most of them as: {worst}."
    if not summary.calls[COUNTED]:
        yield "No call was counted."
    if outputs.haplotypes and not outputs.haplotypes.calls:
        yield "No read has a haplotype (an HP tag). Phase them first, as with whatshap haplotag."
    if summary.conversion_warning:
        yield summary.conversion_warning
    unmasked = outputs.profile.fragmentation == SHOTGUN and not outputs.sample.settings.finds_masks
    if unmasked and widen_masks(outputs.profile.masks, outputs.bias.tables) is not None:
        yield f"Some positions in the reads are still biased by over {TOLERANCE}: see the M-bias."
