from dataclasses import MISSING, fields, replace

import numpy as np
import pytest

from brimstone.call.summary import Calls, CallSummary
from brimstone.core.workers import Workers
from brimstone.counts.sites import SiteCounts
from brimstone.qc.measures import SampleQuality
from brimstone.qc.study import check_samples
from brimstone.qc.survey import Tiles, survey_study, tile_sites
from brimstone.simulate.counts import plan_experiment
from brimstone.study.record import Comparison, RunRecord, SampleRecord
from brimstone.study.view import open_view

NO_TILES = Tiles(np.zeros(0, int), np.zeros((0, 4), np.float32), np.zeros((0, 4), np.float32))
MAMMAL = {"sites": 1000, "depth": 10, "level_CG": 0.7, "level_CHG": 0.004, "level_CHH": 0.004}
MAMMAL |= {"mapping_rate": 0.85, "duplicate_rate": 0.1}
PLANT = MAMMAL | {"level_CG": 0.85, "level_CHG": 0.7, "level_CHH": 0.05}


def call_summary(**given):
    """A summary of calling that saw nothing else."""
    empty = {it.name: {} for it in fields(CallSummary) if it.default is MISSING}
    plain = {"protocol": "shotgun", "conversion": None, "conversion_source": None}
    return CallSummary(**empty | plain | given)


def found(records, tiles, measures=None, covariates=(), call=None):
    measures = measures or [MAMMAL] * len(records)
    samples = [
        SampleQuality(it.name, it.group, own, call=call)
        for it, own in zip(records, measures, strict=True)
    ]
    comparison = Comparison("", "brimstone", [], covariates=list(covariates))
    findings = check_samples(RunRecord("sheet.csv", records, [comparison]), samples, tiles)
    return [(it.kind, sorted(it.samples), it.is_warning) for it in findings]


def simulate(edit=None, **options):
    experiment = plan_experiment(**{"length": 1_500_000, "contigs": 1, "dmrs": 40, **options})
    [counts] = experiment.site_counts()
    records = [
        SampleRecord(f"s{at}", it.group) for at, it in enumerate(experiment.population.individuals)
    ]
    return records, tile_sites(edit(counts) if edit else counts, "CG")


def reordered(order):
    return lambda it: SiteCounts(
        it.chrom, it.position, it.methylated[:, order], it.coverage[:, order]
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"samples": (2, 2)},
        {"samples": (1, 4)},
        {"paired": True},
        {"depth": 5, "depth_spread": 8},
        {"case_variation": 3, "variable_regions": 80},
        {"dmrs": 0, "paired": True, "variable_regions": 80},
    ],
    ids=str,
)
def test_sound_studies_raise_no_alarm(options, seed):
    assert found(*simulate(seed=seed, **options)) == []


def test_a_swap_names_both_samples():
    assert found(*simulate(reordered([4, 1, 2, 3, 0, 5]))) == [("swap", ["s0", "s4"], True)]


def test_one_wrong_label_is_a_swap_and_no_outlier():
    records, tiles = simulate(samples=(4, 4))
    records[3] = SampleRecord("s3", "case")
    assert found(records, tiles) == [("swap", ["s3"], True)]


def test_a_batch_in_the_sheet_is_no_swap():
    records, tiles = simulate(reordered([0, 1, 5, 3, 4, 2]))
    records = [
        replace(it, columns={"batch": batch}) for it, batch in zip(records, "aabbba", strict=True)
    ]
    [(kind, _, is_warning)] = found(records, tiles)
    assert (kind, is_warning) == ("structure", False)
    assert found(records, tiles, covariates=["Batch"]) == []


def test_an_outlier_is_named():
    assert found(*simulate(outlier=True)) == [("outlier", ["s5"], True)]


def test_failed_conversion_shows_in_cpg_counts_alone():
    def fail(counts):
        unmethylated = counts.coverage[:, 1] - counts.methylated[:, 1]
        counts.methylated[:, 1] += np.random.default_rng(0).binomial(unmethylated, 0.1).astype("u4")
        return counts

    from_counts = [{"sites": 1000, "depth": 10}] * 6
    assert found(*simulate(fail), from_counts) == [("conversion", ["s1"], True)]


def test_a_sample_without_reads_disturbs_nothing_else():
    def empty(counts):
        counts.methylated[:, 2] = counts.coverage[:, 2] = 0
        return counts

    measures = [MAMMAL | {"sites": 1000 * (at != 2)} for at in range(6)]
    assert found(*simulate(empty), measures) == [("depth", ["s2"], True)]


EVERY = ["a", "b", "c", "d"]
FOUR = [SampleRecord(name, group) for name, group in zip(EVERY, "xxyy", strict=True)]


