"""The Fisher finder's options."""

from dataclasses import dataclass

from brimstone.core.errors import OptionError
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
        self._require(1, "bin_width", "bin_sites", "min_sites")
        self._require(0, "min_width")
        if not 0 < self.max_pvalue < 1:
            raise OptionError("--max-pvalue must lie between 0 and 1.")

    def check(self, design: Design, context: str) -> None:
        check_poolable("fisher", design)
