"""Small genomes and alignments, made to order."""

import random
import re
from dataclasses import dataclass, field, replace

import pysam

COMPLEMENT = str.maketrans("ACGTN", "TGCAN")


def random_bases(length, seed=0, cpg_every=12):
    chance = random.Random(seed)
    pieces = (
        "CG" if chance.random() < 1 / cpg_every else chance.choice("ACGT") for _ in range(length)
    )
    return "".join(pieces)[:length]


def write_fasta(path, genome):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in genome.items()))
    return path


def is_cpg(bases, position, top):
    return (
        bases[position : position + 2] == "CG"
        if top
        else bases[position - 1 : position + 1] == "CG"
    )


def convert(bases, start, end, top, methylated=lambda position: True):
    """A stretch after bisulfite, in forward letters. Only CpGs can be methylated."""
    before, after = "CT" if top else "GA"
    return "".join(
        after if base == before and not (is_cpg(bases, at, top) and methylated(at)) else base
        for at, base in enumerate(bases[start:end], start)
    )


@dataclass(frozen=True)
class Read:
    name: str
    start: int
    bases: str
    flag: int = 0
    cigar: str = ""
    contig: str = "chr1"
    mapq: int = 60
    qualities: str = ""
    tags: dict = field(default_factory=dict)
    mate: tuple = ("*", -1)

    def but(self, **changes):
        return replace(self, **changes)

    def sam(self):
        tags = [f"{key}:{value}" for key, value in self.tags.items()]
        place = (self.contig, self.start + 1, self.mapq, self.cigar or f"{len(self.bases)}M")
        mate = (self.mate[0], self.mate[1] + 1, 0)
        letters = (self.bases, self.qualities or "I" * len(self.bases))
        return "\t".join(map(str, (self.name, self.flag, *place, *mate, *letters, *tags)))


def single(bases, name, start, end, top=True, methylated=lambda position: True, **fields):
    """A read of an original strand, tagged as Bismark does."""
    tags = {"XR": "Z:CT", "XG": "Z:CT" if top else "Z:GA"}
    sequence = convert(bases, start, end, top, methylated)
    return Read(name, start, sequence, 0 if top else 16, tags=tags).but(**fields)


def as_mates(first, second, top):
    """Two reads as a directional pair."""
    genome_tag = {"XG": "Z:CT" if top else "Z:GA"}
    return [
        read.but(flag=flag, mate=(other.contig, other.start), tags=read.tags | genome_tag | own)
        for read, other, flag, own in (
            (first, second, 99 if top else 83, {"XR": "Z:CT"}),
            (second, first, 147 if top else 163, {"XR": "Z:GA"}),
        )
    ]


def pair(bases, name, start, end, top=True, methylated=lambda position: True, length=60, **fields):
    """Both ends of one molecule."""
    molecule, length = convert(bases, start, end, top, methylated), min(length, end - start)
    left = Read(name, start, molecule[:length]).but(**fields)
    right = Read(name, end - length, molecule[-length:]).but(**fields)
    return as_mates(*((left, right) if top else (right, left)), top)


def library(bases, fragments, seed=0, level=lambda position: 0.7, repaired=0, **fields):
    """Pairs from all over. So many bases at the 3' end of each fragment lose their methylation."""
    chance, reads = random.Random(seed), []
    for number in range(fragments):
        size, top = chance.randint(70, 160), chance.random() < 0.5
        start = chance.randrange(len(bases) - size)
        kept = (
            range(start, start + size - repaired) if top else range(start + repaired, start + size)
        )

        def methylated(position, kept=kept):
            return chance.random() < level(position) and position in kept

        reads += pair(bases, f"f{seed}x{number}", start, start + size, top, methylated, **fields)
    return reads


def ragged_library(genome, fragments, seed):
    """Pairs, orphans and single reads with every CIGAR operation, flag and kind of error."""
    chance, reads = random.Random(seed), []
    for number in range(fragments):
        contig, top = chance.choice(list(genome)), chance.random() < 0.5
        start = chance.randrange(len(genome[contig]) - 300)
        left, right = (
            _ragged_read(chance, genome[contig], at, top).but(name=f"r{number}", contig=contig)
            for at in (start, max(start + chance.randint(-30, 120), 0))
        )
        mates = as_mates(*((left, right) if top else (right, left)), top)
        kind = chance.random()
        if kind < 0.1:
            mates = [chance.choice(mates)]
        elif kind < 0.2:
            mates = [mates[0].but(flag=mates[0].flag & 16, mate=("*", -1))]
        for read in mates:
            extra = chance.choice([0x4, 0x100, 0x200, 0x800]) if chance.random() < 0.05 else 0
            reads.append(read.but(flag=read.flag | extra))
    return reads


