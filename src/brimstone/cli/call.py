"""`brimstone call`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    PATH,
    controls_option,
    given,
    memory_option,
    output_option,
    stack,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section
from brimstone.methylome.output_formats import OUTPUT_FORMATS


def _choice(name: str, choices: str, what: str) -> Any:
    kind = click.Choice(choices.split("|"), case_sensitive=False)
    return click.option(name, type=kind, metavar="NAME", help=what)


def _number(name: str, what: str) -> Any:
    return click.option(name, type=int, metavar="N", help=what)


def _flag(name: str, what: str) -> Any:
    return click.option(name, is_flag=True, default=None, help=what)


def _file(name: str, metavar: str, what: str) -> Any:
    return click.option(name, type=PATH, metavar=metavar, help=what)


def _mask(name: str, what: str) -> Any:
    return click.option(name, type=int, nargs=2, metavar="START END", help=what)


call_options = stack(
    _file("--targets", "BED", "Count only in these regions, and report the on-target rate."),
    _choice(
        "--protocol",
        "auto|shotgun|rrbs|amplicon",
        "shotgun, rrbs or amplicon.  [default: told from the alignments]",
    ),
    _choice(
        "--duplicates",
        "auto|remove|flagged|keep",
        "remove, flagged (only those marked) or keep.  "
        "[default: remove, but in RRBS and amplicons only by UMI]",
    ),
    _flag("--ignore-umis", "Don't use UMIs in read names or RX tags."),
    _number("--min-mapq", "The lowest mapping quality.  [default: 10]"),
    _number("--min-base-quality", "The lowest base quality.  [default: 10]"),
    _number("--min-read-length", "The fewest aligned bases.  [default: 0]"),
    _flag("--proper-pairs", "Drop paired reads that the aligner didn't mark as a proper pair."),
    click.option(
        "--strand-check/--no-strand-check",
        default=None,
        help="Drop reads whose conversions contradict their strand tag.  [default: on]",
    ),
    _number("--max-unconverted", "Drop fragments with over N methylated calls outside CpGs."),
    _choice(
        "--overlap",
        "best|first|both",
        "Where mates overlap, count the best base, the first mate, or both.  [default: best]",
    ),
    click.option(
        "--auto-mask/--no-auto-mask",
        default=None,
        help="Find and mask biased positions.  [default: on, unless a mask is given]",
    ),
    _mask("--mask-r1", "Ignore so many bases at each end of read 1, or of single reads."),
    _mask("--mask-r2", "Ignore so many bases at each end of read 2."),
    _mask("--mask-fragment", "Ignore so many bases at the 5' and 3' end of each fragment."),
    click.option(
        "--variant-filter/--no-variant-filter",
        default=None,
        help="Leave out sites where the reads show a variant.  [default: on]",
    ),
    _file("--known-variants", "VCF", "Also leave out sites that these variants change."),
    _flag("--no-filters", "Count as Bismark does: switch off each filter that is not named."),
)

_output_options = stack(
    _choice(
        "--format",
        "|".join(OUTPUT_FORMATS),
        f"{', '.join(OUTPUT_FORMATS)}.  [default: from the output's name]",
    ),
    click.option(
        "--context",
        "contexts",
        multiple=True,
        metavar="NAME",
        help="CG, CHG, CHH or all; may be repeated.  [default: CG; all in a CX report]",
    ),
    _flag("--pool-strands", "One row for each CpG, at its C."),
    _number("--min-depth", "Write only sites with N calls or more.  [default: 1]"),
)

_paper_options = stack(
    _file("--evidence", "TSV", "Also write BSmooth's table with a row for each call."),
    _file("--evidence-sites", "TSV", "Also write BSmooth's table of every reference site."),
    _file("--bsf-levels", "TSV", "Also write Bisulfighter's weighted levels, as bsf-call does."),
    _choice(
        "--bsf-formula",
        "paper|ratio",
        "Divide by all reads (paper), or by the weights of C and T (ratio).  [default: paper]",
    ),
    _choice(
        "--bsf-weights",
        "both|alignment|quality|none",
        "Weigh by alignment probability, base quality, both or none.  [default: both]",
    ),
)


@click.command("call", cls=SectionedCommand)
@click.argument("fasta", type=PATH)
@click.argument("alignments", type=click.Path(allow_dash=True), nargs=-1, required=True)
@output_option("The counts to write, such as liver.cov.gz or liver.parquet.")
@_output_options
@controls_option
@memory_option
@threads_option
@section("Filters", call_options)
@section("The papers' tables", _paper_options)
def command(fasta: Path, alignments: tuple[str, ...], **options: Any) -> None:
    """Count methylation at each cytosine, from any aligner's output.

    ALIGNMENTS are one sample's SAM, BAM or CRAM files, in any order, or - for standard input.
    Duplicates, biased read ends and variants are found and left out.

    \b
    Example:
      brimstone call genome.fa liver.bam -o liver.cov.gz
    """
    from brimstone.call.pipeline import call_methylation

    lanes = ["/dev/stdin" if name == "-" else name for name in alignments]
    call_methylation(fasta, lanes, **given(options))
