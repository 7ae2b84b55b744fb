"""How each kind of library is made, and the adapters that its reads run into."""

from typing import NamedTuple

from brimstone.library.chemistries import CHEMISTRIES as SHORT_READ_CHEMISTRIES

# Read 1 is an original strand (top or bottom), or the copy that complements it.
STRAND_NAMES = ("OT", "OB", "CTOT", "CTOB")
# The share of fragments whose read 1 is a copy.
STRAND_SHARES = {"originals": 0.0, "copies": 1.0, "all": 0.5}


class Protocol(NamedTuple):
    strands: str = "originals"
    insert: int = 250
    fixed_ends: bool = False  # set by an enzyme or by primers, not by shearing
    filled_in: int = 0  # bases at the 3' end that are made anew, and so unmethylated
    tail: int = 0  # mean length of the C- and T-rich tail that an adaptase adds at the 3' end
    primed: int = 0  # bases at the start of each read that come from a random primer


LIBRARIES = {
    "directional": Protocol(),
    "em-seq": Protocol(insert=380),
    "pbat": Protocol("copies", primed=6),
    "non-directional": Protocol("all"),
    "adaptase": Protocol(insert=200, tail=8),
    "rrbs": Protocol(fixed_ends=True, filled_in=2),
    "amplicon": Protocol("all", fixed_ends=True),
}

# What read 1 and read 2 show after the insert.
ADAPTERS = {
    "illumina": ("AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"),
    "nextera": ("CTGTCTCTTATACACATCTCCGAGCCCACGAGAC", "CTGTCTCTTATACACATCTGACGCTGCCGACGA"),
    "bgi": ("AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA", "AAGTCGGATCGTAGCCATGTCGTTCTGTGAGCCAAGGAGTTG"),
    "small-rna": ("TGGAATTCTCGGGTGCCAAGGAACTCCAGTCAC", "GATCGTCGGACTGTAGAACTCTGAACGTGTAGA"),
}


class Platform(NamedTuple):
    """A long-read sequencer and its caller of modified bases."""

    name: str  # as a read group has it
    insert: int
    errors: float  # for each base
    quality: int
    # The beta distributions of the probability that each true state is given. As real callers
    # are, they are surer of unmodified cytosines.
    modified: tuple[float, float]
    unmodified: tuple[float, float]
    calls_5hmc: bool


PLATFORMS = {
    "nanopore": Platform("ONT", 15_000, 0.02, 22, (1.8, 0.3), (0.25, 4), True),
    "pacbio": Platform("PACBIO", 15_000, 0.002, 35, (2.4, 0.7), (0.6, 4), False),
}
CHEMISTRIES = (*SHORT_READ_CHEMISTRIES, *PLATFORMS)
FIVE_BASE_KIT = {
    "inline_umi": 7,
    "adapter": "nextera",
    "conversion": 0.95,
    "false_conversion": 0.005,
}
