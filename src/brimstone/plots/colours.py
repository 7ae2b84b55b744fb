"""The colours of the figures and the report. They need no Matplotlib, which is slow to import."""

from collections.abc import Iterable
from itertools import cycle

from brimstone.study.view import StudyView

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
INK, MUTED, FAINT = "#1f2328", "#656d76", "#e4e6ea"
HIGHLIGHT = "#fbefc4"
LEVEL_COLOURS = "cividis"


def colours_for(names: Iterable[str]) -> dict[str, str]:
    """A colour for each distinct name, in order of first appearance."""
    return dict(zip(dict.fromkeys(names), cycle(PALETTE)))


def legend_of(view: StudyView) -> dict[str, tuple[str, list[int]]]:
    """Each label's colour and columns. Without groups, a few samples stand for themselves."""
    few = len(view.groups) <= len(PALETTE)
    labels = {name: group or (name if few else "samples") for name, group in view.groups.items()}
    columns: dict[str, list[int]] = {}
    for column, sample in enumerate(view.samples):
        columns.setdefault(labels[sample], []).append(column)
    colours = colours_for(labels.values())
    return {label: (colours[label], columns[label]) for label in colours if label in columns}
