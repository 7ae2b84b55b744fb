"""A study as its sample sheet describes it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.core.wording import listed
from brimstone.study.folder import ResultsFolder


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

    def select(self, names: Collection[str]) -> "Study":
        return Study(self.sheet, tuple(it for it in self.samples if it.name in names))

    def stored_in(self, folder: ResultsFolder) -> "Study":
        """The study with the stores of a run as its samples' counts."""
        samples = (replace(it, counts=(folder.store(it.name),)) for it in self.samples)
        return Study(self.sheet, tuple(samples))

    def counts(self) -> dict[str, tuple[Path, ...]]:
        """Each sample's count files, for the commands that can't start from reads."""
        if lacking := [sample.name for sample in self.samples if not sample.counts]:
            raise InputError(
                self.sheet,
                f"it has reads or alignments, but no counts, for {listed(lacking)}",
                "Make those with `brimstone run`, or list count tables under `counts`.",
            )
        return {sample.name: sample.counts for sample in self.samples}
