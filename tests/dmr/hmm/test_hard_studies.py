"""The default method where studies are least like the simulator's."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks import hard_studies
from benchmarks.hard_studies import SPACING, two_groups
from brimstone.dmr.find import analyse_study
from brimstone.dmr.regions import significant
from brimstone.simulate.counts import simulate_counts


def analysed(loci, folder, **options):
    return analyse_study(loci.write(folder), threads=1, **loci.options, **options)


@pytest.mark.parametrize(
    ("make", "least_found", "hidden"),
    [
        (hard_studies.unstable_tumours, 0.55, []),
        (hard_studies.litters, 0.7, []),
        (hard_studies.unnamed_litters, 0.7, ["clusters"]),
        (hard_studies.hidden_subtype, 0.75, ["factor"]),
        (hard_studies.uneven_subtype, 0.7, ["factor"]),
        (hard_studies.impure_tumours, 0.9, []),
        (hard_studies.large_cohort, 0.65, []),
        (hard_studies.global_loss, 0.8, []),
        (hard_studies.interaction, 0.8, []),
        (hard_studies.time_course, 0.8, []),
        (hard_studies.diverging_groups, 0.7, []),
    ],
)
def test_most_dmrs_are_found_and_few_calls_are_false(make, least_found, hidden, tmp_path):
    loci = make(1)
    result = analysed(loci, tmp_path)
    calls, false, found, planted = loci.tally(result.regions)
    assert found >= least_found * planted
    assert false <= 0.05 * calls + 2 * np.sqrt(0.05 * calls)
    assert [it.kind for it in result.hidden_factors] == hidden
    for factor in result.hidden_factors:
        labels = loci.columns.get("litter", loci.columns.get("subtype"))
        named = [{labels[int(name[1:])] for name in samples} for samples in factor.samples]
        assert sorted(map(len, named)) == [1] * len(set(labels))
        assert any(factor.samples[0][0] in note for note in result.notes)


@pytest.mark.parametrize(
    "make", [hard_studies.uneven_subtype, hard_studies.global_loss, hard_studies.interaction]
)
def test_what_is_not_tested_gives_no_call(make, tmp_path):
    loci = make(2, share=0)
    assert loci.tally(analysed(loci, tmp_path).regions).calls == 0


@pytest.mark.parametrize(
    ("change", "is_conversion"),
    [(lambda level: 0.9 * level, False), (lambda level: level + 0.04 * (1 - level), True)],
)
def test_a_genome_wide_difference_is_reported(change, is_conversion, tmp_path):
    loci, is_case = two_groups(1, 300, 3, 3)
    loci.levels[:, is_case] = change(loci.levels[:, is_case])
    result = analysed(loci, tmp_path)
    found, truth = result.global_difference, (change(loci.usual) - loci.usual).mean()
    assert found.low < truth < found.high < found.low + 0.03
    assert found.pvalue < 0.05
    (note,) = (it for it in result.notes if "whole genome" in it)
    assert ("conversion" in note) == is_conversion
    assert significant(result.regions).is_empty()


@pytest.mark.parametrize("options", [{}, {"tiles": 1000}])
def test_the_order_of_rows_changes_nothing_and_the_control_only_signs(options, tmp_path):
    loci, is_case = two_groups(3, 200, 4, 3)
    study = loci.plant(is_case, 0.15).write(tmp_path)
    table = analyse_study(study, **options).regions
    assert significant(table).height > 10
    order = np.random.default_rng(1).permutation(7)
    shuffled = replace(study, samples=tuple(study.samples[k] for k in order))
    assert analyse_study(shuffled, **options).regions.equals(table)
    exchanged = analyse_study(study, contrast=("control", "case"), **options).regions
    flipped = table.with_columns(
        -pl.col("difference"),
        pl.col("^direction$").replace({"hyper": "hypo", "hypo": "hyper"}),
        difference_low=-pl.col("difference_high"),
        difference_high=-pl.col("difference_low"),
    )
    assert_frame_equal(exchanged, flipped, check_column_order=False)


def test_a_cluster_may_serve_where_only_some_samples_have_partners(tmp_path):
    loci, is_case = two_groups(1, 300, 6, 6)
    loci.columns["donor"] = donor = [0, 1, 2, 3, 4, 5, 0, 1, 2, 6, 7, 8]
    loci.add(loci.rng.random((300, 9))[:, donor], 0.3, 0.2, 0.4)
    result = analysed(loci.plant(is_case, 0.1, 0.15, 0.25), tmp_path, cluster="donor")
    _, false, found, planted = loci.tally(result.regions)
    assert (result.hidden_factors, false <= 3, found > 0.75 * planted) == ([], True, True)


def test_intervals_cover_the_truth_and_levels_give_the_difference(tmp_path):
    loci, is_case = two_groups(4, 1500, 3, 3)
    table = analysed(loci.plant(is_case, 0.2, 0.08, 0.25), tmp_path).regions
    np.testing.assert_allclose(table["difference"], table["level_case"] - table["level_control"])
    assert table.columns[-2:] == ["samples_control", "samples_case"]
    weak = table.filter(pl.col("qvalue").is_between(0.005, 0.2))
    truth = pl.Series(loci.truth[weak["start"] // SPACING])
    assert weak.height > 80
    assert truth.is_between(weak["difference_low"], weak["difference_high"]).mean() > 0.92


def test_a_study_finds_what_it_says_that_it_could(tmp_path):
    nothing = analysed(two_groups(5, 500, 3, 3)[0], tmp_path)
    power = nothing.power
    assert f"differ by {power.smallest_difference:g}" in nothing.notes[-1]
    (twice, smaller), (_, smallest) = power.with_more_samples
    assert smallest < smaller < power.smallest_difference
    for size, difference in ((3, power.smallest_difference), (twice // 2, smaller)):
        loci, is_case = two_groups(6, 500, size, size)
        loci.plant(is_case, 0.06, difference, difference)
        tally = loci.tally(analysed(loci, tmp_path).regions)
        assert 0.65 < tally.found / tally.planted < 1


def test_decoys_keep_the_pvalues_of_tiles_and_sites_honest(tmp_path):
    """Rare alleles make noise so skewed that the model alone is far too sure."""
    loci, _ = two_groups(7, 1000, 9, 2)
    loci.add(loci.rng.random(loci.levels.shape) < 0.15, 0.5, 0.4, 0.4)
    tiles = analysed(loci, tmp_path, tiles=SPACING, sites=tmp_path / "sites.tsv").regions
    for table in (tiles, pl.read_csv(tmp_path / "sites.tsv", separator="\t")):
        assert (table["pvalue"] < 0.001).mean() <= 0.003
        assert significant(table).is_empty()


@pytest.mark.parametrize("outlier", [False, True])
def test_a_sample_is_called_noisy_only_if_it_is_so_in_itself(tmp_path, outlier):
    variation = 0.4 if outlier else 0.03
    made = simulate_counts(
        tmp_path / "in",
        length=1_000_000,
        dmrs=0,
        samples=(6, 6),
        variation=variation,
        outlier=outlier,
        format="store",
    )
    notes = analyse_study(made.sheet).notes
    assert any("vary far more" in it for it in notes) == outlier
