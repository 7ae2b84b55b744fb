"""What a user is told about one file of counts: how it was read, and what became of every row."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from brimstone.core.errors import InputError
from brimstone.core.progress import tell
from brimstone.core.wording import counted
from brimstone.counts.levels import LevelTally


@dataclass
class Account:
    path: Path
    notes: list[str] = field(default_factory=list)
    kept: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by the words for why
    doubts: list[str] = field(default_factory=list)
    calls: LevelTally = field(default_factory=LevelTally)  # in the contexts left out as well

    def in_words(self) -> str:
        rows = f"kept {counted(self.kept, 'row')}"
        if left_out := [f"{count:,} {why}" for why, count in self.left_out.items() if count]:
            rows += f", left out {' and '.join(left_out)}"
        return "; ".join([*self.notes, rows] if self.kept or left_out else self.notes)

    def has_no_sites(self, wanted: str) -> InputError:
        cause = f"it has no covered {wanted} site ({self.in_words()})"
        return InputError(self.path, cause, "Check the file, and --context and --reference.")

    def summary(self) -> str:
        return f"{self.path.name}: {self.in_words()}."

    def warnings(self) -> list[str]:
        return [f"{self.path.name}: {doubt}." for doubt in self.doubts]

    def tell(self) -> None:
        tell([self.summary()], self.warnings())
