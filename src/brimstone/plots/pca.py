"""Principal components of the samples, coloured by their groups or by any column of the sheet."""

from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from brimstone.plots.colours import INK, MUTED
from brimstone.plots.columns import SheetColumn
from brimstone.plots.style import add_axes, name_points, new_figure, shorten, styled
from brimstone.qc.similarity import Components
from brimstone.study.view import StudyView

MOST_NAMED = 24
_SHAPES = "os^DvP*X"


def component_table(view: StudyView, components: Components, column: SheetColumn) -> pl.DataFrame:
    table = {"sample": view.samples, "group": [view.groups[it] for it in view.samples]}
    table.setdefault(column.name, column.cells)
    (first, second), (share_1, share_2) = components.scores.T, components.explained
    return pl.DataFrame(table).with_columns(
        PC1=first, PC2=second, PC1_explained=share_1, PC2_explained=share_2
    )


@styled
def draw_components(view: StudyView, components: Components, column: SheetColumn) -> Figure:
    """Shapes tell the groups, whatever the colours tell."""
    figure = new_figure(6.6, 4.2, fit=False)
    axes = add_axes(figure, 0.75, 0.5, 4.2, 3.5)
    groups = [view.groups[name] or "" for name in view.samples]
    shapes = dict(zip(dict.fromkeys(groups), cycle(_SHAPES)))
    for (x, y), colour, group in zip(components.scores, column.colours, groups, strict=True):
        axes.plot(x, y, shapes[group], color=colour, ms=8, mec="white", mew=0.6)
    _set_one_scale(axes, components)
    if len(groups) <= MOST_NAMED:
        name_points(axes, components.scores, [shorten(name, 16) for name in view.samples])

    is_group = column.name == "group"
    key = [
        _mark(label, shapes.get(label, "o") if is_group else "o", colour)
        for label, colour in column.key.items()
    ]
    figure.legend(
        handles=key,
        title=shorten(column.name),
        loc="upper left",
        bbox_to_anchor=(0.76, 0.97),
        alignment="left",
    )
    if not is_group and len(shapes) > 1:
        key = [_mark(group, shape, MUTED) for group, shape in shapes.items()]
        figure.legend(
            handles=key,
            title="group",
            loc="lower left",
            bbox_to_anchor=(0.76, 0.08),
            alignment="left",
        )
    return figure


def _mark(label: str, shape: str, colour: str = INK) -> Line2D:
    return Line2D([], [], ls="", marker=shape, ms=7, color=colour, label=shorten(label, 16))


def _set_one_scale(axes: Axes, components: Components) -> None:
    """The same for both axes, so that a weak second component looks weak."""
    low, high = components.scores.min(axis=0), components.scores.max(axis=0)
    middle, half = (low + high) / 2, (high - low).max() * np.array([0.72, 0.6])
    first, second = components.explained
    axes.set(xlim=(middle[0] - half[0], middle[0] + half[0]), xlabel=f"PC1 ({first:.0%})")
    axes.set(ylim=(middle[1] - half[1], middle[1] + half[1]), ylabel=f"PC2 ({second:.0%})")
    axes.locator_params(nbins=5)
