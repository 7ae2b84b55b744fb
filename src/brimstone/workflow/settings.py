"""The options of `run`, shared out among its stages."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from brimstone.align.settings import AlignSettings
from brimstone.call.settings import CallSettings
from brimstone.core.errors import OptionError
from brimstone.core.wording import option_name
from brimstone.dmr.settings import DMR_OPTIONS, DmrSettings

# A cluster's workers have working folders of their own, so these become absolute.
_FILE_OPTIONS = ("reference", "genes", "controls", "targets", "known_variants", "regions", "sites")
# These shape or name one output file of a single step, where a run has many.
_SINGLE_STEP_OPTIONS = {"sample", "contexts", "format", "evidence", "evidence_sites", "bsf_levels"}
_ALIGN_OPTIONS = {it.name for it in fields(AlignSettings)} - _SINGLE_STEP_OPTIONS
_CALL_OPTIONS = {"no_filters", *(it.name for it in fields(CallSettings))} - _SINGLE_STEP_OPTIONS
# These apply to a study of any kind.
_GENERAL_OPTIONS = {"reference", "context", "layout", "memory", "genes"}


@dataclass(frozen=True)
class RunSettings:
    align: AlignSettings
    call: CallSettings
    dmr: DmrSettings
    reference: Path | None
    genes: Path | None
    given: frozenset[str]

    @classmethod
    def from_options(cls, **options: Any) -> "RunSettings":
        options = {
            name: Path(value).absolute() if name in _FILE_OPTIONS else value
            for name, value in options.items()
            if value is not None
        }
        for name in set(options) - _ALIGN_OPTIONS - _CALL_OPTIONS - DMR_OPTIONS - {"genes"}:
            raise OptionError(f"A run has no option {name}.")

        def among(names: set[str] | frozenset[str]) -> dict[str, Any]:
            return {name: value for name, value in options.items() if name in names}

        dmr = DmrSettings.from_options(**among(DMR_OPTIONS))
        return cls(
            AlignSettings(**among(_ALIGN_OPTIONS)),
            CallSettings.from_options(**among(_CALL_OPTIONS), contexts=("CG", *dmr.contexts)),
            dmr,
            options.get("reference"),
            options.get("genes"),
            frozenset(options),
        )

    def refuse_unused(self, *, aligns: bool, calls: bool, compares: bool) -> None:
        """An option that no step would read is a mistake, which must not pass in silence."""
        stages = (
            (aligns, _ALIGN_OPTIONS, "no sample starts from reads"),
            (calls, _CALL_OPTIONS, "every sample starts from counts"),
            (compares, DMR_OPTIONS, "the sheet has no groups to compare"),
        )
        unused = self.given - _GENERAL_OPTIONS.union(*(names for runs, names, _ in stages if runs))
        for _, names, reason in stages:
            for name in sorted(unused & names):
                flag = option_name(name)
                raise OptionError(f"{flag} has no effect, since {reason}. Leave it out.")
