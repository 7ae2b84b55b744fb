"""The options of `align`, with their defaults."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brimstone.core.checks import check_choice, check_range
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.formats.read_batch import LONGEST_READ
from brimstone.library.kinds import PROTOCOLS, STRANDS

ALIGNERS = ("brimstone", "bowtie2", "last", "merman")
SHORTEST_ADAPTER = 8
CLIP_OPTIONS = ("clip_r1", "clip_r2", "clip_r1_end", "clip_r2_end")

_OWN_OPTIONS = {
    "last": ("c_as_t", "min_probability"),
    "merman": ("all_c", "iterative_trimming", "total_mismatches"),
}


@dataclass(frozen=True)
class AlignSettings:
    """What is None or empty is told from the reads."""

    aligner: str | None = None
    controls: Path | None = None
    library: tuple[str, ...] = ()  # at most one of STRANDS and one of PROTOCOLS
    quality_offset: int | None = None
    trim: bool = True  # adapters, poor qualities and poly-G tails
    adapter: str | None = None
    adapter2: str | None = None
    trim_quality: int = 10
    clip_r1: int = 0
    clip_r2: int = 0
    clip_r1_end: int = 0
    clip_r2_end: int = 0
    min_length: int = 20
    unmapped: bool = False
    sample: str | None = None
    # Each of these serves one aligner, which holds its default.
    c_as_t: bool | None = None
    min_probability: float | None = None
    all_c: bool | None = None
    iterative_trimming: int | None = None
    total_mismatches: int | None = None

    def __post_init__(self) -> None:
        words = [self.library] if isinstance(self.library, str) else self.library
        library = tuple(word for typed in words for word in typed.lower().split(","))
        object.__setattr__(self, "library", library)
        self._check_library()
        self._check_adapters()
        check_choice(self, "aligner", ALIGNERS)
        check_choice(self, "quality_offset", (33, 64))
        check_range(self, 0, 60, "trim_quality")
        check_range(self, 0, LONGEST_READ, *CLIP_OPTIONS)
        check_range(self, 1, LONGEST_READ, "min_length")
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

    @property
    def strands(self) -> str | None:
        return next((word for word in self.library if word in STRANDS), None)

    @property
    def protocol(self) -> str | None:
        return next((word for word in self.library if word in PROTOCOLS), None)

    def _check_library(self) -> None:
        if set(self.library) - {self.strands, self.protocol}:
            raise OptionError(
                f"--library can't be {' and '.join(self.library)}. "
                f"Give one of {', '.join(STRANDS)}, or one of {', '.join(PROTOCOLS)}, "
                "or one of each."
            )

    def _check_adapters(self) -> None:
        for adapter in (self.adapter, self.adapter2):
            if adapter is None:
                continue
            if not self.trim:
                raise OptionError("--no-trim would leave the adapter in. Drop one of the options.")
            if not re.fullmatch(f"[ACGTacgt]{{{SHORTEST_ADAPTER},}}", adapter):
                raise OptionError(
                    f"{adapter!r} is no adapter. "
                    f"Give at least {SHORTEST_ADAPTER} of its bases, as A, C, G and T."
                )
