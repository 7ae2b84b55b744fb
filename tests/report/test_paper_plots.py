"""The plots of a run with several comparisons and contexts, by the numbers that they write."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from brimstone.cli.plot import command
from brimstone.core.errors import BrimstoneError
from brimstone.plots.pipeline import plot_heatmap, plot_pca, plot_profile, plot_region, plot_volcano
from brimstone.workflow.notebook import load_study

LOW = "--comparison", "low vs wt"


@pytest.fixture
def numbers(tmp_path):
    def plot(kind, run, *options):
        outputs = "-o", tmp_path / "plot.svg", "--numbers", tmp_path / "plot.tsv"
        done = CliRunner().invoke(command, list(map(str, [kind, run.root, *options, *outputs])))
        assert done.exit_code == 0, done.exception
        assert (tmp_path / "plot.svg").stat().st_size
        return pl.read_csv(tmp_path / "plot.tsv", separator="\t", null_values="NA")

    return plot


def test_a_region_shows_every_context_of_the_run(plant_run, numbers):
    table = numbers("region", plant_run, "Chr1:20,001-20,100", "--flank", 0)
    for context in "CG", "CHG", "CHH":
        counts = load_study(plant_run.root, context=context).counts(("Chr1", 20_000, 20_100))
        shared = "start", "sample", "methylated", "coverage"
        assert table.filter(context=context)[shared].rows() == counts[shared].rows()
    panels = plot_region(plant_run.root, 1, comparison="low vs wt").axes[:-1]
    assert [(it.get_ylabel(), len(it.patches)) for it in panels] == [
        ("mCG", 1),
        ("mCHG", 1),
        ("mCHH", 1),
    ]
    assert not plot_region(plant_run.root, "Chr1:20,001-23,000", context="CHH").axes[0].patches


def test_transposons_and_genes_are_profiled_in_each_context(plant_run, numbers):
    table = numbers("profile", plant_run, "--type", "transposons", "--type", "gene")
    means = table.filter(group="wt").group_by("features", "context", "part").agg(pl.mean("level"))
    level = {tuple(key): mean for *key, mean in means.rows()}
    for context, natural in ("CG", 0.9), ("CHG", 0.6), ("CHH", 0.3):
        assert level["transposon", context, "body"] == pytest.approx(natural, abs=0.02)
        assert level["transposon", context, "upstream"] == pytest.approx(0.03, abs=0.01)
        assert level["gene", context, "downstream"] == pytest.approx(natural, abs=0.02)


def test_the_heat_map_clusters_samples_and_names_genes_and_columns(plant_run, numbers):
    table = numbers("heatmap", plant_run, *LOW, "--context", "CHG")
    assert table["gene"][0] == "FWA"
    assert {"s1", "s4", "s7"} in ({*table.columns[4:7]}, {*table.columns[-3:]})
    assert table["s0"][0] == pytest.approx(0.6, abs=0.04)
    for columns, expected in ((), ["group", "batch", "age"]), ("Age", ["group", "age"]):
        strips = plot_heatmap(plant_run.root, comparison="low vs wt", columns=columns).axes[1]
        assert [it.get_text() for it in strips.get_yticklabels()] == expected


def test_the_first_component_parts_the_groups_and_colours_follow_the_column(paired_run, numbers):
    table = numbers("pca", paired_run, "--colour", "pair")
    assert table.select((pl.col("PC1") > 0).n_unique().over("group").max()).item() == 1
    points = plot_pca(paired_run.root, colour="pair").axes[0].lines[:6]
    assert np.allclose([it.get_xydata()[0] for it in points], table["PC1", "PC2"], atol=1e-5)
    colours = [it.get_color() for it in points]
    assert len(set(colours)) == len(set(zip(colours, table["pair"], strict=True))) == 3


def test_the_volcano_holds_every_row(paired_run, numbers):
    dmrs, table = pl.read_csv(paired_run.dmrs, separator="\t"), numbers("volcano", paired_run)
    assert np.allclose(table["height"], -np.log10(dmrs["qvalue"]), atol=1e-4)
    lower = dmrs.filter(pl.col("qvalue") <= 0.05, pl.col("difference") < 0)
    [points] = [
        it for it in plot_volcano(paired_run.dmrs).axes[0].collections if "lower" in it.get_label()
    ]
    assert np.allclose(points.get_offsets()[:, 0], lower["difference"])


def test_the_volcano_has_a_panel_for_each_context(plant_run):
    panels = plot_volcano(plant_run.root, comparison="low vs wt", context=["CG", "CHH"]).axes
    assert [it.get_title("left") for it in panels] == ["low vs wt, CG", "low vs wt, CHH"]
    assert [text.get_text() for text in panels[0].texts] == ["FWA"]


def test_m_bias_writes_its_masks(reads_run, numbers):
    table = numbers("mbias", reads_run).filter(origin="fragment end", context="CG")
    level = dict(table.group_by("masked").agg(pl.mean("level")).rows())
    assert level[True] < level[False] - 0.2


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda it: plot_pca(it.root, colour="sex"), "It has group, batch and age"),
        (lambda it: plot_pca(it.root, samples=["s0", "s1"]), "three samples or more"),
        (lambda it: plot_heatmap(it.root, comparison="low"), "same vs wt; low vs wt"),
        (lambda it: plot_heatmap(it.root, context="all"), "one --context at a time"),
        (lambda it: plot_profile(it.root, types="enhancer"), "has no enhancer"),
        (lambda it: plot_volcano(it.root, by="pvalue"), "no column pvalue"),
        (lambda it: plot_volcano(it.root, numbers=it.dmrs), "is also an input"),
    ],
)
def test_mistakes_are_named(plant_run, draw, message):
    with pytest.raises(BrimstoneError, match=message):
        draw(plant_run)
