"""What the experiments share: stretches of chrX, Bisulfighter's protocol, and pooled counts."""

import pysam

from brimstone.counts.opening import open_cohort

# Saito et al. count millions of 87-base reads on the 151 Mb of chrX that are known.
READ_LENGTH, CHRX_BASES = 87, 151e6
SINGLE_READS = {"single": True, "read_length": READ_LENGTH}
# Past the pseudoautosomal region and the gaps near it.
FIRST_BASE = 10_000_000


def depth_of(millions):
    """The depth that so many million reads give on the whole of chrX."""
    return millions * 1e6 * READ_LENGTH / CHRX_BASES


def stretch_of_chrx(inputs, megabases, folder):
    """A FASTA of part of the chromosome. A stretch too long to fit starts earlier."""
    (chrx,) = (contig.sequence for contig in pysam.FastxFile(str(inputs.chrx)))
    length = round(megabases * inputs.scale * 1e6)
    start = min(FIRST_BASE, max(len(chrx) - length, 0))
    fasta = folder / "stretch.fa"
    fasta.write_text(f">X\n{chrx[start : start + length]}\n")
    return fasta


def load_counts(samples, folder):
    """The counts of one contig. `samples` maps each name to the files that are pooled for it."""
    cohort = open_cohort(samples, scratch=folder)
    (contig,) = cohort.contigs
    return cohort.load(contig)
