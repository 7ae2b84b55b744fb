"""`brimstone plot`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.options import (
    CONTEXTS,
    PATH,
    choice,
    context_option,
    given,
    layout_option,
    option,
    output_option,
    reference_option,
    stack,
    threads_option,
)

_figure_options = stack(
    output_option("The figure to write: .png, .svg or .pdf."),
    option("--numbers", PATH, "TSV", "Also write the values that are drawn."),
)
_sample_option = option(
    "--sample samples",
    str,
    "NAME",
    "Draw only this sample or group; may be repeated.",
    multiple=True,
)
_comparison_option = option(
    "--comparison", str, "LABEL", 'One of the table\'s comparisons, as in "tumour vs normal".'
)
_contexts_option = choice(
    "--context",
    (*CONTEXTS, "all"),
    "The cytosines to draw; may be repeated",
    "the run's, or CG",
    multiple=True,
)
_dmrs_options = stack(
    option("--dmrs", PATH, "TABLE", "DMRs, or a BED file.", "the run's"), _comparison_option
)
_genes_option = option("--genes", PATH, "FILE", "GTF, GFF3 or BED.", "the run's")
_reading_options = stack(reference_option, layout_option, threads_option)


@click.group()
def command() -> None:
    """Draw a region, a heat map, a profile, a PCA, a volcano, M-bias or reads.

    SOURCE is the --output folder of `brimstone run`, or a sample sheet of counts.

    \b
    Example:
      brimstone plot region results chr19:447,992-448,345 -o region.pdf
    """


@command.command()
@click.argument("source", type=PATH)
@click.argument("region", default="1")
@_figure_options
@_sample_option
@option("--flank", int, "BASES", "Added on each side.", "the region's length, from 500 to 100,000")
@click.option(
    "--bsmooth/--running-mean",
    default=None,
    help="The kind of curve.  [default: BSmooth's for a run of that method]",
)
@_dmrs_options
@_genes_option
@_contexts_option
@_reading_options
def region(source: Path, region: str, **options: Any) -> None:
    """Each sample's curve and raw levels, above sites and genes.

    REGION is a place as a genome browser writes it, a gene's name, or the rank of a DMR.
    The default is the best DMR.

    \b
    Examples:
      brimstone plot region results 3 -o third.png
      brimstone plot region samples.csv chr7:27,183,000-27,185,000 --dmrs dmrs.tsv -o hoxa5.svg
    """
    from brimstone.plots.pipeline import plot_region

    plot_region(source, int(region) if region.isdecimal() else region, **given(options))


@command.command()
@click.argument("source", type=PATH)
@_figure_options
@_sample_option
@option(
    "--by",
    str,
    "context|lane|length",
    "A curve for each context, or for CpGs in each read group or read length.",
    "context",
)
@threads_option
def mbias(source: Path, threads: int | None, **options: Any) -> None:
    """Methylation along reads and fragments, with the masks.

    SOURCE is the folder of a run, or the JSON summary that `brimstone call` wrote.

    \b
    Example:
      brimstone plot mbias results --sample liver1 -o mbias.png
    """
    from brimstone.plots.pipeline import plot_mbias

    plot_mbias(source, **given(options))


@command.command()
@click.argument("source", type=PATH)
@_figure_options
@_sample_option
@option("--top", int, "N", "How many DMRs to draw.", 100)
@choice("--order", ("clustered", "groups"), "Of the samples and regions", "clustered")
@option(
    "--column columns",
    str,
    "NAME",
    "Show this column of the sheet; may be repeated.",
    "those with few values",
    multiple=True,
)
@_dmrs_options
@_genes_option
@context_option
@_reading_options
def heatmap(source: Path, **options: Any) -> None:
    """Each sample's level in the best DMRs, clustered.

    \b
    Example:
      brimstone plot heatmap results --top 40 -o heatmap.pdf
    """
    from brimstone.plots.pipeline import plot_heatmap

    plot_heatmap(source, **given(options))


@command.command()
@click.argument("source", type=PATH)
@click.argument("features", type=PATH, required=False)
@_figure_options
@_sample_option
@option(
    "--type types",
    str,
    "NAME",
    "A type of the file's features, such as gene or transposon; may be repeated.",
    multiple=True,
)
@option(
    "--anchor",
    str,
    "body|start|centre|end",
    "Scale the features to one length, or line them up at one point.",
    "body",
)
@option("--flank", int, "BASES", "On each side.", 2000)
@_dmrs_options
@_genes_option
@_contexts_option
@_reading_options
def profile(source: Path, features: Path | None, **options: Any) -> None:
    """Mean methylation around genes, transposons, DMRs or other features.

    FEATURES is a BED or GFF file.
    Without it, the genes are used if there are any, and else the DMRs.

    \b
    Examples:
      brimstone plot profile results islands.bed -o islands.png
      brimstone plot profile results TAIR10.gff --type transposon --context all -o te.png
      brimstone plot profile results --genes genes.gtf --anchor start -o tss.png
    """
    from brimstone.plots.pipeline import plot_profile

    plot_profile(source, features, **given(options))


@command.command()
@click.argument("source", type=PATH)
@click.argument("region", default="1")
@_figure_options
@option("--sample", str, "NAME", "The run's sample to draw.")
@option("--reference", PATH, "FASTA", "The genome.", "the run's")
@option("--variants", PATH, "VCF", "The sample's genotypes.", "found in the reads")
@threads_option
def reads(source: Path, region: str, **options: Any) -> None:
    """One sample's fragments, CpG by CpG, split by allele.

    SOURCE is a file of alignments, or the folder of a run.

    \b
    Examples:
      brimstone plot reads liver.bam chr7:6,729,000-6,731,000 --reference genome.fa -o peg3.png
      brimstone plot reads results 1 --sample liver1 -o best.png
    """
    from brimstone.plots.reads import plot_reads

    plot_reads(source, int(region) if region.isdecimal() else region, **given(options))


@command.command()
@click.argument("source", type=PATH)
@_figure_options
@_sample_option
@option("--color --colour colour", str, "COLUMN", "The sheet's column to colour by.", "group")
@context_option
@_reading_options
def pca(source: Path, **options: Any) -> None:
    """The samples' first two principal components.

    \b
    Example:
      brimstone plot pca results --colour batch -o pca.pdf
    """
    from brimstone.plots.pipeline import plot_pca

    plot_pca(source, **given(options))


@command.command()
@click.argument("source", type=PATH)
@_figure_options
@choice("--by", ("qvalue", "pvalue", "score"), "The height", "the first that the table has")
@option("--label", int, "N", "How many of the best genes to name.", 10)
@_dmrs_options
@_genes_option
@_contexts_option
@threads_option
def volcano(source: Path, threads: int | None, **options: Any) -> None:
    """Each region's difference against its q-value.

    SOURCE is the folder of a run, or a table of DMRs. Each comparison and context gets a panel.

    \b
    Example:
      brimstone plot volcano results -o volcano.pdf
    """
    from brimstone.plots.pipeline import plot_volcano

    plot_volcano(source, **given(options))
