"""Makes small reads, genomes and FASTQ files for the tests of alignment."""

import random
from pathlib import Path

import pysam

from brimstone.formats.fastq import FastqLayout
from brimstone.formats.fastq_slices import Slice

ILLUMINA = ("AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGTA")


def random_dna(rng: random.Random, length):
    return "".join(rng.choices("ACGT", k=length))


def write_controls(fasta):
    """Made-up spike-in genomes, with the names and lengths of lambda and pUC19."""
    rng = random.Random("controls")  # so that they repeat no test's own genome
    fasta.write_text(f">lambda\n{random_dna(rng, 48_502)}\n>pUC19\n{random_dna(rng, 2686)}\n")
    return fasta


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def convert(strand, methylated=False):
    """A strand after bisulfite, with all of its CpGs methylated or none."""
    return (
        (strand.replace("CG", "mG") if methylated else strand).replace("C", "T").replace("m", "C")
    )


def read_pair(converted, length, adapters=ILLUMINA):
    """The two reads of a directional library, which run on into the adapter and then into As."""
    inserts = (converted, reverse_complement(converted))
    return [(it + tail + "A" * length)[:length] for it, tail in zip(inserts, adapters, strict=True)]


def fastq(reads, names=None):
    """FASTQ text of reads given as bases, or as bases and qualities."""
    reads = [(read, "I" * len(read)) if isinstance(read, str) else read for read in reads]
    names = names or [f"r{number}" for number in range(len(reads))]
    records = zip(names, reads, strict=True)
    return "".join(f"@{name}\n{bases}\n+\n{marks}\n" for name, (bases, marks) in records).encode()


def batch_of(*mates):
    """A batch from a list of reads for each mate."""
    layout = FastqLayout((Path("reads.fq"),) * len(mates))
    return layout.parse(Slice(tuple(map(fastq, mates)), 0))


def records(bam):
    with pysam.AlignmentFile(str(bam)) as alignments:
        return list(alignments)
