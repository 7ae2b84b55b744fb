"""What holds for the papers' methods alike, from a sheet to a table."""

import pickle
from concurrent.futures import Executor, Future
from dataclasses import fields, replace

import click
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from brimstone.cli.dmr import command
from brimstone.core.errors import BrimstoneError, OptionError
from brimstone.core.workers import Workers
from brimstone.counts import cohort
from brimstone.dmr.bsmooth import levels
from brimstone.dmr.comparisons import plan_comparison
from brimstone.dmr.find import analyse_study, compare_study, find_dmrs
from brimstone.dmr.regions import blocks_path
from brimstone.dmr.settings import DMR_OPTIONS, METHODS, DmrSettings
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.simulate.counts import simulate_counts
from brimstone.study.samples import Sample, Study
from brimstone.study.sheet import read_sheet

PAPERS = ["bsmooth", "commet", "fisher"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return simulate_counts(
        tmp_path_factory.mktemp("find") / "study",
        format="store",
        length=3_000_000,
        dmrs=10,
        dmr_length=(3000, 4000),
        difference=(0.5, 0.6),
        paired=True,
    )


@pytest.fixture(scope="module")
def study(made):
    return read_sheet(made.sheet)


def with_groups(study, groups):
    """The study with a letter for each sample's group, and without those marked by a dot."""
    pairs = zip(study.samples, groups, strict=True)
    return replace(study, samples=[replace(it, group=new) for it, new in pairs if new != "."])


def written_study(folder, groups, counts_of):
    """`counts_of(sample number)` maps contigs to methylated reads of 20, a CpG each 50 bases."""
    samples = []
    for number, group in enumerate(groups):
        rows = [
            f"{chrom}\t{50 * site + 1}\t{50 * site + 1}\t{5 * hits}\t{hits}\t{20 - hits}\n"
            for chrom, reads in counts_of(number).items()
            for site, hits in enumerate(reads)
        ]
        (path := folder / f"{number}.cov").write_text("".join(rows))
        samples.append(Sample(f"s{number}", group, counts=(path,)))
    return Study(folder / "samples.csv", tuple(samples))


@pytest.mark.parametrize("method", PAPERS)
def test_the_command_finds_planted_dmrs(method, made, brimstone, tmp_path):
    output, sites = tmp_path / "dmrs.tsv", tmp_path / "sites.tsv"
    result = brimstone("dmr", made.sheet, "-o", output, "--method", method, "--sites", sites)
    table = pl.read_csv(output, separator="\t")
    assert table.columns[:6] == ["chrom", "start", "end", "sites", "difference", "score"]
    assert table["score"].is_sorted(descending=True)
    assert evaluate_dmrs(output, made.truth, top=12).summary["top_touched"] >= 8
    assert "control is the control because of its name" in result.stderr
    assert sorted(it.name for it in tmp_path.iterdir()) == ["dmrs.tsv", "sites.tsv"]

    best = table.row(0, named=True)
    inside = pl.read_csv(sites, separator="\t", null_values="NA").filter(
        pl.col("start") >= best["start"], pl.col("end") <= best["end"], chrom=best["chrom"]
    )
    assert (inside["start"][0], inside["end"][-1], len(inside)) == table.row(0)[1:4]
    assert inside["difference"].mean() == pytest.approx(best["difference"], abs=1e-4)
    change = best["level_case"] - best["level_control"]
    assert best["difference"] == pytest.approx(change, abs=1e-4)


@pytest.mark.parametrize("method", PAPERS)
def test_contrast_exclude_and_min_difference(method, study, tmp_path):
    table = find_dmrs(study, method=method)
    chrom, start, end, _, difference = table.row(0)[:5]
    swapped = find_dmrs(study, method=method, contrast=("control", "case"))
    assert swapped.row(0)[:5] == (chrom, start, end, table["sites"][0], pytest.approx(-difference))

    assert chrom not in find_dmrs(study, method=method, exclude=chrom)["chrom"]
    (tmp_path / "not.bed").write_text(f"{chrom}\t{start - 2000}\t{end + 2000}\n")
    rest = find_dmrs(study, method=method, exclude=[tmp_path / "not.bed"])
    assert rest.filter(pl.col("start") < end, pl.col("end") > start, chrom=chrom).is_empty()

    least = table["difference"].abs().median()
    large = table.filter(pl.col("difference").abs() >= least)
    assert find_dmrs(study, method=method, min_difference=least).equals(large)


class Pickling(Executor):
    """Sends each task and result through pickle, as a cluster does."""

    def submit(self, function, item):
        function, item = pickle.loads(pickle.dumps((function, item)))
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(function(item))))
        return future


