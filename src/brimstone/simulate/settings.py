"""What can be asked of the simulator. Each field is an option of `brimstone simulate`."""

from dataclasses import dataclass, fields
from math import inf
from typing import Any, TypeVar

from brimstone.core.checks import check_choice, check_range
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.wording import option_name
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.contexts import CONTEXT_NAMES
from brimstone.library.chemistries import BISULFITE, FIVE_BASE
from brimstone.simulate.libraries import (
    ADAPTERS,
    CHEMISTRIES,
    FIVE_BASE_KIT,
    LIBRARIES,
    PLATFORMS,
    STRAND_SHARES,
    Protocol,
)

Settings = TypeVar("Settings")

SHORTEST_FRAGMENT, LONGEST_FRAGMENT = 20, 10_000
_LONGEST_MEAN = 500_000
_OF_LONG_READS = ("chemistry", "insert", "targets", "substitutions", "indels", "linkage")
MODELS = ("regional", "dnemulator")
DMR_KINDS = ("shifted", "extreme", "independent")


@dataclass(frozen=True)
class MethylomeSettings:
    """The levels that all samples start from."""

    seed: int = 1
    model: str = "regional"
    cpg_level: float | None = None  # one level for every CpG, in place of the model's
    chg_level: float | None = None
    chh_level: float | None = None

    def __post_init__(self) -> None:
        check_choice(self, "model", MODELS)
        check_range(self, 0, inf, "seed")
        check_range(self, 0, 1, "cpg_level", "chg_level", "chh_level")


@dataclass(frozen=True)
class GroupSettings:
    """Two groups of samples, and how they differ. Variation is a standard deviation of logits."""

    samples: tuple[int, int] = (3, 3)  # controls, cases
    context: str = "CG"
    depth: float = 10
    depth_spread: float = 1  # the deepest sample over the shallowest
    dmrs: int = 20
    dmr_kind: str = "shifted"
    dmr_length: tuple[int, int] = (300, 3000)
    dmr_sites: int = 5  # the least in a DMR
    difference: tuple[float, float] = (0.2, 0.5)
    taper: float = 0  # the share of a DMR's length over which its difference fades out
    blocks: int = 0
    variation: float = 0.4
    case_variation: float = 1  # as a multiple of the controls'
    variable_regions: int = 0  # these differ between individuals, whatever their group
    paired: bool = False
    batch: float = 0
    outlier: bool = False
    treatment: bool = False  # a second factor. The DMRs are then its interaction with the group.

    def __post_init__(self) -> None:
        check_choice(self, "dmr_kind", DMR_KINDS)
        check_choice(self, "context", CONTEXT_NAMES)
        check_range(self, 1, 10_000, "samples", "depth_spread", "dmr_sites")
        check_range(self, 0.001, 100_000, "depth")
        check_range(self, 0, 10**7, "dmrs", "blocks", "variable_regions")
        check_range(self, 0, 10, "variation", "case_variation", "batch")
        check_range(self, 2, 10**8, "dmr_length")
        check_range(self, 0, 1, "difference", "taper")
        for name in ("dmr_length", "difference"):
            if getattr(self, name)[0] > getattr(self, name)[1]:
                raise OptionError(f"{option_name(name)} takes the smaller value first.")
        if self.treatment and (min(self.samples) < 2 or self.dmr_kind != "shifted"):
            raise OptionError("--treatment needs two or more --samples a group, and shifted DMRs.")
        if self.paired and self.samples[0] != self.samples[1]:
            raise OptionError("--paired needs as many cases as controls. Change --samples.")


@dataclass(frozen=True)
class ReadSettings:
    """The donor, the library and the sequencer. Shares are on 0..1."""

    chemistry: str = BISULFITE
    library: str = "directional"
    strands: str | None = None  # in place of the library's
    single: bool = False
    colour: bool = False
    read_length: int = 100
    shortest_read: int | None = None  # gives mixed lengths
    insert: int | None = None  # the mean, in place of the library's
    targets: StrPath | None = None
    substitutions: float = 0.001  # of the donor, for each base
    indels: float = 0.0001
    conversion: float = 0.99
    false_conversion: float = 0.003  # of unmethylated cytosines, in TAPS and 5-base
    linkage: float = 0.7  # the share of a long read's CpGs that go with their neighbours
    unconverted: float = 0  # the share of molecules that escape conversion whole
    end_repair: int = 0
    duplicates: float = 0
    umi: int = 0
    inline_umi: int = 0  # at the start of each read, before a spacer base
    controls: StrPath | None = None
    control_share: float = 0.02
    adapter: str = "illumina"
    poly_g: float = 0
    qualities: StrPath | int = "good"  # or "poor", "perfect", one Phred value, or a FASTQ file
    quality_offset: int = 33

    def __post_init__(self) -> None:
        check_choice(self, "chemistry", CHEMISTRIES)
        check_choice(self, "library", LIBRARIES)
        check_choice(self, "strands", STRAND_SHARES)
        check_choice(self, "adapter", ADAPTERS)
        check_choice(self, "quality_offset", (33, 64))
        check_range(self, 10, LONGEST_READ, "read_length")
        check_range(self, 1, self.read_length, "shortest_read")
        is_long = self.chemistry in PLATFORMS
        check_range(
            self, SHORTEST_FRAGMENT, _LONGEST_MEAN if is_long else LONGEST_FRAGMENT, "insert"
        )
        check_range(self, 0, 1, "false_conversion", "linkage")
        check_range(self, 0, self.read_length // 3, "inline_umi")
        for field in fields(self) if is_long else ():
            if field.name not in _OF_LONG_READS and getattr(self, field.name) != field.default:
                raise OptionError(f"{option_name(field.name)} doesn't apply to long reads.")
        check_range(self, 0, 0.05, "substitutions", "indels")
        check_range(self, 0, 1, "conversion", "unconverted", "control_share", "poly_g")
        check_range(self, 0, 0.99, "duplicates")
        check_range(self, 0, 100, "end_repair")
        check_range(self, 0, 30, "umi")
        if self.library == "amplicon" and self.targets is None:
            raise OptionError("An amplicon library needs --targets, a BED file of the amplicons.")
        if self.library == "rrbs" and self.targets is not None:
            raise OptionError("MspI chooses the fragments of an RRBS library. Drop --targets.")
        if self.protocol.fixed_ends and self.insert:
            raise OptionError(f"--library {self.library} fixes its fragments. Drop --insert.")

    @classmethod
    def from_options(cls, **options: Any) -> "ReadSettings":
        """5-base has defaults of its own."""
        return cls(
            **(FIVE_BASE_KIT | options if options.get("chemistry") == FIVE_BASE else options)
        )

    @property
    def protocol(self) -> Protocol:
        if self.chemistry in PLATFORMS:
            return Protocol(insert=PLATFORMS[self.chemistry].insert)
        return LIBRARIES[self.library]

    @property
    def input_files(self) -> list[StrPath | None]:
        """`qualities` is among them even if it names no file."""
        return [self.targets, self.controls, str(self.qualities)]

    @property
    def mates(self) -> int:
        return 1 if self.single or self.colour else 2


def take(kind: type[Settings], options: dict[str, Any]) -> Settings:
    """Settings of one kind, whose options are removed from `options`."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: options.pop(name) for name in names if name in options})
