"""What a summary says of TAPS, 5-base and long reads."""

from collections.abc import Iterator
from typing import NamedTuple

from brimstone.call.fates import FATE_NAMES, KEPT, NO_MM_TAG, STALE_MM_TAG, UNSURE
from brimstone.call.sinks.outputs import Outputs
from brimstone.call.summary import COUNTED, NON_CPG_SITES, Calls, CallSummary
from brimstone.formats.bam.read import KEEP_MM_TAGS
from brimstone.genome.contig_names import is_spike_in
from brimstone.library.chemistries import BOTH, CHEMISTRY_LABELS, CONVERT_METHYLATED, LONG_READS
from brimstone.library.kinds import DIRECTIONAL, PBAT
from brimstone.library.profile import LibraryProfile

_FEWEST_CALLS = 200
_METHYLATED_CONTROL = 0.15  # CpG level
_NOTABLE_LOSS = 0.05
_NO_SIGNAL = 0.03


class Rate(NamedTuple):
    value: float | None = None
    source: str | None = None


def control_rates(
    controls: dict[str, dict[str, Calls]], levels: dict[str, Calls], profile: LibraryProfile
) -> tuple[Rate, Rate]:
    """The shares of methylated, and of unmethylated cytosines, that read as methylated.

    Kits differ in which spike-in they methylate, so a control's own level tells its kind.
    """
    conversion = false_positives = Rate()
    for name, control in sorted(controls.items(), key=lambda it: it[1]["CG"].total):
        if (cpgs := control["CG"]).total < _FEWEST_CALLS:
            continue
        if cpgs.methylated < _METHYLATED_CONTROL * cpgs.total:
            false_positives = Rate(cpgs.level, name)
        elif is_spike_in(name, controls) and profile.chemistry in CONVERT_METHYLATED:
            conversion = Rate(cpgs.level, name)
    if false_positives.value is None and profile.chemistry in CONVERT_METHYLATED:
        for found in (levels, *controls.values()):
            if found["CHH"].total >= _FEWEST_CALLS:
                return conversion, Rate(found["CHH"].level, NON_CPG_SITES)
    return conversion, false_positives


def long_read_figures(outputs: Outputs) -> dict[str, float]:
    if outputs.long_reads is None:
        return {}
    figures, (counted, unsure) = outputs.long_reads.figures(), outputs.counts.calls[[KEPT, UNSURE]]
    figures["unsure_rate"] = float(unsure / max(counted + unsure, 1))
    if errors := outputs.profile.miscalls:
        figures["miscall_rate"] = sum(errors) / 2
    return figures


def chemistry_notes(summary: CallSummary, profile: LibraryProfile) -> Iterator[str]:
    if profile.chemistry in CONVERT_METHYLATED:
        yield (
            f"Treated as {CHEMISTRY_LABELS[profile.chemistry]}, in which a methylated C reads as T "
            f"({profile.evidence['chemistry']})."
        )
        if profile.flags != DIRECTIONAL:
            which = "read 2" if profile.flags == PBAT else "either read"
            yield f"The original strand is {which} in this library."
    elif profile.chemistry == LONG_READS:
        counted = "5mC and 5hmC together" if profile.modification == BOTH else profile.modification
        if isinstance(threshold := profile.mod_threshold, tuple):
            rule = (
                f"as modified from a probability of {threshold[1]:.2f}, and as unmodified below "
                f"{threshold[0]:.2f}"
            )
        else:
            rule = f"from a confidence of {threshold:g}"
        yield f"Counted {counted} from MM tags: {rule}."
    if summary.false_positives is not None:
        yield (
            f"False positives: {summary.false_positives:.2%}, "
            f"from {summary.false_positives_source}."
        )


def chemistry_warnings(summary: CallSummary, profile: LibraryProfile) -> Iterator[str]:
    for fate, lack in (
        (NO_MM_TAG, "have no calls of cytosines in an MM tag"),
        (STALE_MM_TAG, "were trimmed or hard-clipped after their MM tags were written"),
    ):
        lost = summary.reads.get(FATE_NAMES[fate], 0)
        if lost > _NOTABLE_LOSS * (lost + summary.reads[COUNTED]):
            yield f"Left out {lost:,} reads that {lack}. {KEEP_MM_TAGS}"
    cpgs = [found["CG"].level or 0 for found in (summary.levels, *summary.controls.values())]
    if profile.chemistry in CONVERT_METHYLATED and max(cpgs) < _NO_SIGNAL:
        yield (
            "Hardly any CpG reads as T, as in untreated DNA. Only a methylated control can show "
            "that the conversion worked."
        )