@pytest.mark.parametrize(
    "options", [{"method": it} for it in PAPERS] + [{"method": "bsmooth", "permutations": 3}]
)
def test_results_depend_on_neither_workers_nor_shards(options, study, tmp_path, monkeypatch):
    expected = find_dmrs(study, threads=1, **options)
    assert find_dmrs(study, threads=3, **options).equals(expected)
    settings = DmrSettings.from_options(**options)
    design = plan_comparison(study, settings)
    result = compare_study(study, design, settings, Workers(2, Pickling()), tmp_path)
    assert result.regions.equals(expected)
    # Matrix products of another shape may round their last bit differently.
    monkeypatch.setattr(levels, "_CELLS_AT_ONCE", 5000)
    assert_frame_equal(find_dmrs(study, **options), expected, rel_tol=1e-9, abs_tol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bsmooth", "cutoff": 4, "max_gap": 10**15, "smooth_gap": 10**15},
        {"method": "commet", "chunk_gap": 10**15, "emissions": "pseudocount"},
        {"method": "fisher", "bin_width": 730, "min_width": 500, "min_sites": 4},
    ],
)
def test_contigs_of_one_shard_give_what_each_gives_alone(options, tmp_path, monkeypatch):
    rng = np.random.default_rng(3)

    def counts_of(number):
        level = np.full(150, 0.9)
        level[:30] = level[-30:] = 0.2 if number >= 2 else 0.9
        return {f"s{k}": rng.binomial(20, level[: 150 if k % 3 else 20]) for k in range(9)}

    study = written_study(tmp_path, "aabb", counts_of)
    together = find_dmrs(study, sites=tmp_path / "together.tsv", **options)
    monkeypatch.setattr(cohort, "_GROUPED_SITES", 2)
    alone = find_dmrs(study, sites=tmp_path / "alone.tsv", **options)
    assert together.height > 3
    assert_frame_equal(together, alone)
    assert_frame_equal(
        *(pl.read_csv(tmp_path / f"{it}.tsv", separator="\t") for it in ("together", "alone"))
    )


@pytest.mark.parametrize("method", PAPERS)
def test_tiny_contigs_missing_sites_and_unequal_groups(method, tmp_path):
    rng = np.random.default_rng(1)

    def counts_of(number):
        level = np.full(3000, 0.9)
        level[500:560] = 0.1 if number >= 3 else 0.9
        reads = rng.binomial(20, level)
        own = {"tiny": reads[:1], f"only{number}": reads[:200]}
        return {"chr1": reads[:1000] if number == 0 else reads, **own}

    table = find_dmrs(written_study(tmp_path, "aaab", counts_of), method=method)
    assert table.row(0)[:3] == (
        "chr1",
        pytest.approx(25_000, abs=900),
        pytest.approx(28_000, abs=900),
    )
    assert table["difference"][0] < -0.5
    assert table.filter(pl.col("start") > 40_000, pl.col("sites") > 5).is_empty()


@pytest.mark.parametrize("method", PAPERS)
@pytest.mark.parametrize("sites", [1, 200])
def test_nothing_to_find_gives_an_empty_table(method, sites, tmp_path):
    study = written_study(tmp_path, "aabb", lambda _: {"chr1": [10] * sites})
    find_dmrs(study, output=tmp_path / "out.tsv", method=method, sites=tmp_path / "sites.tsv")
    header, *rows = (tmp_path / "out.tsv").read_text().splitlines()
    assert header.startswith("chrom\tstart\tend\t")
    assert not rows


@pytest.mark.parametrize("method", PAPERS)
def test_groups_that_share_no_site_give_no_region(method, tmp_path):
    study = written_study(tmp_path, "aabb", lambda n: {f"chr{n // 2}": [5 * n] * 200})
    assert find_dmrs(study, method=method).is_empty()


@pytest.mark.parametrize("method", PAPERS)
def test_sex_chromosomes_are_left_out_where_groups_differ_in_sex(method, tmp_path):
    rng = np.random.default_rng(2)

    def counts_of(number):
        level = np.full(2000, 0.9)
        level[500:560] = 0.1 if number >= 2 else 0.9
        male = {"chrY": rng.binomial(20, level[:400])} if number >= 2 else {}
        x = rng.binomial(20, level)[: 1000 if male else 2000]
        return {"chr1": rng.binomial(20, level), "chrX": x, **male}

    study = written_study(tmp_path, "aabb", counts_of)
    result = analyse_study(study, method=method)
    assert set(result.regions["chrom"]) == {"chr1"}
    assert "--keep-sex-chromosomes" in result.notes[0]
    assert "chrX" in find_dmrs(study, method=method, keep_sex_chromosomes=True)["chrom"]


def test_bsmooth_serves_general_designs(study, made):
    def touched(table):
        return evaluate_dmrs(table, made.truth, top=12).summary["top_touched"]

    three = find_dmrs(with_groups(study, "aaabbc"), method="bsmooth")
    assert touched(three) >= 8
    assert {"level_a", "level_b", "level_c"} <= set(three.columns)
    doses = [
        replace(it, columns={"dose": str(dose)})
        for it, dose in zip(study.samples, [0, 0.1, 0, 2, 1.9, 2], strict=True)
    ]
    assert touched(find_dmrs(replace(study, samples=doses), method="bsmooth", variable="dose")) >= 8
    paired = find_dmrs(study, method="bsmooth", paired="pair")
    assert find_dmrs(study, method="bsmooth", covariate="pair").equals(paired)


