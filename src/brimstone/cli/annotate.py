"""`brimstone annotate`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import PATH, given, option, output_option, stack, threads_option

feature_options = stack(
    option("--islands", PATH, "BED", "CpG islands."),
    option(
        "--features",
        PATH,
        "FILE",
        "Transposons, enhancers or any other features, as GFF or BED; may be repeated.",
        multiple=True,
    ),
    option(
        "--gene-sets",
        PATH,
        "GMT",
        "Gene sets to test for enrichment; may be repeated.",
        multiple=True,
    ),
)


@click.command()
@click.argument("dmrs", type=PATH)
@output_option("The annotated table. Summaries and a figure go beside it.")
@option("--genes", PATH, "FILE", "Genes, as GTF, GFF3, genePred or BED.", "a run's own")
@feature_options
@option(
    "--counts",
    PATH,
    "SOURCE",
    "For a table: the sheet of counts, or the run, that shows where DMRs could have been found.",
)
@option("--fdr", float, "Q", "The q-value up to which a row counts for enrichment.", 0.05)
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
def command(dmrs: Path, **options: Any) -> None:
    """Set DMRs against genes, other features, gene sets, expression and peaks.

    DMRS is the folder of a run, or any tool's table.

    \b
    Examples:
      brimstone annotate results --genes gencode.gtf.gz --gene-sets go.gmt -o annotated.tsv
      brimstone annotate dmrs.tsv --genes gencode.gtf.gz --islands cgi.bed -o annotated.tsv
    """
    from brimstone.annotate.pipeline import annotate_dmrs

    annotate_dmrs(dmrs, **given(options))
