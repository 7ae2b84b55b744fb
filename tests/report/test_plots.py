from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.collections import PathCollection

from brimstone.call.summary import CallSummary
from brimstone.cli.plot import command
from brimstone.core.errors import BrimstoneError
from brimstone.core.workers import Workers
from brimstone.plots.pipeline import plot_heatmap, plot_mbias, plot_profile, plot_region
from brimstone.plots.profiles import BINS
from brimstone.smooth.curve import fit_curve
from brimstone.smooth.settings import SmoothSettings
from brimstone.study.view import open_view
from tests.report.conftest import MARKUP, MARKUP_GROUP


@pytest.fixture(scope="module")
def view(counts_study):
    with open_view(counts_study.sheet, Workers(1), dmrs=counts_study.dmrs) as view:
        yield view


def spans(axes):
    return [(it.get_x(), it.get_x() + it.get_width()) for it in axes.patches]


def test_a_region_shows_the_counts_and_shades_the_dmr(view):
    chrom, start, end, difference, _ = view.dmrs.row(0)
    settings = matplotlib.rcParams["font.size"]
    levels, _ = plot_region(view, 1, flank=200).axes
    assert matplotlib.rcParams["font.size"] == settings
    assert spans(levels) == [(start + 0.5, end + 0.5)]
    counts = view.load((chrom, start - 200, end + 200))
    site, sample = np.nonzero(counts.coverage[:, :3])
    depth = counts.coverage[site, sample]
    expected = np.column_stack([counts.position[site] + 1, counts.methylated[site, sample] / depth])
    points = next(it for it in levels.collections if isinstance(it, PathCollection))
    assert np.allclose(points.get_offsets(), expected)
    assert (np.diff(points.get_sizes()[depth.argsort()]) >= 0).all()
    controls, cases = (np.vstack(it.get_segments()) for it in levels.collections[:2])
    inside = [it[(it[:, 0] > start) & (it[:, 0] < end), 1].mean() for it in (controls, cases)]
    assert inside[1] - inside[0] == pytest.approx(difference, abs=0.15)


@pytest.mark.parametrize(
    "region", ["chr1:1,001-2,000", " 1:1001..2000", "CHR1 1001 - 2000", ("chr1", 1000, 2000)]
)
def test_a_place_may_be_typed_in_several_ways(view, region):
    assert plot_region(view, region).axes[0].get_title("left") == "chr1:1,001-2,000"


def test_bsmooth_curves_are_those_of_the_smoother(view):
    curve = plot_region(view, "chr1:30,001-33,000", bsmooth=True).axes[0].collections[0]
    x, level = curve.get_segments()[0].T
    _, position, methylated, coverage = view.cohort.load("chr1")
    whole = fit_curve(position, methylated[:, 0], coverage[:, 0], SmoothSettings())
    assert np.allclose(level, whole.levels(x.astype(int) - 1))


def test_a_gene_is_found_by_name_and_drawn(reads_run):
    _, tracks = plot_region(reads_run.root, "<b>gene3</b>").axes
    assert "← <b>GENE3</b>" in [text.get_text() for text in tracks.texts]


def test_a_region_without_reads_says_so(view):
    levels, _ = plot_region(view, "chr1:9,000,000-9,000,100").axes
    assert [text.get_text() for text in levels.texts] == ["No reads here"]


def test_a_chosen_group_keeps_its_colour(view):
    def key(**options):
        handles = plot_region(view, **options).axes[0].get_legend().get_lines()
        return {it.get_label(): it.get_color() for it in handles if "read" not in it.get_label()}

    assert key(samples=["case"]) == {"case": key()["case"]}


def test_the_heat_map_holds_each_samples_level(view):
    axes = plot_heatmap(view).axes[0]
    places = [label.get_text() for label in axes.get_yticklabels()]
    samples = [view.samples.index(label.get_text()) for label in axes.get_xticklabels()]
    assert {*samples[:3]} in ({0, 1, 2}, {3, 4, 5})
    for chrom, start, end, *_ in view.dmrs.iter_rows():
        counts = view.load((chrom, start, end))
        shown = axes.images[0].get_array()[places.index(f"{chrom}:{start + 1:,}-{end:,}")]
        levels = counts.methylated.sum(axis=0) / counts.coverage.sum(axis=0)
        assert np.allclose(shown, levels[samples])


