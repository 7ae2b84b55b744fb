"""A sample's single-base variants as a table, with their genotype likelihoods, and as VCF."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.core import bgzf
from brimstone.core.arrays import Int64s, UInt8s
from brimstone.core.files import atomic_output
from brimstone.core.version import VERSION
from brimstone.genome.bases import N
from brimstone.genome.reference import Reference
from brimstone.genotypes.likelihoods import (
    HOM_REF,
    Pileup,
    Reading,
    count_alleles,
    likeliest_alt,
    log_likelihoods,
    posteriors,
)

_PHRED = ("pl_ref", "pl_het", "pl_alt")
# `offset` counts along the reference's bases, `ref` and `alt` are base codes, `genotype` counts
# copies of `alt`, and `quality` is the Phred-scaled chance that there is no variant.
VARIANT_SCHEMA = pl.Schema(
    {"offset": pl.Int64}
    | dict.fromkeys(["ref", "alt", "genotype"], pl.UInt8)
    | dict.fromkeys(["alt_reads", "reads", "quality", *_PHRED], pl.Int32)
)
SURE = 13  # a quality: 95%
_BEST_QUALITY = 255
_VCF_FIELDS = {
    "GT": ("1", "String", "Genotype"),
    "DP": ("1", "Integer", "Fragments whose strand tells the two alleles apart"),
    "AD": ("R", "Integer", "Of those, the fragments with each allele"),
    "PL": ("G", "Integer", "Phred-scaled genotype likelihoods"),
}


def call_variants(offsets: Int64s, ref: UInt8s, pileup: Pileup, reading: Reading) -> pl.DataFrame:
    """The sites at which a variant is likelier than none."""
    assert np.all(ref < N)
    alt = likeliest_alt(pileup, ref, reading)
    alt_reads, reads = count_alleles(pileup, ref, alt, reading)
    chances = posteriors(alt_reads, reads, reading.error)
    quality = -10 * np.log10(np.maximum(chances[:, HOM_REF], 10 ** (-_BEST_QUALITY / 10)))
    phred = np.rint(-10 / np.log(10) * log_likelihoods(alt_reads, reads, reading.error))
    columns = [offsets, ref, alt, chances[:, 1:].argmax(axis=1) + 1, alt_reads, reads, quality]
    table = pl.DataFrame(dict(zip(VARIANT_SCHEMA, [*columns, *phred.T], strict=True)))
    return table.filter(chances[:, HOM_REF] < 0.5).cast(VARIANT_SCHEMA)


def spelt_out(variants: pl.DataFrame, reference: Reference) -> pl.DataFrame:
    """With `chrom`, a 1-based `position`, and letters for the alleles."""
    offset, letters = variants["offset"].to_numpy(), pl.Series(list("ACGT"))
    contig = np.searchsorted(reference.starts, offset, "right") - 1
    return variants.with_columns(
        chrom=pl.Series(reference.names).gather(contig),
        position=offset - reference.starts[contig] + 1,
        ref=letters.gather(variants["ref"]),
        alt=letters.gather(variants["alt"]),
    )


def write_vcf(
    variants: Iterable[pl.DataFrame], reference: Reference, sample: str, path: Path
) -> None:
    """A name that ends in .gz gives BGZF, which tabix and bcftools can index."""
    import pysam

    header = pysam.VariantHeader()
    header.add_meta("source", f"brimstone {VERSION}")
    header.filters.add("LowQual", None, None, f"QUAL is under {SURE}")
    for name, field in _VCF_FIELDS.items():
        header.formats.add(name, *field)
    for name, length in zip(reference.names, reference.lengths.tolist(), strict=True):
        header.contigs.add(name, length)
    header.add_sample(sample)
    alt_reads = pl.col("alt_reads")
    call = (pl.col("genotype") - 1, "reads", pl.col("reads") - alt_reads, alt_reads, *_PHRED)
    pack = bgzf.compress if path.suffix == ".gz" else bytes
    with atomic_output(path) as unfinished, unfinished.open("wb") as file:
        file.write(pack(str(header).encode()))
        for part in variants:
            rows = spelt_out(part, reference).select(
                "chrom",
                "position",
                pl.lit(".").alias("id"),
                "ref",
                "alt",
                "quality",
                filter=pl.when(pl.col("quality") >= SURE)
                .then(pl.lit("PASS"))
                .otherwise(pl.lit("LowQual")),
                info=pl.lit("."),
                format=pl.lit(":".join(_VCF_FIELDS)),
                call=pl.format("{}/1:{}:{},{}:{},{},{}", *call),
            )
            file.write(pack(rows.write_csv(separator="\t", include_header=False).encode()))
        file.write(bgzf.END_OF_FILE if path.suffix == ".gz" else b"")
