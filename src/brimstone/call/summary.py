"""What calling saw and did in one sample, as plain data that is stored as JSON."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from brimstone.core.files import StrPath
from brimstone.core.summaries import read_summary, write_summary
from brimstone.genome.contig_names import is_methylated_control
from brimstone.library.chemistries import BISULFITE, CONVERT_METHYLATED

COUNTED = "counted"  # the fate of the reads and calls that no filter took
NON_CPG_SITES = "non-CpG sites"  # the source of a conversion rate that no control gave
POOR_CONVERSION = 0.98
_MANY_ESCAPES = 0.02
_LEAST_PROTECTED, _FEWEST_CONTROL_CPGS = 0.9, 100
POOR_TAPS_CONVERSION = 0.9  # The kits reach 0.95, and no control is methylated throughout.

# The ends that distances are measured from. A fragment starts at the 5' end of its converted
# strand, and end repair acts on its end. A single read is read 1.
ORIGINS = (
    "read 1 start",
    "read 1 end",
    "read 2 start",
    "read 2 end",
    "fragment start",
    "fragment end",
)
FRAGMENT_START, FRAGMENT_END = ORIGINS.index("fragment start"), ORIGINS.index("fragment end")


@dataclass(frozen=True)
class Calls:
    methylated: int
    unmethylated: int

    @property
    def total(self) -> int:
        return self.methylated + self.unmethylated

    @property
    def level(self) -> float | None:
        return self.methylated / self.total if self.total else None


def over_conversion_warning(contig: str, cpgs: Calls) -> str | None:
    """Given the CpG calls of a control in a bisulfite or EM-seq library."""
    is_telling = is_methylated_control(contig) and cpgs.total >= _FEWEST_CONTROL_CPGS
    if not is_telling or cpgs.methylated >= _LEAST_PROTECTED * cpgs.total:
        return None
    return (
        f"Over-conversion: the methylated control pUC19 (contig {contig}) reads only "
        f"{cpgs.level:.1%} at CpGs, where over 95% is usual. Unless you added it unmethylated, "
        "every level is too low. In EM-seq check the oxidation step, and with bisulfite shorten "
        "the treatment."
    )


@dataclass(frozen=True)
class BiasCurve:
    """Calls before masking, by distance from an end: index 0 is the outermost base."""

    origin: str  # one of ORIGINS
    context: str
    lane: str | None  # the read group; None in the curves by read length, which pool them
    read_lengths: list[int] | None  # shortest and longest; None in the curves by read group
    methylated: list[int]
    unmethylated: list[int]


@dataclass(frozen=True)
class Mask:
    """Calls at `start <= distance < end` from an origin were left out."""

    lane: str  # the read group
    origin: str
    start: int
    end: int
    automatic: bool


@dataclass(frozen=True)
class CallSummary:
    inputs: list[str]
    settings: dict[str, Any]
    protocol: str  # "shotgun", "rrbs" or "amplicon"
    deduplication: str  # "position", "position and UMI", "flags" or "none"
    umis: dict[str, int]  # fragments with a UMI, by its length and where it stood

    reads: dict[str, int]  # every record, as COUNTED or under the first filter that it failed
    bases: dict[str, int]  # the bases of those records
    calls: dict[str, int]  # read bases on cytosines of the written contexts, in the same way
    skipped_contigs: dict[str, int]  # reads on each contig that the FASTA lacks or cuts short
    on_target: float | None  # the share of usable reads that touch a target

    # Controls are in none of these. Contexts that are not written come from a sample of reads.
    levels: dict[str, Calls]  # by context
    bias: list[BiasCurve]
    masks: list[Mask]

    sites: dict[str, int]  # cytosines with counts, by written context
    depths: list[int]  # CpGs by depth, strands pooled; the last entry holds all deeper ones
    variants: dict[str, int]  # sites left out, by their source: "reads" or "vcf"

    conversion: float | None  # the share of unmethylated Cs that read as T; in TAPS, of methylated
    conversion_source: str | None  # a control's name, or NON_CPG_SITES
    controls: dict[str, dict[str, Calls]]  # by contig and context; chloroplasts too

    notes: list[str]  # what was decided, in sentences
    warnings: list[str]

    # Each automatic decision's `value` and `evidence`.
    profile: dict[str, dict[str, Any]] = field(default_factory=dict)
    library: dict[str, str] = field(default_factory=dict)  # the profile in plain words
    # Of TAPS, 5-base and long reads: the share of unmethylated Cs that read as methylated.
    false_positives: float | None = None
    false_positives_source: str | None = None
    # Of long reads: `read_n50`, and the shares `phased_rate`, `unsure_rate` and `miscall_rate`.
    long_reads: dict[str, float] = field(default_factory=dict)

    # By context. Unlike in `levels`, a very deep site counts as an average one.
    global_levels: dict[str, float] = field(default_factory=dict)
    reference_cpgs: int | None = None  # of the genome, or of the targets
    breadth: dict[str, float] = field(
        default_factory=dict
    )  # their share at "1", "5" and "10" calls
    inserts: dict[str, int] = field(default_factory=dict)  # counted pairs, by fragment length
    gc_bias: dict[str, float] = field(default_factory=dict)  # relative depth, by percentage of GC
    control_reads: dict[str, int] = field(default_factory=dict)  # counted reads, by contig

    @property
    def chemistry(self) -> str:
        return str(self.profile.get("chemistry", {}).get("value", BISULFITE))

    @property
    def duplicate_rate(self) -> float:
        duplicates = self.reads.get("duplicate", 0)
        return duplicates / max(duplicates + self.reads.get(COUNTED, 0), 1)

    @property
    def masked_share(self) -> float:
        """The share of calls that were left out for their place in the read or the fragment."""
        masked = sum(self.calls.get(it, 0) for it in ("masked", "RRBS fill-in", "end repair"))
        return masked / max(masked + self.calls.get(COUNTED, 0), 1)

    @property
    def genome_belies_controls(self) -> bool:
        """Whether there are controls, and yet the genome itself shows failed conversion."""
        is_even = self.profile.get("even_non_cpg", {}).get("value")
        return bool(is_even and self.controls and self.conversion_source == NON_CPG_SITES)

    @property
    def escape_warning(self) -> str | None:
        """The one of `warnings` that is about molecules that escaped conversion."""
        escaped = self.reads.get("unconverted", 0)
        if (share := escaped / max(escaped + self.reads.get(COUNTED, 0), 1)) < _MANY_ESCAPES:
            return None
        return (
            f"Conversion failed in whole molecules, so {share:.1%} of the reads were left out. "
            "The rest can be used. For the next library, check that the DNA is fully denatured."
        )

    @property
    def conversion_warning(self) -> str | None:
        """The one of `warnings` that is about conversion."""
        if self.conversion is None or self.conversion >= POOR_CONVERSION:
            return None
        if self.chemistry in CONVERT_METHYLATED:
            if self.conversion >= POOR_TAPS_CONVERSION:
                return None
            return f"Conversion is only {self.conversion:.1%}, so levels may read too low."
        warning = f"Conversion is only {self.conversion:.1%}, so levels may read too high."
        if self.conversion_source != NON_CPG_SITES or self.genome_belies_controls:
            return warning
        return (
            f"{warning} In plants, neurons and stem cells this may be true methylation, which only "
            "a control such as lambda can tell."
        )

    def write(self, path: StrPath) -> None:
        curves = [vars(curve) for curve in self.bias]  # asdict would copy them number by number.
        write_summary(asdict(replace(self, bias=[])) | {"bias": curves}, path)

    @classmethod
    def read(cls, path: StrPath) -> "CallSummary":
        content = read_summary(path)
        content["levels"] = _calls_by_context(content["levels"])
        content["controls"] = {
            contig: _calls_by_context(levels) for contig, levels in content["controls"].items()
        }
        content["bias"] = [BiasCurve(**curve) for curve in content["bias"]]
        content["masks"] = [Mask(**mask) for mask in content["masks"]]
        return cls(**content)


def _calls_by_context(levels: dict[str, dict[str, int]]) -> dict[str, Calls]:
    return {context: Calls(**calls) for context, calls in levels.items()}
