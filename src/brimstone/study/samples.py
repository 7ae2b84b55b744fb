"""A study as its sample sheet describes it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    """One sample, from one kind of input. Each tuple has an entry for each of its rows (lanes)."""

    name: str
    group: str | None = None
    fastqs: tuple[tuple[Path, Path | None], ...] = ()
    bams: tuple[Path, ...] = ()
    counts: tuple[Path, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)  # the sheet's other cells, by header


@dataclass(frozen=True)
class Study:
    sheet: Path
    samples: tuple[Sample, ...]
