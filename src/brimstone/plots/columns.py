"""A column of the sample sheet as colours: one for each label, or a scale for many numbers."""

from typing import NamedTuple

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats
from brimstone.core.errors import OptionError
from brimstone.core.wording import listed
from brimstone.formats.sheets import column_key
from brimstone.genome.contig_names import natural_order
from brimstone.plots.colours import FAINT, PALETTE, legend_of
from brimstone.study.view import StudyView

_MOST_NUMBERED_LABELS = 5  # as batches 1 to 5 are


class SheetColumn(NamedTuple):
    name: str
    cells: list[str]  # by sample
    colours: list[str]
    key: dict[str, str]  # the colours of the labels, or of three numbers
    is_scale: bool = False

    @property
    def numbers(self) -> list[float | None]:
        """Each sample's value, if the column holds numbers."""
        values = _as_numbers(self.cells)
        return values.to_list() if values.is_not_null().any() else []


def _as_numbers(cells: list[str]) -> pl.Series:
    values = pl.Series(cells, dtype=pl.String).str.replace(",", ".").cast(float, strict=False)
    return values.set(~values.is_finite().fill_null(False), None)


def headers_of(view: StudyView) -> list[str]:
    return list(dict.fromkeys(header for name in view.samples for header in view.columns[name]))


def sheet_column(view: StudyView, name: str, scale: str | None = None) -> SheetColumn:
    """With `scale`, labels too take shades of that colour map, so as not to look like groups."""
    if column_key(name) == "group":
        return _groups(view)
    headers = {column_key(header): header for header in headers_of(view)}
    if (header := headers.get(column_key(name))) is None:
        known = listed(["group", *headers.values()], 12)
        raise OptionError(f"The sheet has no column {name} to colour by. It has {known}.")
    cells = [view.columns[sample].get(header, "") for sample in view.samples]
    labels = sorted(set(cells) - {"", "NA"}, key=natural_order)
    numbers = _as_numbers(labels)

    def shades_at(shares: Floats) -> list[str]:
        from matplotlib import colormaps, colors  # slow to import

        return list(map(colors.to_hex, colormaps[scale or "viridis"](0.2 + 0.75 * shares)))

    if len(labels) > _MOST_NUMBERED_LABELS and not numbers.has_nulls():
        low, high = np.min(numbers.to_numpy()), np.max(numbers.to_numpy())
        shades = dict(
            zip(labels, shades_at((numbers.to_numpy() - low) / (high - low)), strict=True)
        )
        steps = np.linspace(0, 1, 3)
        key = dict(
            zip((f"{it:g}" for it in low + steps * (high - low)), shades_at(steps), strict=True)
        )
        return SheetColumn(header, cells, [shades.get(it, FAINT) for it in cells], key, True)
    if len(labels) <= len(PALETTE) and not scale:
        shades = dict(zip(labels, PALETTE, strict=False))
    else:
        shades = dict(zip(labels, shades_at(np.linspace(0, 1, len(labels))), strict=True))
    return SheetColumn(header, cells, [shades.get(it, FAINT) for it in cells], shades)


def _groups(view: StudyView) -> SheetColumn:
    legend = legend_of(view)
    labels = {at: label for label, (_, members) in legend.items() for at in members}
    cells = [labels[at] for at in range(len(view.samples))]
    key = {label: colour for label, (colour, _) in legend.items()}
    return SheetColumn("group", cells, [key[label] for label in cells], key)
