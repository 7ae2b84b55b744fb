"""`brimstone run`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.align import align_options
from brimstone.cli.annotate import feature_options
from brimstone.cli.call import call_options
from brimstone.cli.dmr import contexts_option, dmr_options
from brimstone.cli.options import (
    PATH,
    chemistry_option,
    choice,
    controls_option,
    flag,
    given,
    memory_option,
    option,
    output_option,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section

_COMMON = """
    --reference --output --genes --context --chemistry --controls --alignments --threads --memory
    --dry-run --alleles --contrast --paired --covariate --cluster --design --test --method
    --regions --islands --gene-sets --targets
"""


@click.command(cls=SectionedCommand, common=_COMMON.split())
@click.argument("sheet", type=PATH)
@option("--reference", PATH, "FASTA", "The genome. Only counts can do without.")
@output_option("The folder for the results.")
@option("--genes", PATH, "FILE", "Name each DMR's gene, from GTF, GFF3 or BED.")
@contexts_option
@chemistry_option
@controls_option
@choice("--alignments", ("bam", "cram", "none"), "Keep the alignments as", "bam")
@threads_option
@memory_option
@option("--scheduler", str, "ADDRESS", "Run on this Dask cluster's workers.")
@flag("--dry-run", "Check the inputs, and estimate memory and disk.")
@flag("--alleles", "Also find each sample's allele-specific methylation.")
@flag("--vcf", "Also write each sample's genotypes as VCF.")
@section("Comparing", dmr_options)
@section("Annotating", feature_options)
@section("Aligning", align_options)
@section("Calling", call_options)
def command(sheet: Path, **options: Any) -> None:
    """Take a study from reads, alignments or counts to DMRs and a report.

    SHEET has the columns sample and group, and then fastq_1 and fastq_2, or bam, or counts.
    Without --contrast, the control is the group named as one (control, normal, WT and the like),
    or else the one listed first. The same command resumes a run that stopped, and after a change
    it redoes only what depends on that.

    \b
    Example:
      brimstone run samples.csv --reference genome.fa --output results --contrast tumour normal
    """
    from brimstone.workflow.run import run_study

    run_study(sheet, **given(options))
