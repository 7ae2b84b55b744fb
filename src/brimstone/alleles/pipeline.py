"""One sample's alignments in, regions where its two alleles differ out.

One pass finds the sample's variants. A second keeps each fragment's calls and allele (`patterns`),
which `evidence` weighs in windows, and `regions` joins and judges.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from brimstone.alleles.evidence import usual_correlation
from brimstone.alleles.patterns import FragmentPatterns, Variants
from brimstone.alleles.regions import ALLELES, CANDIDATE_SCHEMA, PATTERNS, find_candidates, judge
from brimstone.call.first_pass import profile_library
from brimstone.call.input.contigs import Contigs
from brimstone.call.input.sample import Sample
from brimstone.call.input.sources import open_sample, open_streams
from brimstone.call.main_pass import Caller, feed_sinks
from brimstone.call.settings import CallSettings
from brimstone.call.sinks.genotypes import Genotypes, reading_of
from brimstone.call.sinks.sink import Sink
from brimstone.core.arrays import Int64s
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_input, check_output, scratch_folder
from brimstone.core.progress import say
from brimstone.core.wording import counted
from brimstone.core.workers import Workers
from brimstone.formats.bam.read import shared_threads
from brimstone.formats.tables import write_table
from brimstone.formats.vcf import read_heterozygous, read_known_variants
from brimstone.genome.contexts import CG
from brimstone.genome.loci import CONTIG_SHIFT, POSITION_MASK
from brimstone.genome.reference import Reference, load_reference
from brimstone.genotypes.likelihoods import HET
from brimstone.genotypes.variants import SURE, VARIANT_SCHEMA

_MOST_QVALUE = 0.5


@dataclass(frozen=True)
class SortedFragments:
    """A sample's fragments by allele. They lie in the scratch folder of `sort_fragments`."""

    patterns: FragmentPatterns
    variants: Variants
    contigs: Contigs

    def allele_name(self, variant: int, side: int) -> str:
        if variant < 0:
            return f"HP {1 if side > 0 else 2}"
        locus = self.variants.heterozygous[variant]
        base = (self.variants.ref if side > 0 else self.variants.alt)[variant]
        return f"{'ACGT'[base]} at {(locus & POSITION_MASK) + 1}"


