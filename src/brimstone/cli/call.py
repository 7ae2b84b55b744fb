"""`brimstone call`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    CONTEXTS,
    PATH,
    chemistry_option,
    choice,
    controls_option,
    flag,
    given,
    memory_option,
    option,
    output_option,
    stack,
    switch,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section
from brimstone.counts.exporters.output_formats import OUTPUT_FORMATS
from brimstone.library.chemistries import MODIFICATIONS

_MASK = "START END"
fragment_options = stack(
    choice("--modification", MODIFICATIONS, "What to count in long reads' MM tags", "both"),
    option(
        "--mod-threshold",
        float,
        "P",
        "The lowest confidence of a long read's call; 0 keeps all.",
        "learnt from the reads",
    ),
    option("--targets", PATH, "BED", "Count only in these regions, and report the on-target rate."),
    choice(
        "--protocol",
        ("auto", "shotgun", "rrbs", "amplicon"),
        "How the fragments were made",
        "auto, told from the alignments",
    ),
    choice(
        "--duplicates",
        ("auto", "remove", "flagged", "keep"),
        "Whether duplicates go, or only those that are flagged",
        "auto, which spares the shared ends of RRBS and amplicons",
    ),
    flag("--ignore-umis", "Don't use UMIs in read names or RX tags."),
    option("--min-mapq", int, "N", "The lowest MAPQ.", "10; 0 for Bismark's alignments"),
    option("--min-base-quality", int, "N", "The lowest base quality.", 10),
    option("--min-read-length", int, "N", "The fewest aligned bases.", 0),
    flag("--proper-pairs", "Drop paired reads that the aligner didn't mark as a proper pair."),
    switch("--strand-check", "Drop reads whose conversions contradict their strand tag."),
    switch("--conversion-filter", "Find and drop fragments that escaped conversion."),
    option(
        "--max-unconverted",
        int,
        "N",
        "Drop, instead, those with over N methylated calls outside CpGs.",
    ),
    choice("--overlap", ("best", "first", "both"), "Which mate counts where they overlap", "best"),
    switch("--auto-mask", "Find and mask biased positions.", "on, unless a mask is given"),
    option("--mask-r1", int, _MASK, "Ignore so many bases at each end of read 1, or single reads."),
    option("--mask-r2", int, _MASK, "Ignore so many bases at each end of read 2."),
    option("--mask-fragment", int, _MASK, "Ignore so many bases at a fragment's 5' and 3' end."),
    option("--known-variants", PATH, "VCF", "Also leave out sites that these variants change."),
    flag("--no-filters", "Count as Bismark does: switch off each filter that is not named."),
)
call_options = stack(
    fragment_options,
    switch("--variant-filter", "Leave out sites where the reads show a variant."),
    flag("--haplotypes", "Also count each haplotype, by the reads' HP and PS tags."),
)
_output_options = stack(
    choice("--format", OUTPUT_FORMATS, "The format", "from the output's name"),
    choice(
        "--context contexts",
        (*CONTEXTS, "all"),
        "The cytosines to count (may be repeated)",
        "CG; all in a CX report",
        multiple=True,
    ),
    flag("--pool-strands", "One row for each CpG, at its C."),
    option("--min-depth", int, "N", "Write only sites with N calls or more.", 1),
    option("--vcf", PATH, "FILE", "Also write the variants that the reads show, with genotypes."),
)
_paper_options = stack(
    option("--evidence", PATH, "TSV", "Also write BSmooth's table with a row for each call."),
    option("--evidence-sites", PATH, "TSV", "Also write BSmooth's table of every reference site."),
    option("--bsf-levels", PATH, "TSV", "Also write Bisulfighter's levels, as bsf-call does."),
    choice(
        "--bsf-formula",
        ("paper", "ratio"),
        "Divide by all reads (paper), or by the weights of C and T (ratio)",
        "paper",
    ),
    choice(
        "--bsf-weights",
        ("both", "alignment", "quality", "none"),
        "Weigh by alignment probability and base quality",
        "both",
    ),
)


@click.command(cls=SectionedCommand)
@click.argument("fasta", type=PATH)
@click.argument("alignments", type=click.Path(allow_dash=True), nargs=-1, required=True)
@output_option("The counts to write, such as liver.cov.gz or liver.parquet.")
@_output_options
@chemistry_option
@controls_option
@memory_option
@threads_option
@section("Filters", call_options)
@section("The papers' tables", _paper_options)
def command(fasta: Path, alignments: tuple[str, ...], **options: Any) -> None:
    """Count methylation at each cytosine, from any aligner's output.

    ALIGNMENTS are one sample's SAM, BAM or CRAM files, in any order, or - for standard input.
    Duplicates, unconverted molecules, biased read ends and variants are found and left out. TAPS,
    5-base, NOMe-seq and long reads with MM tags are recognised.

    \b
    Example:
      brimstone call genome.fa liver.bam -o liver.cov.gz
    """
    from brimstone.call.pipeline import call_methylation

    lanes = ["/dev/stdin" if name == "-" else name for name in alignments]
    call_methylation(fasta, lanes, **given(options))
