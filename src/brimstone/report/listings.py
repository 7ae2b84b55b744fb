"""Each comparison's DMRs and blocks, packed for script/listing.js with their levels and plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.core.wording import counted
from brimstone.core.workers import Workers
from brimstone.dmr.regions import significant
from brimstone.genome.overlaps import overlapping_pairs
from brimstone.report.arrangement import arrange_samples
from brimstone.report.packing import pack_integers, pack_json
from brimstone.report.points import (
    PLOTS_AT_ONCE,
    Plots,
    finest_bins,
    fit_plots,
    most_plots,
    read_plots,
)
from brimstone.report.results import Outcome, Results
from brimstone.study.view import longest_transcripts

# A page may grow from the first size to the second, as its DMRs times samples pass _SMALL_STUDY.
_SMALL_PAGE, _LARGE_PAGE, _SMALL_STUDY = 9_700_000, 24_000_000, 36_000
# All tables together. They leave a large page a third of its room for plots.
_MOST_ROWS, _MOST_LEVELS = 150_000, 3_000_000
_SPARE_PLOTS = 3000  # of the rows after the last significant one
_ROOM_PER_SPARE_ROW = 400  # bytes, so that such rows take a fifth of the page at most
_MOST_GROUP_COLUMNS, _DRAWN_CONTIGS = 6, 40
_TAG_BYTES = 80  # around each piece


class Column(NamedTuple):
    name: str
    title: str
    meaning: str
    format: str  # one of those in script/dmrs.js


_STATISTICS = (
    Column("sites", "Sites", "Sites with reads", "whole"),
    Column("difference", "Difference", "In methylation, from 0 to 1", "difference"),
    Column("case", "Group", "The group that is furthest from the control", "text"),
    Column("qvalue", "q", "The share of false DMRs expected down to this row", "q"),
    Column("score", "Score", "The method's own measure of evidence", "score"),
)
_ANNOTATIONS = (
    Column("name", "Name", "As in the given regions", "text"),
    Column("feature", "Feature", "The part of a gene that the region lies in", "text"),
    Column("feature_gene", "Of gene", "The gene that has this feature", "text"),
    Column("gene", "Nearest TSS", "The gene that starts nearest, which may be another", "text"),
    Column("tss_distance", "To TSS", "Negative upstream of that gene's start", "distance"),
    Column("variant", "Variant", "A sequence variant that may explain the difference", "text"),
    Column("island", "CpG island", "Or the shore, shelf or open sea around them", "text"),
)


@dataclass(frozen=True, eq=False)
class Listing:
    outcome: Outcome
    noun: str  # "DMR" or "block"
    table: pl.DataFrame
    rows_before: int  # in the run's table of all comparisons

    @cached_property
    def found(self) -> int:
        return significant(self.table).height

    @cached_property
    def leading(self) -> int:
        """The rows down to the last significant one."""
        rows = significant(self.table.with_row_index("row"))["row"]
        return rows[-1] + 1 if len(rows) else 0

    @property
    def features(self) -> list[str]:
        return (
            self.table.get_column("feature", default=pl.Series())
            .drop_nulls()
            .unique()
            .sort()
            .to_list()
        )

    @property
    def title(self) -> str:
        return f"{self.outcome.name}: {counted(self.found, self.noun)}"


def listings_of(results: Results) -> list[Listing]:
    listings: list[Listing] = []
    for outcome in results.outcomes:
        for noun, table in ("DMR", outcome.run.regions), ("block", outcome.run.blocks):
            if table is not None and table.height:
                before = sum(it.table.height for it in listings if it.noun == noun)
                listings.append(Listing(outcome, noun, table, before))
    return listings


def pack_listings(
    results: Results, listings: Sequence[Listing], used: int, workers: Workers
) -> dict[str, str]:
    """The text of each element of data, by its id. The rest of the page takes `used` bytes."""
    cells = sum(it.leading * len(it.outcome.samples) for it in listings)
    room = int(np.clip(_SMALL_PAGE * cells / _SMALL_STUDY, _SMALL_PAGE, _LARGE_PAGE)) - used
    bins, heights = finest_bins(cells, room), _heights(listings, room)
    packed, tables = {}, []
    for number, (listing, height) in enumerate(zip(listings, heights, strict=True)):
        cohort = listing.outcome.view.cohort.select(listing.outcome.samples)
        rows, samples = listing.table.head(height), len(cohort.samples)
        count = min(listing.leading + _SPARE_PLOTS, height, most_plots(samples, room))
        share = height / sum(heights)
        with_levels = rows.head(max(int(share * _MOST_LEVELS / samples), count))
        plots, levels = read_plots(cohort, with_levels, count, bins, workers)
        tables.append(replace(plots, needed=max(listing.leading, 1)))
        packed[f"listing-{number}"] = pack_json(_content(results, listing, rows, plots))
        thousandths = np.nan_to_num(np.rint(1000 * levels) + 1)  # 0 stands for no reads
        packed[f"listing-{number}-levels"] = pack_integers(thousandths)

    pieces = sum(len(it.edges) // PLOTS_AT_ONCE + 4 for it in tables)
    room -= sum(map(len, packed.values())) + _TAG_BYTES * pieces
    for number, kept in enumerate(fit_plots(tables, bins, room) if tables else ()):
        packed |= {f"listing-{number}-points-{at}": it.text for at, it in enumerate(kept)}
        plotted = kept[-1].after if kept else 0
        note = " ".join(_note(listings[number], heights[number], plotted))
        about = {"plotted": plotted, "plotsAtOnce": PLOTS_AT_ONCE, "note": note}
        packed[f"listing-{number}-plots"] = pack_json(about)
    return packed


def _heights(listings: Sequence[Listing], room: int) -> list[int]:
    """How many rows of each table the page holds. Significant rows go before all others."""
    leading = np.array([max(it.leading, 1) for it in listings])
    rest = np.array([it.table.height for it in listings]) - leading
    spare = min(_MOST_ROWS - leading.sum(), room // _ROOM_PER_SPARE_ROW)
    shares = np.clip([_MOST_ROWS / leading.sum(), spare / max(rest.sum(), 1)], 0, 1)
    return np.ceil(leading * shares[0] + rest * shares[1]).astype(int).tolist()


def _note(listing: Listing, height: int, plotted: int) -> Iterator[str]:
    noun = listing.noun
    if height < listing.table.height:
        yield f"The page has room for the best {height:,} of the {listing.table.height:,} rows."
    if plotted == height:
        yield "Every row has a plot."
    elif listing.found and plotted >= listing.leading:
        yield f"Every {noun} has a plot, as have all other rows down to rank {plotted:,}."
    else:
        yield f"The rows down to rank {plotted:,} have a plot; the page has no room for more."
    if listing.found < listing.table.height:
        yield f"Grey rows have q > {listing.outcome.cut}, and may be chance."
    yield f"Saved files count starts from 0, as {_file_of(listing)}.tsv does."


def _file_of(listing: Listing) -> str:
    return "dmrs" if listing.noun == "DMR" else "dmrs.blocks"


def _content(
    results: Results, listing: Listing, rows: pl.DataFrame, plots: Plots
) -> dict[str, Any]:
    outcome, genes = listing.outcome, results.view.genes
    comparison = outcome.comparison
    if len(results.record.comparisons) > 1:
        rows = rows.with_columns(
            comparison=pl.lit(comparison.label), context=pl.lit(outcome.context)
        )
    windows = rows.head(len(plots.edges)).select(
        "chrom", start=plots.edges[:, 0], end=plots.edges[:, 3]
    )
    numbers = pl.col(pl.Float32, pl.Float64).cast(pl.Float64)
    written = rows.with_columns(pl.when(numbers.is_finite()).then(numbers.round_sig_figs(6)))
    return {
        "noun": listing.noun,
        "rowsBefore": listing.rows_before,
        "file": f"{_file_of(listing)}.filtered",
        "context": outcome.context,
        "comparison": comparison.label if len(results.record.comparisons) > 1 else None,
        "where": outcome.where,
        "cut": outcome.cut if "qvalue" in rows.columns else None,
        "found": listing.found,
        "table": list(written.to_dict(as_series=False).items()),
        "columns": [column._asdict() for column in _shown_columns(rows)],
        "names": _names(rows, genes),
        "genes": None if genes is None else _genes_near(windows, genes),
        "contigs": _contigs(outcome, rows),
        "samples": [results.view.samples.index(name) for name in outcome.samples],
        **arrange_samples(outcome),
    }


def _shown_columns(rows: pl.DataFrame) -> list[Column]:
    """Those columns of any method that a reader chooses by."""
    levels = [
        Column(name, f"Level in {name.removeprefix('level_')}", "From 0 to 1", "level")
        for name in rows.columns
        if name.startswith("level_")
    ]
    columns = *_STATISTICS, *_ANNOTATIONS, *levels[:_MOST_GROUP_COLUMNS]
    return [it for it in columns if it.name in rows.columns and rows[it.name].is_not_null().any()]


def _names(rows: pl.DataFrame, genes: pl.DataFrame | None) -> list[list[str]]:
    """What a search finds each row by: its own words, and every gene that it overlaps."""
    words = [
        rows.select(row=pl.int_range(pl.len()), word=name).drop_nulls()
        for name, kind in rows.schema.items()
        if kind == pl.String and name not in ("chrom", "direction", "comparison", "context")
    ]
    if genes is not None:
        pairs = overlapping_pairs(rows, genes)
        words.append(
            pl.DataFrame({"row": pairs["left"], "word": genes["gene"].gather(pairs["right"])})
        )
    names: list[list[str]] = [[] for _ in range(rows.height)]
    for row, word in (
        pl.concat(words, how="vertical_relaxed").unique(maintain_order=True).iter_rows()
        if words
        else ()
    ):
        names[row].append(word)
    return names


def _genes_near(windows: pl.DataFrame, genes: pl.DataFrame) -> list[dict[str, Any]]:
    near = genes[overlapping_pairs(windows, genes)["right"].unique().sort()]
    shown = "chrom", "start", "end", "strand", "gene", "exon_starts", "exon_ends"
    return longest_transcripts(near).sort("start", "gene", "chrom").select(shown).to_dicts()


def _contigs(outcome: Outcome, rows: pl.DataFrame) -> list[tuple[str, int]]:
    """The first contigs and all that have rows, in order, each with the length to draw."""
    cohort = outcome.view.cohort
    lengths = dict(rows.group_by("chrom").agg(pl.max("end")).sort("chrom").iter_rows())
    for chrom in cohort.contigs[:_DRAWN_CONTIGS]:
        lengths[chrom] = max(cohort.extent(chrom), lengths.get(chrom, 0))
    return [(it, lengths[it]) for it in dict.fromkeys([*cohort.contigs, *lengths]) if it in lengths]
