"""`brimstone align`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import PATH, controls_option, given, output_option, stack, threads_option
from brimstone.cli.sections import SectionedCommand, section

aligner_option = click.option(
    "--aligner",
    type=click.Choice(["brimstone", "bowtie2", "last", "merman"], case_sensitive=False),
    metavar="NAME",
    help="brimstone, bowtie2, last or merman.  [default: brimstone; merman for colour reads]",
)


def _number_option(name: str, what: str, metavar: str = "N") -> Any:
    return click.option(name, type=int, metavar=metavar, help=what)


_aligning = stack(
    aligner_option,
    click.option(
        "--library",
        multiple=True,
        metavar="TYPE",
        help="directional, pbat or non-directional; and, given again, wgbs, em-seq, rrbs or swift."
        "  [default: told from the reads]",
    ),
    _number_option(
        "--quality-offset", "The encoding of qualities.  [default: told from the reads]", "33|64"
    ),
    click.option("--unmapped", is_flag=True, default=None, help="Keep unplaced reads in the BAM."),
)
_trimming = stack(
    click.option(
        "--trim/--no-trim",
        default=None,
        help="Trim adapters, poor qualities and poly-G tails.  [default: trim]",
    ),
    click.option("--adapter", metavar="BASES", help="The adapter.  [default: told from the reads]"),
    click.option("--adapter2", metavar="BASES", help="Read 2's adapter, if it is another."),
    _number_option("--trim-quality", "Trim 3' ends below this quality.  [default: 10]", "Q"),
    _number_option("--clip-r1", "Clip N bases from the start of read 1."),
    _number_option("--clip-r2", "Clip N bases from the start of read 2."),
    _number_option("--clip-r1-end", "Clip N more bases from the end of read 1, after trimming."),
    _number_option("--clip-r2-end", "Clip N more bases from the end of read 2, after trimming."),
    _number_option("--min-length", "Align only reads with N bases left.  [default: 20]"),
)
_last = stack(
    click.option(
        "--c-as-t/--no-c-as-t",
        default=None,
        help="Hide methylation from the scores.  [default: c-as-t]",
    ),
    click.option(
        "--min-probability",
        type=float,
        metavar="P",
        help="Drop less probable alignments.  [default: 0.9]",
    ),
)
_merman = stack(
    click.option(
        "--all-c", is_flag=True, default=None, help="Allow methylation at every C, not only CpGs."
    ),
    _number_option("--iterative-trimming", "Shorten a read that doesn't align, down to N bases."),
    _number_option("--total-mismatches", "Allow N mismatches (0 to 2), whatever their qualities."),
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


@click.command("align", cls=SectionedCommand)
@click.argument("fasta", type=PATH)
@click.argument("r1", callback=_lanes)
@click.argument("r2", callback=_lanes, required=False)
@output_option("The BAM file to write.")
@click.option("--summary", type=PATH, metavar="JSON", help="Also save the counts of reads.")
@click.option(
    "--sample", metavar="NAME", help="The read groups' sample.  [default: from R1's name]"
)
@align_options
@controls_option
@threads_option
def command(fasta: Path, r1: list[Path], r2: list[Path] | None, **options: Any) -> None:
    """Trim and align bisulfite reads.

    R1 and R2 are FASTQ files, compressed or not. R1 alone may hold both mates in turn. Join lanes
    with commas, and give - for standard input. The library type and adapters are recognised.
    SOLiD colour reads (csfasta or colour FASTQ) are recognised too.

    \b
    Example:
      brimstone align genome.fa liver_1.fq.gz liver_2.fq.gz -o liver.bam
    """
    from brimstone.align.pipeline import align_reads

    align_reads(fasta, r1, r2, **given(options))
