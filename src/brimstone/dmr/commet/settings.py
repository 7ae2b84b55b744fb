"""ComMet's options."""

import math
from dataclasses import dataclass

from brimstone.core.checks import check_between, check_choice, check_least, check_range
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.dmr.pooling import check_poolable
from brimstone.dmr.regions import MethodSettings
from brimstone.study.design import Design

ARCHITECTURES = ("naive", "dual")
EMISSIONS = ("beta", "pseudocount")
MOST_COMPONENTS = 5
_EMISSIONS_OF_OPTION = {
    "components": "beta",
    "unchanged_chance": "beta",
    "pseudocount": "pseudocount",
}


@dataclass(frozen=True)
class CommetSettings(MethodSettings):
    architecture: str | None = None  # dual for CpGs; other contexts have only the naive one
    emissions: str = "beta"
    components: int = 1  # of the beta mixture, for high levels and as many for low ones
    unchanged_chance: float = 1e-5  # of a site inside a DMR; keeps one such from splitting it
    pseudocount: float = 8.0
    chunk_gap: int = 100_000  # the chain starts afresh after a longer gap
    training_rounds: int = 100
    min_score: float = 0.0
    min_sites: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self, "architecture", ARCHITECTURES)
        check_choice(self, "emissions", EMISSIONS)
        check_range(self, 1, MOST_COMPONENTS, "components")
        check_least(self, 1, "chunk_gap", "min_sites")
        check_least(self, 0, "training_rounds")
        check_least(self, -math.inf, "min_score")
        check_between(self, 0, math.inf, "pseudocount")
        if not 0 <= self.unchanged_chance < 1:
            raise OptionError("--unchanged-chance must be 0 or more, and under 1.")
        for name, emissions in _EMISSIONS_OF_OPTION.items():
            if self.emissions != emissions and getattr(self, name) != getattr(CommetSettings, name):
                raise OptionError(f"{option_name(name)} needs --emissions {emissions}.")

    def architecture_for(self, context: str) -> str:
        return self.architecture or ("dual" if context == "CG" else "naive")

    def check(self, design: Design, context: str) -> None:
        check_poolable("commet", design)
        if context != "CG" and self.architecture == "dual":
            raise OptionError(
                f"The dual architecture is for CpGs. For {context}, leave --architecture out."
            )
