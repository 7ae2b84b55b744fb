"""The Fisher finder's options."""

from dataclasses import dataclass

from brimstone.core.checks import check_between, check_least
from brimstone.dmr.pooling import check_poolable
from brimstone.dmr.regions import MethodSettings
from brimstone.study.design import Design


@dataclass(frozen=True)
class FisherSettings(MethodSettings):
    max_pvalue: float = 0.01
    bin_width: int = 1000
    bin_sites: int = 4  # significant sites that each bin of a region needs
    min_sites: int = 10  # significant sites that a region needs
    min_width: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_least(self, 1, "bin_width", "bin_sites", "min_sites")
        check_least(self, 0, "min_width")
        check_between(self, 0, 1, "max_pvalue")

    def check(self, design: Design, context: str) -> None:
        check_poolable("fisher", design)
