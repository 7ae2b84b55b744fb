"""Bisulfighter, figures 2 and S1: mC calling by aligner, context, read quality and depth."""

import polars as pl
import pysam

from benchmarks.papers.data import SINGLE_READS, depth_of, stretch_of_chrx
from brimstone.align.pipeline import align_reads
from brimstone.call.pipeline import call_methylation
from brimstone.evaluate.levels import read_true_levels, score_levels
from brimstone.simulate.reads import simulate_reads

MEGABASES = 1
MILLIONS = (1, 3, 5, 7, 10, 20, 50)
SWITCH_MILLIONS = 10
ALIGNERS = ("brimstone", "last", "bowtie2")
# Each switch alone is turned off: the options of `align`, and the weights of `call`.
SWITCHES = {
    "all on": ({}, "both"),
    "C not read as T": ({"c_as_t": False}, "both"),
    "no weight for alignment": ({}, "quality"),
    "no weight for quality": ({}, "alignment"),
}
# The paper drops alignments with a probability under 0.9, which is MAPQ 10, and nothing else.
PAPERS_CALL = {"no_filters": True, "min_mapq": 10}


def mc_calling(inputs, folder):
    fasta = stretch_of_chrx(inputs, MEGABASES, folder)
    by_depth, by_switch = [], []
    for qualities in ("poor", "good"):

        def simulate(millions, qualities=qualities):
            options = {"model": "dnemulator", "true_levels": "all", "seed": inputs.seed}
            depth = depth_of(millions)
            return simulate_reads(
                fasta, folder, depth=depth, qualities=qualities, **options, **SINGLE_READS
            )

        reads = simulate(max(MILLIONS))
        truth = read_true_levels(reads.levels)
        for aligner in ALIGNERS:
            bam = align_reads(fasta, *reads.fastqs, output=folder / "all.bam", aligner=aligner)
            for millions in MILLIONS:
                part = _first_reads(bam, reads.fragments * millions // max(MILLIONS))
                labels = {"qualities": qualities, "millions": millions, "aligner": aligner}
                by_depth.append(
                    _score(fasta, part, truth, labels | {"call": "paper"}, **PAPERS_CALL)
                )
                if aligner == "brimstone":
                    by_depth.append(_score(fasta, part, truth, labels | {"call": "default"}))
        reads, bams = simulate(SWITCH_MILLIONS), {}
        for switch, (options, weights) in SWITCHES.items():
            if (key := bool(options)) not in bams:
                output = folder / f"switch-{key}.bam"
                bams[key] = align_reads(
                    fasta, *reads.fastqs, output=output, aligner="last", **options
                )
            labels = {"qualities": qualities, "switch": switch}
            by_switch.append(
                _score(fasta, bams[key], truth, labels, bsf_weights=weights, **PAPERS_CALL)
            )
    return {"mc-calling": pl.concat(by_depth), "switches": pl.concat(by_switch)}


def _first_reads(bam, count):
    """Reads are simulated in random order, so the first ones are a shallower sample."""
    part = bam.with_name("part.bam")
    with (
        pysam.AlignmentFile(str(bam)) as whole,
        pysam.AlignmentFile(str(part), "wbu", template=whole) as kept,
    ):
        for record in whole:
            if int(record.query_name.partition("|")[0]) >= count:
                break
            kept.write(record)
    return part


def _score(fasta, bam, truth, labels, **options):
    """A row for each context, over all covered sites."""
    levels = bam.with_name("levels.tsv")
    call_methylation(
        fasta,
        bam,
        output=bam.with_name("counts.parquet"),
        contexts="all",
        bsf_levels=levels,
        **options,
    )
    columns = ["chrom", "start", "strand", "context", "estimate", "depth"]
    calls = pl.read_csv(levels, separator="\t", has_header=False, new_columns=columns)
    scores = score_levels(calls.drop("strand", "context"), truth).tables["depths"]
    covered = scores.filter(least_depth=1).drop("least_depth")
    return covered.select(*(pl.lit(value).alias(name) for name, value in labels.items()), pl.all())
