"""The random baseline: the same regions, moved to random places on their contigs."""

from collections.abc import Iterator

import numpy as np
import polars as pl

ROUNDS = 20
_MOST_REGIONS = 200_000  # over all rounds; a long list needs few rounds to be precise


def scattered(regions: pl.DataFrame, annotation: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Copies of `regions`, each within the stretch of its contig that either table reaches."""
    edges = ["chrom", "start", "end"]
    reach = (
        pl.concat([regions.select(edges), annotation.select(edges)])
        .group_by("chrom")
        .agg(lowest=pl.min("start"), highest=pl.max("end"))
    )
    placed = regions.select(edges).join(reach, "chrom", maintain_order="left")
    length = placed["end"] - placed["start"]
    rng = np.random.default_rng(0)
    for _ in range(np.clip(_MOST_REGIONS // max(regions.height, 1), 1, ROUNDS)):
        start = pl.Series(rng.integers(placed["lowest"], placed["highest"] - length + 1))
        yield placed.select("chrom", start=start, end=start + length)
