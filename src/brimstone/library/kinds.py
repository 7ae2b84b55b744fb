"""Kinds of bisulfite library, and how a BAM header records them."""

from dataclasses import dataclass
from typing import Any

# The strands that read 1 comes from: OT and OB, their copies CTOT and CTOB, or all four.
DIRECTIONAL, PBAT, NON_DIRECTIONAL = STRANDS = ("directional", "pbat", "non-directional")
# EM-seq reads look like whole-genome bisulfite reads, and are treated alike.
WGBS, EM_SEQ, RRBS, SWIFT = PROTOCOLS = ("wgbs", "em-seq", "rrbs", "swift")

_PREFIX = "library="


@dataclass(frozen=True)
class Library:
    strands: str = DIRECTIONAL
    protocol: str = WGBS

    @property
    def originals(self) -> bool:
        """Whether read 1 may be an original strand (C read as T), and so read 2 its copy."""
        return self.strands != PBAT

    @property
    def copies(self) -> bool:
        """Whether read 1 may be a copy strand (G read as A), and so read 2 the original."""
        return self.strands != DIRECTIONAL

    def header_field(self) -> str:
        """The value of DS in a read group's header line."""
        return f"{_PREFIX}{self.strands},{self.protocol}"


def libraries_in_header(header: dict[str, Any]) -> list[Library]:
    """The library of each read group that brimstone wrote, given pysam's `header.to_dict()`."""
    fields = (group.get("DS", "") for group in header.get("RG", []))
    named = (field.removeprefix(_PREFIX) for field in fields if field.startswith(_PREFIX))
    words = (name.partition(",")[::2] for name in named)
    return [Library(*pair) for pair in words if pair[0] in STRANDS and pair[1] in PROTOCOLS]
