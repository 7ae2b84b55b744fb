"""Draws the page's figures, as pictures that the page can carry inside itself."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from brimstone.core.progress import progress
from brimstone.core.workers import Workers
from brimstone.plots.features import draw_heatmap, region_levels
from brimstone.plots.mbias import draw_mbias
from brimstone.plots.region import draw_region
from brimstone.plots.study import (
    draw_components,
    draw_correlations,
    draw_distributions,
    draw_places,
    draw_sizes_and_effects,
)
from brimstone.qc.similarity import correlations, principal_components
from brimstone.report.results import Results
from brimstone.study.view import regions_of

FEWEST_REGIONS, MOST_REGIONS = 10, 50
REGION_BYTES, MBIAS_BYTES = 2_500_000, 4_000_000  # so that the page stays under 10 MB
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
    calls = {sample.name: sample.call for sample in flagged_first if sample.call}
    with warnings.catch_warnings():
        # The browser draws the samples' names, in fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        study = {name: _picture(it, dense=False) for name, it in _study_figures(results, workers)}
        drawn = _series("Drawing DMRs", partial(draw_region, view), regions, REGION_BYTES)
        rows = [{"": call} for call in calls.values()]
        mbias = _series("Drawing M-bias", draw_mbias, rows, MBIAS_BYTES)
    return PageFigures(study, drawn, dict(zip(calls, mbias, strict=False)))


def _series(
    task: str, draw: Callable[[Any], Figure], subjects: Sequence[Any], room: int
) -> list[Picture]:
    """Pictures of as many of the subjects as there is room for."""
    pictures, size = [], 0
    with progress(task, len(subjects)) as advance:
        for subject in subjects:
            pictures.append(_picture(draw(subject), dense=True))
            advance(1)
            if (size := size + len(pictures[-1].address)) > room:
                break
    return pictures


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
        yield "places", draw_places(found, view)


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
