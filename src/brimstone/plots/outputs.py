"""Where a plot goes: the figure, and the table of the values that it draws."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_output
from brimstone.formats.tables import write_table
from brimstone.plots.style import check_figure_path, save_figure
from brimstone.study.manifest import with_results


class Outputs:
    """Checks the paths before any work, and then writes to them."""

    def __init__(self, figure: StrPath | None, numbers: StrPath | None, *inputs: object) -> None:
        self.figure, self.numbers = figure, numbers
        paths = with_results(inputs)
        if figure is not None:
            check_output(check_figure_path(figure), paths)
        if numbers is not None and check_output(numbers, paths) == Path(figure or ""):
            raise OptionError(
                "--numbers names the figure's own file. Name a table, such as plot.tsv."
            )

    def write(self, figure: Figure, table: Callable[[], pl.DataFrame]) -> Figure:
        if self.numbers is not None:
            write_table(table(), self.numbers)
        if self.figure is not None:
            save_figure(figure, self.figure)
        return figure
