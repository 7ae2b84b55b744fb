"""The page in a real browser, against the run's own dmrs.tsv."""

import io
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from polars.testing import assert_frame_equal

from brimstone.report import listings
from brimstone.report.page import write_report
from brimstone.simulate.counts import simulate_counts
from brimstone.workflow.notebook import load_study
from brimstone.workflow.run import run_study
from tests.report.browser import AT_REST, Browser
from tests.report.conftest import MARKUP, MARKUP_GROUP

SIGNIFICANT = pl.col("qvalue") <= 0.05
LENGTH = pl.col("end") - pl.col("start")
SEARCH, TABLE = "[name=search]", "#dmr-table"


@pytest.fixture(scope="module")
def browser(program, tmp_path_factory):
    browser = Browser(program("chromium"), tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and ask for nothing outside itself."""

    def open_page(report, **size):
        browser.open(report, **size)
        return browser

    yield open_page
    complaints = "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
    assert browser.seen(*complaints, "Page.javascriptDialogOpening") == []
    requests = [it["request"]["url"] for it in browser.seen("Network.requestWillBeSent")]
    assert all(it.startswith("data:") or it.endswith("report.html") for it in requests)


@pytest.fixture
def page(visit, paired_run):
    return visit(paired_run.report)


def read(table):
    return pl.read_csv(table, separator="\t", null_values="NA", infer_schema_length=None)


@pytest.fixture(scope="module")
def dmrs(paired_run):
    return read(paired_run.dmrs)


def places(table):
    return [f"{chrom}:{start + 1:,}-{end:,}" for chrom, start, end, *_ in table.iter_rows()]


def column(page, title, table=TABLE):
    number = page.visible(f"{table} th", "textContent").index(title) + 1
    return f"{table} th:nth-child({number})", f"{table} td:nth-child({number})"


def saved(page):
    return read(page.save("#save-tsv")[1])


def wait_for_plot(page, place):
    page.until(f"document.querySelector('#region text')?.textContent === {place!r}")


def tips(page, selector):
    return page.visible(selector, "dataset.tip")


def test_every_row_and_column_is_there(page, dmrs):
    assert dmrs.filter(SIGNIFICANT).height > 200 and dmrs.filter(~SIGNIFICANT).height > 0
    assert_frame_equal(saved(page), dmrs.filter(SIGNIFICANT))
    page.click("#dmr-status button")
    assert_frame_equal(saved(page), dmrs)
    assert page.visible("#listing-note")[0].startswith("Every row has a plot.")
    page.evaluate(f"document.querySelector('{TABLE}').scrollTop = 1e9")
    page.until(f"document.getElementById('dmr-table-{dmrs.height - 1}')")
    assert page.visible(column(page, "Region")[1])[-1] == places(dmrs)[-1]


def test_the_saved_bed_agrees_with_the_runs(page, paired_run):
    lines = ["\t".join(it.split("\t")[:4]) for it in paired_run.dmr_bed.read_text().splitlines()]
    name, content = page.save("#save-bed")
    assert name == "dmrs.filtered.bed"
    assert ["\t".join(it.split("\t")[:4]) for it in content.decode().splitlines()] == lines


@pytest.mark.parametrize(
    ("title", "key", "falls"),
    [
        ("Length", LENGTH, True),
        ("Difference", "difference", False),
        ("Region", ["chrom", "start"], False),
    ],
)
def test_headings_sort_all_rows_both_ways(page, dmrs, title, key, falls):
    for descending in falls, not falls:
        page.click(column(page, title)[0])
        expected = dmrs.filter(SIGNIFICANT).sort(key, descending=descending, maintain_order=True)
        assert page.visible(column(page, "Region")[1])[:20] == places(expected)[:20]
        assert places(saved(page)) == places(expected)
        wait_for_plot(page, places(expected)[0])


def test_filters_add_up(page, dmrs):
    for field, typed, test in [
        ("q", "1e-2", pl.col("qvalue") <= 0.01),
        ("difference", "30%", pl.col("difference").abs() >= 0.3),
        ("shortest", "0,5 kb", LENGTH >= 500),
        ("longest", "2,500", LENGTH <= 2500),
        ("direction", "Lower in case", pl.col("difference") < 0),
        ("feature", "intron", pl.col("feature") == "intron"),
    ]:
        (page.choose if field in ("direction", "feature") else page.type)(f"[name={field}]", typed)
        before, dmrs = dmrs.height, dmrs.filter(test)
        assert 0 < dmrs.height < before
        assert places(saved(page)) == places(dmrs)
    page.type("[name=q]", "small")
    assert "“small” is no number" in page.visible("#dmr-status")[0]


def test_places_are_read_as_people_type_them(page, dmrs):
    on_contig = dmrs.filter(SIGNIFICANT, chrom="chr2")
    inside = places(on_contig.filter(pl.col("end") >= 1_000_000, pl.col("start") < 1_500_000))
    edge = on_contig.head(1)
    start, end = edge["start"][0], edge["end"][0]
    assert len(inside) > 10
    for typed, expected in {
        "chr2:1,000,000-1,500,000": inside,
        " Chr2 : 1000000 \N{EN DASH} 1500000 ": inside,
        "2:1000000..1500000": inside,
        "chr2\t1000000\t1500000": inside,
        "chr2:1 000 000-1 500 000": inside,
        "chr2:1.000.000-1.500.000": inside,
        "chr2:1-1.5 Mb": inside,
        "chr2:1,000kb to 1.5M": inside,
        "chr2:1500000-1000000": inside,
        f"chr2:{start + 1}": places(edge),
        f"chr2:{end:,}": places(edge),
        f"chr2:{start}": [],
        "chr3:1-1000000": [],
    }.items():
        page.type(SEARCH, typed)
        assert page.visible(column(page, "Region")[1]) == expected, typed
    page.type(SEARCH, "2")
    assert places(saved(page)) == places(on_contig)


def test_a_gene_finds_every_region_in_it_and_the_plot_follows(page, dmrs):
    overlaps = (pl.col("chrom") == "chr1") & (pl.col("end") > 100_000) & (pl.col("start") < 600_000)
    expected = dmrs.filter(SIGNIFICANT, overlaps | (pl.col("gene") == "LONG"))
    assert (expected["gene"] != "LONG").sum() > 10
    page.type(SEARCH, "long")
    assert places(saved(page)) == places(expected)
    assert (
        page.visible(column(page, "Of gene")[1]) == expected["feature_gene"].fill_null("").to_list()
    )
    wait_for_plot(page, places(expected)[0])
    page.type(SEARCH, "absent")
    page.until("!document.getElementById('no-rows').hidden")
    assert page.visible("#dmrs svg") == []


def test_the_table_obeys_the_form_after_back(page, dmrs, reads_run):
    page.type(SEARCH, "chr2")
    page.open(reads_run.report)
    page.go_back()
    assert page.visible(SEARCH, "value") == ["chr2"]
    assert places(saved(page)) == places(dmrs.filter(SIGNIFICANT, chrom="chr2"))


def test_the_last_rows_plot_holds_its_counts_levels_and_pairs(page, dmrs, paired_run):
    chrom, start, end, *_ = (last := dmrs.filter(SIGNIFICANT).tail(1)).row(0)
    page.click(f"{TABLE} td")
    page.press("End")
    wait_for_plot(page, places(last)[0])
    study, flank = load_study(paired_run.root), max(end - start, 500)
    around = study.counts((chrom, max(start - flank, 0), end + flank)).filter(
        pl.col("coverage") > 0
    )
    assert set(tips(page, "#region circle")) == {
        f"{it['sample']}: {it['methylated']} of {it['coverage']} at position {it['start'] + 1:,}"
        for it in around.iter_rows(named=True)
    }
    counts = study.arrays((chrom, start, end))
    shown = dict(tip.removesuffix("%").split(": ") for tip in tips(page, "#levels circle"))
    levels = 100 * counts.methylated.sum(axis=0) / counts.coverage.sum(axis=0)
    assert np.allclose([float(shown[name]) for name in study.samples], levels, atol=0.051)
    assert len(tips(page, "#levels .pair")) == 3
    page.point_at("#levels circle:last-of-type")
    assert page.visible("#tip") == tips(page, "#levels circle")[-1:]


def test_the_page_is_busy_until_a_slow_plot_is_drawn(browser, visit, paired_run, dmrs):
    slowed = browser.send(
        "Page.addScriptToEvaluateOnNewDocument",
        source="""const read = Response.prototype.arrayBuffer;
        Response.prototype.arrayBuffer = function () {
            return new Promise((resolve) => setTimeout(resolve, 300)).then(() => read.call(this));
        };""",
    )
    page = visit(paired_run.report)
    browser.send("Page.removeScriptToEvaluateOnNewDocument", **slowed)
    drawn, shown = "document.querySelector('#region text')?.textContent", dmrs.filter(SIGNIFICANT)
    assert page.evaluate(drawn) == places(shown)[0]
    page.click(f"{TABLE} td")
    page.press("End")
    page.until(AT_REST)
    assert page.evaluate(drawn) == places(shown)[-1]


@pytest.mark.parametrize("size", [{"width": 1280, "height": 680}, {"width": 360, "height": 680}])
def test_the_keyboard_is_enough_and_the_plot_stays_in_view(visit, paired_run, dmrs, size):
    page = visit(paired_run.report, **size)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.evaluate("document.querySelector('#levels button:last-child').focus()")
    page.press("Tab")
    assert page.evaluate("document.activeElement.id") == "dmr-table"
    for key in "ArrowRight", "ArrowRight", "Enter", *["PageDown"] * 13, "ArrowDown":
        page.press(key)
    place = places(dmrs.filter(SIGNIFICANT).sort(LENGTH, descending=True, maintain_order=True))[131]
    wait_for_plot(page, place)
    assert page.visible(f"{TABLE} [aria-selected=true] td:nth-child(2)") == [place]
    assert page.is_in_view("#region svg") and page.is_in_view(
        f"{TABLE} [aria-selected=true] td:nth-child(3)"
    )
    page.press("Tab")
    assert not page.evaluate(f"Boolean(document.activeElement.closest('{TABLE}'))")


def test_a_filtered_table_prints_whole_and_a_cut_one_says_so(page, dmrs):
    def printed():
        page.evaluate(f"""addEventListener("beforeprint", () => {{
            const table = document.querySelector("{TABLE} table");
            window.printed = [table.tBodies[0].rows.length, table.caption.textContent];
        }})""")
        assert page.print().startswith(b"%PDF")
        return page.evaluate("printed")

    rows, caption = printed()
    assert rows == 50 and f"first 50 of {dmrs.filter(SIGNIFICANT).height} rows" in caption
    page.type("[name=shortest]", "400")
    assert printed() == [dmrs.filter(SIGNIFICANT, LENGTH >= 400).height, ""]
    page.send("Emulation.setEmulatedMedia", media="print")
    assert page.visible("#filters-in-words") == ["q ≤ 0.05; Length ≥ 400"]
    page.send("Emulation.setEmulatedMedia", media="")


def test_names_stay_text_and_every_figure_saves(visit, reads_run):
    page = visit(reads_run.report)
    assert page.visible("h1") == [f"{MARKUP_GROUP} against control"]
    assert MARKUP in page.visible("#sample-table td:first-child")
    assert "<b>GENE3</b>" in page.visible(column(page, "Nearest TSS")[1])
    assert page.evaluate("document.images.length") == 0
    figures = page.visible("figure", "id")
    assert len(figures) == page.evaluate("document.querySelectorAll('figure').length")
    assert len(page.visible("figure .save")) == len(page.visible("figure svg")) == len(figures)
    drawn = "".join(page.visible("figure svg", "outerHTML"))
    assert "NaN" not in drawn and "undefined" not in drawn
    texts = list(ElementTree.fromstring(page.save("#heat-map button")[1]).itertext())
    assert MARKUP in texts
    name, content = page.save("#correlations button:last-child")
    picture = imread(io.BytesIO(content))
    assert name == "correlations.png" and picture.shape[1] > 1500 and picture.std() > 0.1


def test_arrow_keys_step_through_the_samples(visit, reads_run):
    page = visit(reads_run.report)
    names = page.visible("#sample-table td:first-child")
    page.click("#sample-table-1")
    page.press("ArrowDown")
    assert page.visible("#m-bias text", "textContent")[0] == f"M-bias of {names[2]}"
    assert page.visible(".sample-panel th")[0] == f"Where the reads of {names[2]} went"


def test_a_full_page_keeps_every_row_and_says_which_have_a_plot(
    visit, paired_run, dmrs, tmp_path, monkeypatch
):
    shutil.copytree(paired_run.root, tmp_path / "copy")
    room = paired_run.report.stat().st_size // 2
    for name in "_SMALL_PAGE", "_LARGE_PAGE":
        monkeypatch.setattr(listings, name, room)
    monkeypatch.setattr(listings, "_ROOM_PER_SPARE_ROW", 1)
    report = write_report(tmp_path / "copy")
    assert report.stat().st_size <= room
    page = visit(report)
    assert_frame_equal(saved(page), dmrs.filter(SIGNIFICANT))
    plotted = int(page.visible("#listing-note")[0].partition("down to rank ")[2].split()[0])
    page.click(f"{TABLE} td")
    for key in [*["PageDown"] * (plotted // 10), *["ArrowDown"] * (plotted % 10)]:
        page.press(key)
    wait_for_plot(page, places(dmrs)[plotted])
    assert "brimstone plot region" in page.visible("#region figcaption")[0]
    assert len(tips(page, "#levels circle")) == 6
    page.press("ArrowUp")
    wait_for_plot(page, places(dmrs)[plotted - 1])
    assert tips(page, "#region circle")


def test_a_hundred_samples_in_three_groups_with_a_wrong_label(visit, tmp_path):
    made = simulate_counts(
        tmp_path / "in",
        length=150_000,
        dmrs=20,
        dmr_length=(600, 1500),
        difference=(0.5, 0.6),
        samples=(50, 50),
        format="store",
    )
    sheet = pl.read_csv(made.sheet)
    groups = ["control"] * 49 + ["case"] * 26 + ["other"] * 25
    sheet.with_columns(group=pl.Series(groups)).write_csv(made.sheet)
    run = run_study(made.sheet, output=tmp_path / "out")
    page = visit(run.report)
    assert_frame_equal(saved(page), read(run.dmrs).filter(SIGNIFICANT))
    assert len(tips(page, "#levels circle")) == 100
    assert {*sheet["sample"], "Mean of other"} <= set(tips(page, "#region g"))
    names = page.visible("#sample-table td:first-child")
    assert sorted(names) == sorted(sheet["sample"]) and names[0] == sheet["sample"][49]
    assert page.visible(column(page, "Warnings", "#sample-table")[1])[:2] == ["swap", ""]


def test_each_comparison_and_context_can_be_chosen(visit, plant_run):
    page, dmrs = visit(plant_run.report), read(plant_run.dmrs)
    for context, natural in ("CHH", 30), ("CHG", 60):
        page.choose("[name=listing]", f"low against wt, {context}")
        own = dmrs.filter(SIGNIFICANT, comparison="low vs wt", context=context)
        tip = "document.querySelector('#levels circle')?.dataset.tip"
        page.until(f"Math.abs(parseFloat({tip}.split(' ')[1]) - {natural}) < 3")
        table = saved(page)
        assert_frame_equal(table, own.select(table.columns), check_dtypes=False)
        names = {line.split("\t")[3] for line in page.save("#save-bed")[1].decode().splitlines()}
        assert len(names) == own.height and names <= set(plant_run.dmr_bed.read_text().split())
        assert "comparison" in table.columns and len(tips(page, "#levels circle")) == 6
