"""The samples for the page: tables that the template prints, and data that the script draws."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from brimstone.core.wording import listed
from brimstone.plots.colours import legend_of
from brimstone.qc.mbias import bias_levels, shown_origins
from brimstone.qc.measures import MEASURES, SampleQuality
from brimstone.qc.similarity import correlations, principal_components
from brimstone.report.packing import pack_json, rounded
from brimstone.report.results import Results


class Heading(NamedTuple):
    title: str
    meaning: str = ""
    is_text: bool = False
    falls: bool = False  # whether the highest value is the worst


class Cell(NamedTuple):
    text: str
    key: float | None = None  # what it sorts by, if not by its text
    colour: str | None = None
    is_flagged: bool = False


class Table(NamedTuple):
    headings: list[Heading]
    rows: dict[int, list[Cell]]  # by the sample's number, worst first


def sample_tables(results: Results) -> dict[str, Table]:
    """Of the measures, the libraries' profiles, the donors and the spike-ins, if any are known."""
    quality = results.quality
    colours = {at: colour for colour, own in legend_of(results.view).values() for at in own}
    ordered = {at: quality.samples[at] for at in quality.worst_first}
    makers = {
        "measures": _measures(results, ordered),
        "profiles": _profiles(ordered),
        "donors": _donors(results, ordered),
        "controls": _controls(ordered),
    }
    tables = {}
    for name, maker in makers.items():
        if columns := {title: cells for title, cells in maker if any(it.text for it in cells)}:
            rows = {
                at: [Cell(ordered[at].name, colour=colours[at]), *cells]
                for at, *cells in zip(ordered, *columns.values(), strict=True)
            }
            tables[name] = Table([Heading("Sample", is_text=True), *columns], rows)
    return tables


_Columns = Iterator[tuple[Heading, list[Cell]]]


def _number(value: float | None, format: str, is_flagged: bool = False) -> Cell:
    return Cell("" if value is None else f"{value:{format}}", value, is_flagged=is_flagged)


def _measures(results: Results, samples: Mapping[int, SampleQuality]) -> _Columns:
    warnings = [results.quality.warnings_of(sample.name) for sample in samples.values()]
    yield Heading("Group", is_text=True), [Cell(it.group or "") for it in samples.values()]
    kinds = [", ".join(dict.fromkeys(it.kind for it in own)) for own in warnings]
    yield Heading("Warnings", is_text=True), [Cell(own, is_flagged=True) for own in kinds]
    for key, measure in MEASURES.items():
        cells = [
            _number(
                sample.measures.get(key), measure.format, measure.fault in [it.kind for it in own]
            )
            for sample, own in zip(samples.values(), warnings, strict=True)
        ]
        yield Heading(measure.title, measure.meaning, falls=measure.lower_is_better), cells


def _profiles(samples: Mapping[int, SampleQuality]) -> _Columns:
    """What differs from the most usual value is flagged."""
    for fact in dict.fromkeys(fact for sample in samples.values() for fact in sample.profile):
        values = [sample.profile.get(fact, "") for sample in samples.values()]
        [(usual, _)] = Counter(filter(None, values)).most_common(1)
        cells = [Cell(value, is_flagged=value != usual) for value in values]
        yield Heading(fact[:1].upper() + fact[1:], is_text=True), cells
    for origin in dict.fromkeys(end for sample in samples.values() for end in sample.masked_bases):
        counts = [it.masked_bases.get(origin, 0) if it.call else None for it in samples.values()]
        yield Heading(f"Bases masked at {origin}"), [_number(count, "d") for count in counts]


def _donors(results: Results, samples: Mapping[int, SampleQuality]) -> _Columns:
    verdicts = [results.quality.identities.get(it.name) for it in samples.values()]

    def cells(word: Callable[[dict[str, Any]], str]) -> list[Cell]:
        return [Cell(word(it) if it else "") for it in verdicts]

    def sharing(it: dict[str, Any]) -> str:
        return listed(it["same_donor"]) or ("no other sample" if it["can_tell"] else "can't tell")

    mixed = {True: "yes", False: "no", None: "can't tell"}
    yield Heading("Same donor as", is_text=True), cells(sharing)
    yield Heading("Mixes two donors", is_text=True), cells(lambda it: mixed[it["is_mixed"]])
    meaning = "Log10 odds of one donor with the most alike sample. Under 0 speaks for two."
    yield (
        Heading("Best score", meaning),
        [_number(it["best_score"] if it else None, ".1f") for it in verdicts],
    )
    meaning = "Those in the part of the genome that is compared"
    yield (
        Heading("Variants", meaning),
        [_number(it["variants"] if it else None, ",d") for it in verdicts],
    )


def _controls(samples: Mapping[int, SampleQuality]) -> _Columns:
    controls = [sample.controls for sample in samples.values()]
    for contig, context in dict.fromkeys(key for own in controls for key in own):
        found = [own.get((contig, context)) for own in controls]
        cells = [Cell(f"{it.level:.2%} of {it.total:,}" if it else "") for it in found]
        yield Heading(f"{contig}, {context}", "Methylated calls, of all calls"), cells


def pack_samples(results: Results) -> str:
    quality, legend = results.quality, legend_of(results.view)
    labels = {at: (label, colour) for label, (colour, own) in legend.items() for at in own}
    components, correlation = principal_components(quality.tiles), correlations(quality.tiles)
    np.fill_diagonal(correlation, np.nan)  # Its ones would use up the colour scale.
    samples = [
        {
            "number": at,
            "name": sample.name,
            "label": labels[at][0],
            "colour": labels[at][1],
            "isFlagged": bool(quality.warnings_of(sample.name)),
            "bias": _bias_panels(sample),
        }
        for at, sample in enumerate(quality.samples)
    ]
    curves = [{"key": key, **curve._asdict()} for key, curve in quality.curves.items()]
    return pack_json(
        {
            "samples": samples,
            "legend": [{"label": label, "colour": it[0]} for label, it in legend.items()],
            "curves": curves,
            "components": components and {k: rounded(it) for k, it in components._asdict().items()},
            "correlations": rounded(correlation) if np.isfinite(correlation).any() else None,
        }
    )


def _bias_panels(sample: SampleQuality) -> list[dict[str, Any]]:
    if (call := sample.call) is None:
        return []
    return [
        {
            "origin": origin,
            "levels": {name: rounded(it, 3) for name, it in bias_levels(call, origin).items()},
            "masks": sorted({(it.start, it.end) for it in call.masks if it.origin == origin}),
        }
        for origin in shown_origins([call])
    ]
