"""`brimstone dmr`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    CONTEXTS,
    PATH,
    choice,
    flag,
    given,
    layout_option,
    option,
    output_option,
    reference_option,
    stack,
    switch,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section
from brimstone.cli.smooth import window_options


def _cutoff(text: str) -> float | tuple[float, float]:
    low, comma, high = text.partition(",")
    return (float(low), float(high)) if comma else float(low)


contexts_option = choice(
    "--context",
    (*CONTEXTS, "all"),
    "The cytosines to analyse; may be repeated",
    "CG",
    multiple=True,
)
_design_options = stack(
    option(
        "--contrast", str, "CASE CONTROL", "Two groups to compare; may be repeated.", multiple=True
    ),
    option("--paired", str, "COLUMN", "Compare within each patient, litter or the like."),
    option("--covariate", str, "COLUMN", "Adjust for this; may be repeated.", multiple=True),
    option("--variable", str, "COLUMN", "Test for a trend with a number, in place of groups."),
    option("--cluster", str, "COLUMN", "Samples that share a value are related, or repeats."),
    option("--design", str, "FORMULA", 'Any model, such as "~ batch + genotype * treatment".'),
    option("--test", str, "TERM", "The term to test, such as genotype:treatment.", "the last"),
)
_shared_options = stack(
    choice(
        "--method", ("brimstone", "bsmooth", "commet", "fisher"), "How to find DMRs", "brimstone"
    ),
    option("--exclude", str, "CONTIG|BED", "Leave these out; may be repeated.", multiple=True),
    flag("--keep-sex-chromosomes", "Keep X and Y even where the groups differ in sex."),
    option(
        "--min-difference",
        float,
        "SHARE",
        "Drop regions with a smaller difference, on 0..1.",
        "0; BSmooth 0.1",
    ),
    option("--sites", PATH, "FILE", "Also write the results for single sites."),
    layout_option,
    option(
        "--max-gap",
        int,
        "BASES",
        "The longest step between a region's sites.",
        "2500; BSmooth 300",
    ),
    option(
        "--min-sites",
        int,
        "N",
        "The fewest sites in a region.",
        "1; BSmooth 3; ComMet 2; Fisher 10 significant ones",
    ),
    option("--min-width", int, "BASES", "The shortest region.", "BSmooth 0; Fisher 2000"),
    option("--min-coverage", int, "N", "Use sites with this many reads ...", "1; BSmooth 2"),
    option("--min-samples", int, "N", "... in this many samples of each group.", "0; BSmooth 2"),
    option("--max-coverage", int, "N", "Leave out a sample's deeper sites.", "from its depths"),
    option("--regions", PATH, "BED|promoters|genes", "Test these, and search for no others."),
    option("--tiles", int, "BASES", "Test tiles of this width, and search for no others."),
)
_bsmooth_options = stack(
    window_options,
    choice(
        "--variance",
        ("same", "paired", "control"),
        "Measure variation in all samples, in pairs, or in the controls alone",
        "same, or paired with --paired",
    ),
    option("--sd-quantile", float, "SHARE", "Raise SDs to this quantile.", 0.75),
    option("--sd-sites", int, "N", "Average SDs over this many sites.", 101),
    switch("--local-correction", "Take what blocks add out of t."),
    option("--cutoff", _cutoff, "T|LOW,HIGH", "Fixed cutoffs on t, such as 4.6."),
    option("--quantiles", float, "LOW HIGH", "Cut t at these instead.", "0.025 0.975"),
    option("--max-spacing", float, "BASES", "The most bases for each site.", 300),
    option("--permutations", int, "N", "Give error rates from up to N relabellings."),
    flag("--cancer", "The paper's analysis: --blocks --variance control --cutoff 4.6."),
    flag("--blocks", "Also find blocks, and write them to OUTPUT.blocks.tsv."),
    option("--block-window-sites", int, "N", "As --window-sites, for blocks.", 500),
    option("--block-half-width", int, "BASES", "As --half-width, for blocks.", 20000),
    option("--block-cutoff", float, "T", "As --cutoff, for blocks.", 2),
    option("--block-max-gap", int, "BASES", "As --max-gap, for blocks.", 10000),
    option("--block-min-width", int, "BASES", "As --min-width, for blocks.", 10000),
    option(
        "--block-min-difference",
        float,
        "SHARE",
        "As --min-difference, for blocks.",
        "--min-difference if given, else 0",
    ),
)
_commet_options = stack(
    choice("--architecture", ("naive", "dual"), "One or two spacings of sites", "dual for CG"),
    choice("--emissions", ("beta", "pseudocount"), "The model of the counts", "beta"),
    option("--components", int, "N", "High and low components of the beta mixture.", 1),
    option("--unchanged-chance", float, "P", "That a site inside a DMR is unchanged.", 1e-5),
    option("--pseudocount", float, "READS", "The pseudocount.", 8),
    option("--chunk-gap", int, "BASES", "Start afresh after a longer gap.", 100000),
    option("--training-rounds", int, "N", "The most rounds of training.", 100),
    option("--min-score", float, "SCORE", "The lowest score to report.", 0),
)
_fisher_options = stack(
    option("--max-pvalue", float, "P", "What makes a site significant.", 0.01),
    option("--bin-width", int, "BASES", "Regions are made of bins this wide ...", 1000),
    option("--bin-sites", int, "N", "... each with this many significant sites.", 4),
)
dmr_options = stack(
    section("What to compare", _design_options),
    section("Finding regions", _shared_options),
    section("With --method bsmooth", _bsmooth_options),
    section("With --method commet", _commet_options),
    section("With --method fisher", _fisher_options),
)


@click.command(cls=SectionedCommand)
@click.argument("sheet", type=PATH)
@output_option("The table of regions to write.")
@contexts_option
@reference_option
@option("--genes", PATH, "FILE", "For --regions promoters or genes: GTF, GFF3 or BED.")
@threads_option
@dmr_options
def command(sheet: Path, **options: Any) -> None:
    """Find differentially methylated regions from a sheet of counts.

    SHEET has the columns sample, group and counts. Without --contrast, the control is the group
    named as one (control, normal, WT and the like), or else the one listed first. An option that
    the chosen method doesn't use is refused.

    \b
    Examples:
      brimstone dmr samples.csv -o dmrs.tsv --contrast tumour normal --paired patient
      brimstone dmr samples.csv -o dmrs.tsv --method bsmooth --cancer
    """
    from brimstone.dmr.find import find_dmrs

    find_dmrs(sheet, **given(options))
