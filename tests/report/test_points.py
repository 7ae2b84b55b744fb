from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from brimstone.core.workers import Workers
from brimstone.counts.stored_file import Ranges
from brimstone.report import points
from brimstone.report.points import read_plots
from brimstone.study.view import open_view

REGIONS = [("chr2", 30_000, 45_000), ("chr1", 100, 700), ("chr1", 20_000, 60_000), ("chr9", 5, 9)]


@pytest.fixture(scope="module")
def cohort(counts_study):
    with open_view(counts_study.sheet, Workers(1)) as view:
        yield view.cohort


def slow_bins(counts, edges, bins):
    pooled = defaultdict(int)
    for position, methylated, coverage in zip(*counts[1:], strict=True):
        [part] = [it for it in range(3) if edges[it] <= position < edges[it + 1]]
        place = part, (position - edges[part]) * bins // (edges[part + 1] - edges[part])
        key = position if len(counts.position) <= 3 * bins else place
        pooled[key] += np.column_stack([coverage, methylated])
    return [it.tolist() for it in pooled.values()]


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("bins", points.BINS)
def test_pooling_twice_gives_the_sums_of_each_bin(cohort, bins, is_cut, monkeypatch):
    if is_cut:
        parts = [(it, at, at + 7000) for it in cohort.contigs for at in range(0, 200_000, 7000)]
        monkeypatch.setattr(type(cohort), "windows", lambda _: [Ranges.of([it]) for it in parts])
    regions = pl.DataFrame(REGIONS, ["chrom", "start", "end"], orient="row")
    plots, levels = read_plots(cohort, regions, 2 + is_cut, 96, Workers(1))
    pooled = plots.points.pooled(plots.edges, bins)
    for number, edges in enumerate(plots.edges):
        counts = cohort.load(REGIONS[number][0], edges[0], edges[3])
        assert pooled.counts[pooled.plot == number].tolist() == slow_bins(counts, edges, bins)
    for region, level in zip(REGIONS[:3], levels, strict=False):
        counts = cohort.load(*region)
        assert np.allclose(level, counts.methylated.sum(axis=0) / counts.coverage.sum(axis=0))
    assert np.isnan(levels[3]).all()
