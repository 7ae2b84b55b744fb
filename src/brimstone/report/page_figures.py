"""Draws the page's figures, as pictures that the page can carry inside itself."""

import base64
import io
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from brimstone.core.progress import progress
from brimstone.core.workers import Workers
from brimstone.report.feature_plots import draw_heatmap, region_levels
from brimstone.report.mbias_plot import draw_mbias
from brimstone.report.region_plot import draw_region
from brimstone.report.results import Results
from brimstone.report.similarity import correlations, principal_components
from brimstone.report.source import regions_of
from brimstone.report.study_plots import (
    MOST_MARKS,
    draw_components,
    draw_correlations,
    draw_distributions,
    draw_places,
    draw_sizes_and_effects,
)

FEWEST_REGIONS, MOST_REGIONS = 5, 25
MOST_MBIAS = 120
HEATMAP_ROWS = 100
PIXELS_PER_INCH = 100  # on the page; pictures hold half as many again, for sharp screens


class Picture(NamedTuple):
    address: str
    width: int
    height: int


class PageFigures(NamedTuple):
    study: dict[str, Picture]
    regions: list[Picture]  # of the first rows of the table
    mbias: dict[str, Picture]  # by sample


def draw_page_figures(results: Results, workers: Workers) -> PageFigures:
    view, regions = results.view, []
    if view.dmrs is not None:
        count = min(max(results.found.height, FEWEST_REGIONS), MOST_REGIONS)
        regions = regions_of(view.dmrs.head(count))
    flagged_first = sorted(results.samples, key=lambda sample: sample.name not in results.flagged)
    calls = [(it.name, it.call) for it in flagged_first if it.call][:MOST_MBIAS]
    figures = PageFigures({}, [], {})
    with progress("Drawing", len(regions) + len(calls)) as advance, warnings.catch_warnings():
        # The browser draws the samples' names, in fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, figure in _study_figures(results, workers):
            figures.study[name] = _picture(figure, dense=False)
        for region in regions:
            figures.regions.append(_picture(draw_region(view, region), dense=True))
            advance(1)
        for name, call in calls:
            figures.mbias[name] = _picture(draw_mbias({"": call}), dense=True)
            advance(1)
    return figures


def _study_figures(results: Results, workers: Workers) -> Iterator[tuple[str, Figure]]:
    view, tiles, found = results.view, results.survey.tiles, results.found
    yield "distributions", draw_distributions(view, results.survey)
    if components := principal_components(tiles):
        yield "components", draw_components(view, components, results.flagged)
    correlation = correlations(tiles)
    if np.isfinite(correlation[np.triu_indices_from(correlation, 1)]).any():
        yield "correlations", draw_correlations(view, correlation)
    if found.height > 1:
        yield "sizes", draw_sizes_and_effects(found)
        top = regions_of(found.head(HEATMAP_ROWS))
        yield "heatmap", draw_heatmap(view, top, region_levels(view, top, workers))
        with_dmrs = set(found["chrom"].head(MOST_MARKS))
        contigs = [it for at, it in enumerate(view.cohort.contigs) if at < 500 or it in with_dmrs]
        yield "places", draw_places(found, {chrom: view.cohort.extent(chrom) for chrom in contigs})


def _picture(figure: Figure, dense: bool) -> Picture:
    """Figures of many points go as pixels, whose size doesn't grow with the study."""
    content = io.BytesIO()
    if dense:
        quick = {"quality": 82, "method": 1}
        figure.savefig(content, format="webp", dpi=1.5 * PIXELS_PER_INCH, pil_kwargs=quick)
    else:
        figure.savefig(content, format="svg", metadata={"Date": None})
    kind = "webp" if dense else "svg+xml"
    width, height = np.rint(figure.get_size_inches() * PIXELS_PER_INCH).astype(int)
    address = f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
    return Picture(address, width, height)
