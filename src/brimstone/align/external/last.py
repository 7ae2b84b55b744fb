"""Bisulfighter's procedure around LAST (Saito, Tsuji and Mituyama 2014).

Reads align locally to the top strand under LAST's BISF seeds and scores, and to the bottom strand
under BISR. LAST's own programs then turn the scores of a read's hits into probabilities.
"""

from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.align.external.exchange import (
    C_AS_T,
    G_AS_A,
    LONGEST_INSERT,
    UNCHANGED,
    Indexed,
    as_placements,
    first_read_roles,
    folder_bytes,
    index_genomes,
    read_texts,
    write_genome,
)
from brimstone.align.external.programs import Package, ProgramError
from brimstone.align.placements import Placements
from brimstone.core.arrays import Int32s
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.genome.reference import Reference
from brimstone.reads.batch import ReadBatch
from brimstone.reads.library import Library

_LAST = Package(debian="last-align", bioconda="last")
_INDEX_FOLDER = "last-v1"
_SCHEMES = ("BISF", "BISR")  # for the top strand, and for the bottom
_FRAGMENTS_TO_FIT = 500
_LEAST_PAIRS_TO_FIT = 20
_USUAL_INSERT = (300.0, 150.0)  # mean and standard deviation, where the reads don't tell
_LEAST_DEVIATION = 10.0
_QUARTILES_PER_DEVIATION = 1.349  # the interquartile range of a standard normal
# LAST's tabular format. `start` and `size` are on the read, along the reference.
_COLUMNS = {
    **{"score": pl.Int64, "target": pl.String, "position": pl.Int64, "span": pl.Int64},
    **{"target_strand": pl.String, "target_length": pl.Int64},
    **{"name": pl.String, "start": pl.Int64, "size": pl.Int64, "strand": pl.String},
    **{"length": pl.Int64, "blocks": pl.String},
}


