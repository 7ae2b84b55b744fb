"""Gives each region its nearest gene, its part of a gene, and its relation to CpG islands."""

import numpy as np
import polars as pl

from brimstone.formats.bed import overlap_bases, rename_contigs
from brimstone.formats.gtf import PROMOTER, promoters, transcription_starts
from brimstone.genome.overlaps import as_loci, overlapping_pairs

# A region takes the first of these that it overlaps.
FEATURES = ("promoter", "exon", "intron", "intergenic")
ISLAND_REACH = {"island": 0, "shore": 2000, "shelf": 4000}
OPEN_SEA, TRANSPOSON = "open sea", "transposon"


def annotate_regions(
    regions: pl.DataFrame,
    genes: pl.DataFrame | None,
    islands: pl.DataFrame | None = None,
    promoter: tuple[int, int] = PROMOTER,
    transposons: pl.DataFrame | None = None,
    others: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Add columns to `regions`, from the frames of `read_genes` and `read_intervals`.

    `gene` has the nearest TSS, and `tss_distance` runs from that to the region's nearer edge: it is
    negative upstream, and 0 if the region holds the TSS. `feature` is one of FEATURES, and belongs
    to `feature_gene`. `island` is island, shore, shelf or open sea. On a contig with no genes at
    all, the gene columns are null.

    `transposons` and `others` come from `read_features`. A region that is at least half in
    transposons has that for its `feature`. `overlaps` lists the types of the others it touches.
    """
    if genes is not None:
        genes = rename_contigs(genes, regions["chrom"].unique())
        nearest = _nearest_start(regions, transcription_starts(genes))
        regions = regions.with_columns(
            *nearest, *_gene_parts(regions, genes, nearest["gene"], promoter)
        )
        if transposons is not None:
            inside = overlap_bases(regions, rename_contigs(transposons, regions["chrom"].unique()))
            is_mostly = 2 * pl.lit(inside) >= (pl.col("end") - pl.col("start")).clip(1)
            regions = regions.with_columns(
                feature=pl.when(is_mostly).then(pl.lit(TRANSPOSON)).otherwise("feature")
            )
    if islands is not None:
        islands = rename_contigs(islands, regions["chrom"].unique())
        labels = [
            pl.when(pl.Series(overlap_bases(regions, widened(islands, reach)) > 0)).then(
                pl.lit(name)
            )
            for name, reach in ISLAND_REACH.items()
        ]
        regions = regions.with_columns(island=pl.coalesce(*labels, pl.lit(OPEN_SEA)))
    if others is not None:
        others = rename_contigs(others, regions["chrom"].unique())
        regions = regions.with_columns(overlaps=_types_touched(regions, others))
    return regions


def _types_touched(regions: pl.DataFrame, features: pl.DataFrame) -> pl.Series:
    pairs = overlapping_pairs(regions, features)
    kind = features["type"].str.replace_all(",", " ").gather(pairs["right"])
    found = (
        pairs.with_columns(kind).group_by("left").agg(pl.col("type").unique().sort().str.join(","))
    )
    return _by_row(regions, found["left"], found["type"])


def _by_row(regions: pl.DataFrame, rows: pl.Series, words: pl.Series) -> pl.Series:
    return pl.repeat(None, regions.height, dtype=pl.String, eager=True).scatter(rows, words)


def widened(intervals: pl.DataFrame, reach: int) -> pl.DataFrame:
    return intervals.with_columns(pl.col("start") - reach, pl.col("end") + reach)


def _nearest_start(regions: pl.DataFrame, starts: pl.DataFrame) -> pl.DataFrame:
    (first, after), (tss, _) = as_loci(regions, starts)
    order = np.argsort(tss, kind="stable")
    # The TSS nearest to a region's middle is also the nearest to its edges.
    following = np.searchsorted(tss[order], (first + after) // 2)
    either_side = order[np.clip([following - 1, following], 0, tss.size - 1)]
    from_middle = np.abs(2 * tss[either_side] - (first + after - 1))
    nearest = np.where(from_middle[0] <= from_middle[1], *either_side)
    chosen = starts[nearest]
    rightwards = np.clip(tss[nearest], first, after - 1) - tss[nearest]
    on_contig = pl.when(chosen["chrom"] == regions["chrom"])
    return pl.select(
        gene=on_contig.then(chosen["gene"]),
        tss_distance=on_contig.then(np.where(chosen["strand"] == "+", rightwards, -rightwards)),
    )


def _gene_parts(
    regions: pl.DataFrame, genes: pl.DataFrame, nearest: pl.Series, promoter: tuple[int, int]
) -> pl.DataFrame:
    parts = {
        "promoter": promoters(genes, promoter),
        "exon": genes.select("chrom", "gene", start="exon_starts", end="exon_ends").explode(
            "start", "end"
        ),
        "intron": genes,
    }
    owners = {name: _owners(regions, part, nearest) for name, part in parts.items()}
    labels = [pl.when(owner.is_not_null()).then(pl.lit(name)) for name, owner in owners.items()]
    return pl.select(
        feature=pl.coalesce(*labels, pl.when(nearest.is_not_null()).then(pl.lit(FEATURES[-1]))),
        feature_gene=pl.coalesce(*owners.values()),
    )


def _owners(regions: pl.DataFrame, parts: pl.DataFrame, nearest: pl.Series) -> pl.Series:
    """For each region a gene with a part that overlaps it: the nearest gene, if that is one."""
    pairs = overlapping_pairs(regions, parts)
    gene = parts["gene"].gather(pairs["right"])
    best = (
        pairs.with_columns(gene, is_nearest=gene == nearest.gather(pairs["left"]))
        .sort("is_nearest", "bases", descending=True, maintain_order=True)
        .unique("left", keep="first")
    )
    return _by_row(regions, best["left"], best["gene"])