def test_permutations_tell_planted_dmrs_from_noise(study):
    result = analyse_study(study, method="bsmooth", permutations=100, cutoff=2, min_difference=0)
    assert result.fitted["relabellings"] == 9
    assert result.regions["fwer"][:5].max() == 0
    assert result.regions["fwer"][-1] > 0.8


def test_blocks_are_written_beside_the_regions_and_never_left_stale(tmp_path):
    made = simulate_counts(tmp_path / "study", format="store", length=1_000_000, dmrs=4, blocks=1)
    output = tmp_path / "dmrs.tsv"
    result = analyse_study(made.sheet, output=output, method="bsmooth", cancer=True)
    assert result.fitted["cutoffs"] == [-4.6, 4.6]
    assert result.fitted["variance"] == "control"
    assert pl.read_csv(tmp_path / "dmrs.blocks.tsv", separator="\t")["width"].min() >= 10_000
    assert analyse_study(
        made.sheet, method="bsmooth", blocks=True, min_difference=0.9
    ).blocks.is_empty()
    find_dmrs(made.sheet, output=output, method="bsmooth")
    assert not blocks_path(output).exists()


@pytest.mark.parametrize(
    ("groups", "options", "words"),
    [
        ("a..b..", {"method": "bsmooth"}, "--method commet"),
        ("a..bbb", {"method": "bsmooth", "cancer": True}, "--variance same"),
        ("aaabbb", {"method": "bsmooth", "variance": "paired"}, "--paired COLUMN"),
        ("aaabbb", {"method": "bsmooth", "block_cutoff": 3}, "needs --blocks"),
        ("aaabbb", {"method": "bsmooth", "blocks": True, "block_cutoff": 0}, "--block-cutoff"),
        ("aaabbb", {"method": "fisher", "bin_width": 10**30}, "--bin-width"),
        ("aaabbb", {"method": "bsmooth", "cutoff": -1}, "positive"),
        ("aaabbb", {"method": "bsmooth", "sd_sites": 20}, "odd"),
        ("aaabbb", {"method": "commet", "paired": "pair"}, "--method bsmooth"),
        ("aaabbb", {"method": "commet", "pseudocount": 4}, "--emissions pseudocount"),
        ("aaabbb", {"method": "commet", "context": "CHH", "architecture": "dual"}, "for CpGs"),
        ("aabbcc", {"method": "fisher"}, "--contrast"),
        ("aaabbb", {"method": "fisher", "min_difference": 20}, "write 0.1"),
        ("aaabbb", {"cutoff": 3}, "choose --method bsmooth"),
        ("aaabbb", {"cutof": 3}, "no option --cutof"),
        ("aaabbb", {"method": "dss"}, "Choose from"),
    ],
)
def test_what_a_method_cannot_serve_is_refused(groups, options, words, study):
    with pytest.raises(OptionError, match=words):
        find_dmrs(with_groups(study, groups), **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_bed_file_that_excludes_every_site_is_refused(method, tmp_path):
    study = written_study(tmp_path, "aabb", lambda number: {"chr1": np.full(100, number)})
    (bed := tmp_path / "all.bed").write_text("chr1\t0\t1000000\n")
    with pytest.raises(OptionError, match="No CG sites are left"):
        find_dmrs(study, method=method, exclude=bed)


def test_outputs_replace_neither_inputs_nor_each_other(study, tmp_path):
    for output, sites in [
        (study.sheet, None),
        (tmp_path / "a.tsv", study.samples[0].counts[0]),
        (tmp_path / "a.tsv", tmp_path / "a.tsv"),
    ]:
        with pytest.raises(OptionError, match="Choose another"):
            find_dmrs(study, output=output, method="fisher", sites=sites)


def test_a_sheet_of_reads_is_sent_to_run(study):
    reads = [replace(it, counts=(), bams=it.counts) for it in study.samples]
    with pytest.raises(BrimstoneError, match="brimstone run"):
        find_dmrs(replace(study, samples=reads))


def test_the_command_has_each_option_and_states_its_default():
    options = {it.name: it for it in command.params if isinstance(it, click.Option)}
    assert options.keys() - {"output", "threads"} == DMR_OPTIONS
    for method in METHODS.values():
        for field in fields(method.settings):
            value = getattr(method.settings(), field.name)
            if value and type(value) in (int, float, str):
                assert str(value).removesuffix(".0") in options[field.name].help, field.name


@pytest.mark.parametrize("context", ["CG", "CHG", "CHH"])
def test_commet_sees_methylation_lost_in_a_real_mutant(context, real_data, tmp_path):
    files = {it: real_data / "arabidopsis" / f"{it}.CX_report.txt.gz" for it in ("WT", "met1")}
    samples = tuple(Sample(name, name, counts=(path,)) for name, path in files.items())
    best = find_dmrs(Study(tmp_path / "sheet", samples), method="commet", context=context).head(10)
    assert best["difference"].min() < -0.2
    assert (best["direction"] == "hypo").equals(best["difference"] < 0)
    assert best["difference"].abs().min() > 0.05
