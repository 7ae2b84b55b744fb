"""Codes for a cytosine's strand and sequence context."""

CG, CHG, CHH = range(3)
UNKNOWN_CONTEXT = 3  # an N or the contig's end hides it, or a table doesn't say
NO_CYTOSINE = 4
CONTEXT_NAMES = ("CG", "CHG", "CHH")

TOP, BOTTOM = 1, -1  # the cytosine is a reference C, or a reference G
POOLED = 0  # both cytosines of a CpG, at the position of the C
