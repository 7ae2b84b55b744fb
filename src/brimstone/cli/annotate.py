"""`brimstone annotate`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import PATH, given, option, output_option, threads_option


@click.command()
@click.argument("dmrs", type=PATH)
@output_option("The annotated table. Summaries and a figure go beside it.")
@option("--genes", PATH, "FILE", "Genes, as GTF, GFF3 or BED.")
@option("--islands", PATH, "BED", "CpG islands.")
@option(
    "--expression",
    PATH,
    "TABLE",
    "Differential expression: columns gene, and fdr or log2_fold_change or both.",
)
@option("--peaks", PATH, "BED BED", "The peaks of the two conditions.")
@option("--promoter", int, "UP DOWN", "A promoter's bases on each side of the TSS.", "2000 500")
@option("--window", int, "BASES", "How near a DMR must be to a TSS or a peak, to agree.", 5000)
@option("--fold", float, "RATIO", "The fold change that makes a gene a changed one.", 5)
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
