"""The conversion rate of a bisulfite library, and what its controls and its genome say of it."""

from collections.abc import Iterator

from brimstone.call.summary import (
    NON_CPG_SITES,
    POOR_CONVERSION,
    Calls,
    CallSummary,
    over_conversion_warning,
)
from brimstone.genome.contexts import CONTEXT_NAMES
from brimstone.genome.contig_names import (
    is_chloroplast,
    is_methylated_control,
    is_unmethylated_control,
)
from brimstone.library.profile import LibraryProfile

Levels = dict[str, Calls]

_NON_CPG = CONTEXT_NAMES[1:]
_FEWEST_CONTROL_CALLS = 200
_CLEARLY_WORSE = 0.01
_METHYLATED_CPGS = 0.2  # above the other contexts


def conversion_rate(
    controls: dict[str, Levels], levels: Levels, profile: LibraryProfile
) -> tuple[float | None, str | None]:
    """The rate and its source: the most trusted one, unless another shows poor conversion."""
    rates = _rates(controls, levels, profile)
    if not rates:
        return None, None
    trusted, worst = next(iter(rates)), min(rates, key=rates.__getitem__)
    is_contrary = rates[worst] < min(POOR_CONVERSION, rates[trusted] - _CLEARLY_WORSE)
    source = worst if is_contrary else trusted
    return rates[source], source


def conversion_warnings(summary: CallSummary, profile: LibraryProfile) -> Iterator[str]:
    rates = _rates(summary.controls, summary.levels, profile)
    if (trusted := next(iter(rates), None)) != summary.conversion_source and trusted:
        yield (
            f"Conversion looks good on {trusted} ({rates[trusted]:.1%}) but not on "
            f"{summary.conversion_source} ({summary.conversion:.1%}), so that rate is reported. A "
            "spike-in can convert well where the sample's DNA doesn't: check its purity and its "
            "denaturing."
        )
    yield from filter(None, [summary.escape_warning])
    controls = summary.controls.items()
    yield from filter(None, (over_conversion_warning(name, it["CG"]) for name, it in controls))


def _rates(
    controls: dict[str, Levels], levels: Levels, profile: LibraryProfile
) -> dict[str, float]:
    """By source, in order of trust. Beside a control, the genome counts only if it is even."""
    kinds = (
        is_unmethylated_control,
        is_methylated_control,
        lambda it: is_chloroplast(it, controls),
    )
    named = [name for recognises in kinds for name in controls if recognises(name)]
    sources = {name: _unmethylated(name, controls[name]) for name in named}
    sources = {name: it for name, it in sources.items() if it.total >= _FEWEST_CONTROL_CALLS}
    if (genome := _sum(levels, _NON_CPG)).total and (profile.even_non_cpg or not sources):
        sources[NON_CPG_SITES] = genome
    return {name: calls.unmethylated / calls.total for name, calls in sources.items()}


def _unmethylated(name: str, control: Levels) -> Calls:
    """A control's calls where it has no methylation. Some kits methylate lambda's CpGs."""
    others = _sum(control, _NON_CPG)
    has_cpgs = (control["CG"].level or 0) - (others.level or 0) > _METHYLATED_CPGS
    return others if has_cpgs or is_methylated_control(name) else _sum(control, CONTEXT_NAMES)


def _sum(levels: Levels, contexts: tuple[str, ...]) -> Calls:
    chosen = [levels[context] for context in contexts]
    return Calls(sum(it.methylated for it in chosen), sum(it.unmethylated for it in chosen))
