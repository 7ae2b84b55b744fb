"""Bisulfighter, figures 3, S2 and S9: DMRs by length and depth, and single sites."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from scipy.stats import ks_2samp

from benchmarks.papers.data import SINGLE_READS, depth_of, stretch_of_chrx
from benchmarks.papers.rivals import run_all
from brimstone.align.pipeline import align_reads
from brimstone.call.pipeline import call_methylation
from brimstone.dmr.find import find_dmrs
from brimstone.evaluate.dmrs import evaluate_dmrs, lengths
from brimstone.simulate.counts import plan_experiment, simulate_counts
from brimstone.simulate.study import simulate_study
from brimstone.study.samples import Study
from brimstone.study.sheet import read_sheet

PROTOCOL = {"samples": (1, 1), "variation": 0, "model": "dnemulator", "dmr_sites": 2}
PAPERS_TOP = 100  # calls that are judged, among twice as many true DMRs
KINDS = {
    **{
        name: {"dmr_kind": "extreme", "dmr_length": (length, length)}
        for name, length in {"50 bp": 50, "500 bp": 500, "5 kb": 5000, "50 kb": 50_000}.items()
    },
    "independent": {"dmr_kind": "independent"},
}
COUNTS_MEGABASES, MILLIONS = 40, (3, 10, 50)
READS_MEGABASES, READS_KIND, READS_MILLIONS = 5, "500 bp", 20
DIFFERENTIAL_PVALUE = 0.01


def from_counts(inputs, folder):
    fasta = stretch_of_chrx(inputs, COUNTS_MEGABASES, folder)
    rows = []
    for kind, millions in product(KINDS, MILLIONS):
        options = _options(inputs, fasta, kind, millions)
        made = simulate_counts(folder / "study", format="store", **options)
        changed = _changed_sites(options) if millions == max(MILLIONS) else None
        labels = {
            "kind": kind,
            "millions": millions,
            "median_length": np.median(lengths(made.dmrs)),
        }
        scores = _compete(read_sheet(made.sheet), made.dmrs, _top(inputs), folder, changed)
        rows += [labels | row for row in scores]
    return {"dmrs-from-counts": pl.DataFrame(rows)}


def from_reads(inputs, folder):
    """The same sample and DMRs twice: as reads that are aligned and called, and as counts."""
    fasta = stretch_of_chrx(inputs, READS_MEGABASES, folder)
    options = _options(inputs, fasta, READS_KIND, READS_MILLIONS)
    reads = simulate_study(folder / "reads", **options, **SINGLE_READS)
    samples = []
    for sample in read_sheet(reads.sheet).samples:
        bam = align_reads(fasta, sample.fastqs[0][0], output=folder / f"{sample.name}.bam")
        counts = call_methylation(fasta, bam, output=bam.with_suffix(".parquet"))
        samples.append(replace(sample, fastqs=(), counts=(counts,)))
    counted = simulate_counts(folder / "counts", format="store", **options)
    studies = {
        "reads": (Study(reads.sheet, tuple(samples)), reads.dmrs),
        "counts": (read_sheet(counted.sheet), counted.dmrs),
    }
    rows = [
        {"from": name} | row
        for name, study in studies.items()
        for row in _compete(*study, _top(inputs), folder)
    ]
    return {"dmrs-from-reads": pl.DataFrame(rows)}


def distances_between_sites(inputs, folder):
    """From each CpG to the next, where both are called alike by Fisher's test, in real data."""
    find_dmrs(inputs.lister, method="fisher", sites=folder / "sites.tsv")
    sites = pl.read_csv(folder / "sites.tsv", separator="\t", null_values="NA")
    call = pl.col("difference").sign() * (pl.col("pvalue") <= DIFFERENTIAL_PVALUE)
    steps = sites.select(call=call, distance=pl.col("start").diff().over("chrom"))
    steps = steps.filter(pl.col("call") == pl.col("call").shift()).drop_nulls()
    distances = {
        name: steps.filter(call=sign)["distance"].to_numpy()
        for name, sign in {"no change": 0, "up": 1, "down": -1}.items()
    }
    rows = []
    for name, own in distances.items():
        test = ks_2samp(own, distances["no change"])
        quartiles = dict(
            zip(("q25", "median", "q75"), np.quantile(own, [0.25, 0.5, 0.75]), strict=True)
        )
        rows.append(
            {
                "sites": name,
                "pairs": own.size,
                **quartiles,
                "ks": test.statistic,
                "pvalue": test.pvalue,
            }
        )
    return {"distances": pl.DataFrame(rows)}


def _top(inputs):
    """A shorter stretch has room for fewer DMRs."""
    return max(round(PAPERS_TOP * min(inputs.scale, 1)), 1)


def _options(inputs, fasta, kind, millions):
    sizes = {"depth": depth_of(millions), "dmrs": 2 * _top(inputs)}
    return PROTOCOL | KINDS[kind] | sizes | {"reference": fasta, "seed": inputs.seed}


def _changed_sites(options):
    population = plan_experiment(**options).population
    ((_, _, position),) = population.sites.by_contig()
    control, case = population.group_levels.values()
    return position[(control != case).any(axis=1)]


def _compete(study, truth, top, folder, changed=None):
    """The true DMRs in each hundred of the `top` calls.

    A rival with several settings is given its best, chosen with the truth in hand.
    """
    for method, lists, sites in run_all(study, folder, score_sites=changed is not None):
        summaries = (evaluate_dmrs(dmrs, truth, top=top).summary for dmrs in lists)
        best = max(summaries, key=lambda summary: summary["top_overlap_50"])
        row = {"method": method}
        row |= {f"top_{it}": round(100 * best[f"top_overlap_{it}"] / top) for it in (50, 90, 99)}
        if changed is not None:
            highest = sites.drop_nulls().top_k(changed.size, by="score")["start"]
            row["site_precision"] = np.isin(highest, changed).mean()
        yield row
