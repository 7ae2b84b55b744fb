"""Codes for a cytosine's strand and sequence context."""

from collections.abc import Iterable

from brimstone.core.errors import OptionError

CG, CHG, CHH = range(3)
GCH = 3  # NOMe-seq's GpC, which is taken out of CHG and CHH where it is asked for
UNKNOWN_CONTEXT = 4  # an N or the contig's end hides it, or a table doesn't say
NO_CYTOSINE = 5
CONTEXT_NAMES = ("CG", "CHG", "CHH")  # what `all` stands for
EVERY_CONTEXT = (*CONTEXT_NAMES, "GCH")  # by code
CONTEXT_SYNONYMS = {"CPG": "CG", "GPC": "GCH", "GC": "GCH"}

TOP, BOTTOM = 1, -1  # the cytosine is a reference C, or a reference G
POOLED = 0  # both cytosines of a CpG, at the position of the C


def named_contexts(given: str | Iterable[str]) -> tuple[str, ...]:
    """The contexts that --context names, in the order of their codes."""
    typed = [given] if isinstance(given, str) else list(given)
    names = {CONTEXT_SYNONYMS.get(name.upper(), name.upper()) for name in typed}
    if not names or not names <= {*EVERY_CONTEXT, "ALL"}:
        known = ", ".join(EVERY_CONTEXT)
        raise OptionError(f"--context must be one of {known}, all, not {given!r}.")
    names.update(CONTEXT_NAMES if "ALL" in names else ())
    return tuple(name for name in EVERY_CONTEXT if name in names)


def site_width(context_name: str) -> int:
    """The bases that a site spans: a CpG's two strands are one site."""
    return 2 if context_name == "CG" else 1
