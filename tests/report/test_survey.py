import numpy as np
import pytest

from brimstone.core.workers import Workers
from brimstone.counts.sites import SiteCounts
from brimstone.qc import survey
from brimstone.qc.similarity import correlations, distances, principal_components
from brimstone.qc.survey import DEPTHS, Tiles, survey_study, tile_sites
from brimstone.simulate.counts import simulate_counts
from brimstone.study.view import open_view


@pytest.fixture
def gappy():
    rng = np.random.default_rng(0)
    level = rng.random((200, 1)) * 0.7 + rng.random((200, 4)) * 0.3
    level[rng.random(level.shape) < 0.1] = np.nan
    return Tiles(np.arange(200), level, np.full(level.shape, 50.0))


def test_correlation_and_distance_use_the_tiles_that_both_samples_cover(gappy):
    for one, other in (0, 1), (2, 3), (3, 0):
        x, y = gappy.level[:, [one, other]][np.isfinite(gappy.level[:, [one, other]]).all(1)].T
        assert correlations(gappy)[one, other] == pytest.approx(np.corrcoef(x, y)[0, 1])
        assert distances(gappy)[0][one, other] == pytest.approx(np.mean((x - y) ** 2))


def test_the_first_component_parts_two_groups(gappy):
    gappy.level[:60, 2:] = 1 - gappy.level[:60, 2:]
    scores, explained = principal_components(gappy)
    assert np.sign(scores[:, 0]).tolist() == [-1, -1, 1, 1]
    assert explained[0] > 0.7


def test_covering_other_sites_of_a_tile_makes_no_difference():
    coverage = np.array([[20, 2]] * 5 + [[2, 20]] * 5, np.uint32)
    methylated = coverage * (np.arange(10) < 5)[:, None]
    tiles = tile_sites(SiteCounts("1", np.arange(10) * 20, methylated, coverage), "CG")
    assert tiles.level.tolist() == [[0.5, 0.5]]


def test_depths_and_levels_agree_with_the_counts(counts_study):
    with open_view(counts_study.sheet, Workers(1)) as view:
        result = survey_study(view, Workers(1))
        coverage = np.concat([view.cohort.load(chrom).coverage for chrom in view.cohort.contigs])
    assert result.sites == len(coverage)
    assert (result.at_depth == (coverage >= DEPTHS[:, None, None]).sum(axis=1)).all()
    assert (result.at_level.sum(axis=0) == (coverage >= 5).sum(axis=0)).all()


def test_a_large_study_is_sampled_along_the_genome(tmp_path, monkeypatch):
    made = simulate_counts(tmp_path / "in", length=10_000_000, samples=(1, 1), format="store")
    monkeypatch.setattr(survey, "MOST_CELLS", 80_000)
    monkeypatch.setattr(survey, "CELLS_PER_STRETCH", 10_000)
    with open_view(made.sheet, Workers(1)) as view:
        total = view.cohort.contig_totals()["sites"].sum() / 2
        assert total / 5 < survey_study(view, Workers(1)).sites < total * 0.7
