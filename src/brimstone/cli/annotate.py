"""`brimstone annotate`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import PATH, given, output_option, threads_option


@click.command()
@click.argument("dmrs", type=PATH)
@output_option("The annotated table. Summaries and a figure go beside it.")
@click.option("--genes", type=PATH, metavar="FILE", help="Genes, as GTF, GFF3 or BED.")
@click.option("--islands", type=PATH, metavar="BED", help="CpG islands.")
@click.option(
    "--expression",
    type=PATH,
    metavar="TABLE",
    help="Differential expression: columns gene, and fdr or log2_fold_change or both.",
)
@click.option(
    "--peaks", type=PATH, nargs=2, metavar="BED BED", help="The peaks of the two conditions."
)
@click.option(
    "--promoter",
    type=int,
    nargs=2,
    metavar="UP DOWN",
    help="A promoter's bases on each side of the TSS.  [default: 2000 500]",
)
@click.option(
    "--window",
    type=int,
    metavar="BASES",
    help="How near a DMR must be to a TSS or a peak, to agree with it.  [default: 5000]",
)
@click.option(
    "--fold", type=float, help="The fold change that makes a gene a changed one.  [default: 5]"
)
@threads_option
def command(dmrs: Path, output: Path, threads: int | None, **options: Any) -> None:
    """Set DMRs against genes, CpG islands, expression and peaks.

    DMRS is any tool's table, best first.

    \b
    Example:
      brimstone annotate dmrs.tsv --genes gencode.gtf.gz --islands cgi.bed -o annotated.tsv
    """
    from brimstone.report.evaluation_files import write_annotation

    write_annotation(dmrs, output, **given(options))
