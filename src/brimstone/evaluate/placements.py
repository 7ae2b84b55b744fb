"""Scores any aligner's SAM or BAM of simulated reads, whose names say where they came from."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl
import pysam

from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, check_input
from brimstone.evaluate.scores import Evaluation, share
from brimstone.formats.colour import ColourLayout, colour_files, read_colour_slices
from brimstone.formats.fastq import read_batches
from brimstone.formats.read_batch import ReadBatch

TRUSTED_MAPQ = 20
ERROR_LIMITS = {"placed_1e-3": 1e-3, "placed_1e-4": 1e-4}
_BATCH_RECORDS = 200_000
_UNPLACED_OR_EXTRA, _SECOND_MATE = 0x904, 0x80
_NAME = (
    r"^\d+\|(?<molecule>\d+)\|(?<chrom>.+)\|(?<start_1>\d+)-(?<end_1>\d+)"
    r"\|(?<start_2>\d+)-(?<end_2>\d+)\|(?<strand>(?:CT)?O[TB])"
)
_RECORD = {
    "name": pl.String,
    "flag": pl.Int64,
    "contig": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "mapq": pl.Int64,
}


def read_origins(names: Iterable[str]) -> pl.DataFrame:
    """molecule, chrom, start_1, end_1, start_2, end_2 and strand, from simulated reads' names."""
    origins = pl.Series(values=names, dtype=pl.String).str.extract_groups(_NAME).struct.unnest()
    return origins.with_columns(pl.exclude("chrom", "strand").cast(pl.Int64))


def evaluate_placements(alignments: StrPath, reads: int | Iterable[StrPath]) -> Evaluation:
    """`reads` is the files that were aligned, or their number of reads, mates counted apart.

    A read is right if its primary alignment and its origin share half of the shorter of the two.
    `placed_1e-3` is the share of all reads that are right at the most generous MAPQ limit that
    keeps the wrong ones to 1 in 1,000, so it doesn't depend on a tool's scale of MAPQ.
    """
    total = reads if isinstance(reads, int) else _count_reads(reads)
    tallies = [_tally(alignments, records) for records in _primary_records(alignments)]
    by_mapq = pl.concat(tallies).group_by("mapq").sum().sort("mapq", descending=True)
    aligned, wrong = by_mapq.select("reads", "wrong").sum().row(0)
    if aligned > total:
        raise OptionError(
            f"{alignments} places {aligned:,} reads, but --reads holds only {total:,}. "
            "Give the FASTQ file of each mate."
        )
    kept, mistaken = pl.col("reads").cum_sum(), pl.col("wrong").cum_sum()
    by_mapq = by_mapq.with_columns(
        claimed_error=10 ** (-pl.col("mapq") / 10),
        error=pl.col("wrong") / pl.col("reads"),
        right_at_least=(kept - mistaken) / total,
        error_at_least=mistaken / kept,
    )
    trusted = by_mapq.filter(pl.col("mapq") >= TRUSTED_MAPQ).sum().row(0, named=True)
    summary = {
        "reads": total,
        "aligned": share(aligned, total),
        "right": share(aligned - wrong, total),
        **{
            name: max(
                by_mapq.filter(pl.col("error_at_least") <= limit)["right_at_least"], default=0.0
            )
            for name, limit in ERROR_LIMITS.items()
        },
        "aligned_at_q20": share(trusted["reads"], total),
        "wrong_at_q20": share(trusted["wrong"], trusted["reads"]),
    }
    return Evaluation(summary, {"mapq": by_mapq})


def _count_reads(paths: Iterable[StrPath]) -> int:
    """A qual file may follow its csfasta, as it does when they are aligned."""
    total, qual = 0, None
    for path in map(Path, paths):
        if path == qual:
            continue
        batches: Iterable[ReadBatch] = read_batches(path)
        if colours := colour_files((path,)):
            batches = map(ColourLayout(colours).parse, read_colour_slices(colours))
            qual = colours[-1]
        total += sum(batch.offsets.size - 1 for batch in batches)
    return total


def _primary_records(alignments: StrPath) -> Iterator[pl.DataFrame]:
    """Batches of them; the last may be empty."""
    try:
        with pysam.AlignmentFile(str(check_input(alignments)), index_filename=None) as file:
            rows = (
                (
                    r.query_name,
                    r.flag,
                    r.reference_name,
                    r.reference_start,
                    r.reference_end,
                    r.mapping_quality,
                )
                for r in file
                if not r.flag & _UNPLACED_OR_EXTRA
            )
            while batch := list(islice(rows, _BATCH_RECORDS)):
                yield pl.DataFrame(batch, _RECORD, orient="row")
    except (OSError, ValueError) as error:
        cause = f"it can't be read as SAM or BAM ({error})"
        raise InputError(
            alignments, cause, "Give an aligner's whole output, with its header."
        ) from error
    yield pl.DataFrame(schema=_RECORD)


def _tally(alignments: StrPath, records: pl.DataFrame) -> pl.DataFrame:
    records = records.hstack(read_origins(records["name"]))
    if strangers := records.filter(pl.col("chrom").is_null())["name"].head(1).to_list():
        raise InputError(
            alignments,
            f"the name of read {strangers[0]!r} doesn't say where it came from",
            "Align reads from `brimstone simulate`, and keep their names.",
        )
    second = pl.col("flag") & _SECOND_MATE > 0
    # Bismark exchanges the flags of the two mates on the complementary strands.
    either = pl.col("strand").str.starts_with("CT")
    right = (pl.col("contig") == pl.col("chrom")) & (
        (_covers(1) & (~second | either)) | (_covers(2) & (second | either))
    )
    return (
        records.group_by("mapq")
        .agg(reads=pl.len(), wrong=(~right.fill_null(False)).sum())
        .cast(pl.Int64)
    )


def _covers(mate: int) -> pl.Expr:
    start, end = pl.col(f"start_{mate}"), pl.col(f"end_{mate}")
    shared = pl.min_horizontal(end, "end") - pl.max_horizontal(start, "start")
    return 2 * shared >= pl.min_horizontal(end - start, pl.col("end") - pl.col("start"))
