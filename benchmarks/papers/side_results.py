"""BSmooth, figures S4 and S5: what M-bias filtering gains, and how little the aligner matters.

The paper's reads are not at hand, so each library here is simulated from one sample.
"""

import numpy as np
import polars as pl

from benchmarks.papers.data import SINGLE_READS, load_counts, stretch_of_chrx
from benchmarks.papers.smoothing import agreement, smoothed
from brimstone.align.pipeline import align_reads
from brimstone.call.pipeline import call_methylation
from brimstone.simulate.reads import simulate_reads

ALIGNERS = ("brimstone", "bowtie2", "last", "merman")


def m_bias_filtering(inputs, folder):
    """A library with end-repair bias, with and without masks, against one that has no bias."""
    fasta = stretch_of_chrx(inputs, 2, folder)
    protocols = {"biased": {"insert": 160, "end_repair": 15}, "clean": {"library": "em-seq"}}
    bams = {}
    for name, protocol in protocols.items():
        reads = simulate_reads(fasta, folder / name, depth=15, seed=inputs.seed, **protocol)
        bams[name] = align_reads(fasta, *reads.fastqs, output=folder / f"{name}.bam")
    calls = {
        "clean": _call(fasta, bams["clean"], "clean"),
        "unfiltered": _call(fasta, bams["biased"], "unfiltered", auto_mask=False),
        "filtered": _call(fasta, bams["biased"], "filtered"),
    }
    return {"m-bias": _against_the_first(calls, folder)}


def choice_of_aligner(inputs, folder):
    """One library through each aligner, and a second library through ours."""
    fasta = stretch_of_chrx(inputs, 1, folder)
    # The seed fixes the sample; another insert size then gives other fragments of it.
    libraries = [
        simulate_reads(
            fasta, folder / str(insert), depth=5, seed=inputs.seed, insert=insert, **SINGLE_READS
        )
        for insert in (250, 400)
    ]
    runs = {aligner: (libraries[0], aligner) for aligner in ALIGNERS}
    runs["second library"] = libraries[1], ALIGNERS[0]
    calls = {}
    for name, (reads, aligner) in runs.items():
        bam = align_reads(fasta, *reads.fastqs, output=folder / f"{name}.bam", aligner=aligner)
        calls[name] = _call(fasta, bam, name)
    return {"aligners": _against_the_first(calls, folder)}


def _call(fasta, bam, name, **options):
    return [call_methylation(fasta, bam, output=bam.with_name(f"{name}.parquet"), **options)]


def _against_the_first(calls, folder):
    _, position, methylated, coverage = load_counts(calls, folder)
    first, *others = map(smoothed, np.tile(position, (len(calls), 1)), methylated.T, coverage.T)
    names = list(calls)[1:]
    return pl.DataFrame(
        {"calls": name, **agreement(levels, first)}
        for name, levels in zip(names, others, strict=True)
    )
