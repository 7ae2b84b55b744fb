import gzip
import os
import time

import numpy as np
import polars as pl
import pytest

from brimstone.core.errors import OptionError
from brimstone.counts.opening import open_cohort
from brimstone.evaluate.placements import read_origins
from brimstone.formats.bed import overlap_bases
from brimstone.simulate.counts import plan_experiment, simulate_counts
from brimstone.simulate.genome import simulate_genome
from brimstone.simulate.study import simulate_study
from brimstone.study.sheet import read_sheet

BISULFIGHTER = {"samples": (1, 1), "variation": 0, "model": "dnemulator", "dmr_sites": 2}


def logits(**options):
    population = plan_experiment(length=1_000_000, dmrs=0, cpg_level=0.5, **options).population
    levels = np.hstack([population.levels(individual) for individual in population.individuals])
    return np.log(levels / (1 - levels))


def test_counts_differ_by_the_truth_inside_dmrs_and_nowhere_else():
    experiment = plan_experiment(length=400_000, contigs=1, depth=5000, variation=0, taper=0.3)
    (counts,) = experiment.site_counts()
    levels = counts.methylated / counts.coverage
    difference = levels[:, 3:].mean(axis=1) - levels[:, :3].mean(axis=1)
    outside = np.ones(difference.size, bool)
    dmrs = experiment.population.dmrs
    assert dmrs.height == 20
    assert set(dmrs["difference"].sign()) == {-1, 1}
    for _, start, end, planted, sites in dmrs.rows():
        inside = (counts.position >= start) & (counts.position < end)
        assert inside.sum() == sites >= 5
        assert counts.position[inside][[0, -1]].tolist() == [start, end - 2]
        assert difference[inside].mean() == pytest.approx(planted, abs=0.01)
        outside &= ~inside
    assert np.abs(difference[outside]).max() < 0.05


@pytest.mark.parametrize("length", [50, 5000])
def test_bisulfighters_coordinated_dmrs(length):
    options = BISULFIGHTER | {"dmr_kind": "extreme", "dmr_length": (length, length)}
    population = plan_experiment(contigs=1, **options).population
    for _, start, end, difference, _ in population.dmrs.rows():
        assert length < end - 2 - start < 2 * length
        inside = (population.sites.offset >= start) & (population.sites.offset < end)
        altered = np.unique(population.levels(population.individuals[1])[inside])
        assert altered.tolist() == [difference > 0]


def test_independent_dmrs_are_all_the_runs_of_sites_that_moved_one_way():
    population = plan_experiment(contigs=1, dmr_kind="independent", **BISULFIGHTER).population
    before, after = (population.levels(it).mean(axis=1) for it in population.individuals)
    moved = np.sign(after - before)
    assert np.mean(moved != 0) == pytest.approx(0.1, abs=0.001)
    steps = np.flatnonzero((moved[1:] == moved[:-1]) & (moved[1:] != 0))
    firsts = steps[np.diff(steps, prepend=-2) > 1]
    assert population.dmrs["start"].to_list() == population.sites.offset[firsts].tolist()
    assert (population.dmrs["sites"] - 1).sum() == steps.size


def test_kinds_of_variation():
    spread = logits(variation=0.2, case_variation=2, outlier=True).std(axis=0)
    assert spread == pytest.approx([0.2, 0.2, 0.2, 0.4, 0.4, 1.6], rel=0.1)
    paired = np.corrcoef(logits(paired=True).T)[0]
    assert paired[1:] == pytest.approx([0, 0, 0.8, 0, 0], abs=0.1)
    batched = np.corrcoef(logits(batch=0.4).T)[0]
    assert batched[1:] == pytest.approx([0, 0.5, 0.5, 0, 0.5], abs=0.1)
    assert 0 < np.mean(logits(variation=0, variable_regions=20).std(axis=1) > 0) < 0.15


@pytest.mark.parametrize("format", ["cov", "store"])
def test_written_counts_are_those_in_memory(tmp_path, format):
    options = {"length": 700_000, "depth_spread": 4, "paired": True, "batch": 0.2, "blocks": 1}
    made = simulate_counts(tmp_path, format=format, **options)
    samples = read_sheet(made.sheet).samples
    assert [sample.columns["pair"] for sample in samples] == ["donor1", "donor2", "donor3"] * 2
    cohort = open_cohort({it.name: it.counts for it in samples}, scratch=tmp_path / "scratch")
    for expected in plan_experiment(**options).site_counts():
        np.testing.assert_equal(tuple(cohort.load(expected.chrom)), tuple(expected))
    depths = expected.coverage.mean(axis=0)
    assert depths.max() / depths.min() == pytest.approx(4, rel=0.1)
    assert len((tmp_path / "truth.blocks.bed").read_text().splitlines()) == 1


