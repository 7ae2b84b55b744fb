"""Codes for a cytosine's strand and sequence context."""

CG, CHG, CHH = range(3)
UNKNOWN_CONTEXT = 3  # an N or the contig's end hides it, or a table doesn't say
NO_CYTOSINE = 4
CONTEXT_NAMES = ("CG", "CHG", "CHH")

TOP, BOTTOM = 1, -1  # the cytosine is a reference C, or a reference G
POOLED = 0  # both cytosines of a CpG, at the position of the C


def site_width(context_name: str) -> int:
    """The bases that a site spans: a CpG's two strands are one site."""
    return 2 if context_name == "CG" else 1