def find_allelic_regions(
    reference: StrPath,
    alignments: StrPath | Sequence[StrPath],
    *,
    output: StrPath | None = None,
    variants: StrPath | None = None,
    sample: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Regions where one sample's two alleles differ in methylation, best first.

    `variants` is a VCF whose heterozygous sites stand in for those that the reads show, and
    `sample` names its column. The other options filter the reads, as those of `call` do.
    """
    files = [alignments] if isinstance(alignments, str | PathLike) else alignments
    paths, settings = [check_input(it) for it in files], CallSettings.from_options(**options)
    if sample and not variants:
        raise OptionError("--sample names a column of --variants. Give that file, or leave it out.")
    if output:
        check_output(output, [reference, *paths, *filter(None, [variants])])
    given = (Path(variants), sample) if variants else None
    return write_allelic_regions(load_reference(reference), paths, settings, given, output, threads)


def write_allelic_regions(
    reference: Reference,
    files: Sequence[Path],
    settings: CallSettings,
    vcf: tuple[Path, str | None] | None,
    output: StrPath | None,
    threads: int | None,
) -> pl.DataFrame:
    with (
        scratch_folder(Path(output).parent if output else None) as scratch,
        shared_threads(Workers.local(threads).count) as workers,
    ):
        regions = _search(
            sort_fragments(reference, files, settings, vcf, workers, scratch), workers
        )
    if output:
        write_table(regions, output)
    alleles, patterns = (
        regions.filter(pl.col("qvalue") <= 0.05, evidence=it).height for it in (ALLELES, PATTERNS)
    )
    say(
        f"At q <= 0.05, the alleles differ in {counted(alleles, 'region')}. In {patterns:,} more, "
        "the reads form two patterns that no variant ties to alleles; mixed cells give those too."
    )
    return regions


def sort_fragments(
    reference: Reference,
    files: Sequence[Path],
    settings: CallSettings,
    vcf: tuple[Path, str | None] | None,
    workers: Workers,
    scratch: Path,
    span: tuple[str, int, int] | None = None,
) -> SortedFragments:
    """With a `span`, only the reads around it are read."""
    given = read_heterozygous(vcf[0], reference, vcf[1]) if vcf else None
    sample = open_sample(files, reference, settings, workers.count, scratch)
    profile = profile_library(sample, workers, scratch)
    caller, reading = Caller(sample, profile), reading_of(profile)
    start, end = _loci_around(span, sample, reading.is_converted)

    def run(sink: Sink) -> None:
        with (
            open_streams(sample, workers, start) as streams,
            closing(feed_sinks(caller, streams, [sink], workers, scratch)) as settled,
        ):
            any(locus > end for locus in settled)
        sink.finish()

    genotypes = Genotypes(sample, reading, scratch)
    run(genotypes)
    found = pl.concat([pl.DataFrame(schema=VARIANT_SCHEMA), *genotypes.variants()])
    changed = np.append(found["offset"].to_numpy(), sample.known_variants)
    if vcf:
        changed = np.append(changed, read_known_variants(vcf[0], reference, (CG,)))
    if given is None:
        given = found.filter(pl.col("quality") >= SURE, genotype=HET)
    loci = _loci_of(given["offset"].to_numpy(), sample.contigs)
    order = np.argsort(loci)
    ref, alt = (given[it].to_numpy()[order] for it in ("ref", "alt"))
    variants = Variants(loci[order], ref, alt, np.unique(_loci_of(changed, sample.contigs)))
    patterns = FragmentPatterns(variants, reading, scratch)
    run(patterns)
    return SortedFragments(patterns, variants, sample.contigs)


def _loci_around(
    span: tuple[str, int, int] | None, sample: Sample, is_short: bool
) -> tuple[int, int]:
    if span is None:
        return 0, 1 << 62
    reach = 2000 if is_short else 1_000_000
    contig = sample.contigs.names.index(span[0]) << CONTIG_SHIFT
    return contig + max(span[1] - reach, 0), contig + span[2] + reach


def _loci_of(offsets: Int64s, contigs: Contigs) -> Int64s:
    """-1 on a contig that the alignments lack."""
    reference = contigs.reference
    own = np.searchsorted(reference.starts, offsets, "right") - 1
    numbers = {name: number for number, name in enumerate(contigs.names)}
    contig = np.array([numbers.get(name, -1) for name in reference.names])[own]
    return np.where(contig < 0, -1, contig << CONTIG_SHIFT | offsets - reference.starts[own])


def _search(fragments: SortedFragments, workers: Workers) -> pl.DataFrame:
    correlation = usual_correlation(fragments.patterns)
    parts = list(workers.map(partial(find_candidates, correlation), fragments.patterns))
    candidates = pl.concat([pl.DataFrame(schema=CANDIDATE_SCHEMA), *(it for it, _ in parts)])
    regions = judge(candidates, sum((it for _, it in parts), np.zeros(1, np.int64)))
    regions = regions.filter(pl.col("qvalue") <= _MOST_QVALUE)
    names = [
        fragments.allele_name(variant, side) if evidence == ALLELES else None
        for variant, side, evidence in regions.select("variant", "side", "evidence").iter_rows()
    ]
    return regions.select(
        pl.Series("chrom", fragments.contigs.names).gather(
            regions["start"].to_numpy() >> CONTIG_SHIFT
        ),
        pl.col("start", "end") & POSITION_MASK,
        (pl.col("level_high") - pl.col("level_low")).alias("difference"),
        "qvalue",
        "evidence",
        "cpgs",
        "fragments",
        "level_high",
        "level_low",
        pl.Series("methylated_allele", names, pl.String),
    )