@pytest.mark.parametrize("anchor", ["start", "body"])
def test_a_profile_is_the_mean_level_by_distance_along_the_strand(view, anchor):
    features = [("chr1", 20_000, 24_000, "+"), ("chr1", 23_000, 27_000, "-")]
    frame = pl.DataFrame(features, ["chrom", "start", "end", "strand"], orient="row")
    drawn = plot_profile(view, frame, anchor=anchor, flank=4000).axes[0].lines[0].get_ydata()
    counts, bins = view.cohort.load("chr1"), [[] for _ in drawn]
    for position, methylated, coverage in zip(*counts[1:], strict=True):
        for _, start, end, strand in features:
            number = (position - start if strand == "+" else end - 1 - position) // 200 + BINS
            if coverage[0] and 0 <= number < len(bins):
                bins[number].append(methylated[0] / coverage[0])
    assert np.allclose(drawn, [np.mean(it) if it else np.nan for it in bins], equal_nan=True)


def test_m_bias_shades_the_masks(reads_run):
    masks = CallSummary.read(reads_run.call_summary(MARKUP)).masks
    panels = {it.get_xlabel(): it for it in plot_mbias(reads_run.root, samples=[MARKUP]).axes}
    assert masks
    for mask in masks:
        assert (mask.start + 0.5, mask.end + 0.5) in spans(panels[f"Bases from {mask.origin}"])
    level = panels["Bases from fragment end"].lines[0].get_ydata()
    assert np.nanmean(level[:5]) < np.nanmean(level[20:40]) - 0.2


@pytest.mark.parametrize(
    ("plot", "suffix", "magic"),
    [("heatmap", ".png", b"\x89PNG"), ("profile", ".PDF", b"%PDF"), ("mbias", ".svg", b"<?xml")],
)
def test_the_suffix_picks_the_format(reads_run, tmp_path, plot, suffix, magic):
    output = tmp_path / f"figure{suffix}"
    done = CliRunner().invoke(command, [plot, str(reads_run.root), "-o", str(output)])
    assert done.exit_code == 0, done.output
    assert output.read_bytes().startswith(magic)


def test_m_bias_takes_a_group(reads_run):
    titles = {axes.get_title("left") for axes in plot_mbias(reads_run.root, samples="control").axes}
    assert titles - {""} == {MARKUP, "control2"}


def test_m_bias_refuses_another_summary(reads_run):
    with pytest.raises(BrimstoneError, match="holds no M-bias"):
        plot_mbias(reads_run.summary)


def test_names_stay_text_in_svg(reads_run, tmp_path, brimstone):
    brimstone("plot", "region", reads_run.root, "2", "-o", tmp_path / "region.svg")
    texts = list(ElementTree.parse(tmp_path / "region.svg").getroot().itertext())
    assert any(text.startswith(MARKUP_GROUP[:8]) and text.endswith("$5 & $6") for text in texts)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda it: plot_region(it, "chr9:1-100"), "The contigs are chr1 and chr2"),
        (lambda it: plot_region(it, "chr1:500-100"), "ends before it starts"),
        (lambda it: plot_region(it, "chr1:1-900,000,000"), "20 Mb at most"),
        (lambda it: plot_region(it, "TP53"), "name of a gene"),
        (lambda it: plot_region(it, 4), "has 3 rows"),
        (lambda it: plot_region(it, samples=["nobody"]), "no sample or group nobody"),
        (lambda it: plot_region(it, output="figure.docx"), ".png, .svg or .pdf"),
        (lambda it: plot_heatmap(it, dmrs=it.dmrs.with_columns(qvalue=0.5)), "no DMR with q"),
        (lambda it: plot_profile(it, it.dmrs.with_columns(chrom=pl.lit("V"))), "none of its"),
    ],
)
def test_mistakes_are_named(view, draw, message):
    with pytest.raises(BrimstoneError, match=message):
        draw(view)