class LastEngine:
    """`c_as_t` hides methylation from the scores. Hits below `min_probability` are dropped."""

    def __init__(
        self,
        reference: Reference,
        controls: Reference | None,
        library: Library,
        workers: Workers,
        c_as_t: bool = True,
        min_probability: float = 0.9,
    ) -> None:
        _LAST.require("lastal")
        self.library, self.c_as_t, self.min_probability = library, c_as_t, min_probability
        build = partial(_build_index, threads=workers.count)
        self.indexes = index_genomes(reference, controls, _INDEX_FOLDER, build)
        self.index_bytes = folder_bytes(self.indexes)
        self.insert = _USUAL_INSERT

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        if batch.mates == 1:
            return
        sample = kept.copy()
        sample[2 * _FRAGMENTS_TO_FIT :] = 0
        header, hits = self._align(batch, sample)
        alone = _weigh(["last-map-probs", "-m0.01"], header, hits)
        inserts = _pair_up(alone, 2).filter("proper").unique("fragment")["insert"]
        if len(inserts) >= _LEAST_PAIRS_TO_FIT:
            low, median, high = np.quantile(inserts.to_numpy(), [0.25, 0.5, 0.75])
            self.insert = median, max((high - low) / _QUARTILES_PER_DEVIATION, _LEAST_DEVIATION)

    def place(self, batch: ReadBatch, kept: Int32s) -> Placements:
        if not kept.any():
            return Placements.unplaced(len(kept))
        weighing = ["last-map-probs"]
        if batch.mates == 2:
            weighing = ["last-pair-probs", f"-f{self.insert[0]}", f"-s{self.insert[1]}"]
        limit = f"-m{1 - self.min_probability:.6g}"
        hits = _pair_up(_weigh([*weighing, limit], *self._align(batch, kept)), batch.mates)
        # Blocks are lengths that match, and gaps written as "deleted:inserted".
        operations = (
            pl.col("blocks")
            .str.replace_all(r"(\d+):(\d+)", "${1}D,${2}I")
            .str.replace_all(r"(\d+)(,|$)", "${1}M${2}")
        )
        hits = hits.with_columns(
            cigar=operations.str.extract_all(r"[1-9]\d*[MDI]"),
            before="start",
            after=pl.col("length") - pl.col("start") - pl.col("size"),
        )
        return as_placements(hits, batch, kept)

    def _align(self, batch: ReadBatch, kept: Int32s) -> tuple[str, pl.DataFrame]:
        """LAST's header, which holds the scale of its scores, and all hits grouped by read."""
        header, hits = "", []
        for is_copy in (False, True):
            if not (fastq := self._fastq(batch, kept, is_copy)):
                continue
            for index in self.indexes:
                for bottom in (False, True):
                    comments, found = _run_lastal(index, bottom, bottom != is_copy, fastq)
                    header = header or comments
                    hits.append(found)
        return header, pl.concat(hits or [_table([])]).sort("name", maintain_order=True)

    def _fastq(self, batch: ReadBatch, kept: Int32s, is_copy: bool) -> bytes:
        """The reads that may be copy strands, or those that may be originals."""
        letters = (G_AS_A if is_copy else C_AS_T) if self.c_as_t else UNCHANGED
        mates = {int(is_copy != first) for first in first_read_roles(self.library)}
        return b"".join(
            b"@%d/%d\n%s\n+\n%s\n" % (read // batch.mates, read % batch.mates + 1, *texts)
            for read, texts in enumerate(read_texts(batch, kept, letters))
            if texts[0] and read % batch.mates in mates
        )


def _build_index(genome: Reference, folder: Path, threads: int) -> None:
    say(f"Building LAST's indexes of {genome.fasta.name}")
    fasta = folder / "genome.fa"
    write_genome(genome, fasta, UNCHANGED)
    for scheme in _SCHEMES:
        _LAST.run(["lastdb", f"-u{scheme}", f"-P{threads}", scheme, fasta.name], folder=folder)
    fasta.unlink()


def _run_lastal(
    index: Indexed, bottom: bool, reverse: bool, fastq: bytes
) -> tuple[str, pl.DataFrame]:
    scheme = _SCHEMES[bottom]
    command = ["lastal", f"-p{scheme}", f"-s{int(not reverse)}", "-Q1", "-D1000", "-fTAB", scheme]
    lines = _LAST.run(command, fastq, index.folder).decode().splitlines()
    if not lines or not lines[-1].startswith("# Query sequences="):
        raise ProgramError("lastal stopped before the last read.")
    # Each strand of a contig is a target of its own, so that mates pair up only on one strand.
    target = 2 * (pl.col("target").cast(pl.Int64) + index.first_contig) + bottom
    header = "".join(f"{line}\n" for line in takewhile(lambda it: it.startswith("#"), lines[:-1]))
    return header, _table(lines).with_columns(target.cast(pl.String).alias("target"))


def _table(lines: list[str]) -> pl.DataFrame:
    line = pl.col("line")
    fields = line.str.split("\t")
    return (
        pl.DataFrame({"line": lines}, {"line": pl.String})
        .filter(~line.str.starts_with("#"))
        .select(
            *(
                fields.list.get(it).cast(kind).alias(name)
                for it, (name, kind) in enumerate(_COLUMNS.items())
            ),
            mismap=line.str.extract(r"mismap=(\S+)").cast(pl.Float64),
        )
    )


def _weigh(command: list[str], header: str, hits: pl.DataFrame) -> pl.DataFrame:
    """Each read's most probable hit, with its `mismap`, if the command lets it pass."""
    if hits.is_empty():
        return hits
    text = header + hits.drop("mismap").write_csv(separator="\t", include_header=False)
    weighed = _table(_LAST.run([*command, "-"], text.encode()).decode().splitlines())
    return weighed.sort("mismap", maintain_order=True).unique("name", keep="first")


def _pair_up(hits: pl.DataFrame, mates: int) -> pl.DataFrame:
    """Add the columns of Placements, and the `insert` between the 5' ends of mates."""
    target, reverse = pl.col("target").cast(pl.Int64), pl.col("strand") == "-"
    fragment = pl.col("name").str.head(-2).cast(pl.Int64)
    five_prime = (
        pl.when(reverse).then(pl.col("position") + pl.col("span")).otherwise(-pl.col("position"))
    )
    hits = hits.with_columns(
        fragment=fragment,
        read=fragment * mates + pl.col("name").str.ends_with("2"),
        contig=target // 2,
        bottom=target % 2 == 1,
        reverse=reverse,
    ).with_columns(insert=five_prime.sum().over("fragment", "target"))
    facing = pl.col("reverse").n_unique().over("fragment", "target") == 2
    return hits.with_columns(proper=facing & pl.col("insert").is_between(1, LONGEST_INSERT))
