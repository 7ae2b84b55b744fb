"""The page's two tables, as cells that the template prints and the script sorts."""

from typing import NamedTuple

import polars as pl

from brimstone.dmr.regions import SIGNIFICANCE
from brimstone.plots.style import legend_of
from brimstone.qc.measures import MEASURES
from brimstone.report.results import Results
from brimstone.study.view import Region, regions_of

MOST_ROWS, MOST_GROUP_COLUMNS = 2000, 6
# The measure that each kind of finding is about.
_MEASURES_AT_FAULT = {
    "conversion": "conversion",
    "mapping": "mapping_rate",
    "duplicates": "duplicate_rate",
    "depth": "depth",
}


class Column(NamedTuple):
    title: str
    meaning: str = ""
    is_text: bool = False


class Cell(NamedTuple):
    text: str
    key: float | str | None = None  # what it sorts by, if not by its text
    bar: float | None = None  # from -1 to 1
    colour: str | None = None
    is_flagged: bool = False


class Row(NamedTuple):
    cells: list[Cell]
    region: Region | None = None
    is_weak: bool = False


class Table(NamedTuple):
    columns: list[Column]
    rows: list[Row]


def _number(value: float | None, format: str) -> Cell:
    if value is None:
        return Cell("")
    return Cell(f"{value:{format}}".replace("-", "\N{MINUS SIGN}"), value)


def dmr_table(dmrs: pl.DataFrame) -> Table:
    """The best rows, with those columns of any method that a reader chooses by."""
    dmrs = dmrs.head(MOST_ROWS)
    regions = regions_of(dmrs)
    columns = {
        Column("Rank"): [_number(rank + 1, "d") for rank in range(dmrs.height)],
        Column("Region", "Counted from 1, as in a genome browser", True): [
            Cell(str(region), f"{region.chrom} {region.start}") for region in regions
        ],
        Column("Length"): [_number(region.end - region.start, ",d") for region in regions],
    }

    def add(name: str, title: str, meaning: str, format: str | None) -> None:
        if name not in dmrs.columns:
            return
        values = dmrs[name].cast(pl.String).replace("NA", None)
        if format:
            cells = [_number(value, format) for value in values.cast(pl.Float64, strict=False)]
        else:
            cells = [Cell(value or "") for value in values]
        if name == "difference":
            cells = [cell._replace(bar=cell.key) for cell in cells]  # type: ignore[arg-type]
        if any(cell.text for cell in cells):
            columns[Column(title, meaning, format is None)] = cells

    add("sites", "Sites", "", ",.0f")
    add("difference", "Difference", "In methylation, from 0 to 1", "+.2f")
    add("case", "Group", "The group that is furthest from the control", None)
    add("qvalue", "q", "The share of false DMRs expected down to this row", ".2g")
    add("score", "Score", "The method's own measure of evidence", ",.1f")
    groups = [it.removeprefix("level_") for it in dmrs.columns if it.startswith("level_")]
    for group in groups[:MOST_GROUP_COLUMNS]:
        add(f"level_{group}", f"Level in {group}", "", ".2f")
    add("gene", "Nearest gene", "", None)
    add("tss_distance", "To TSS", "Negative upstream of the gene's start", "+,.0f")
    add("feature", "Feature", "", None)
    add("island", "CpG island", "", None)
    weak = [False] * dmrs.height
    if "qvalue" in dmrs.columns:
        weak = (dmrs["qvalue"] > SIGNIFICANCE).fill_null(False).to_list()
    rows = zip(zip(*columns.values(), strict=True), regions, weak, strict=True)
    return Table(list(columns), [Row(list(cells), region, weak) for cells, region, weak in rows])


def sample_table(results: Results) -> Table:
    samples, warnings = results.samples, [it for it in results.findings if it.is_warning]
    measures = [key for key in MEASURES if any(key in sample.measures for sample in samples)]
    colours = {at: colour for colour, members in legend_of(results.view).values() for at in members}
    has_groups = any(sample.group for sample in samples)
    rows = []
    for at, sample in enumerate(samples):
        kinds = list(dict.fromkeys(it.kind for it in warnings if sample.name in it.samples))
        at_fault = [_MEASURES_AT_FAULT.get(kind) for kind in kinds]
        cells = [Cell(sample.name, colour=colours[at])]
        cells += [Cell(sample.group or "")] * has_groups
        cells += [Cell(", ".join(kinds), is_flagged=True)] * bool(warnings)
        for key in measures:
            cell = _number(sample.measures.get(key), MEASURES[key].format)
            cells.append(cell._replace(is_flagged=key in at_fault))
        rows.append(Row(cells))
    columns = [
        Column("Sample", is_text=True),
        *[Column("Group", is_text=True)] * has_groups,
        *[Column("Warnings", is_text=True)] * bool(warnings),
        *(Column(MEASURES[key].title, MEASURES[key].meaning) for key in measures),
    ]
    return Table(columns, rows)
