"""Peak memory of `brimstone call` on one very deep amplicon, sorted and not.

python -m benchmarks.calling_memory FOLDER [--pairs 2000000] [--memory 500M]
"""

from pathlib import Path

import click
import numpy as np
import pysam

from benchmarks.timing import BRIMSTONE, measure
from brimstone.core import bgzf
from brimstone.core.files import open_input
from brimstone.genome.bases import decode
from brimstone.genome.reference import load_reference
from brimstone.reads.bam import encode_header
from brimstone.reads.bam_records import NAME
from brimstone.simulate.genome import simulate_genome

STARTS, READ_LENGTH, UMI_LENGTH, AT_ONCE = (1000, 1100), 150, 16, 50_000


def mate_records(fasta: Path) -> tuple[bytes, list[np.ndarray]]:
    """A header, and the two records of a pair whose name ends in a UMI."""
    reference = load_reference(fasta)
    contig, length = reference.names[0], int(reference.lengths[0])
    header = pysam.AlignmentHeader.from_references([contig], [length])
    records = []
    for flag, start, mate in ((99, *STARTS), (147, *STARTS[::-1])):
        bases = decode(reference.sequence(contig)[start : start + READ_LENGTH]).replace("C", "T")
        place = (contig, start + 1, 60, f"{READ_LENGTH}M", "=", mate + 1, 0)
        fields = ("r_" + "A" * UMI_LENGTH, flag, *place, bases, "I" * READ_LENGTH, "XG:Z:CT")
        path = fasta.with_name("one.bam")
        with pysam.AlignmentFile(str(path), "wb", header=header) as file:
            file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), header))
        with open_input(path) as stream:
            data = stream.read()
        records.append(np.frombuffer(data[data.index(b"r_A") - NAME :], np.uint8))
    return encode_header([], [(contig, length)]), records


def write_amplicon(path: Path, header: bytes, records: list[np.ndarray], pairs: int) -> None:
    with path.open("wb") as stream:
        stream.write(bgzf.compress(header))
        for record in records:
            chance = np.random.default_rng(1)
            for first in range(0, pairs, AT_ONCE):
                copies = np.tile(record, (min(AT_ONCE, pairs - first), 1))
                umis = chance.choice(list(b"ACGT"), (len(copies), UMI_LENGTH))
                copies[:, NAME + 2 : NAME + 2 + UMI_LENGTH] = umis
                stream.write(bgzf.compress(copies.tobytes()))
        stream.write(bgzf.END_OF_FILE)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--pairs", default=2_000_000)
@click.option("--memory", default="500M")
def main(folder: Path, pairs: int, memory: str) -> None:
    fasta, bam = simulate_genome(folder / "genome.fa", 100_000), folder / "amplicon.bam"
    header, records = mate_records(fasta)
    print("order\tseconds\tcpu_seconds\tpeak_gb")
    for order, mates in (("sorted", records), ("unsorted", records[::-1])):
        write_amplicon(bam, header, mates, pairs)
        cost = measure(*BRIMSTONE, "call", fasta, bam, "-o", folder / "a.cov", "--memory", memory)
        print(order, *(f"{it:.2f}" for it in cost), sep="\t")


if __name__ == "__main__":
    main()
