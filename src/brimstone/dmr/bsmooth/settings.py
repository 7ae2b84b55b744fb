"""BSmooth's options, with the defaults of the paper and of bsseq."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from brimstone.core.checks import check_between, check_choice, check_least, check_range
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.dmr.regions import MethodSettings
from brimstone.smooth.settings import FEWEST_WINDOW_SITES, SmoothSettings
from brimstone.study.design import Design

VARIANCES = ("same", "paired", "control")
DEFAULT_QUANTILES = (0.025, 0.975)
CANCER_CUTOFF = 4.6
PAPER_MIN_DIFFERENCE = 0.1
MOST_PERMUTATIONS = 10_000


@dataclass(frozen=True)
class BSmoothSettings(MethodSettings, SmoothSettings):
    min_difference: float = math.nan  # the paper's 0.1 for DMRs, and none for blocks
    min_coverage: int = 2
    min_samples: int = 2  # of each group, or all of a smaller one, that need `min_coverage`
    variance: str | None = None  # follows from the design and `cancer`
    sd_quantile: float = 0.75
    sd_sites: int = 101
    local_correction: bool = True
    cutoff: float | tuple[float, float] | None = None
    quantiles: tuple[float, float] = DEFAULT_QUANTILES  # of t; they serve if there is no cutoff
    max_gap: int = 300
    min_sites: int = 3
    min_width: int = 0
    max_spacing: float = 300
    permutations: int = 0
    cancer: bool = False
    blocks: bool = False
    block_window_sites: int = 500
    block_half_width: int = 20_000
    block_cutoff: float = 2.0
    block_max_gap: int = 10_000
    block_min_width: int = 10_000
    block_min_difference: float | None = None

    def __post_init__(self) -> None:
        self._fill_in()
        MethodSettings.__post_init__(self)
        SmoothSettings.__post_init__(self)
        check_least(self, 0, "min_coverage", "min_samples", "min_width", "block_min_width")
        check_least(self, 1, "sd_sites", "max_gap", "min_sites", "max_spacing")
        check_least(self, 1, "block_half_width", "block_max_gap")
        check_least(self, FEWEST_WINDOW_SITES, "block_window_sites")
        check_range(self, 0, MOST_PERMUTATIONS, "permutations")
        check_range(self, 0, 1, "sd_quantile")
        check_between(self, 0, math.inf, "block_cutoff")
        check_choice(self, "variance", VARIANCES)
        if not 0 <= (self.block_min_difference or 0) < 1:
            raise OptionError("--block-min-difference must be 0 or more, and under 1.")
        if self.sd_sites % 2 == 0:
            raise OptionError("--sd-sites must be odd, so that the mean is centred on a site.")
        if not 0 < self.quantiles[0] < self.quantiles[1] < 1:
            raise OptionError("--quantiles takes a low and a high share, as in 0.025 0.975.")
        if self.cutoff is not None and tuple(self.quantiles) != DEFAULT_QUANTILES:
            raise OptionError("--cutoff and --quantiles each set the cutoffs. Give one of them.")
        if self.cutoffs and not -math.inf < self.cutoffs[0] < 0 < self.cutoffs[1] < math.inf:
            raise OptionError("--cutoff takes a positive number, or LOW,HIGH on either side of 0.")

    def _fill_in(self) -> None:
        """Settle the options whose defaults depend on others."""
        settled: dict[str, object] = {}
        if by_default := math.isnan(self.min_difference):
            settled["min_difference"] = PAPER_MIN_DIFFERENCE
        if not (self.blocks or self.cancer):
            for field in fields(self):
                if field.name.startswith("block_") and getattr(self, field.name) != field.default:
                    raise OptionError(f"{option_name(field.name)} needs --blocks.")
        elif self.block_min_difference is None:
            settled["block_min_difference"] = 0.0 if by_default else self.min_difference
        if self.cancer:
            settled["blocks"] = True
            if self.cutoff is None and tuple(self.quantiles) == DEFAULT_QUANTILES:
                settled["cutoff"] = CANCER_CUTOFF
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @property
    def cutoffs(self) -> tuple[float, float] | None:
        if isinstance(self.cutoff, int | float):
            return -self.cutoff, self.cutoff
        return self.cutoff

    def variance_for(self, design: Design) -> str:
        return self.variance or (
            "paired" if design.paired else "control" if self.cancer else "same"
        )

    def for_blocks(self) -> "BSmoothSettings":
        """The same search at the scale of blocks."""
        return replace(
            self,
            window_sites=self.block_window_sites,
            half_width=self.block_half_width,
            local_correction=False,
            cutoff=self.block_cutoff,
            quantiles=DEFAULT_QUANTILES,
            max_gap=self.block_max_gap,
            min_sites=1,
            min_width=self.block_min_width,
            max_spacing=math.inf,
            min_difference=self.block_min_difference or 0.0,
            sites=None,
        )

    def check(self, design: Design, context: str) -> None:
        if design.residual_df < 1:
            raise OptionError(
                "BSmooth measures variation between replicates, and this design has none. "
                "Use --method brimstone, --method commet or --method fisher, which need none."
            )
        variance = self.variance_for(design)
        if (variance == "paired") != bool(design.paired):
            raise OptionError(
                "--variance paired and --paired COLUMN go together. Give both, or neither."
            )
        if variance == "control":
            controls = design.nuisance[np.flatnonzero(design.members(design.control))]
            if len(controls) < 2 or np.linalg.matrix_rank(controls) == len(controls):
                raise OptionError(
                    "Variation is to be measured in the control group alone, which has too few "
                    "samples for that. Use --variance same, or --method brimstone."
                )
