"""`brimstone convert`"""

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
    output_option,
    reference_option,
    threads_option,
)
from brimstone.counts.exporters.output_formats import OUTPUT_FORMATS


@click.command()
@click.argument("counts", type=PATH, nargs=-1, required=True)
@output_option("The file to write. Its name picks the format, and .gz compresses it.")
@choice("--format", (*OUTPUT_FORMATS, "matrix"), "The format", "from the output's name")
@choice(
    "--context contexts",
    CONTEXTS,
    "The cytosines to keep (may be repeated)",
    "CG; all in store and cx-report",
    multiple=True,
)
@flag("--merge-strands", "Write one row for each CpG, at its C.")
@reference_option
@layout_option
@threads_option
def command(counts: tuple[Path, ...], **options: Any) -> None:
    """Rewrite counts in another format, or as a matrix.

    COUNTS is recognised from its content: Bismark coverage or cytosine report, MethylDackel,
    bedMethyl, methylKit, DSS, CGmap, allc, dnmtools, BISCUIT, BSMAP, wgbstools, pb-CpG-tools,
    bsf-call, ComMet or our store. A run's folder, a sample sheet, or several files give a table of
    sites by samples.

    \b
    Format           Name             Holds
    cov              .cov             Bismark coverage
    cytosine-report  .CpG_report.txt  Bismark cytosine report of CpGs
    cx-report        .CX_report.txt   the same, of all contexts
    bedmethyl        .bed             modkit's columns; .gz adds a tabix index
    bedgraph         .bedGraph        percentages; .gz adds a tabix index
    methylkit        .methylKit       for methylKit's methRead
    dss              .dss             for DSS's makeBSseqData
    bigwig           .bw              percentages, for a genome browser
    store            .parquet         brimstone's own, the quickest to read
    matrix           .parquet, .tsv   sites by samples

    \b
    Examples:
      brimstone convert liver.cov.gz --reference genome.fa -o liver.bed.gz
      brimstone convert results -o matrix.parquet
    """
    from brimstone.workflow.convert import convert_counts

    convert_counts(counts, **given(options))
