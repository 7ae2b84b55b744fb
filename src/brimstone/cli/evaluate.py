"""`brimstone evaluate`"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    PATH,
    given,
    layout_option,
    option,
    output_option,
    reference_option,
    stack,
    threads_option,
)

_shared = stack(
    click.argument("results", type=PATH, nargs=-1, required=True),
    output_option("The summary, a row for each result. Tables and a figure go beside it."),
    threads_option,
)


@click.group()
def command() -> None:
    """Score any tool's alignments, levels or DMRs against a known truth.

    Give several results to see them side by side.

    \b
    Example:
      brimstone evaluate dmrs ours.tsv theirs.tsv --truth study/truth.bed -o scores.tsv
    """


@command.command()
@_shared
@option(
    "--reads",
    PATH,
    "FASTQ",
    "The simulated reads that were aligned. Repeat it for the second mate.",
    multiple=True,
    required=True,
)
def placements(
    results: tuple[Path, ...], output: Path, threads: int | None, reads: tuple[Path, ...]
) -> None:
    """Score where reads were mapped, and their MAPQ, in SAM or BAM files.

    \b
    Example:
      brimstone evaluate placements a.bam b.bam --reads sim/reads_1.fq.gz -o scores.tsv
    """
    from brimstone.evaluate.files import write_evaluation
    from brimstone.evaluate.placements import evaluate_placements

    write_evaluation(partial(evaluate_placements, reads=reads), results, output, reads)


@command.command()
@_shared
@option("--truth", PATH, "TABLE", "The simulation's levels.tsv.gz.", required=True)
@reference_option
@layout_option
def levels(
    results: tuple[Path, ...], output: Path, threads: int | None, truth: Path, **options: Any
) -> None:
    """Score mC calls and levels in count tables, by context and depth.

    \b
    Example:
      brimstone evaluate levels calls.cov.gz --truth sim/levels.tsv.gz -o scores.tsv
    """
    from brimstone.evaluate.files import write_evaluation
    from brimstone.evaluate.levels import evaluate_levels

    inputs = [it for it in (truth, options["reference"]) if it]
    write_evaluation(
        partial(evaluate_levels, truth=truth, **given(options)), results, output, inputs
    )


@command.command()
@_shared
@option("--truth", PATH, "BED", "The true DMRs.", required=True)
@option("--top", click.IntRange(1), "N", "Count the true DMRs among so many calls.", 100)
def dmrs(
    results: tuple[Path, ...], output: Path, threads: int | None, truth: Path, **options: Any
) -> None:
    """Score tables of DMRs, best first, by reciprocal overlap with the true ones.

    \b
    Example:
      brimstone evaluate dmrs dmrs.tsv --truth study/truth.bed -o scores.tsv
    """
    from brimstone.evaluate.dmrs import evaluate_dmrs
    from brimstone.evaluate.files import write_evaluation

    write_evaluation(
        partial(evaluate_dmrs, truth=truth, **given(options)), results, output, [truth]
    )


@command.command()
@_shared
@option("--gold", PATH, "SHEET", "A sample sheet of deep counts.", required=True)
@option("--regions", PATH, "BED", "The regions that those measure.", required=True)
@option("--contrast", str, "CASE CONTROL", "The groups to compare.")
@option("--min-depth", click.IntRange(1), "N", "The least depth of a CpG in that sheet.", 30)
def roc(
    results: tuple[Path, ...],
    output: Path,
    threads: int | None,
    gold: Path,
    regions: Path,
    **options: Any,
) -> None:
    """Draw ROC curves of tables of DMRs against regions that were measured deeply.

    \b
    Example:
      brimstone evaluate roc dmrs.tsv --gold capture.csv --regions probes.bed -o roc.tsv
    """
    from brimstone.evaluate.files import write_evaluation
    from brimstone.evaluate.roc import evaluate_roc, gold_standard

    standard = gold_standard(gold, regions, **given(options))
    write_evaluation(partial(evaluate_roc, gold=standard), results, output, [gold, regions])
