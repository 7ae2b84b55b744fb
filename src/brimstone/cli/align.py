"""`brimstone align`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    PATH,
    chemistry_option,
    choice,
    controls_option,
    flag,
    given,
    option,
    output_option,
    stack,
    switch,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section

aligner_option = choice(
    "--aligner",
    ("brimstone", "bowtie2", "last", "merman"),
    "The aligner",
    "brimstone; merman for colour reads",
)
_TOLD = "told from the reads"
_aligning = stack(
    aligner_option,
    option(
        "--library",
        str,
        "TYPE",
        "directional, pbat or non-directional; and, given again, wgbs, em-seq, rrbs or swift.",
        _TOLD,
        multiple=True,
    ),
    option("--quality-offset", int, "33|64", "The encoding of qualities.", _TOLD),
    flag("--unmapped", "Also keep the fragments with no mapped read."),
    choice(
        "--flags",
        ("bismark", "sam"),
        "Flags of PBAT and non-directional reads (IGV and wgbstools need Bismark's)",
        "bismark, but sam for pairs in `align`",
    ),
)
_trimming = stack(
    switch("--trim", "Trim adapters, poor qualities and poly-G tails."),
    option("--adapter", str, "BASES", "The adapter.", _TOLD),
    option("--adapter2", str, "BASES", "Read 2's adapter, if it is another."),
    option("--trim-quality", int, "Q", "Trim 3' ends below this quality.", 10),
    option("--clip-r1", int, "N", "Clip N bases from the start of read 1."),
    option("--clip-r2", int, "N", "Clip N bases from the start of read 2."),
    option("--clip-r1-end", int, "N", "Clip N more bases from the end of read 1, after trimming."),
    option("--clip-r2-end", int, "N", "Clip N more bases from the end of read 2, after trimming."),
    option("--min-length", int, "N", "Align only reads with N bases left.", 20),
)
_last = stack(
    switch("--c-as-t", "Hide methylation from the scores."),
    option("--min-probability", float, "P", "Drop less probable alignments.", 0.9),
)
_merman = stack(
    flag("--all-c", "Allow methylation at every C, not only CpGs."),
    option("--iterative-trimming", int, "N", "Shorten a read that doesn't align, down to N bases."),
    option(
        "--total-mismatches", int, "N", "Allow N mismatches (0 to 2), whatever their qualities."
    ),
)
align_options = stack(
    section("Aligning", _aligning),
    section("Trimming", _trimming),
    section("LAST", _last),
    section("Merman", _merman),
)


def _lanes(_context: click.Context, _argument: click.Parameter, typed: str | None) -> Any:
    if typed is None:
        return None
    names = [typed] if "," not in typed or Path(typed).exists() else typed.split(",")
    return [Path("/dev/stdin" if name == "-" else name) for name in names if name]


@click.command(cls=SectionedCommand)
@click.argument("fasta", type=PATH)
@click.argument("r1", callback=_lanes)
@click.argument("r2", callback=_lanes, required=False)
@output_option("The BAM file to write.")
@option("--summary", PATH, "JSON", "Also save the counts of reads.")
@option("--sample", str, "NAME", "The read groups' sample.", "from R1's name")
@align_options
@chemistry_option
@controls_option
@threads_option
def command(fasta: Path, r1: list[Path], r2: list[Path] | None, **options: Any) -> None:
    """Trim and align bisulfite, EM-seq, TAPS or 5-base reads.

    R1 and R2 are FASTQ files, compressed or not. R1 alone may hold both mates in turn. Join lanes
    with commas, and give - for standard input. The library type and adapters are recognised.
    SOLiD colour reads (csfasta or colour FASTQ) are recognised too.

    \b
    Example:
      brimstone align genome.fa liver_1.fq.gz liver_2.fq.gz -o liver.bam
    """
    from brimstone.align.pipeline import align_reads

    align_reads(fasta, r1, r2, **given(options))
