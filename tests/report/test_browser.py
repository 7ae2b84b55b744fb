import pytest

from tests.report.browser import Browser
from tests.report.conftest import MARKUP, MARKUP_GROUP


@pytest.fixture(scope="module")
def browser(program, tmp_path_factory):
    browser = Browser(program("chromium"), tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, reads_run):
    browser.open(reads_run.report)
    yield browser
    complaints = "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
    assert browser.seen(*complaints, "Page.javascriptDialogOpening") == []
    requests = [it["request"]["url"] for it in browser.seen("Network.requestWillBeSent")]
    assert [it for it in requests if not it.startswith("data:")] == [reads_run.report.as_uri()]


def column(page, table, title):
    number = page.visible(f"#{table} th").index(title) + 1
    return f"#{table} th:nth-child({number})", f"#{table} td:nth-child({number})"


def test_names_stay_text_and_every_picture_loads(page):
    assert page.visible("h1") == [f"{MARKUP_GROUP} against control"]
    assert page.visible("#sample-table td:first-child")[0] == MARKUP
    assert page.evaluate("document.scripts.length") == 1
    assert page.evaluate("[...document.images].filter(it => it.naturalWidth > 0).length") > 10
    assert page.evaluate("[...document.images].every(it => it.naturalWidth > 0)")


@pytest.mark.parametrize("title", ["Length", "Difference", "q"])
def test_headings_sort_by_value_both_ways(page, title):
    heading, cells = column(page, "dmr-table", title)

    def values():
        texts = page.visible(cells)
        return [float(it.replace(",", "").replace("\N{MINUS SIGN}", "-")) for it in texts]

    before = values()
    page.click(heading)
    assert values() == sorted(before)
    page.click(heading)
    assert values() == sorted(before, reverse=True)


def test_search_finds_genes_and_positions(page):
    _, genes = column(page, "dmr-table", "Nearest gene")
    _, regions = column(page, "dmr-table", "Region")
    second = page.visible(regions)[1]
    page.type("#dmrs input", "gene3")
    assert set(page.visible(genes)) == {"<b>GENE3</b>"}
    chrom, span = second.split(":")
    page.type("#dmrs input", f"{chrom}:{int(span.split('-')[0].replace(',', '')) + 1}")
    assert page.visible(regions) == [second]
    page.type("#dmrs input", "absent")
    assert page.visible(regions) == []


def test_a_row_opens_its_own_plot_after_sorting(page):
    heading, regions = column(page, "dmr-table", "Region")
    page.click(heading)
    page.click('tr[data-panel="region-2"]')
    [chosen] = page.visible(regions.replace(" td", " [aria-current] td"))
    assert page.visible("#region-viewer img", "alt") == [f"Methylation around {chosen}"]


def test_arrow_keys_step_through_the_samples(page):
    names = page.visible("#sample-table td:first-child")
    page.click('tr[data-panel="sample-1"]')
    page.press("ArrowDown")
    assert page.visible("#sample-viewer h3") == [names[2]]
    assert page.visible("#sample-viewer img", "alt") == [f"M-bias of {names[2]}"]
