"""A study's counts as one object, for notebooks and scripts."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.workers import Workers
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.comparisons import plan_comparison
from brimstone.dmr.find import compare
from brimstone.dmr.regions import DmrResult
from brimstone.dmr.settings import DmrSettings
from brimstone.plots.pipeline import plot_region
from brimstone.smooth.curve import fit_curve
from brimstone.smooth.settings import SmoothSettings
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.samples import Sample, Study
from brimstone.study.sheet import read_sheet
from brimstone.study.view import Place, StudyView, locate, open_view


class _Files:
    """Keeps the stores made from count tables until no selection of the study is left."""

    def __init__(self, opened: ExitStack) -> None:
        weakref.finalize(self, opened.close)


@dataclass(frozen=True, repr=False)
class LoadedStudy(StudyView):
    """Holds no counts itself: each method reads the part that it needs."""

    _sheet: Study = field(kw_only=True)
    _workers: Workers = field(kw_only=True)
    _files: _Files = field(kw_only=True)

    def __repr__(self) -> str:
        groups = ", ".join(f"{name}: {self.groups[name]}" for name in self.samples)
        return f"<{self.site_name} on {len(self.contigs)} contigs; {groups}>"

    @property
    def contigs(self) -> tuple[str, ...]:
        return self.cohort.contigs

    def arrays(self, region: Place) -> SiteCounts:
        """`position`, and `methylated` and `coverage` as NumPy arrays of sites by samples."""
        return self.load(locate(self, region))

    def counts(self, region: Place) -> pl.DataFrame:
        """A row for each site and sample. The level is null where the sample has no reads."""
        return self._long(self.arrays(region)).with_columns(
            level=(pl.col("methylated") / pl.col("coverage")).fill_nan(None)
        )

    def smooth(self, region: Place, **options: int) -> pl.DataFrame:
        """As `counts`, with BSmooth's levels. The options are those of `brimstone smooth`."""
        chrom, start, end = locate(self, region)
        settings, levels = SmoothSettings(**options), []
        sites = self.load((chrom, start, end))
        # The whole contig is fitted, so a site's level doesn't depend on the region asked for.
        for name in self.samples:
            _, position, methylated, coverage = self.cohort.select([name]).load(chrom)
            curve = fit_curve(position, methylated[:, 0], coverage[:, 0], settings)
            levels.append(curve.levels(sites.position))
        level = pl.Series(np.column_stack(levels).ravel(), nan_to_null=True)
        return self._long(sites).with_columns(level=level)

    def compare(self, **options: Any) -> DmrResult:
        """As `find_dmrs`, with the blocks, the notes and the fitted parameters too."""
        for name in {"context", "reference", "layout", "exclude"} & set(options):
            raise OptionError(f"Give {name} to load_study.")
        settings = DmrSettings.from_options(context=self.cohort.context, **options)
        chosen = tuple(it for it in self._sheet.samples if it.name in self.samples)
        design = plan_comparison(replace(self._sheet, samples=chosen), settings)
        return compare(self.cohort, design, settings, self._workers)

    def find_dmrs(self, **options: Any) -> pl.DataFrame:
        """DMRs among these samples, best first. The options are those of `brimstone dmr`."""
        return self.compare(**options).regions

    def plot(self, region: Place = 1, **options: Any) -> Figure:
        """Draw a region. The options are those of `plot_region`, such as dmrs= or flank=."""
        return plot_region(self, region, **options)

    def _long(self, sites: SiteCounts) -> pl.DataFrame:
        samples = pl.DataFrame(
            [(name, self.groups[name]) for name in self.samples],
            {"sample": pl.String, "group": pl.String},
            orient="row",
        )
        places = pl.DataFrame({"start": sites.position})
        rows = places.join(samples, how="cross", maintain_order="left_right")
        return rows.select(
            pl.repeat(sites.chrom, pl.len(), dtype=pl.String).alias("chrom"),
            pl.all(),
            methylated=sites.methylated.ravel(),
            coverage=sites.coverage.ravel(),
        )


def load_study(
    source: StrPath,
    *,
    context: str | None = None,
    reference: StrPath | None = None,
    layout: str | None = None,
    exclude: StrPath | Sequence[StrPath] | None = None,
    genes: StrPath | None = None,
    dmrs: StrPath | pl.DataFrame | None = None,
    threads: int | None = None,
) -> LoadedStudy:
    """Open the folder of a run, or a sample sheet of counts."""
    reading = {"context": context, "reference": reference, "layout": layout, "exclude": exclude}
    options: dict[str, Any] = {name: it for name, it in reading.items() if it is not None}
    opened, workers = ExitStack(), Workers.local(threads)
    view = opened.enter_context(open_view(source, workers, genes=genes, dmrs=dmrs, **options))
    return LoadedStudy(
        **{part.name: getattr(view, part.name) for part in fields(view)},
        _files=_Files(opened),
        _workers=workers,
        _sheet=_sheet_of(Path(source)),
    )


def _sheet_of(source: Path) -> Study:
    if not source.is_dir():
        return read_sheet(source)
    record = RunRecord.read(ResultsFolder(source))
    samples = (Sample(it.name, it.group, columns=it.columns) for it in record.samples)
    return Study(Path(record.sheet), tuple(samples))
