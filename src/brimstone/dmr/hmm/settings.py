"""The options of the default DMR caller. All else it learns from the data."""

from dataclasses import dataclass

from brimstone.core.checks import check_least
from brimstone.core.files import StrPath
from brimstone.dmr.regions import MethodSettings
from brimstone.formats.bed import read_intervals
from brimstone.study.design import Design


@dataclass(frozen=True)
class HmmSettings(MethodSettings):
    max_gap: int = 2500  # bases with no covered site that a region may span
    regions: StrPath | None = None  # a BED file to test, in place of the search

    def __post_init__(self) -> None:
        super().__post_init__()
        check_least(self, 1, "max_gap")

    def check(self, design: Design, context: str) -> None:
        """Any design will do, but a fault in the regions should show before the long work."""
        if self.regions:
            read_intervals(self.regions)

    def input_files(self) -> list[StrPath]:
        return [self.regions] if self.regions else []
