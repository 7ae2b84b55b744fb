"""The options of a comparison: the design, the sites, the method and the method's own."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.wording import option_name
from brimstone.dmr.bsmooth.settings import BSmoothSettings
from brimstone.dmr.commet.settings import CommetSettings
from brimstone.dmr.fisher.settings import FisherSettings
from brimstone.dmr.hmm.settings import HmmSettings
from brimstone.dmr.regions import MethodSettings
from brimstone.genome.contexts import named_contexts


class Method(NamedTuple):
    settings: type[MethodSettings]
    module: str  # has call_regions(cohort, design, settings, workers), and is imported when used


METHODS = {
    "brimstone": Method(HmmSettings, "brimstone.dmr.hmm.caller"),
    "bsmooth": Method(BSmoothSettings, "brimstone.dmr.bsmooth.caller"),
    "commet": Method(CommetSettings, "brimstone.dmr.commet.caller"),
    "fisher": Method(FisherSettings, "brimstone.dmr.fisher.caller"),
}
DEFAULT_METHOD = "brimstone"
_OF_THE_DEFAULT = ("design", "test", "cluster")  # designs that no other method can fit
Contrast = tuple[str, str]  # the case, then the control


@dataclass(frozen=True)
class DmrSettings:
    """Make these with `from_options`, which hands each method's options to it."""

    method: str = DEFAULT_METHOD
    contrast: Contrast | Sequence[Contrast] | None = None
    paired: str | None = None
    covariate: Sequence[str] = ()
    variable: str | None = None
    design: str | None = None  # a formula
    test: str | None = None  # one of its terms
    cluster: str | None = None
    context: str | Sequence[str] = "CG"  # "all" stands for the three
    reference: StrPath | None = None
    layout: str | None = None
    exclude: Sequence[StrPath] = ()  # contigs and BED files
    keep_sex_chromosomes: bool = False
    of_method: MethodSettings = field(kw_only=True)

    def __post_init__(self) -> None:
        contrasts, contexts = self.contrasts, self.contexts
        object.__setattr__(
            self, "contrast", contrasts[0] if len(contrasts) == 1 else contrasts or None
        )
        object.__setattr__(self, "context", contexts[0] if len(contexts) == 1 else contexts)
        for name in ("covariate", "exclude"):
            if isinstance(value := getattr(self, name), str | os.PathLike):
                object.__setattr__(self, name, (value,))

    @property
    def contrasts(self) -> tuple[Contrast, ...]:
        given: Sequence[Any] = self.contrast or ()
        pairs = [given] if given and isinstance(given[0], str) else given
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise OptionError("--contrast takes two different groups: the case, then the control.")
        return tuple(dict.fromkeys((case, control) for case, control in pairs))

    @property
    def contexts(self) -> tuple[str, ...]:
        return named_contexts(self.context)

    @classmethod
    def from_options(cls, **options: Any) -> "DmrSettings":
        """Settings from options named as on the command line. None of them may go unused."""
        method = options.get("method", DEFAULT_METHOD)
        if method not in METHODS:
            raise OptionError(f"There is no method {method}. Choose from: {', '.join(METHODS)}.")
        own = {name: options.pop(name) for name in list(options) if name not in _SHARED}
        for name in [*own, *(it for it in _OF_THE_DEFAULT if options.get(it))]:
            users = [other for other, it in METHODS.items() if name in _names(it.settings)]
            users = [DEFAULT_METHOD] if name in _OF_THE_DEFAULT else users
            if not users:
                raise OptionError(f"There is no option {option_name(name)}.")
            if method not in users:
                raise OptionError(
                    f"{option_name(name)} has no effect on --method {method}. "
                    f"Leave it out, or choose --method {' or '.join(users)}."
                )
        return cls(**options, of_method=METHODS[method].settings(**own))

    def in_force(self) -> dict[str, Any]:
        """Every option that applies, by name, with defaults filled in."""
        values = asdict(self)
        own = values.pop("of_method")
        return values | own


def _names(settings: type) -> set[str]:
    return {each.name for each in fields(settings)}


_SHARED = _names(DmrSettings) - {"of_method"}
DMR_OPTIONS = frozenset(_SHARED.union(*(_names(it.settings) for it in METHODS.values())))
