"""Each sample's figures, from whichever steps it went through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from brimstone.align.summary import TOO_SHORT, UNMAPPED, AlignmentSummary
from brimstone.call.summary import COUNTED, CallSummary
from brimstone.counts.store import Store, open_store
from brimstone.genome.contexts import CONTEXT_NAMES, EVERY_CONTEXT
from brimstone.genome.contig_names import is_control
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import SampleRecord


class Measure(NamedTuple):
    title: str
    meaning: str
    format: str

    @property
    def is_share(self) -> bool:
        return self.format.endswith("%")


# The columns of the page's table of samples, of summary.json and of MultiQC's table.
MEASURES = {
    "reads": Measure("Reads", "Reads in the input; a pair is two", ",d"),
    "mapping_rate": Measure("Placed", "Reads placed on the reference", ".1%"),
    "duplicate_rate": Measure("Duplicates", "Usable reads left out as duplicates", ".1%"),
    "on_target": Measure("On target", "Usable reads that touch a target", ".1%"),
    "counted_rate": Measure("Counted", "Reads that passed every filter", ".1%"),
    "conversion": Measure("Conversion", "Unmethylated cytosines that read as T", ".2%"),
    "sites": Measure("Sites", "Sites of the analysed context that have a read", ",d"),
    "depth": Measure("Depth", "Mean reads at those sites; a CpG's strands are pooled", ",.1f"),
    **{
        f"level_{name}": Measure(f"m{name}", f"Methylated calls at {name} sites", ".1%")
        for name in CONTEXT_NAMES
    },
}


@dataclass(frozen=True)
class SampleQuality:
    name: str
    group: str | None
    measures: dict[str, float]  # those of MEASURES that apply
    alignment: AlignmentSummary | None = None
    call: CallSummary | None = None
    import_warnings: Sequence[str] = ()

    @property
    def has_control(self) -> bool:
        """Whether conversion was measured on DNA that is known to be unmethylated."""
        return self.call is not None and self.call.conversion_source in self.call.controls

    @property
    def fates(self) -> dict[str, int]:
        """Where the reads went, from the first step to the last."""
        if self.call is None:
            return {}
        fates = dict(self.call.reads)
        fates.pop("secondary or supplementary", None)  # Those are further records of a read.
        if self.alignment:
            fates.pop("unmapped", None)
            fates |= {fate: self.alignment.fates[fate] for fate in (UNMAPPED, TOO_SHORT)}
        lost = sorted(fates.items(), key=lambda fate: -fate[1])
        return {COUNTED: 0} | {fate: reads for fate, reads in lost if reads}


def read_quality(folder: ResultsFolder, sample: SampleRecord, context: str) -> SampleQuality:
    aligned, called = folder.alignment_summary(sample.name), folder.call_summary(sample.name)
    alignment = AlignmentSummary.read(aligned) if sample.began_as == "fastq" else None
    call = CallSummary.read(called) if sample.began_as != "counts" else None
    store = open_store(folder.store(sample.name))
    import_warnings = store.provenance.get("warnings", ())
    quality = SampleQuality(sample.name, sample.group, {}, alignment, call, import_warnings)
    measures = _from_counts(store, context)
    if alignment:
        measures["mapping_rate"] = alignment.mapping_rate
    if call:
        reads = sum(quality.fates.values())
        measures |= {f"level_{name}": calls.level for name, calls in call.levels.items()}
        measures |= {
            "reads": reads,
            "counted_rate": quality.fates[COUNTED] / max(reads, 1),
            "duplicate_rate": call.duplicate_rate if call.deduplication != "none" else None,
            "on_target": call.on_target,
            "conversion": call.conversion,
        }
        # A BAM file without its unmapped reads says nothing of the mapping rate.
        if unmapped := quality.fates.get("unmapped"):
            measures["mapping_rate"] = 1 - unmapped / reads
    quality.measures.update({key: it for key in MEASURES if (it := measures.get(key)) is not None})
    return quality


def _from_counts(store: Store, context: str) -> dict[str, float | None]:
    own = [not is_control(chrom, store.contigs) for chrom in store.contigs]
    totals = dict(zip(EVERY_CONTEXT, store.totals[own].sum(axis=0).tolist(), strict=True))
    sites, _, calls = totals[context]
    # An imported table may have had contexts that the store doesn't keep.
    sums = store.provenance.get("levels", {}) | {
        name: it[1:] for name, it in totals.items() if it[2]
    }
    levels = {f"level_{name}": hits / total for name, (hits, total) in sums.items() if total}
    return {"sites": sites, "depth": calls / max(sites, 1), **levels}
