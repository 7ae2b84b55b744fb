import numpy as np
import polars as pl
import pybigtools
import pytest

from brimstone.core.errors import InputError
from brimstone.core.workers import Workers
from brimstone.counts import cohort as cohorts
from brimstone.counts.exporters.tracks import write_group_tracks
from brimstone.counts.importing import import_counts, list_count_files
from brimstone.counts.opening import open_cohort, open_cohorts
from brimstone.counts.region_levels import region_levels
from brimstone.counts.store import open_store
from tests.counts.foreign import Site, counts, make_sites, merged, read, save, table

ALL = ["CG", "CHG", "CHH"]


def imported(files, store, reference=None, contexts=("CG",)):
    listed = list_count_files({"a": files})
    import_counts(listed, store, reference=reference, contexts=contexts, layout=None)
    return open_store(store)


def level_of(sites, folder, context="CG"):
    store = imported([save(folder / "a", table("report", sites))], folder / "a.parquet")
    return np.divide(*store.levels[context])


def ordinary(chrom="chr1", count=2000, depth=8, level=0.87, context="CG", first=0):
    rng = np.random.default_rng(count)
    calls = 1 + rng.poisson(depth, count)
    return [
        Site(chrom, first + 9 * at, "+", context, m, n - m, "CGA")
        for at, (m, n) in enumerate(zip(rng.binomial(calls, level), calls, strict=True))
    ]


def test_an_even_sample_has_the_level_of_its_calls(tmp_path):
    sites = ordinary()
    assert level_of(sites, tmp_path) == sum(it.m for it in sites) / sum(it.n for it in sites)


@pytest.mark.parametrize(
    "deep",
    [
        ordinary("chr1", 10, 5000, 0.02, first=10**6),
        ordinary("scaffold9", 20, 200, 0),
        ordinary("chrM", 900, 500, 0),
        ordinary("ChrC", 900, 500, 0),
    ],
)
def test_deep_sites_do_not_set_the_level(deep, tmp_path):
    assert level_of(ordinary() + deep, tmp_path) == pytest.approx(0.87, abs=0.012)


def test_nor_that_of_a_context_that_is_not_kept(tmp_path):
    chh = ordinary("chr2", level=0.05, context="CHH") + ordinary("chr3", 5, 9000, 1, "CHH")
    assert level_of(ordinary() + chh, tmp_path, "CHH") == pytest.approx(0.05, abs=0.01)


def test_a_study_of_mitochondria_has_their_level(tmp_path):
    assert level_of(ordinary("MT", level=0.02), tmp_path) == pytest.approx(0.02, abs=0.005)


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_sample_may_have_a_file_for_each_context(has_reference, sites, reference, tmp_path):
    files = [
        save(tmp_path / f"a_{name}.cov", table("cov", [it for it in sites if it.context == name]))
        for name in ALL
    ]
    reference = reference if has_reference else None
    store = imported(files, tmp_path / "a.parquet", reference, ALL)
    assert sorted((*it[:2], *it[3:6]) for it in read(store.path)) == sorted(
        (*it[:2], *it[3:6]) for it in sites
    )
    opened = open_cohorts({"a": files}, contexts=ALL, reference=reference, scratch=tmp_path)
    for name, cohort in opened.items():
        own = merged(sites) if name == "CG" else [it for it in sites if it.context == name]
        assert cohort.load("chr2").position.tolist() == [it.at for it in own if it.chrom == "chr2"]
    chg = imported(files, tmp_path / "b.parquet", reference, ["CHG"])
    assert counts(read(chg.path)) == counts(it for it in sites if it.context == "CHG")
    assert chg.levels == store.levels
    with pytest.raises(InputError, match="no covered CHH site"):
        imported(files[:2], tmp_path / "c.parquet", reference, ALL)


@pytest.fixture
def three(genome, tmp_path, small_pieces, monkeypatch):
    monkeypatch.setattr(cohorts, "_WINDOW_CELLS", 150)
    truth = {name: make_sites(genome, seed, 0.4) for seed, name in enumerate("abc")}
    files = {name: [save(tmp_path / name, table("report", it))] for name, it in truth.items()}
    cohort = open_cohort(files, scratch=tmp_path / "scratch")
    assert len(cohort.windows()) > 4
    return cohort, {name: merged(it) for name, it in truth.items()}


def test_regions_have_the_levels_of_their_sites(three):
    cohort, truth = three
    places = [
        ("chr10", 5, 2900),
        ("chr2", 700, 900),
        ("chr2", 0, 2),
        ("chr9", 1, 99),
        ("chr2", 0, 800),
    ]
    regions = pl.DataFrame(places, ["chrom", "start", "end"], orient="row")
    found = region_levels(cohort, regions, Workers(1), depths=True)
    assert found.columns[:7] == ["chrom", "start", "end", "a", "b", "c", "sites"]
    for row, (chrom, start, end) in zip(found.iter_rows(named=True), places, strict=True):
        for name, sites in truth.items():
            own = [it for it in sites if it.chrom == chrom and start <= it.at < end]
            calls = sum(it.n for it in own)
            assert row[name] == (sum(it.m for it in own) / calls if calls else None)
            assert row[f"{name}.depth"] * row["sites"] == pytest.approx(calls)


def test_tracks_of_a_group_and_of_a_difference(three, tmp_path):
    cohort, truth = three
    mean, difference = tmp_path / "mean.bw", tmp_path / "difference.bw"
    write_group_tracks(
        cohort,
        means={mean: ["a", "b"]},
        differences={difference: (["c"], ["a", "b"])},
        workers=Workers(1),
    )
    a, b, c = (
        {it.at: 100 * it.level for it in truth[name] if it.chrom == "chr10"} for name in "abc"
    )
    means = {at: np.mean([it[at] for it in (a, b) if at in it]) for at in a | b}
    differences = {at: c[at] - means[at] for at in c if at in means}
    for path, expected in (mean, means), (difference, differences):
        found = {at: value for at, _, value in pybigtools.open(str(path)).records("chr10")}
        assert found == pytest.approx(expected, abs=1e-4)
