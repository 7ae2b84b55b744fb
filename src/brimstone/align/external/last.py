"""Bisulfighter's procedure around LAST (Saito, Tsuji and Mituyama 2014).

Reads align locally to the top strand under LAST's BISF seeds and scores, and to the bottom strand
under BISR. LAST's own programs then turn the scores of a read's hits into probabilities.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.align.external.exchange import (
    C_AS_T,
    G_AS_A,
    UNCHANGED,
    Indexed,
    as_mappings,
    first_read_roles,
    folder_bytes,
    index_genomes,
    read_texts,
    write_genome,
)
from brimstone.align.external.programs import LAST, ProgramError
from brimstone.align.mappings import Mappings
from brimstone.align.mates import insert_sizes
from brimstone.core.arrays import Int32s
from brimstone.core.progress import say
from brimstone.core.workers import Workers
from brimstone.formats.read_batch import ReadBatch
from brimstone.genome.reference import Reference
from brimstone.library.kinds import Library

_INDEX_FOLDER = "last-v2"
_SCHEMES = ("BISF", "BISR")  # for the top strand, and for the bottom
_FRAGMENTS_TO_FIT = 500
_LEAST_PAIRS_TO_FIT = 20
_USUAL_INSERT = (300.0, 150.0)  # mean and standard deviation, where the reads don't tell
_LEAST_DEVIATION = 10.0
_QUARTILES_PER_DEVIATION = 1.349  # the interquartile range of a standard normal
# LAST's tabular format. `before` and `size` are on the read, along the reference.
_COLUMNS = (
    *("score", "target", "position", "span", "target_strand", "target_length"),
    *("read", "before", "size", "strand", "length", "blocks"),
)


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
        self.library, self.c_as_t, self.min_probability = library, c_as_t, min_probability
        build = partial(_build_index, threads=workers.count)
        self.indexes = index_genomes(reference, controls, _INDEX_FOLDER, build)
        self.index_bytes = folder_bytes(self.indexes)
        self.insert = _USUAL_INSERT

    def fit(self, batch: ReadBatch, kept: Int32s) -> None:
        """Learn the insert size from pairs whose mates each have one clear place."""
        sample = kept[: 2 * _FRAGMENTS_TO_FIT]
        if batch.mates == 1 or not sample.any():
            return
        alone = _weigh(["last-map-probs", "-m0.01"], *self._align(batch, sample), len(sample))
        mappings = as_mappings(alone, batch, sample)
        inserts = insert_sizes(mappings)[mappings.proper[::2]]
        if len(inserts) >= _LEAST_PAIRS_TO_FIT:
            low, median, high = np.quantile(inserts, [0.25, 0.5, 0.75])
            self.insert = median, max((high - low) / _QUARTILES_PER_DEVIATION, _LEAST_DEVIATION)

    def map(self, batch: ReadBatch, kept: Int32s) -> Mappings:
        if not kept.any():
            return Mappings.unmapped(len(kept))
        command = ["last-map-probs"]
        if batch.mates == 2:
            command = ["last-pair-probs", f"-f{self.insert[0]}", f"-s{self.insert[1]}"]
        command.append(f"-m{1 - self.min_probability:.6g}")
        return as_mappings(_weigh(command, *self._align(batch, kept), len(kept)), batch, kept)

    def _align(self, batch: ReadBatch, kept: Int32s) -> tuple[str, pl.DataFrame]:
        """LAST's header, which holds the scale of its scores, and the hits of all strands."""
        headers, hits = zip(
            *(
                _run_lastal(index, bottom, bottom != is_copy, fastq)
                for is_copy in (False, True)
                if (fastq := self._fastq(batch, kept, is_copy))
                for index in self.indexes
                for bottom in (False, True)
            ),
            strict=True,
        )
        return headers[0], pl.concat(hits)

    def _fastq(self, batch: ReadBatch, kept: Int32s, is_copy: bool) -> bytes:
        """The reads that may be copy strands, or those that may be originals, named by number."""
        letters = (G_AS_A if is_copy else C_AS_T) if self.c_as_t else UNCHANGED
        mates = {int(is_copy != first) for first in first_read_roles(self.library)}
        return b"".join(
            b"@%d\n%s\n+\n%s\n" % (read, *texts)
            for read, texts in enumerate(read_texts(batch, kept, letters))
            if texts[0] and read % batch.mates in mates
        )


def _build_index(genome: Reference, folder: Path, threads: int) -> None:
    say(f"Building LAST's indexes of {genome.fasta.name}")
    fasta = folder / "genome.fa"
    write_genome(genome, fasta, UNCHANGED)
    for scheme in _SCHEMES:
        LAST.run(["lastdb", f"-u{scheme}", f"-P{threads}", scheme, fasta.name], folder=folder)
    fasta.unlink()


def _run_lastal(
    index: Indexed, bottom: bool, reverse: bool, fastq: bytes
) -> tuple[str, pl.DataFrame]:
    scheme = _SCHEMES[bottom]
    command = ["lastal", f"-p{scheme}", f"-s{int(not reverse)}", "-Q1", "-D1000", "-fTAB", scheme]
    text = LAST.run(command, fastq, index.folder)
    if b"\n# Query sequences=" not in text[-200:]:
        raise ProgramError("lastal stopped before the last read.")
    # Each strand of a contig is a target of its own, so that mates pair up only on one strand.
    target = 2 * (pl.col("target").cast(pl.Int64) + index.first_contig) + bottom
    header = text[: text.index(b"# score")].decode()
    return header, _table(text, _COLUMNS).with_columns(target=target)


def _table(text: bytes, columns: tuple[str, ...]) -> pl.DataFrame:
    return pl.read_csv(
        text,
        has_header=False,
        separator="\t",
        comment_prefix="#",
        schema=dict.fromkeys(columns, pl.String),
        extra_columns="ignore",
        raise_if_empty=False,
    )


def _weigh(command: list[str], header: str, hits: pl.DataFrame, reads: int) -> pl.DataFrame:
    """Each read's most probable hit, if the command lets it pass."""
    # The programs count reads by the comments between them, so a read with no hit needs one too.
    marks = pl.DataFrame({"read": np.arange(reads)}).with_columns(line=pl.lit("# batch 0"))
    rows = hits.select(pl.col("read").cast(pl.Int64), line=pl.concat_str(_COLUMNS, separator="\t"))
    lines = pl.concat([marks, rows]).sort("read", maintain_order=True)["line"]
    text = LAST.run([*command, "-"], (header + "\n".join(lines) + "\n").encode())
    weighed = _table(text, (*_COLUMNS, "mismap")).with_columns(
        pl.col("score", "target", "position", "before", "size", "length").cast(pl.Int64),
        pl.col("read").str.extract(r"(\d+)").cast(pl.Int64),
        pl.col("mismap").str.strip_prefix("mismap=").cast(pl.Float64),
    )
    # Blocks are the lengths that match, with gaps written as "deleted:inserted" between them.
    operations = (
        pl.col("blocks")
        .str.replace_all(r"(\d+):(\d+)", "${1}D,${2}I")
        .str.replace_all(r"(\d+)(,|$)", "${1}M${2}")
    )
    best = weighed.sort("mismap", maintain_order=True).unique("read", keep="first")
    return best.with_columns(
        contig=pl.col("target") // 2,
        bottom=pl.col("target") % 2 == 1,
        reverse=pl.col("strand") == "-",
        cigar=operations.str.extract_all(r"[1-9]\d*[MDI]"),
        after=pl.col("length") - pl.col("before") - pl.col("size"),
    )
