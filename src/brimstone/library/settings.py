"""What the user may state about a library's reads. The rest is told from them."""

from dataclasses import dataclass

from brimstone.core.checks import check_choice
from brimstone.core.errors import OptionError
from brimstone.library.chemistries import CHEMISTRIES
from brimstone.library.kinds import PROTOCOLS, STRANDS
from brimstone.trim.settings import TrimSettings


@dataclass(frozen=True, kw_only=True)
class LibrarySettings(TrimSettings):
    library: tuple[str, ...] = ()  # at most one of STRANDS and one of PROTOCOLS
    chemistry: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self, "chemistry", ("auto", *CHEMISTRIES))
        words = [self.library] if isinstance(self.library, str) else self.library
        library = tuple(word for typed in words for word in typed.lower().split(","))
        object.__setattr__(self, "library", library)
        if set(self.library) - {self.strands, self.protocol}:
            raise OptionError(
                f"--library can't be {' and '.join(self.library)}. "
                f"Give one of {', '.join(STRANDS)}, or one of {', '.join(PROTOCOLS)}, "
                "or one of each."
            )

    @property
    def given_chemistry(self) -> str | None:
        return self.chemistry if self.chemistry in CHEMISTRIES else None

    @property
    def strands(self) -> str | None:
        return next((word for word in self.library if word in STRANDS), None)

    @property
    def protocol(self) -> str | None:
        return next((word for word in self.library if word in PROTOCOLS), None)
