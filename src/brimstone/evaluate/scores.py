"""What every evaluation gives."""

from typing import NamedTuple

import polars as pl


class Evaluation(NamedTuple):
    summary: dict[str, float | None]  # None where a figure is undefined
    tables: dict[str, pl.DataFrame]


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