def _ragged_read(chance, bases, start, top):
    operations = [(chance.randint(5, 25), "M")]
    for _ in range(chance.randint(0, 3)):
        operations += [(chance.randint(1, 6), chance.choice("IDNP"))]
        operations += [(chance.randint(1, 25), chance.choice("MM=X"))]
    for clip in "SH":
        before, after = ([(chance.randint(1, 5), clip)] * (chance.random() < 0.3) for _ in range(2))
        operations = before + operations + after
    sequence, position = "", start
    for size, code in operations:
        if code in "M=X":
            sequence += convert(
                bases, position, position + size, top, lambda _: chance.random() < 0.6
            )
        elif code in "IS":
            sequence += "".join(chance.choices("ACGT", k=size))
        position += size * (code in "M=XDN")
    sequence = re.sub(
        ".", lambda it: chance.choice("ACGTN") if chance.random() < 0.03 else it[0], sequence
    )
    return Read(
        "",
        start,
        sequence,
        cigar="".join(f"{size}{code}" for size, code in operations),
        mapq=chance.choice([0, 9, 10, 60, 60, 60, 255]),
        qualities="".join(chance.choices("#*+5III", k=len(sequence))),
    )


def write_alignments(path, genome, reads, ordered=True, header="", **options):
    """The suffix chooses SAM, BAM or CRAM."""
    lines = "".join(f"@SQ\tSN:{name}\tLN:{len(bases)}\n" for name, bases in genome.items())
    header = pysam.AlignmentHeader.from_text(f"@HD\tVN:1.6\tSO:coordinate\n{lines}{header}")
    order = {name: number for number, name in enumerate([*genome, "*"])}
    if ordered:
        reads = sorted(reads, key=lambda read: (order[read.contig], read.start))
    mode = {".sam": "w", ".bam": "wb", ".cram": "wc"}[path.suffix]
    with pysam.AlignmentFile(str(path), mode, header=header, **options) as file:
        for read in reads:
            file.write(pysam.AlignedSegment.fromstring(read.sam(), header))
    return path


def write_bgzf(path, data, block_size=60_000):
    with pysam.BGZFile(str(path), "wb") as file:
        for start in range(0, len(data), block_size):
            file.write(bytes(data[start : start + block_size]))
            file.flush()
    return path


def molecules(bases, count, retained, seed=0, sizes=(100, 100), length=100, paired=False, **fields):
    """Fragments from all over. `retained(molecule, position)` is the odds that a C stays a C.

    A molecule has `start`, `end`, `top`, and `luck`, its own number from 0 to 1.
    """
    chance, reads = random.Random(seed), []
    for number in range(count):
        size, top = chance.randint(*sizes), chance.random() < 0.5
        start = chance.randrange(2, len(bases) - size - 2)
        molecule = Molecule(bases, start, start + size, top, chance.random())
        before, after = "CT" if top else "GA"
        letters = "".join(
            after if base == before and chance.random() >= retained(molecule, at) else base
            for at, base in enumerate(bases[start : start + size], start)
        )
        name, shown = f"m{seed}x{number}", min(length, size)
        left = Read(name, start, letters[:shown]).but(**fields)
        right = Read(name, start + size - shown, letters[-shown:]).but(**fields)
        mates = as_mates(*((left, right) if top else (right, left)), top)
        reads += mates if paired else [mates[0].but(flag=0 if top else 16, mate=("*", -1))]
    return reads


@dataclass(frozen=True)
class Molecule:
    bases: str
    start: int
    end: int
    top: bool
    luck: float

    def around(self, position):
        """Four bases on its strand, from the one before the cytosine."""
        if self.top:
            return self.bases[position - 1 : position + 3]
        return self.bases[position - 2 : position + 2][::-1].translate(COMPLEMENT)

    def context(self, position):
        _, _, second, third = self.around(position)
        return "CG" if second == "G" else "CHG" if third == "G" else "CHH"

    def before_end(self, position):
        """The distance from the 3' end."""
        return self.end - 1 - position if self.top else position - self.start
