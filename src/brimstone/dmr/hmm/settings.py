"""The options of the default DMR caller. All else it learns from the data."""

from dataclasses import dataclass

from brimstone.core.checks import check_least
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.dmr.regions import MethodSettings
from brimstone.formats.bed import read_intervals
from brimstone.study.design import Design

PARTS_OF_GENES = ("promoters", "genes")


@dataclass(frozen=True)
class HmmSettings(MethodSettings):
    max_gap: int = 2500  # bases with no covered site that a region may span
    min_sites: int = 1
    min_coverage: int = 1  # A sample with fewer reads at a site has no level there.
    max_coverage: int | None = None  # Unless given, it follows from each sample's depths.
    min_samples: int = 0  # of each group, or all of a smaller one, that a site needs
    regions: StrPath | None = None  # a BED file, or one of PARTS_OF_GENES, in place of the search
    genes: StrPath | None = None
    tiles: int | None = None  # their width, in place of the search

    def __post_init__(self) -> None:
        super().__post_init__()
        check_least(self, 1, "max_gap", "min_sites", "min_coverage", "tiles")
        check_least(self, self.min_coverage, "max_coverage")
        check_least(self, 0, "min_samples")
        if self.tiles and self.regions:
            raise OptionError("--tiles and --regions each say what to test. Give one of them.")
        if self.part_of_genes and not self.genes:
            raise OptionError(f"--regions {self.regions} needs --genes, a GTF, GFF3 or BED file.")
        if self.genes and not self.part_of_genes:
            raise OptionError(
                "--genes serves --regions promoters and --regions genes. To name the genes of "
                "DMRs, use `brimstone annotate`."
            )

    @property
    def part_of_genes(self) -> str | None:
        return str(self.regions) if str(self.regions) in PARTS_OF_GENES else None

    def check(self, design: Design, context: str) -> None:
        """Any design will do, but a fault in the regions should show before the long work."""
        if self.regions and not self.genes:
            read_intervals(self.regions)

    def input_files(self) -> list[StrPath]:
        return [path] if (path := self.genes or self.regions) else []
