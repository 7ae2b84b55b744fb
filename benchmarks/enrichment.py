"""How often enrichment is found in random DMRs, placed on the sites of a real study's last contig.

python -m benchmarks.enrichment SHEET [--rounds 20]

The genes and islands are made up from the sites. Of the gene sets, some are random, and some are
the genes with the most or the fewest sites, the longest, or neighbours.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from brimstone.annotate.pipeline import summarise
from brimstone.annotate.settings import Annotations, AnnotationSettings
from brimstone.core.workers import Workers
from brimstone.study.view import open_view


def made_up(chrom: str, sites: np.ndarray, rng: np.random.Generator) -> Annotations:
    start = np.sort(rng.choice(sites, 600))
    end = start + rng.lognormal(9, 1, start.size).astype(int)
    names = pl.Series([f"g{number}" for number in range(start.size)])
    genes = pl.DataFrame({"chrom": chrom, "start": start, "end": end, "strand": "+", "gene": names})
    genes = genes.with_columns(exon_starts=pl.concat_list("start"), exon_ends=pl.concat_list("end"))
    dense = np.flatnonzero(sites[15:] - sites[:-15] < 200)
    islands = pl.DataFrame({"chrom": chrom, "start": sites[dense], "end": sites[dense + 15]})
    held = sites.searchsorted(end) - sites.searchsorted(start)
    orders = [np.argsort(it) for it in (held, end - start, held / (end - start), start)]
    orders += [rng.permutation(start.size) for _ in range(6)]
    members = np.reshape(orders, (-1, 50))
    sets = pl.DataFrame(
        {"set": np.repeat(np.arange(len(members)), 50), "gene": names[members.ravel()]}
    )
    return Annotations(
        AnnotationSettings(genes="made up"), genes, islands, None, None, sets, None, None
    )


def random_dmrs(
    chrom: str, sites: np.ndarray, count: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Runs of 5 to 30 sites, under 40 bases apart on average, as callers favour dense ones."""
    first, size = rng.integers(sites.size - 30, size=100 * count), rng.integers(5, 31, 100 * count)
    start, end = sites[first], sites[first + size - 1] + 2
    runs = pl.DataFrame({"chrom": chrom, "start": start, "end": end})
    return runs.filter(end - start < 40 * size).head(count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    arguments, rng, workers = parser.parse_args(), np.random.default_rng(0), Workers(1)
    with open_view(arguments.sheet, workers) as view:
        cohort = view.cohort.without(view.cohort.contigs[:-1])
        chrom, sites, _, _ = cohort.load(cohort.contigs[0])
        annotations = made_up(chrom, sites, rng)
        print("DMRs\tsummary\tshare with p <= 0.05\trounds with any q <= 0.05")
        for count in 30, 300:
            lists = (random_dmrs(chrom, sites, count, rng) for _ in range(arguments.rounds))
            rounds = [summarise(dmrs, annotations, cohort, workers) for dmrs in lists]
            for name in "features", "gene_sets":
                low = np.mean([(it[name]["pvalue"] <= 0.05).mean() for it in rounds])
                false = sum((it[name]["qvalue"] <= 0.05).any() for it in rounds)
                print(f"{count}\t{name}\t{low:.3f}\t{false} of {len(rounds)}")


if __name__ == "__main__":
    main()