def test_a_baseline_gives_the_sites_levels_and_pattern_of_depth(tmp_path):
    rows = [
        f"X\t{at}\t{at}\t100\t{deep}\t0\n"
        for at, deep in zip(range(101, 9000, 50), [20, 180] * 99, strict=False)
    ]
    (tmp_path / "real.cov").write_text("".join(rows))
    (counts,) = plan_experiment(baseline=[tmp_path / "real.cov"], dmrs=0, depth=50).site_counts()
    assert (counts.chrom, counts.position.tolist()) == ("X", list(range(100, 8999, 50)))
    assert [counts.coverage[at::2].mean() for at in (0, 1)] == pytest.approx([10, 90], rel=0.1)
    assert counts.methylated.sum() / counts.coverage.sum() > 0.97


def test_other_contexts(tmp_path):
    fasta = simulate_genome(tmp_path / "genome.fa", 60_000)
    made = simulate_counts(
        tmp_path, reference=fasta, context="CHG", chg_level=0.3, dmrs=2, format="store"
    )
    cohort = open_cohort(
        {"one": [made.sheet.with_name("control1.parquet")]}, context="CHG", scratch=tmp_path
    )
    counts = cohort.load("chr1")
    assert counts.methylated.sum() / counts.coverage.sum() == pytest.approx(0.3, abs=0.04)


def test_a_study_of_reads_can_be_made_again_but_spares_other_files(tmp_path):
    for seed in (1, 2):
        made = simulate_study(tmp_path, length=30_000, dmrs=2, depth=2, single=True, seed=seed)
    samples = read_sheet(made.sheet).samples
    assert [sample.group for sample in samples] == ["control"] * 3 + ["case"] * 3
    assert samples[0].fastqs[0][1] is None
    assert pl.read_csv(made.truth, separator="\t", has_header=False).height == 2

    sheet = tmp_path / "real" / "samples.csv"
    sheet.parent.mkdir()
    sheet.write_text("mine")
    with pytest.raises(OptionError, match="would be lost"):
        simulate_counts(sheet.parent, length=200_000)
    assert list(sheet.parent.iterdir()) == [sheet]
    assert sheet.read_text() == "mine"


def test_dmrs_of_an_rrbs_study_lie_in_its_fragments(tmp_path):
    made = simulate_study(tmp_path, library="rrbs", samples=(1, 1), dmrs=5, dmr_length=(80, 400))
    names = gzip.decompress((tmp_path / "case1_1.fq.gz").read_bytes()).decode().split()[::4]
    reads = read_origins([name[1:] for name in names]).rename({"start_1": "start", "end_1": "end"})
    assert overlap_bases(made.dmrs, reads).min() > 40


def test_a_target_inside_another_hides_none_of_it(tmp_path):
    (bed := tmp_path / "targets.bed").write_text("chr1\t1000\t30000\nchr1\t1010\t1020\n")
    made = simulate_study(tmp_path, length=60_000, targets=bed, samples=(1, 1), dmrs=2, depth=1)
    assert made.dmrs["start"].is_between(1020, 30_000).all()


@pytest.mark.parametrize(
    "options", [{"contigs": 0}, {"reference": "genome.fa", "length": 5000}, {"context": "CHH"}]
)
def test_options_that_can_not_be_met_are_refused(options):
    with pytest.raises(OptionError, match="--"):
        plan_experiment(**options)


def test_more_dmrs_than_fit_are_refused():
    with pytest.raises(OptionError, match="room for only"):
        plan_experiment(length=20_000, dmrs=50)


def test_a_simulation_spares_its_input_and_files_that_were_edited(tmp_path):
    made = simulate_counts(tmp_path, length=100_000, dmrs=1)
    with pytest.raises(OptionError, match="also an input"):
        simulate_counts(tmp_path, baseline=[tmp_path / "case1.cov.gz"], dmrs=1)
    made.sheet.write_text("mine")
    os.utime(made.sheet, (time.time() + 1,) * 2)
    with pytest.raises(OptionError, match=r"samples\.csv .* would be lost"):
        simulate_counts(tmp_path, length=100_000, dmrs=1)
    assert made.sheet.read_text() == "mine"


def test_no_earlier_truth_is_left_beside_new_data(tmp_path):
    simulate_counts(tmp_path, length=700_000, blocks=1)
    simulate_counts(tmp_path, length=700_000)
    assert not (tmp_path / "truth.blocks.bed").exists()


def test_a_treatment_gives_main_effects_and_an_interaction_at_the_dmrs_alone():
    options = {"treatment": True, "samples": (2, 2), "variation": 0, "length": 500_000, "dmrs": 10}
    population = plan_experiment(**options).population
    assert [it.is_treated for it in population.individuals] == [False, True] * 2
    plain, treated, case, both = (population.levels(it)[:, 0] for it in population.individuals)
    assert (abs(both - case - treated + plain) > 0.1).sum() == population.dmrs["sites"].sum()
    assert min((abs(it - plain) > 0.1).sum() for it in (treated, case)) >= 50
