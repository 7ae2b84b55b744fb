"""The window of BSmooth's local fit, and what a table of smoothed levels holds."""

from dataclasses import dataclass

from brimstone.core.checks import check_between, check_least
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath

FEWEST_WINDOW_SITES = 5  # a quadratic needs three, and the outermost two may weigh nothing


@dataclass(frozen=True)
class SmoothSettings:
    window_sites: int = 70  # the fewest covered sites in a window; bsseq's ns
    half_width: int = 1000  # the least reach of a window on either side, in bases; bsseq's h
    smooth_gap: int = 10**8  # no window spans a longer gap between sites; bsseq's maxGap

    def __post_init__(self) -> None:
        check_least(self, FEWEST_WINDOW_SITES, "window_sites")
        check_least(self, 1, "half_width", "smooth_gap")


@dataclass(frozen=True)
class ProfileSettings(SmoothSettings):
    """The options of `brimstone smooth`."""

    confidence: float = 0.95
    regions: StrPath | None = None
    all_sites: bool = False
    context: str = "CG"
    reference: StrPath | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "context", self.context.upper())
        check_between(self, 0, 1, "confidence")
        if self.all_sites and not self.reference:
            raise OptionError("--all-sites takes the sites from the genome. Add --reference.")
