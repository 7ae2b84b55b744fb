"""Kinds of library, and how a BAM header records them."""

from dataclasses import dataclass
from typing import Any

from brimstone.library.chemistries import BISULFITE, CHEMISTRIES

# The strands that read 1 comes from: OT and OB, their copies CTOT and CTOB, or all four.
DIRECTIONAL, PBAT, NON_DIRECTIONAL = STRANDS = ("directional", "pbat", "non-directional")
SHOTGUN, RRBS, AMPLICON = FRAGMENTATIONS = ("shotgun", "rrbs", "amplicon")
WGBS, EM_SEQ, SWIFT = "wgbs", "em-seq", "swift"
# Each protocol that --library takes, and how it makes its fragments.
PROTOCOLS = {WGBS: SHOTGUN, EM_SEQ: SHOTGUN, RRBS: RRBS, SWIFT: SHOTGUN}

# Below this share, reads of the other kind are contamination rather than a part of the library.
_LEAST_STRAND_SHARE = 0.04
_PREFIX = "library="


@dataclass(frozen=True)
class Library:
    strands: str = DIRECTIONAL
    protocol: str = WGBS
    chemistry: str = BISULFITE

    @property
    def originals(self) -> bool:
        """Whether read 1 may be an original strand (C read as T), and so read 2 its copy."""
        return self.strands != PBAT

    @property
    def copies(self) -> bool:
        """Whether read 1 may be a copy strand (G read as A), and so read 2 the original."""
        return self.strands != DIRECTIONAL

    @property
    def fragmentation(self) -> str:
        return PROTOCOLS[self.protocol]

    def __str__(self) -> str:
        return f"{self.strands} {self.protocol if self.chemistry == BISULFITE else self.chemistry}"

    def header_field(self) -> str:
        """The value of DS in a read group's header line."""
        chemistry = "" if self.chemistry == BISULFITE else f",{self.chemistry}"
        return f"{_PREFIX}{self.strands},{self.protocol}{chemistry}"


def recognise_strands(originals: int, copies: int) -> str:
    """From the first reads that are of an original strand, and of a copy."""
    if min(originals, copies) >= max(_LEAST_STRAND_SHARE * (originals + copies), 1):
        return NON_DIRECTIONAL
    return PBAT if copies > originals else DIRECTIONAL


def libraries_in_header(header: dict[str, Any]) -> list[Library]:
    """The library of each read group that brimstone wrote, given pysam's `header.to_dict()`."""
    fields = (group.get("DS", "") for group in header.get("RG", []))
    named = (field.removeprefix(_PREFIX) for field in fields if field.startswith(_PREFIX))
    words = ([*name.split(","), BISULFITE, ""][:3] for name in named)
    return [
        Library(strands, protocol, chemistry)
        for strands, protocol, chemistry in words
        if strands in STRANDS and protocol in PROTOCOLS and chemistry in CHEMISTRIES
    ]
