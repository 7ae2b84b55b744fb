"""Each sample's figures, from whichever steps it went through."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brimstone.align.summary import TOO_SHORT, UNMAPPED, AlignmentSummary
from brimstone.call.summary import COUNTED, Calls, CallSummary
from brimstone.core.arrays import Int64s
from brimstone.core.progress import warn
from brimstone.counts.store import Store, open_store
from brimstone.genome.contexts import CONTEXT_NAMES, EVERY_CONTEXT
from brimstone.genome.contig_names import is_control
from brimstone.genome.cytosines import find_cpgs
from brimstone.genome.reference import load_reference
from brimstone.library.chemistries import BISULFITE
from brimstone.library.kinds import SHOTGUN
from brimstone.qc.findings import Kind
from brimstone.qc.survey import DEPTHS, Survey
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import SampleRecord
from brimstone.study.results import RunResults

BREADTH_DEPTHS = (1, 5, 10)
_BASES_AT_ONCE = 1 << 24


class Measure(NamedTuple):
    title: str
    meaning: str
    format: str
    fault: Kind | None = None  # the kind of finding that is about it
    lower_is_better: bool = False

    @property
    def is_share(self) -> bool:
        return self.format.endswith("%")


# The columns of the page's table of samples, of summary.json and of MultiQC's table.
MEASURES = {
    "reads": Measure("Reads", "Reads in the input; a pair is two", ",d"),
    "mapping_rate": Measure("Mapped", "Reads mapped to the reference", ".1%", Kind.MAPPING),
    "duplicate_rate": Measure(
        "Duplicates", "Usable reads left out as duplicates", ".1%", Kind.DUPLICATES, True
    ),
    "on_target": Measure("On target", "Usable reads that touch a target", ".1%"),
    "counted_rate": Measure("Counted", "Reads that passed every filter", ".1%"),
    "conversion": Measure(
        "Conversion",
        "Unmethylated cytosines that read as T; in TAPS and 5-base, methylated ones",
        ".2%",
        Kind.CONVERSION,
    ),
    "false_positives": Measure(
        "False calls", "Unmethylated cytosines that read as methylated", ".2%", None, True
    ),
    "sites": Measure("Sites", "Sites of the analysed context that have a read", ",d"),
    "depth": Measure(
        "Depth", "Mean reads at those sites; a CpG's strands are pooled", ",.1f", Kind.DEPTH
    ),
    **{
        f"breadth_{depth}x": Measure(
            f"≥{depth}x",
            f"CpGs of the genome, or of the targets, at a depth of {depth} or more",
            ".1%",
            Kind.BREADTH,
        )
        for depth in BREADTH_DEPTHS
    },
    **{
        f"level_{name}": Measure(f"m{name}", f"Methylated calls at {name} sites", ".1%")
        for name in CONTEXT_NAMES
    },
    "level_GCH": Measure("Open GpC", "GpC calls that NOMe-seq's enzyme marked", ".1%"),
    "read_n50": Measure("N50", "Half of the counted bases are in reads so long or longer", ",d"),
    "unsure_rate": Measure("Unsure", "Calls of long reads below the threshold", ".1%", None, True),
    "miscall_rate": Measure(
        "Miscalled",
        "Kept calls that are wrong, as far as other reads show",
        ".1%",
        Kind.QUALITY,
        True,
    ),
    "phased_rate": Measure("Phased", "Counted long reads that have a haplotype", ".1%"),
    "q30_rate": Measure("Q30", "Bases of quality 30 or more, before trimming", ".1%", Kind.QUALITY),
    "adapter_rate": Measure("Adapter", "Reads that run into an adapter", ".1%", None, True),
    "median_insert": Measure("Insert", "The median length of the counted pairs' fragments", ",d"),
    "masked_rate": Measure(
        "Masked", "Usable calls left out for their place in a read", ".1%", Kind.MASKS, True
    ),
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
    def has_targets(self) -> bool:
        return "on_target" in self.measures

    @property
    def is_reduced(self) -> bool:
        """Whether the library is known to leave out most of the genome, as RRBS does."""
        if self.call is None or self.has_targets:
            return False
        return self.call.protocol != SHOTGUN or bool(
            self.call.profile.get("targeted", {}).get("value")
        )

    @property
    def calls(self) -> float:
        return self.measures["sites"] * self.measures["depth"]

    @property
    def profile(self) -> dict[str, str]:
        """What kind of library it is, as facts in words."""
        return self.call.library if self.call else {}

    @property
    def chemistry(self) -> str:
        """Counts are taken to come from bisulfite."""
        return self.call.chemistry if self.call else BISULFITE

    @property
    def masked_bases(self) -> dict[str, int]:
        """How many positions are masked from each end, in any read group."""
        positions: dict[str, set[int]] = {}
        for mask in self.call.masks if self.call else ():
            positions.setdefault(mask.origin, set()).update(range(mask.start, mask.end))
        return {origin: len(own) for origin, own in positions.items()}

    @property
    def gc_bias(self) -> dict[int, float]:
        """Relative depth by percentage of GC, in order."""
        by_text = self.call.gc_bias if self.call else {}
        return dict(sorted((int(percent), depth) for percent, depth in by_text.items()))

    @property
    def controls(self) -> dict[tuple[str, str], Calls]:
        """The calls on each spike-in or chloroplast, by contig and context."""
        by_contig = self.call.controls if self.call else {}
        return {
            (contig, context): calls
            for contig, by_context in by_contig.items()
            for context, calls in by_context.items()
            if calls.total
        }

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


def read_qualities(run: RunResults, context: str, survey: Survey) -> list[SampleQuality]:
    samples = [_read_quality(run.folder, sample, context) for sample in run.record.samples]
    lacking = [
        (sample.measures, shares)
        for sample, shares in zip(samples, survey.share_of_covered().T, strict=True)
        if "breadth_1x" not in sample.measures and not sample.has_targets
    ]
    if lacking and context == "CG" and (cpgs := _genome_cpgs(run.record.reference)):
        for measures, shares in lacking:
            for depth in BREADTH_DEPTHS:
                share = shares[DEPTHS.searchsorted(depth)]
                measures[f"breadth_{depth}x"] = min(float(share * measures["sites"] / cpgs), 1)
    return samples


def _genome_cpgs(fasta: str | None) -> int:
    if fasta is None:
        return 0
    if not Path(fasta).exists():
        warn(f"{fasta} is gone, so the share of CpGs that counts cover is left out.")
        return 0
    reference, total = load_reference(fasta), 0
    for name in reference.names:
        bases = reference.sequence(name)[: 0 if is_control(name, reference.names) else None]
        for start in range(0, len(bases), _BASES_AT_ONCE):
            total += len(find_cpgs(bases[start : start + _BASES_AT_ONCE + 1]))
            reference.unmap_pages()
    return total


def _read_quality(folder: ResultsFolder, sample: SampleRecord, context: str) -> SampleQuality:
    aligned, called = folder.alignment_summary(sample.name), folder.call_summary(sample.name)
    alignment = AlignmentSummary.read(aligned) if sample.began_as == "fastq" else None
    call = CallSummary.read(called) if sample.began_as != "counts" else None
    store = open_store(folder.store(sample.name))
    import_warnings = store.provenance.get("warnings", ())
    quality = SampleQuality(sample.name, sample.group, {}, alignment, call, import_warnings)
    measures = _from_counts(store, context)
    if alignment:
        measures |= {"mapping_rate": alignment.mapping_rate, **_from_cycles(alignment)}
    if call:
        reads = sum(quality.fates.values())
        measures |= {f"level_{name}": calls.level for name, calls in call.levels.items()}
        measures |= {f"level_{name}": level for name, level in call.global_levels.items()}
        measures |= {f"breadth_{depth}x": share for depth, share in call.breadth.items()}
        measures |= {
            "reads": reads,
            "counted_rate": quality.fates[COUNTED] / max(reads, 1),
            "duplicate_rate": call.duplicate_rate if call.deduplication != "none" else None,
            "on_target": call.on_target,
            "conversion": call.conversion,
            "false_positives": call.false_positives,
            "median_insert": _median_insert(call),
            "masked_rate": call.masked_share,
            **call.long_reads,
        }
        # A BAM file without its unmapped reads says nothing of the mapping rate.
        if unmapped := quality.fates.get("unmapped"):
            measures["mapping_rate"] = 1 - unmapped / reads
    quality.measures.update({key: it for key in MEASURES if (it := measures.get(key)) is not None})
    return quality


def _from_cycles(alignment: AlignmentSummary) -> dict[str, float]:
    mates = alignment.cycles.values()
    bases, good, adapters = (
        sum(sum(mate[name]) for mate in mates) for name in ("bases", "q30_bases", "adapter_starts")
    )
    return {"q30_rate": good / bases, "adapter_rate": adapters / alignment.reads} if bases else {}


def insert_sizes(call: CallSummary) -> tuple[Int64s, Int64s]:
    """The lengths of fragments in order, and the number of pairs of each."""
    sizes, pairs = (
        np.array([(int(size), it) for size, it in call.inserts.items()], int).reshape(-1, 2).T
    )
    return np.sort(sizes), pairs[sizes.argsort()]


def _median_insert(call: CallSummary) -> int | None:
    sizes, pairs = insert_sizes(call)
    return int(sizes[pairs.cumsum().searchsorted(pairs.sum() / 2)]) if pairs.any() else None


def _from_counts(store: Store, context: str) -> dict[str, float | None]:
    own = [not is_control(chrom, store.contigs) for chrom in store.contigs]
    sites, _, calls = store.totals[own, EVERY_CONTEXT.index(context)].sum(axis=0).tolist()
    levels = {
        f"level_{name}": hits / total for name, (hits, total) in store.levels.items() if total
    }
    return {"sites": sites, "depth": calls / max(sites, 1), **levels}
