"""How a comparison's samples stand in its plots: by what was tested, with pairs joined."""

import re
from typing import Any

from brimstone.formats.sheets import column_key
from brimstone.plots.colours import colours_for
from brimstone.plots.columns import SheetColumn, headers_of, sheet_column
from brimstone.report.results import Outcome


def arrange_samples(outcome: Outcome) -> dict[str, Any]:
    """Members are places among the comparison's samples."""
    comparison, view = outcome.comparison, outcome.view
    numbers = [view.samples.index(name) for name in outcome.samples]
    headers = {column_key(it): it for it in ("group", *headers_of(view))}

    def columns(*names: str | None) -> list[SheetColumn]:
        keys = dict.fromkeys(column_key(name) for name in names if name)
        return [sheet_column(view, headers[key]) for key in keys if key in headers]

    def members(labels: list[str]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for at, number in enumerate(numbers):
            found.setdefault(labels[number], []).append(at)
        return found

    tested = columns(comparison.variable)
    if term := comparison.settings.get("design") and (
        comparison.settings["test"] or comparison.label
    ):
        tested = columns(*(it.strip("`") for it in re.findall(r"`[^`]+`|[\w.]+", term)))
    trend = next((it for it in tested if it.numbers and (it.is_scale or comparison.variable)), None)
    [groups] = columns("group")
    labels, colours = groups.cells, groups.key
    if (factors := [it.cells for it in tested if it is not trend]) not in ([], [labels]):
        labels = list(map(":".join, zip(*factors, strict=True)))
        colours = colours_for(sorted(members(labels)))
    return {
        "groups": [
            {"label": label, "colour": colour, "members": own}
            for label, colour in colours.items()
            if (own := members(labels).get(label))
        ],
        "pairs": [
            (f"{column.name} {label}", own)
            for column in columns(comparison.paired or comparison.settings.get("cluster"))
            for label, own in members(column.cells).items()
        ],
        "trend": trend and {"name": trend.name, "values": [trend.numbers[it] for it in numbers]},
    }
