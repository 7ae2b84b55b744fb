"""The options of `align`, with their defaults."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brimstone.core.checks import check_choice, check_range
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.genome.controls import control_paths
from brimstone.library.settings import LibrarySettings

ALIGNERS = ("brimstone", "bowtie2", "last", "merman")
BISMARK_FLAGS, SAM_FLAGS = FLAGS = ("bismark", "sam")

_OWN_OPTIONS = {
    "last": ("c_as_t", "min_probability"),
    "merman": ("all_c", "iterative_trimming", "total_mismatches"),
}


@dataclass(frozen=True, kw_only=True)
class AlignSettings(LibrarySettings):
    """What is None or empty is told from the reads."""

    aligner: str | None = None
    controls: tuple[Path, ...] = ()
    quality_offset: int | None = None
    unmapped: bool = False
    flags: str | None = None  # one of FLAGS, for the reads of copy strands
    sample: str | None = None
    # Each of these serves one aligner, which holds its default.
    c_as_t: bool | None = None
    min_probability: float | None = None
    all_c: bool | None = None
    iterative_trimming: int | None = None
    total_mismatches: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "controls", control_paths(self.controls))
        check_choice(self, "aligner", ALIGNERS)
        check_choice(self, "flags", FLAGS)
        check_choice(self, "quality_offset", (33, 64))
        check_range(self, 0, 1, "min_probability")
        check_range(self, 28, LONGEST_READ, "iterative_trimming")
        check_range(self, 0, 2, "total_mismatches")

    def aligner_options(self, aligner: str) -> dict[str, Any]:
        """The given options that belong to one aligner. Those of another are refused."""
        for owner, names in _OWN_OPTIONS.items():
            if owner != aligner and (flags := self.changed(*names)):
                raise OptionError(f"{flags[0]} works only with --aligner {owner}.")
        own = _OWN_OPTIONS.get(aligner, ())
        return {name: getattr(self, name) for name in own if self.changed(name)}

    def changed(self, *names: str) -> list[str]:
        """The flags of those of the named options that are not at their defaults."""
        return [option_name(it) for it in names if getattr(self, it) != getattr(AlignSettings, it)]

    @property
    def base_aligner(self) -> str:
        """The aligner for reads of bases. Colours always go to Merman."""
        return self.aligner or ALIGNERS[0]
