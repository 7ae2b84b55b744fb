"""What became of every read, and the likely causes if many were lost."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from brimstone.align.cycles import Cycles, add_cycles, count_cycles
from brimstone.align.mappings import Mappings
from brimstone.align.records.fields import Fields
from brimstone.core import migrations
from brimstone.core.files import StrPath
from brimstone.core.summaries import read_summary, write_summary
from brimstone.formats.read_batch import ReadBatch
from brimstone.library.conversion import classify_reads
from brimstone.library.kinds import NON_DIRECTIONAL, Library
from brimstone.trim.spans import Trimmed

CONFIDENT_MAPQ = 20
# These are stored keys. FATE_LABELS has the words that people read.
CONFIDENT, AMBIGUOUS, UNMAPPED, TOO_SHORT = FATES = (
    "placed with MAPQ 20 or more",
    "placed with a lower MAPQ",
    "not placed",
    "too short after trimming",
)
FATE_LABELS = {fate: fate.replace("placed", "mapped") for fate in FATES}
INSERT_STEP = 10
_LONGEST_INSERT = 2000
_STRANDS = ("OT", "CTOT", "OB", "CTOB")
_ADAPTER, _POLY_G, _POOR_QUALITY = "adapter", "poly-G", "poor quality"
_UNCONVERTED, _OTHER_STRANDS = "unconverted", "other strands"

# Shares of all reads at which a loss is worth explaining.
_NOTABLE_LOSS = 0.15
_NOTABLE_AMBIGUITY = 0.3
_LEAST_PROPER_RATE = 0.7


@dataclass
class AlignmentSummary:
    """Counts of reads, where a pair is two. The summaries of lanes and of chunks add up."""

    fates: Counter[str] = field(default_factory=Counter)  # each read has one of FATES
    trimmed: Counter[str] = field(default_factory=Counter)  # by reason; a read may have several
    strands: Counter[str] = field(default_factory=Counter)  # of the mapped first reads
    unplaced: Counter[str] = field(default_factory=Counter)  # those whose bases suggest a cause
    inserts: Counter[int] = field(default_factory=Counter)  # proper pairs, in steps of INSERT_STEP
    placed_mates: int = 0  # mapped reads that have a mate, mapped or not
    on_controls: int = 0
    aligners: list[str] = field(default_factory=list)  # such as "bowtie2 2.5.0"
    libraries: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was seen in the first reads
    warnings: list[str] = field(default_factory=list)
    cycles: Cycles = field(default_factory=dict)

    def __add__(self, other: "AlignmentSummary") -> "AlignmentSummary":
        sums = {it: mine + vars(other)[it] for it, mine in vars(self).items() if it != "cycles"}
        sums |= {name: [*dict.fromkeys(it)] for name, it in sums.items() if isinstance(it, list)}
        return AlignmentSummary(**sums, cycles=add_cycles(self.cycles, other.cycles))

    @property
    def reads(self) -> int:
        return self.fates.total()

    @property
    def mapped(self) -> int:
        return self.fates[CONFIDENT] + self.fates[AMBIGUOUS]

    @property
    def mapping_rate(self) -> float:
        return self._share(self.mapped)

    @property
    def proper_rate(self) -> float:
        """The share of the mapped mates that are in proper pairs."""
        return 2 * self.inserts.total() / max(self.placed_mates, 1)

    @property
    def median_insert(self) -> int | None:
        if not self.inserts:
            return None
        sizes, pairs = np.array(sorted(self.inserts.items())).T
        return int(sizes[np.searchsorted(pairs.cumsum(), pairs.sum() / 2)])

    def describe(self) -> list[str]:
        """The counts, as lines for a person to read."""
        lines = [f"{self.reads:>15,} reads"]
        lines += [self._line(self.fates[fate], label) for fate, label in FATE_LABELS.items()]
        lines += [self._line(count, f"trimmed for {why}") for why, count in self.trimmed.items()]
        if self.on_controls:
            lines.append(self._line(self.on_controls, "mapped on the controls"))
        if self.inserts:
            what = f"in proper pairs, with a median insert near {self.median_insert}"
            lines.append(self._line(2 * self.inserts.total(), what))
        return lines

    def likely_causes(self) -> list[str]:
        """A sentence for each large loss of reads."""
        causes = []
        if (share := self._share(self.fates[TOO_SHORT])) >= _NOTABLE_LOSS:
            causes.append(f"{share:.0%} of reads were too short. {self._why_short()}")
        if (share := self._share(self.fates[UNMAPPED])) >= _NOTABLE_LOSS:
            causes.append(f"{share:.0%} of reads were not mapped. {self._why_unmapped()}")
        if (share := self._share(self.fates[AMBIGUOUS])) >= _NOTABLE_AMBIGUITY:
            causes.append(
                f"{share:.0%} of reads fit several places. The reads may be short or come from "
                "repeats, or the reference may hold a sequence twice."
            )
        # Where most reads don't align, the rest are chance hits that say nothing of pairing.
        if self.placed_mates > self.reads / 2 and self.proper_rate < _LEAST_PROPER_RATE:
            causes.append(
                f"Only {self.proper_rate:.0%} of mapped mates are in proper pairs. Random priming "
                "(PBAT, single cells) makes chimeras; otherwise check that the two files are mates."
            )
        return causes

    def warnings_since(self, said: list[str]) -> list[str]:
        """What is left to tell the user at the end, after the warnings said at the start."""
        return [it for it in self.warnings if it not in said] + self.likely_causes()

    def write(self, path: StrPath) -> None:
        write_summary({**vars(self), "likely_causes": self.likely_causes()}, path)

    @classmethod
    def read(cls, path: StrPath) -> "AlignmentSummary":
        return cls.from_json(migrations.alignment_summary(read_summary(path)))

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "AlignmentSummary":
        values = {it.name: content[it.name] for it in fields(cls)}
        values["inserts"] = {int(size): pairs for size, pairs in values["inserts"].items()}
        counts = {it.name for it in fields(cls) if it.default_factory is Counter}
        values.update((name, Counter(values[name])) for name in counts)
        return cls(**values)

    def _share(self, reads: int) -> float:
        return reads / max(self.reads, 1)

    def _line(self, reads: int, what: str) -> str:
        return f"{reads:>15,} {self._share(reads):6.1%}  {what}"

    def _why_short(self) -> str:
        reason = max(self.trimmed, key=self.trimmed.__getitem__, default="")
        if 2 * self.trimmed[reason] < self.fates[TOO_SHORT]:
            return "They were short as given, or after --clip-*: see --min-length."
        return {
            _ADAPTER: "The library has many adapter dimers or very short inserts.",
            _POLY_G: "They are mostly poly-G, so the instrument lost its signal.",
            _POOR_QUALITY: "Their qualities are poor, or --quality-offset is wrong.",
        }[reason]

    def _why_unmapped(self) -> str:
        most = self.fates[UNMAPPED] / 2
        if self.unplaced[_OTHER_STRANDS] > most:
            return (
                "Most come from strands that this type of library lacks. "
                "Try --library non-directional."
            )
        if self.unplaced[_UNCONVERTED] > most:
            return "Most look unconverted: a spike-in such as PhiX, or another kind of library."
        return (
            "The reference may be of another species or lack parts of the genome, or the sample "
            "may hold contaminants or spike-ins (see --controls)."
        )


def summarise_batch(
    batch: ReadBatch,
    trimmed: Trimmed,
    mappings: Mappings,
    record: Fields,
    library: Library,
    first_control: int,
) -> AlignmentSummary:
    mapped, kept_bases = record.mapped, trimmed.kept[:, 1] - trimmed.kept[:, 0]
    fate = np.where(mapped, record.mapq < CONFIDENT_MAPQ, 2 + (kept_bases == 0))
    strand = 2 * mappings.bottom + (mappings.bottom != mappings.reverse)
    firsts = slice(None, None, batch.mates)
    inserts = np.abs(record.template_length[firsts][(mappings.proper & mapped)[firsts]])
    steps = np.bincount((np.minimum(inserts, _LONGEST_INSERT) + INSERT_STEP // 2) // INSERT_STEP)
    unmapped_lengths = (np.diff(batch.offsets) * ~mapped).astype(np.int32)
    reasons = {
        _ADAPTER: trimmed.insert < np.diff(batch.offsets),
        _POLY_G: trimmed.poly_g,
        _POOR_QUALITY: trimmed.poor_quality,
    }
    return AlignmentSummary(
        fates=_tally(FATES, fate),
        trimmed=+Counter({why: int(np.count_nonzero(it)) for why, it in reasons.items()}),
        strands=_tally(_STRANDS, strand[firsts][mapped[firsts]]),
        unplaced=_explain_unmapped(
            batch, np.minimum(trimmed.kept, unmapped_lengths[:, None]), library
        ),
        inserts=+Counter({INSERT_STEP * step: pairs for step, pairs in enumerate(steps.tolist())}),
        placed_mates=int(np.count_nonzero(mapped)) if batch.mates == 2 else 0,
        on_controls=int(np.count_nonzero(mappings.contig >= first_control)),
        cycles=count_cycles(batch, trimmed.insert),
    )


def _tally(names: tuple[str, ...], codes: np.ndarray) -> Counter[str]:
    return Counter(dict(zip(names, np.bincount(codes).tolist(), strict=False)))


def _explain_unmapped(batch: ReadBatch, spans: np.ndarray, library: Library) -> Counter[str]:
    looks = classify_reads(batch, spans)
    should_be_copy = (np.arange(len(spans)) % batch.mates == 1) != library.copies
    contrary = np.where(should_be_copy, looks.original, looks.copy)
    counts = {
        _UNCONVERTED: int(looks.unconverted.sum()),
        _OTHER_STRANDS: int(contrary.sum()) if library.strands != NON_DIRECTIONAL else 0,
    }
    return +Counter(counts)
