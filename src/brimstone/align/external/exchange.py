"""What Bowtie 2 and LAST share: writing genomes and reads for them, and placing their hits."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.align.mappings import MOST_CIGAR_OPERATIONS, Mappings
from brimstone.align.mates import mark_proper_pairs
from brimstone.core.arrays import Int32s, UInt8s
from brimstone.formats.bam.cigar import DELETION, INSERTION, LENGTH_SHIFT, MATCH, SOFT_CLIP
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.bases import COMPLEMENT
from brimstone.genome.copies import without_copies
from brimstone.genome.reference import Reference
from brimstone.library.kinds import Library

# Tables that turn base codes into letters.
UNCHANGED, C_AS_T, G_AS_A = (np.frombuffer(it, np.uint8) for it in (b"ACGTN", b"ATGTN", b"ACATN"))

_LINE_BASES = 1 << 16
_OPERATIONS = {"M": MATCH, "I": INSERTION, "D": DELETION, "S": SOFT_CLIP}


class Indexed(NamedTuple):
    """A genome, the folder of its index, and the number of its first contig in the BAM."""

    genome: Reference
    folder: Path
    first_contig: int


def index_genomes(
    reference: Reference,
    controls: Reference | None,
    name: str,
    build: Callable[[Reference, Path], None],
) -> list[Indexed]:
    def indexed(genome: Reference, first_contig: int) -> Indexed:
        folder = genome.derived(name, lambda it: build(without_copies(genome), it))
        return Indexed(genome, folder, first_contig)

    return [indexed(reference, 0), *([indexed(controls, len(reference.names))] if controls else [])]


def folder_bytes(indexes: list[Indexed]) -> int:
    return sum(path.stat().st_size for index in indexes for path in index.folder.iterdir())


def write_genome(genome: Reference, path: Path, letters: UInt8s, reverse: bool = False) -> None:
    """Write a FASTA, or that of the reverse complement, whose contigs are named by number."""
    with path.open("wb") as fasta:
        for number, name in enumerate(genome.names):
            fasta.write(b">%d\n" % number)
            bases = genome.sequence(name)[::-1] if reverse else genome.sequence(name)
            table = letters[COMPLEMENT] if reverse else letters
            for start in range(0, len(bases), _LINE_BASES):
                fasta.write(table[bases[start : start + _LINE_BASES]].tobytes() + b"\n")


def first_read_roles(library: Library) -> list[bool]:
    """Whether read 1 is a copy strand, in each way that the library allows."""
    return [False] * library.originals + [True] * library.copies


def read_texts(
    batch: ReadBatch, kept: Int32s, letters: UInt8s, reverse: bool = False
) -> list[tuple[bytes, bytes]]:
    """The letters and Phred+33 qualities of each read's kept span, or of its reverse complement."""
    bases, qualities = batch.bases, batch.qualities
    spans = kept + batch.offsets[: len(kept), None]
    if reverse:
        bases, qualities = COMPLEMENT[bases[::-1]], qualities[::-1]
        spans = len(bases) - spans[:, ::-1]
    text, marks = letters[bases].tobytes(), (qualities + 33).tobytes()
    return [(text[start:end], marks[start:end]) for start, end in spans.tolist()]


def as_mappings(hits: pl.DataFrame, batch: ReadBatch, kept: Int32s) -> Mappings:
    """Mappings from at most one hit for each `read`.

    Hits have the columns of Mappings but `proper`. Their `cigar` is a list of operations such as
    "12M", which leave out kept bases `before` and `after` them.
    """
    hits = hits.filter(pl.col("cigar").list.len() <= MOST_CIGAR_OPERATIONS - 2)  # and two clips
    reads = hits["read"].to_numpy()
    mappings = Mappings.unmapped(len(kept))
    for column in ("contig", "position", "reverse", "bottom", "score", "mismap"):
        getattr(mappings, column)[reads] = hits[column].to_numpy()
    first, last = kept[reads, 0], np.diff(batch.offsets)[reads] - kept[reads, 1]
    left, right = np.where(mappings.reverse[reads], (last, first), (first, last))
    left_clip = pl.format("{}S", pl.col("before") + left)
    right_clip = pl.format("{}S", pl.col("after") + right)
    operations = (
        hits.select("read", cigar=pl.concat_list(left_clip, "cigar", right_clip))
        .explode("cigar")
        .select(
            "read",
            length=pl.col("cigar").str.head(-1).cast(pl.UInt32),
            code=pl.col("cigar").str.tail(1).replace_strict(_OPERATIONS, return_dtype=pl.UInt32),
        )
        .filter(pl.col("length") > 0)
        .with_columns(rank=pl.int_range(pl.len()).over("read"))
    )
    read, length, code, rank = (column.to_numpy() for column in operations)
    mappings.cigar[read, rank] = length << LENGTH_SHIFT | code
    mappings.cigar_length[:] = np.bincount(read, minlength=len(kept))
    if batch.mates == 2:
        mark_proper_pairs(mappings)
    return mappings
