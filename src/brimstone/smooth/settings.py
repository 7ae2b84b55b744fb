"""The window of BSmooth's local fit, and what a table of smoothed levels holds."""

from dataclasses import dataclass

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath

FEWEST_WINDOW_SITES = 5  # a quadratic needs three, and the outermost two may weigh nothing


@dataclass(frozen=True)
class SmoothSettings:
    window_sites: int = 70  # the fewest covered sites in a window; bsseq's ns
    half_width: int = 1000  # the least reach of a window on either side, in bases; bsseq's h
    smooth_gap: int = 10**8  # no window spans a longer gap between sites; bsseq's maxGap

    def __post_init__(self) -> None:
        if self.window_sites < FEWEST_WINDOW_SITES:
            raise OptionError(
                f"A window of {self.window_sites} sites is too small to fit a curve. "
                f"Use {FEWEST_WINDOW_SITES} or more."
            )
        if min(self.half_width, self.smooth_gap) < 1:
            raise OptionError("A window's half-width and --smooth-gap must be 1 base or more.")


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
        if not 0 < self.confidence < 1:
            raise OptionError("--confidence must lie between 0 and 1, as 0.95 does.")
        if self.all_sites and not self.reference:
            raise OptionError("--all-sites takes the sites from the genome. Add --reference.")
