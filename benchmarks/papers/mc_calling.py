"""Bisulfighter, figures 2 and S1: mC calling by aligner, context, read quality and depth."""

from itertools import product

import polars as pl
import pysam

from benchmarks.papers.data import SINGLE_READS, depth_of, stretch_of_chrx
from brimstone.align.pipeline import align_reads
from brimstone.call.pipeline import call_methylation
from brimstone.evaluate.levels import read_true_levels, score_levels
from brimstone.simulate.reads import simulate_reads

MEGABASES = 0.5
ALIGNERS = ("brimstone", "last", "bowtie2")
# LAST is too slow for the two greatest depths, which only our aligner gets.
SHALLOW, DEEP = (1, 3, 5, 7, 10), (20, 50)
# The paper drops alignments with a probability under 0.9, which is MAPQ 10, and nothing else.
CALLS = {"paper": {"no_filters": True, "min_mapq": 10}, "default": {}}


def mc_calling(inputs, folder):
    fasta = stretch_of_chrx(inputs, MEGABASES, folder)
    by_depth, by_switch = [], []
    for qualities, depths in product(("poor", "good"), (SHALLOW, DEEP)):
        options = {"model": "dnemulator", "true_levels": "all", "qualities": qualities}
        reads = simulate_reads(
            fasta, folder, depth=depth_of(depths[-1]), seed=inputs.seed, **options, **SINGLE_READS
        )
        truth = read_true_levels(reads.levels)
        for aligner in ALIGNERS if depths is SHALLOW else ALIGNERS[:1]:
            bam = align_reads(
                fasta, *reads.fastqs, output=folder / f"{aligner}.bam", aligner=aligner
            )
            for millions, call in product(depths, CALLS if aligner == "brimstone" else ["paper"]):
                part = _first_reads(bam, reads.fragments * millions // depths[-1])
                labels = {"qualities": qualities, "millions": millions, "aligner": aligner}
                by_depth.append(_score(fasta, part, truth, labels | {"call": call}, **CALLS[call]))
            if aligner == "last":
                by_switch += _switches(fasta, reads, bam, truth, qualities)
    return {"mc-calling": pl.concat(by_depth), "switches": pl.concat(by_switch)}


def _switches(fasta, reads, bam, truth, qualities):
    """Bisulfighter's three switches, each turned off alone. `bam` is from LAST with C read as T."""
    with_c = align_reads(
        fasta, *reads.fastqs, output=bam.with_name("with-c.bam"), aligner="last", c_as_t=False
    )
    runs = {
        "all on": (bam, "both"),
        "C not read as T": (with_c, "both"),
        "no weight for alignment": (bam, "quality"),
        "no weight for quality": (bam, "alignment"),
    }
    for switch, (alignments, weights) in runs.items():
        labels = {"qualities": qualities, "switch": switch}
        yield _score(fasta, alignments, truth, labels, bsf_weights=weights, **CALLS["paper"])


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
