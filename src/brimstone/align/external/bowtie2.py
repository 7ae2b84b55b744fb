"""BSmooth's in-silico conversion around Bowtie 2 (Hansen, Langmead and Irizarry 2012).

The Watson and Crick strands of the genome are indexed apart, each with C written as T. Each read is
turned into the original strand that it may stand for, converted alike, and aligned forwards only,
so methylation can't affect its score.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.align.external.exchange import (
    C_AS_T,
    Indexed,
    as_mappings,
    first_read_roles,
    folder_bytes,
    index_genomes,
    read_texts,
    write_genome,
)
from brimstone.align.external.programs import BOWTIE2, ProgramError
from brimstone.align.mappings import Mappings
from brimstone.align.mates import LONGEST_INSERT
from brimstone.core.arrays import Int32s, Int64s
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.formats.bam.records import PAIRED, PROPER, SECOND_MATE, UNMAPPED
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.reference import Reference
from brimstone.library.kinds import Library

_INDEX_FOLDER = "bowtie2-v2"
_STRANDS = ("watson", "crick")
_PAIRING = ("--ff", "--dovetail", "--no-discordant", "--maxins", str(LONGEST_INSERT))
_ALIGN = ("bowtie2", "--norc", *_PAIRING, "--mm", "--quiet", "--no-head", "--12", "-")
_SAM_COLUMNS = {"flag": 1, "contig": 2, "position": 3, "mapq": 4, "cigar": 5}


class Bowtie2Engine:
    def __init__(
        self, reference: Reference, controls: Reference | None, library: Library, workers: Workers
    ) -> None:
        self.library = library
        build = partial(_build_index, threads=workers.count)
        self.indexes = index_genomes(reference, controls, _INDEX_FOLDER, build)
        self.index_bytes = folder_bytes(self.indexes)

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        """Bowtie 2 learns nothing: any insert up to LONGEST_INSERT is as good as another."""

    def map(self, batch: ReadBatch, kept: Int32s) -> Mappings:
        if not kept.any():
            return Mappings.unmapped(len(kept))
        hits = []
        for first_is_copy in first_read_roles(self.library):
            queries = _queries(batch, kept, first_is_copy)
            is_copy = (pl.col("read") % batch.mates == 1) != first_is_copy
            hits += [
                _align(index, bottom, *queries).with_columns(is_copy=is_copy)
                for index in self.indexes
                for bottom in (False, True)
            ]
        return as_mappings(_choose(pl.concat(hits), batch.mates), batch, kept)


def _build_index(genome: Reference, folder: Path, threads: int) -> None:
    say(f"Building Bowtie 2's indexes of {genome.fasta.name}")
    fasta = folder / "converted.fa"
    for strand in _STRANDS:
        write_genome(genome, fasta, C_AS_T, reverse=strand == "crick")
        command = ["bowtie2-build", "--quiet", "--threads", str(threads), fasta.name, strand]
        BOWTIE2.run(command, folder=folder)
    fasta.unlink()


def _queries(batch: ReadBatch, kept: Int32s, first_is_copy: bool) -> tuple[bytes, Int64s]:
    """A line for each fragment, with the original strand's read first; and the reads in order."""
    texts = [read_texts(batch, kept, C_AS_T, reverse) for reverse in (False, True)]
    roles = sorted(((mate == 1) != first_is_copy, mate) for mate in range(batch.mates))
    lines, order = [], []
    for first in range(0, len(kept), batch.mates):
        reads = [(first + mate, *texts[is_copy][first + mate]) for is_copy, mate in roles]
        if reads := [read for read in reads if read[1]]:
            # Bowtie 2 seeds its ties from the name, so a read's place in the batch must not be it.
            lines.append(b"\t".join([b"r", *(text for read in reads for text in read[1:])]) + b"\n")
            order += [read[0] for read in reads]
    return b"".join(lines), np.array(order)


def _align(index: Indexed, bottom: bool, queries: bytes, order: Int64s) -> pl.DataFrame:
    """The hits on one strand of one genome, in the coordinates of its top strand."""
    sam = BOWTIE2.run([*_ALIGN, "-x", _STRANDS[bottom]], queries, index.folder)
    lines = pl.DataFrame({"line": sam.decode().splitlines()}, {"line": pl.String})
    if len(lines) != len(order):
        raise ProgramError(f"bowtie2 gave {len(lines)} records for {len(order)} reads.")
    fields = pl.col("line").str.split("\t")
    hits = lines.select(
        **{name: fields.list.get(column) for name, column in _SAM_COLUMNS.items()},
        score=pl.col("line").str.extract(r"\tAS:i:(-?\d+)"),
        lot=pl.col("line").hash(),
    ).with_columns(pl.col("flag", "position", "mapq", "score").cast(pl.Int64))
    # A pair's records are adjacent, but the second mate's comes first if only it aligned.
    flag = hits["flag"].to_numpy()
    paired, is_second = flag & PAIRED, flag & SECOND_MATE != 0
    comes_second = paired * (1 - np.cumsum(paired) % 2)
    hits = hits.with_columns(read=order[np.arange(len(order)) - comes_second + is_second])
    hits = hits.filter(flag & UNMAPPED == 0).with_columns(
        pl.col("contig").cast(pl.Int64), pl.col("cigar").str.extract_all(r"\d+\D")
    )
    position, cigar = pl.col("position") - 1, pl.col("cigar")
    if bottom:
        span = cigar.list.eval(pl.element().str.extract(r"(\d+)[MD]").cast(pl.Int64)).list.sum()
        contig_length = pl.Series(index.genome.lengths[hits["contig"].to_numpy()])
        position = -position - span + contig_length
        cigar = cigar.list.reverse()
    return hits.with_columns(
        contig=pl.col("contig") + index.first_contig,
        position=position,
        cigar=cigar,
        bottom=bottom,
        proper=pl.col("flag") & PROPER != 0,
    )


def _choose(hits: pl.DataFrame, mates: int) -> pl.DataFrame:
    """Keep each pair's hit of highest MAPQ, or each read's if no pair aligned.

    A hit on a second strand sets MAPQ to 0. But two hits whose strands and roles both differ are
    what a heavily methylated read gives, and they cost only a third of it.
    """
    read, proper = pl.col("read"), pl.col("proper")
    fragment = read // mates
    hits = hits.filter(proper == proper.any().over(fragment)).with_columns(
        unit=pl.when(proper).then(fragment * mates).otherwise(read),
        role=pl.col("is_copy") != (read % mates == 1),
    )
    candidate = ("unit", "contig", "bottom", "role")
    merits = ["mapq", "score", "lot"]
    hits = hits.with_columns(pl.col(merits).sum().over(candidate).name.prefix("all_"))
    rivals = pl.len().over("read")
    mirrored = (rivals == 2) & pl.all_horizontal(
        pl.col("bottom", "role").n_unique().over("read") == 2
    )
    mapq = (
        pl.when(rivals == 1).then("mapq").when(mirrored).then(pl.col("mapq") * 2 // 3).otherwise(0)
    )
    return (
        hits.with_columns(
            mismap=10.0 ** (-mapq / 10),
            reverse=pl.col("is_copy") != pl.col("bottom"),
            before=0,
            after=0,
        )
        .sort([f"all_{merit}" for merit in merits], descending=True, maintain_order=True)
        .unique("read", keep="first")
    )
