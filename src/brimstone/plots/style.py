"""The look that all figures share, and how they are saved.

Figures are made without pyplot, so they need no screen and leave the user's settings alone.
"""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from brimstone.core.arrays import Floats
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, atomic_output
from brimstone.plots.colours import INK, MUTED, PALETTE

FORMATS = (".png", ".svg", ".pdf")

_SETTINGS: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # journals ask for text that can be edited
    "savefig.bbox": "standard",
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "brimstone",  # the same figure gives the same bytes
    "text.color": INK,
    "text.parse_math": False,  # a name with dollar signs stays as it is
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
}

# The decorator of every function that draws.
styled = matplotlib.rc_context(_SETTINGS)


class _StyledFigure(Figure):
    """Keeps its look when it is saved later, and shows itself in a notebook."""

    @styled
    def savefig(self, *args: Any, **options: Any) -> None:
        super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def new_figure(width: float, height: float, *, fit: bool = True) -> Figure:
    """An empty figure, in inches. Fitting the axes to their labels doubles the time to draw."""
    return _StyledFigure(figsize=(width, height), layout="constrained" if fit else None)


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a place given in inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def top_for(highest: float) -> float:
    """A round top for an axis of levels, which outside CpGs are often a few percent."""
    return next((top for top in (0.05, 0.1, 0.2, 0.4) if top >= highest), 1.0)


def name_points(axes: Axes, points: Floats, names: Sequence[str]) -> None:
    """Names go towards the centre unless a point is there, and down while they would collide."""
    to_axes = axes.transData + axes.transAxes.inverted()
    letter, line = np.array([0.062, 0.135]) * axes.figure.dpi / axes.bbox.size
    places = to_axes.transform(points.reshape(-1, 2)).tolist()
    taken: list[tuple[float, float, float]] = []
    for (x, y), name in sorted(zip(places, names, strict=True), key=lambda it: -it[0][1]):
        side, reach = (1 if x < 0.5 else -1), letter * (len(name) + 2)
        is_blocked = any(0 < side * (a - x) < reach and abs(b - y) < line for a, b in places)
        if is_blocked and 0 <= x - side * reach <= 1:
            side = -side
        first, last = sorted((x, x + side * reach))
        at = min([y, *(above - line for a, b, above in taken if a < last and first < b)])
        taken.append((first, last, at))
        beside, align = x + 1.6 * side * letter, "left" if side > 0 else "right"
        axes.text(beside, at, name, ha=align, va="center", size=7.5, transform=axes.transAxes)
        axes.plot([x, beside], [y, at], color=MUTED, lw=0.4, zorder=1, transform=axes.transAxes)


def check_figure_path(output: StrPath) -> Path:
    output = Path(output)
    if output.suffix.lower() not in FORMATS:
        raise OptionError(f"{output} is no figure's name. End it in .png, .svg or .pdf.")
    return output


def save_figure(figure: Figure, output: StrPath) -> Path:
    """Write a figure in the format that the suffix names."""
    output = check_figure_path(output)
    with atomic_output(output) as unfinished:
        figure.savefig(unfinished)
    return output


def shorten(name: str, most: int = 22) -> str:
    """A name that fits a label. Both ends stay, since replicates often differ only in the last."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
