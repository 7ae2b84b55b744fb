"""The default method from a study to its tables, on counts made to show one thing each."""

import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest

from benchmarks.bsseq_peer import load_counts
from benchmarks.dmr_real_noise import plant, write_study
from brimstone.call.pipeline import call_methylation
from brimstone.core.errors import BrimstoneError
from brimstone.dmr.find import analyse_study
from brimstone.dmr.hmm import shards
from brimstone.dmr.regions import significant
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.simulate.counts import simulate_counts
from brimstone.study.samples import Sample, Study

SPACING = 100


@pytest.fixture
def study(tmp_path):
    """Makes a study from true levels (sites by samples), with some variation between samples."""

    def make(levels, groups="aaabbb", depth=20, position=None, chrom="chr1", seed=1, **columns):
        rng = np.random.default_rng(seed)
        position = SPACING * np.arange(1, len(levels) + 1) if position is None else position
        own = rng.normal(0, 0.03, (len(levels) // 10 + 1, len(groups))).repeat(10, axis=0)
        coverage = rng.poisson(depth, levels.shape)
        methylated = rng.binomial(coverage, (levels + own[: len(levels)]).clip(0, 1))
        samples = []
        for k, (group, m, n) in enumerate(zip(groups, methylated.T, coverage.T, strict=True)):
            rows = {"chrom": chrom, "start": position + 1, "end": position + 1}
            rows |= {"percent": 100 * m / np.maximum(n, 1), "m": m, "u": n - m}
            path = tmp_path / f"s{k}.cov"
            pl.DataFrame(rows).filter(n > 0).write_csv(path, separator="\t", include_header=False)
            cells = {name: str(values[k]) for name, values in columns.items()}
            samples.append(Sample(f"s{k}", group, counts=(path,), columns=cells))
        return Study(tmp_path / "samples.csv", tuple(samples))

    return make


def flat(sites=2000, samples=6):
    return np.full((sites, samples), 0.7)


def spans(regions):
    """The significant regions as (first site, stop), in the genome's order."""
    rows = significant(regions).sort("start").select("start", "end").rows()
    return [(start // SPACING - 1, end // SPACING) for start, end in rows]


def near(*expected, within=3):
    return [pytest.approx(span, abs=within) for span in expected]


def test_dmrs_from_two_sites_to_fifty_kb_come_out_whole(study):
    levels = flat(4000)
    levels[300:302, 3:], levels[800:820, 3:], levels[2000:2500, 3:] = 0.02, 0.95, 0.45
    result = analyse_study(study(levels))
    assert spans(result.regions) == near((300, 302), (800, 820), (2000, 2500))
    assert result.blocks.is_empty()
    long = result.regions.sort("sites").row(-1, named=True)
    assert long["difference_low"] < -0.25 < long["difference_high"] < -0.15
    assert (long["level_a"], long["level_b"]) == pytest.approx((0.7, 0.45), abs=0.02)
    assert (long["depth_a"], long["depth_b"]) == pytest.approx((20, 20), abs=1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_long_faint_dmr_is_not_broken_at_its_high_points(study, seed):
    levels = flat(4000)
    levels[2000:2400, 3:] = 0.55
    assert spans(analyse_study(study(levels, seed=seed)).regions) == near((2000, 2400), within=20)


def test_a_block_keeps_its_sharp_dmrs_however_the_genome_is_cut(study, monkeypatch):
    levels = flat(8000)
    levels[2000:4500, 3:] = 0.5
    levels[2500:2520, 3:], levels[3500:3520, 3:] = 0.1, 0.97
    made = study(levels)
    whole = analyse_study(made)
    monkeypatch.setattr(shards, "_MOST_SITES", 3000)
    cut = analyse_study(made, threads=1)
    for result in (whole, cut):
        assert spans(result.blocks) == near((2000, 4500), within=25)
        assert result.blocks["difference"][0] == pytest.approx(-0.2, abs=0.02)
        assert spans(result.regions) == near((2500, 2520), (3500, 3520))
        assert significant(result.regions)["in_block"].all()
    assert analyse_study(made, threads=3).regions.equals(cut.regions)


def test_no_region_spans_a_hole_or_rests_on_a_read_or_two(study):
    levels, depth = flat(), np.full((2000, 6), 20.0)
    levels[500:600, 3:], depth[520:580] = 0.2, 0
    levels[1500:1530], depth[1500:1530] = [1, 1, 1, 0, 0, 0], 1
    assert spans(analyse_study(study(levels, depth=depth)).regions) == near((500, 520), (580, 600))


def test_a_region_that_varies_between_individuals_is_no_dmr(study):
    levels = flat()
    levels[500:530] = [0.1, 0.9, 0.5, 0.2, 0.95, 0.9]
    assert spans(analyse_study(study(levels, depth=300)).regions) == []


def test_one_amplicon_can_be_significant_at_any_depth(study):
    levels, position = flat(20), 15 * np.arange(1, 21)
    assert spans(analyse_study(study(levels, depth=100_000, position=position)).regions) == []
    levels[:, 3:] = 0.2
    regions = analyse_study(study(levels, depth=100_000, position=position)).regions
    assert regions.select("start", "end").rows() == [(15, 302)]
    assert regions["qvalue"][0] < 0.01


def test_pairs_reveal_what_patients_hide_and_are_found_if_not_named(study):
    patients = np.random.default_rng(2).uniform(0.3, 0.9, (100, 4)).repeat(20, axis=0)
    levels = np.tile(patients, 2)
    levels[500:520, 4:] -= 0.25
    made = study(levels, "aaaabbbb", depth=40, patient="wxyzwxyz")
    assert spans(analyse_study(made, paired="patient").regions) == near((500, 520))
    unpaired = analyse_study(made)
    assert spans(unpaired.regions) == near((500, 520))
    assert [it.kind for it in unpaired.hidden_factors] == ["factor"] * 3


def test_a_covariate_takes_out_its_own_regions(study):
    levels, batch = flat(samples=8), np.array([0, 0, 0, 1, 0, 1, 1, 1])
    levels[500:520, 4:] -= 0.3
    levels[500:1500] -= 0.35 * np.outer(np.arange(1000) // 50 % 2 == 0, batch)
    regions = analyse_study(study(levels, "aaaabbbb", batch=batch), covariate="batch").regions
    assert spans(regions) == near((500, 520))
    assert regions["difference"][0] == pytest.approx(-0.3, abs=0.07)


def test_three_groups_get_an_overall_test_or_a_contrast(study):
    levels = flat()
    levels[500:520, 2:4], levels[1500:1520, 4:] = 0.2, 0.25
    made = study(levels, "aabbcc")
    overall = significant(analyse_study(made).regions).sort("start")
    assert spans(overall) == near((500, 520), (1500, 1520))
    assert overall["case"].to_list() == ["b", "c"]
    assert overall["difference"].to_list() == pytest.approx([-0.5, -0.45], abs=0.08)
    assert overall["level_c"].to_list() == pytest.approx([0.7, 0.25], abs=0.06)
    named = analyse_study(made, contrast=("a", "c")).regions
    assert spans(named) == near((1500, 1520))
    assert named["difference"][0] > 0


def test_a_variable_gives_the_change_over_its_range(study):
    levels, age = flat(samples=8), np.array([20, 25, 31, 40, 48, 55, 67, 70])
    levels[500:520] -= 0.01 * (age - 20)
    regions = analyse_study(study(levels, "a" * 8, age=age), variable="age").regions
    assert spans(regions) == near((500, 520))
    assert regions["difference"][0] == pytest.approx(-0.5, abs=0.08)


@pytest.mark.parametrize(
    ("groups", "words"),
    [("ab", "sampling noise only"), ("aaaab", "no biological replication in b")],
)
def test_a_lack_of_replicates_is_labelled(study, groups, words):
    levels = flat(samples=len(groups))
    levels[500:520, -1] = 0.1
    result = analyse_study(study(levels, groups))
    assert spans(result.regions) == near((500, 520))
    assert any(words in note for note in result.notes)


def test_min_difference_leaves_out_smaller_regions(study):
    levels = flat()
    levels[500:530, 3:], levels[1500:1530, 3:] = 0.45, 0.2
    regions = analyse_study(study(levels), min_difference=0.35).regions
    assert spans(regions) == near((1500, 1530))
    assert regions["difference"].abs().min() >= 0.35


def test_sites_and_given_regions_come_from_the_same_model(study, tmp_path):
    levels = flat()
    levels[500:520, 3:] = 0.2
    bed, sites = tmp_path / "mine.bed", tmp_path / "sites.tsv"
    bed.write_text("1\t9000\t12000\tcalm\n2\t0\t9\tnone\n1\t50100\t52002\tdmr\n1\t100\t102\tone\n")
    regions = analyse_study(study(levels), regions=bed, sites=sites).regions
    assert regions["name"].gather([0, 3]).to_list() == ["dmr", "none"]
    assert regions["sites"].gather([0, 3]).to_list() == [20, 0]
    assert regions["qvalue"][0] < 0.01 < 0.05 < regions["qvalue"][1]
    assert regions["qvalue"][3] is None
    table = pl.read_csv(sites, separator="\t")
    one = regions.filter(name="one")
    assert table["pvalue"][0] == pytest.approx(one["pvalue"][0], rel=1e-4)
    assert (table["qvalue"][500:520] < 0.05).mean() > 0.8
    assert 0.02 < (table["pvalue"][600:] < 0.05).mean() < 0.06


def test_given_regions_get_the_same_values_however_the_genome_is_cut(study, tmp_path, monkeypatch):
    starts = np.arange(0, 210_000, 7000)
    (bed := tmp_path / "r.bed").write_text("".join(f"1\t{it}\t{it + 9000}\n" for it in starts))
    made = study(flat())
    whole = analyse_study(made, regions=bed).regions.sort("start")
    monkeypatch.setattr(shards, "_MOST_SITES", 300)
    cut = analyse_study(made, regions=bed).regions.sort("start")
    assert cut["start"].to_list() == starts.tolist()
    assert cut["sites"].equals(whole["sites"])
    for column in ("difference", "depth_a"):
        np.testing.assert_allclose(cut[column], whole[column], atol=0.003)


def test_no_region_spans_two_contigs_whatever_gap_is_allowed(study):
    levels = flat()
    levels[980:1020, 3:] = 0.2
    made = study(levels, chrom=["chr1"] * 1000 + ["chr2"] * 1000)
    regions = analyse_study(made, max_gap=10**15).regions
    assert spans(regions) == near((980, 1000), (1000, 1020))


def test_many_tiny_contigs_and_sparse_samples(study):
    levels = flat(600)
    levels[300:310, 3:] = 0.1
    depth = np.where(np.random.default_rng(3).random(levels.shape) < 0.3, 0, 20)
    chrom = [f"scaffold{site // 10}" for site in range(600)]
    regions = significant(analyse_study(study(levels, depth=depth, chrom=chrom)).regions)
    assert regions["chrom"].to_list() == ["scaffold30"]
    assert regions["difference"][0] == pytest.approx(-0.6, abs=0.08)


@pytest.mark.parametrize("level", [0, 0.7, 1])
@pytest.mark.parametrize(("sites", "groups"), [(1, "aabb"), (3, "ab"), (50, "aaabbb")])
def test_next_to_no_data_gives_an_empty_table(study, tmp_path, level, sites, groups):
    levels = np.full((sites, len(groups)), 3 * level - 1 if level in (0, 1) else level)
    result = analyse_study(study(levels, groups), sites=tmp_path / "sites.tsv")
    assert spans(result.regions) == []
    assert {"chrom", "difference", "qvalue"} <= set(result.regions.columns)


def test_samples_with_no_site_in_common_are_refused(study):
    depth = 20 * (np.arange(100)[:, None] % 2 == [0, 1])
    with pytest.raises(BrimstoneError):
        analyse_study(study(flat(100, 2), "ab", depth=depth))


@pytest.mark.parametrize(
    ("males", "left_out"), [([0, 0, 0, 1, 1, 1], True), ([0, 1, 0] * 2, False)]
)
def test_sex_chromosomes_are_left_out_where_the_groups_differ_in_sex(study, males, left_out):
    levels, depth = flat(), np.full((2000, 6), 20.0)
    levels[1500:1520, 3:] = 0.2
    depth[1000:] /= 1 + np.array(males)
    made = study(levels, depth=depth, chrom=["chr1"] * 1000 + ["chrX"] * 1000)
    result = analyse_study(made)
    assert any("differ in sex" in note for note in result.notes) == left_out
    assert ("chrX" in result.regions["chrom"]) != left_out
    assert "chrX" in analyse_study(made, keep_sex_chromosomes=True).regions["chrom"]


def test_sex_chromosomes_are_found_by_depth_under_any_name(study):
    levels, depth = flat(3300), np.full((3300, 6), 20.0)
    levels[2500:2520, 3:] = 0.2
    depth[2000:3000, :3], depth[3000:] = 10, [10, 10, 10, 0.2, 0.2, 0.2]
    chrom = np.repeat(["CM01", "CM02", "CM23", "CM24"], [1000, 1000, 1000, 300])
    result = analyse_study(study(levels, depth=depth, chrom=chrom))
    assert "differ in sex: CM23 and CM24" in result.notes[0]
    assert spans(result.regions) == []
    depth[2000:3000, :3] = 30  # A trisomy is no sex.
    assert spans(analyse_study(study(levels, depth=depth, chrom=chrom)).regions) == near(
        (2500, 2520)
    )


def test_a_few_very_deep_sites_drive_nothing(study):
    levels, depth = flat(), np.full((2000, 6), 20.0)
    levels[500:510, 3:], depth[500:510] = 0.3, 20_000
    made = study(levels, depth=depth)
    result = analyse_study(made)
    assert spans(result.regions) == []
    assert abs(result.global_difference.difference) < 0.01
    assert any("10 sites" in note and "too deep" in note for note in result.notes)
    assert spans(analyse_study(made, max_coverage=50_000).regions) == near((500, 510))


def test_the_targets_of_a_panel_are_not_too_deep(study):
    levels, depth = flat(4000), np.full((4000, 6), 1.0)
    levels[500:520, 3:], depth[480:540] = 0.3, 200
    assert spans(analyse_study(study(levels, depth=depth)).regions) == near((500, 520))


def test_limits_on_sites_coverage_and_samples(study):
    levels, depth = flat(), np.full((2000, 6), 30.0)
    short, shallow, patchy = (300, 305), (800, 830), (1400, 1430)
    for first, stop in (short, shallow, patchy):
        levels[first:stop, 3:] = 0.1
    depth[slice(*shallow)], depth[1390:1440, 5] = 5, 0
    made = study(levels, depth=depth)
    table = significant(analyse_study(made).regions).sort("start")
    assert spans(table) == near(short, shallow, patchy)
    assert table.select("samples_a", "samples_b").rows() == [(3, 3), (3, 3), (3, 2)]
    assert spans(analyse_study(made, min_sites=10).regions) == near(shallow, patchy)
    assert spans(analyse_study(made, min_coverage=15).regions) == near(short, patchy)
    assert spans(analyse_study(made, min_samples=3).regions) == near(short, shallow)


def test_cpgs_whose_strands_contradict_each_other_are_left_out(tmp_path):
    """Controls read a filled-in cytosine on the bottom strand, which the cases don't cover."""
    rng, samples = np.random.default_rng(1), []
    for k, group in enumerate("aaabbb"):
        reads = rng.poisson(15, (1000, 2))
        hits = rng.binomial(reads, 0.9)
        hits[300:304, 1], reads[300:304, 1] = 0, 25 * (group == "a")
        hits[600:620] = rng.binomial(reads[600:620], 0.9 if group == "a" else 0.4)
        at = SPACING * np.arange(1, 1001)[:, None] + [1, 2]
        rows = {"at": at.ravel(), "strand": ["+", "-"] * 1000, "m": hits.ravel()}
        table = pl.DataFrame(
            {"chrom": "1", **rows, "u": (reads - hits).ravel(), "a": "CG", "b": "CGA"}
        )
        table.write_csv(path := tmp_path / f"{k}.txt", separator="\t", include_header=False)
        samples.append(Sample(f"s{k}", group, counts=(path,)))
    result = analyse_study(Study(tmp_path, tuple(samples)))
    assert spans(result.regions) == near((600, 620))
    assert any("4 sites whose two strands" in note for note in result.notes)


def test_tiles_promoters_and_genes_leave_out_what_has_no_data(study, tmp_path, monkeypatch):
    levels, depth = flat(), np.full((2000, 6), 20.0)
    levels[499:519, 3:], depth[999:1199] = 0.2, 0
    made = study(levels, depth=depth)
    monkeypatch.setattr(shards, "_MOST_SITES", 510)
    tiles = analyse_study(made, tiles=2000)
    assert significant(tiles.regions).select("start", "end", "sites").rows() == [(50000, 52000, 20)]
    assert (tiles.regions.height, tiles.regions["sites"].sum()) == (91, 1800)
    assert "10 of 101 tiles have too few data" in tiles.notes[-1]

    transcripts = [("A", 52001, 60000, "+"), ("A", 52001, 70000, "+"), ("B", 5001, 9000, "-")]
    transcripts += [("C", 110001, 112000, "+")]
    row = '1\t.\texon\t{2}\t{3}\t.\t{4}\t.\tgene_id "{1}"; transcript_id "t{0}";\n'.format
    (genes := tmp_path / "g.gtf").write_text(
        "".join(row(k, *it) for k, it in enumerate(transcripts))
    )
    promoters = analyse_study(made, regions="promoters", genes=genes)
    places = promoters.regions.select("name", "start", "end").rows()
    assert places == [("A", 50000, 52501), ("B", 8499, 11000)]
    assert significant(promoters.regions)["name"].to_list() == ["A"]
    assert "1 of 3 promoters" in promoters.notes[-1]
    bodies = analyse_study(made, regions="genes", genes=genes).regions.sort("name")
    assert bodies.select("name", "start", "end").rows() == [("A", 52000, 70000), ("B", 5000, 9000)]
    for options in ({"regions": "genes"}, {"genes": genes}, {"tiles": 100, "regions": genes}):
        with pytest.raises(BrimstoneError, match="--regions"):
            analyse_study(made, **options)


def test_the_error_rate_holds_with_a_more_variable_group(tmp_path):
    options = {"case_variation": 2, "depth_spread": 3, "variable_regions": 100, "dmrs": 100}
    made = simulate_counts(tmp_path / "study", format="store", length=6_000_000, **options)
    result = analyse_study(made.sheet)
    summary = evaluate_dmrs(result.regions, made.dmrs).summary
    assert summary["q05_recall"] > 0.5
    assert summary["q05_fdr"] < 0.1


def test_real_replicates_give_no_call(real_data, tmp_path):
    files = sorted((real_data / "lister").glob("chr22_*"))
    samples = tuple(Sample(f"r{k}", f"r{k}", counts=(path,)) for k, path in enumerate(files))
    assert len(spans(analyse_study(Study(tmp_path, samples)).regions)) <= 1


def test_real_cell_lines_have_blocks_with_dmrs_inside(real_data):
    result = analyse_study(real_data / "lister" / "samples.csv")
    losses, regions = (
        significant(result.blocks).filter(direction="hypo"),
        significant(result.regions),
    )
    assert (losses["end"] - losses["start"]).sum() > 1e7
    assert regions["in_block"].sum() > 500 < (~regions["in_block"]).sum()


def test_a_real_mutant_loses_methylation_outside_cpgs(real_data, tmp_path):
    files = {it: real_data / "arabidopsis" / f"{it}.CX_report.txt.gz" for it in ("WT", "met1")}
    samples = tuple(Sample(name, name, counts=(path,)) for name, path in files.items())
    result = analyse_study(Study(tmp_path, samples), context="CHH")
    losses = significant(result.regions).filter(direction="hypo")
    assert losses.filter(pl.col("start") < 130_030, pl.col("end") > 129_935).height
    assert (result.global_difference.difference < 0, result.global_difference.low) == (True, None)


def test_two_real_factors_at_one_locus(real_data):
    sheet = real_data / "ra-bank1" / "samples.csv"
    cells = significant(analyse_study(sheet, design="~ group + cell", test="cell").regions)
    assert cells["difference"].abs().max() > 0.05
    both = analyse_study(sheet, design="~ group * cell", tiles=1000).regions
    assert {"level_RA:T", "level_healthy:monocyte"} <= set(both.columns)
    assert both["pvalue"].is_between(0, 1).all()


def test_dmrs_planted_among_real_tumours_and_normals_are_found(real_data, tmp_path):
    reference = shutil.copy(real_data / "colon" / "reference.fa", tmp_path)
    samples = []
    for group, patient in product(("NORM", "CRC"), "1234"):
        bam = real_data / "colon" / f"{group}{patient}.bismark.bam"
        store = call_methylation(reference, bam, output=tmp_path / f"{bam.stem}.parquet")
        samples.append(Sample(bam.stem, group, counts=(store,)))
    (counts,) = load_counts(Study(tmp_path, tuple(samples)))
    planted, truth = plant(counts, case := np.tile([False, True], 4), seed=0)
    regions = analyse_study(write_study(planted, case, tmp_path / "planted")).regions
    summary = evaluate_dmrs(regions, truth).summary
    assert summary["q05_recall"] >= 0.6
    assert summary["q05_fdr"] <= 0.15
    for split in ("aabb", "abab", "abba"):
        normals = [replace(it, group=group) for it, group in zip(samples[:4], split, strict=True)]
        assert significant(analyse_study(Study(tmp_path, tuple(normals))).regions).is_empty()