@pytest.mark.parametrize(
    ("usual", "first", "expected"),
    [
        (PLANT, {"level_CHH": 0.12}, []),
        (MAMMAL | {"mapping_rate": 0.6}, {}, []),
        (MAMMAL, {"level_CHG": 0.04, "level_CHH": 0.04}, [("conversion", ["a"], True)]),
        (MAMMAL | {"level_CHG": 0.2, "level_CHH": 0.21}, {}, [("conversion", EVERY, True)]),
        (MAMMAL | {"level_CHG": 0.03, "level_CHH": 0.032}, {}, [("conversion", EVERY, False)]),
        (MAMMAL, {"mapping_rate": 0.6}, [("mapping", ["a"], True)]),
        (MAMMAL | {"mapping_rate": 0.2}, {"mapping_rate": 0.3}, [("mapping", EVERY, True)]),
        (MAMMAL, {"duplicate_rate": 0.4}, [("duplicates", ["a"], True)]),
        (MAMMAL | {"duplicate_rate": 0.7, "depth": 200}, {}, [("duplicates", EVERY, False)]),
        (MAMMAL, {"depth": 2}, [("depth", ["a"], True)]),
        (MAMMAL | {"depth": 1.1, "breadth_1x": 0.15}, {}, [("depth", EVERY, True)]),
        (MAMMAL | {"depth": 1.1}, {}, [("depth", EVERY, True)]),
        (MAMMAL | {"breadth_1x": 0.9, "q30_rate": 0.8, "masked_rate": 0.25}, {}, []),
        (MAMMAL | {"q30_rate": 0.9}, {"q30_rate": 0.65}, [("quality", ["a"], False)]),
        (MAMMAL | {"masked_rate": 0.02}, {"masked_rate": 0.25}, [("masks", ["a"], False)]),
        (MAMMAL | {"breadth_1x": 0.1}, {}, [("breadth", EVERY, False)]),
        (MAMMAL | {"breadth_1x": 0.1, "on_target": 0.7}, {}, [("breadth", EVERY, True)]),
    ],
)
def test_libraries_are_judged_beside_their_like(usual, first, expected):
    assert found(FOUR, NO_TILES, [usual | first, usual, usual, usual]) == expected


def test_a_control_overrules_non_cpg_sites():
    call = call_summary(conversion_source="lambda", controls={"lambda": {}})
    neurons = MAMMAL | {"level_CHG": 0.07, "level_CHH": 0.07, "conversion": 0.996}
    measures = [neurons, neurons, neurons | {"conversion": 0.93}, neurons]
    assert found(FOUR, NO_TILES, measures, call=call) == [("conversion", ["c"], True)]


@pytest.mark.parametrize(("level", "expected"), [(980, []), (800, [("conversion", EVERY, True)])])
def test_a_methylated_control_shows_lost_methylation(level, expected):
    controls = {"pUC19": {"CG": Calls(level, 1000 - level)}}
    call = call_summary(conversion_source=None, controls=controls)
    assert found(FOUR, NO_TILES, call=call) == expected


def test_groups_that_were_prepared_differently_are_said_before_the_dmrs():
    def sample(record, library):
        call = call_summary(library={"library": library})
        return SampleQuality(record.name, record.group, MAMMAL, call=call)

    record = RunRecord("sheet.csv", FOUR, [Comparison("", "brimstone", EVERY)])
    for libraries, expected in ("aabb", [True]), ("abab", []):
        findings = check_samples(record, list(map(sample, FOUR, libraries)), NO_TILES)
        assert [it.undermines_dmrs for it in findings] == expected


@pytest.mark.parametrize(("slope", "expected"), [(0.03, []), (0.12, [("gc", ["a"])])])
def test_only_a_gc_bias_unlike_the_others_is_named(slope, expected):
    def sample(record, slope):
        depths = {str(gc): float(np.exp(slope * (45 - gc))) for gc in range(20, 80)}
        call = call_summary(gc_bias=depths)
        return SampleQuality(record.name, record.group, MAMMAL, call=call)

    samples = list(map(sample, FOUR, [slope, 0.02, 0.02, 0.02]))
    findings = check_samples(RunRecord("sheet.csv", FOUR), samples, NO_TILES)
    assert [(it.kind, it.samples) for it in findings] == expected


def test_real_cell_lines_pass_until_their_labels_are_swapped(real_data):
    with open_view(real_data / "lister/samples.csv", Workers.local()) as view:
        tiles = survey_study(view, Workers.local()).tiles
    assert found(FOUR, tiles) == []
    swapped = [SampleRecord(name, group) for name, group in zip(EVERY, "xyxy", strict=True)]
    assert found(swapped, tiles) in ([("swap", it, True)] for it in (["a", "d"], ["b", "c"]))


def test_a_variable_tumour_and_a_normal_that_traded_places_are_named():
    study = simulate(reordered([5, 1, 2, 3, 4, 0]), dmrs=2, case_variation=5)
    assert found(*study) == [("swap", ["s0", "s5"], True)]
