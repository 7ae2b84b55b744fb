"""The options of trimming, with their defaults."""

import re
from dataclasses import dataclass

from brimstone.core.checks import check_range
from brimstone.core.errors import OptionError
from brimstone.formats.read_batch import LONGEST_READ

SHORTEST_ADAPTER = 8
CLIP_OPTIONS = ("clip_r1", "clip_r2", "clip_r1_end", "clip_r2_end")


@dataclass(frozen=True, kw_only=True)
class TrimSettings:
    trim: bool = True  # adapters, poor qualities and poly-G tails
    adapter: str | None = None
    adapter2: str | None = None
    trim_quality: int = 10
    clip_r1: int = 0
    clip_r2: int = 0
    clip_r1_end: int = 0
    clip_r2_end: int = 0
    min_length: int = 20

    def __post_init__(self) -> None:
        check_range(self, 0, 60, "trim_quality")
        check_range(self, 0, LONGEST_READ, *CLIP_OPTIONS)
        check_range(self, 1, LONGEST_READ, "min_length")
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
