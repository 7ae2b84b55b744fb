"""`brimstone alleles`"""

from pathlib import Path
from typing import Any

import click

from brimstone.cli.call import fragment_options
from brimstone.cli.options import (
    PATH,
    controls_option,
    given,
    memory_option,
    option,
    output_option,
    threads_option,
)
from brimstone.cli.sections import SectionedCommand, section


@click.command(cls=SectionedCommand, common=["--output", "--variants", "--sample", "--threads"])
@click.argument("fasta", type=PATH)
@click.argument("alignments", type=PATH, nargs=-1, required=True)
@output_option("The table of regions to write.")
@option("--variants", PATH, "VCF", "The sample's genotypes.", "found in the reads")
@option("--sample", str, "NAME", "Its column, if that file has several.")
@controls_option
@memory_option
@threads_option
@section("Filters", fragment_options)
def command(fasta: Path, alignments: tuple[Path, ...], **options: Any) -> None:
    """Find regions where one sample's two alleles differ in methylation.

    ALIGNMENTS are one sample's SAM, BAM or CRAM files. Fragments are sorted by heterozygous
    variants, or by HP tags. Regions with two patterns and no variant to tell are labelled apart.

    \b
    Example:
      brimstone alleles genome.fa liver.bam -o liver.alleles.tsv
    """
    from brimstone.alleles.pipeline import find_allelic_regions

    find_allelic_regions(fasta, alignments, **given(options))
