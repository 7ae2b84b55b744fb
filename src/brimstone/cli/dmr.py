"""`brimstone dmr`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from brimstone.cli.hmm_options import hmm_options
from brimstone.cli.options import (
    PATH,
    Command,
    context_option,
    given,
    layout_option,
    output_option,
    reference_option,
    stack,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section
from brimstone.cli.smooth import window_options


def _option(
    name: str, kind: Any, metavar: str, words: str, default: object = None, **more: Any
) -> Callable[[Command], Command]:
    shown = words if default is None else f"{words}  [default: {default}]"
    return click.option(name, type=kind, metavar=metavar, help=shown, **more)


def _choice(name: str, choices: str, words: str, default: str) -> Callable[[Command], Command]:
    return _option(
        name, click.Choice(choices.split("|"), case_sensitive=False), choices, words, default
    )


def _flag(name: str, words: str) -> Callable[[Command], Command]:
    return click.option(name, is_flag=True, default=None, help=words)


def _cutoff(text: str) -> float | tuple[float, float]:
    low, comma, high = text.partition(",")
    return (float(low), float(high)) if comma else float(low)


_design_options = stack(
    _option("--contrast", str, "CASE CONTROL", "The two groups to compare.", nargs=2),
    _option("--paired", str, "COLUMN", "Compare within each patient, litter or the like."),
    _option("--covariate", str, "COLUMN", "Adjust for this; may be repeated.", multiple=True),
    _option("--variable", str, "COLUMN", "Test for a trend with a number, in place of groups."),
)
_shared_options = stack(
    _choice("--method", "brimstone|bsmooth|commet|fisher", "How to find DMRs.", "brimstone"),
    _option("--exclude", str, "CONTIG|BED", "Leave these out; may be repeated.", multiple=True),
    _flag("--keep-sex-chromosomes", "Keep X and Y even where the groups differ in sex."),
    _option(
        "--min-difference",
        float,
        "SHARE",
        "Drop regions with a smaller difference, on 0..1.",
        "0; BSmooth 0.1",
    ),
    _option("--sites", PATH, "FILE", "Also write the results for single sites."),
    layout_option,
    _option(
        "--max-gap",
        int,
        "BASES",
        "The longest step between a region's sites.",
        "2500; BSmooth 300",
    ),
    _option(
        "--min-sites",
        int,
        "N",
        "The fewest sites in a region.",
        "BSmooth 3; ComMet 2; Fisher 10 significant ones",
    ),
    _option("--min-width", int, "BASES", "The shortest region.", "BSmooth 0; Fisher 2000"),
)
_bsmooth_options = stack(
    window_options,
    _option("--min-coverage", int, "N", "Test sites with this many reads ...", 2),
    _option("--min-samples", int, "N", "... in this many samples of each group.", 2),
    _choice(
        "--variance",
        "same|paired|control",
        "Measure variation in all samples, in pairs, or in the controls alone.",
        "same, or paired with --paired",
    ),
    _option("--sd-quantile", float, "SHARE", "Raise SDs to this quantile.", 0.75),
    _option("--sd-sites", int, "N", "Average SDs over this many sites.", 101),
    click.option(
        "--local-correction/--no-local-correction",
        default=None,
        help="Take what blocks add out of t.  [default: on]",
    ),
    _option("--cutoff", _cutoff, "T|LOW,HIGH", "Fixed cutoffs on t, such as 4.6."),
    _option("--quantiles", float, "LOW HIGH", "Cut t at these instead.", "0.025 0.975", nargs=2),
    _option("--max-spacing", float, "BASES", "The most bases for each site.", 300),
    _option("--permutations", int, "N", "Give error rates from up to N relabellings."),
    _flag("--cancer", "The paper's analysis: --blocks --variance control --cutoff 4.6."),
    _flag("--blocks", "Also find blocks, and write them to OUTPUT.blocks.tsv."),
    _option("--block-window-sites", int, "N", "As --window-sites, for blocks.", 500),
    _option("--block-half-width", int, "BASES", "As --half-width, for blocks.", 20000),
    _option("--block-cutoff", float, "T", "As --cutoff, for blocks.", 2),
    _option("--block-max-gap", int, "BASES", "As --max-gap, for blocks.", 10000),
    _option("--block-min-width", int, "BASES", "As --min-width, for blocks.", 10000),
    _option(
        "--block-min-difference",
        float,
        "SHARE",
        "As --min-difference, for blocks.",
        "--min-difference if given, else 0",
    ),
)
_commet_options = stack(
    _choice("--architecture", "naive|dual", "One or two spacings of sites.", "dual for CG"),
    _choice("--emissions", "beta|pseudocount", "The model of the counts.", "beta"),
    _option("--components", int, "N", "High and low components of the beta mixture.", 1),
    _option("--unchanged-chance", float, "P", "That a site inside a DMR is unchanged.", 1e-5),
    _option("--pseudocount", float, "READS", "The pseudocount.", 8),
    _option("--chunk-gap", int, "BASES", "Start afresh after a longer gap.", 100000),
    _option("--training-rounds", int, "N", "The most rounds of training.", 100),
    _option("--min-score", float, "SCORE", "The lowest score to report.", 0),
)
_fisher_options = stack(
    _option("--max-pvalue", float, "P", "What makes a site significant.", 0.01),
    _option("--bin-width", int, "BASES", "Regions are made of bins this wide ...", 1000),
    _option("--bin-sites", int, "N", "... each with this many significant sites.", 4),
)
dmr_options = stack(
    section("What to compare", _design_options),
    section("Finding regions", stack(_shared_options, hmm_options)),
    section("With --method bsmooth", _bsmooth_options),
    section("With --method commet", _commet_options),
    section("With --method fisher", _fisher_options),
)


@click.command(cls=SectionedCommand)
@click.argument("sheet", type=PATH)
@output_option("The table of regions to write.")
@context_option
@reference_option
@threads_option
@dmr_options
def command(sheet: Path, **options: Any) -> None:
    """Find differentially methylated regions from a sheet of counts.

    SHEET has the columns sample, group and counts. Without --contrast, the group listed first is
    the control. An option that the chosen method doesn't use is refused.

    \b
    Examples:
      brimstone dmr samples.csv -o dmrs.tsv --contrast tumour normal --paired patient
      brimstone dmr samples.csv -o dmrs.tsv --method bsmooth --cancer
    """
    from brimstone.dmr.find import find_dmrs

    find_dmrs(sheet, **given(options))
