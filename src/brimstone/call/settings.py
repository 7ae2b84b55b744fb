"""The options of `call`, with their defaults."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from brimstone.core.checks import check_choice, check_range
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.contexts import EVERY_CONTEXT, named_contexts
from brimstone.genome.controls import control_paths
from brimstone.library.chemistries import BOTH, CHEMISTRIES, MODIFICATIONS
from brimstone.library.kinds import FRAGMENTATIONS

AUTO = "auto"
CHOICES = {
    "chemistry": (AUTO, *CHEMISTRIES),
    "modification": MODIFICATIONS,
    "protocol": (AUTO, *FRAGMENTATIONS),
    "duplicates": (AUTO, "remove", "flagged", "keep"),
    "overlap": ("best", "first", "both"),
    "bsf_formula": ("paper", "ratio"),
    "bsf_weights": ("both", "alignment", "quality", "none"),
}
_LIMITS = {
    "min_mapq": 255,
    "min_base_quality": 93,
    "min_read_length": LONGEST_READ,
    "max_unconverted": LONGEST_READ,
    "min_depth": 2**31,
}
_MASKS = ("mask_r1", "mask_r2", "mask_fragment")
DEFAULT_MEMORY = 2 << 30
_PATHS = ("vcf", "known_variants", "targets", "evidence", "evidence_sites", "bsf_levels")
_FILTERS_OFF = {
    "min_mapq": 0,
    "min_base_quality": 0,
    "mod_threshold": 0,
    "duplicates": "keep",
    "overlap": "first",
    "auto_mask": False,
    "variant_filter": False,
    "strand_check": False,
    "conversion_filter": False,
}


@dataclass(frozen=True)
class CallSettings:
    contexts: tuple[str, ...] = ("CG",)
    pool_strands: bool = False
    min_depth: int = 1
    format: str | None = None
    targets: Path | None = None
    controls: tuple[Path, ...] = ()
    memory: int = DEFAULT_MEMORY

    chemistry: str = AUTO
    modification: str = BOTH
    mod_threshold: float | None = None  # None: learnt
    haplotypes: bool = False

    protocol: str = AUTO
    duplicates: str = AUTO
    ignore_umis: bool = False
    min_mapq: int | None = None  # None: by the aligner
    min_base_quality: int = 10
    min_read_length: int = 0
    proper_pairs: bool = False
    strand_check: bool = True
    conversion_filter: bool = True
    max_unconverted: int | None = None
    overlap: str = "best"

    auto_mask: bool | None = None  # None: unless a mask is given
    mask_r1: tuple[int, int] | None = None  # bases from its start and from its end
    mask_r2: tuple[int, int] | None = None
    mask_fragment: tuple[int, int] | None = None

    variant_filter: bool = True
    known_variants: Path | None = None

    vcf: Path | None = None
    genotypes: Path | None = None  # a run's file of variants, with the fingerprint beside it
    evidence: Path | None = None
    evidence_sites: Path | None = None
    bsf_levels: Path | None = None
    bsf_formula: str = "paper"
    bsf_weights: str = "both"

    @classmethod
    def from_options(cls, *, no_filters: bool = False, **options: Any) -> "CallSettings":
        """`no_filters` switches off each filter that the options don't name."""
        return cls(**(_FILTERS_OFF | options if no_filters else options))

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(self, name, choices)
        for name, limit in _LIMITS.items():
            check_range(self, 0, limit, name)
        check_range(self, 0, 1, "mod_threshold")
        for name in _MASKS:
            mask = getattr(self, name) or (0, 0)
            if len(mask) != 2 or not all(0 <= bases <= LONGEST_READ for bases in mask):
                raise OptionError(
                    f"{option_name(name)} takes two numbers from 0 to {LONGEST_READ:,}."
                )
        for name in _PATHS:
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path))
        object.__setattr__(self, "controls", control_paths(self.controls))
        object.__setattr__(self, "contexts", named_contexts(self.contexts))

    @property
    def context_codes(self) -> tuple[int, ...]:
        return tuple(map(EVERY_CONTEXT.index, self.contexts))

    @property
    def given_masks(self) -> list[int]:
        """The bases to mask from each of the summary's ORIGINS."""
        return [bases for name in _MASKS for bases in getattr(self, name) or (0, 0)]

    @property
    def finds_masks(self) -> bool:
        if self.auto_mask is None:
            return all(getattr(self, name) is None for name in _MASKS)
        return self.auto_mask

    @property
    def lists_evidence(self) -> bool:
        return bool(self.evidence or self.evidence_sites)

    def in_force(self) -> dict[str, Any]:
        """The settings that shape the counts, as JSON can hold them."""
        values = asdict(self) | {"auto_mask": self.finds_masks}
        del values["memory"], values["genotypes"]
        plain = {name: str(values[name]) for name in _PATHS if values[name]}
        lists = {name: list(value) for name, value in values.items() if isinstance(value, tuple)}
        controls = list(map(str, self.controls))
        return (
            values
            | plain
            | lists
            | {"controls": controls if controls[1:] else next(iter(controls), None)}
        )
