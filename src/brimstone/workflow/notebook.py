"""A study's counts as one object, for notebooks and scripts."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, scratch_folder
from brimstone.core.progress import say, tell
from brimstone.core.workers import Workers
from brimstone.counts.sites import SiteCounts
from brimstone.dmr.comparisons import join_results, plan_comparisons
from brimstone.dmr.find import compare, compare_study
from brimstone.dmr.regions import DmrResult, MethodSettings
from brimstone.dmr.settings import DmrSettings
from brimstone.plots.pipeline import plot_region
from brimstone.smooth.curve import fit_curve
from brimstone.smooth.settings import SmoothSettings
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.samples import Sample, Study
from brimstone.study.sheet import read_sheet
from brimstone.study.view import Place, StudyView, locate, open_view

_WHAT_IS_TESTED = {"contrast", "variable", "design", "test"}


class _Files:
    """Keeps the stores made from count tables until no selection of the study is left."""

    def __init__(self, opened: ExitStack) -> None:
        weakref.finalize(self, opened.close)


@dataclass(frozen=True, repr=False)
class LoadedStudy(StudyView):
    """Holds no counts itself: each method reads the part that it needs."""

    _sheet: Study = field(kw_only=True)
    _run_options: Mapping[str, Any] = field(kw_only=True)  # none if it came from a sheet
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

    def smooth(
        self,
        region: Place,
        *,
        window_sites: int = SmoothSettings.window_sites,
        half_width: int = SmoothSettings.half_width,
        smooth_gap: int = SmoothSettings.smooth_gap,
    ) -> pl.DataFrame:
        """As `counts`, with BSmooth's levels. The options are those of `brimstone smooth`."""
        chrom, start, end = locate(self, region)
        settings, levels = SmoothSettings(window_sites, half_width, smooth_gap), []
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
        study = self._sheet.select(self.samples)
        asked = _as_the_run_asked(self._run_options, options, {it.group for it in study.samples})
        settings = DmrSettings.from_options(**asked | {"context": self.cohort.context})
        results = []
        for plan in plan_comparisons(study, settings):
            say(plan.design.describe())
            if self._run_options:  # The run may have left out regions, which the figures show.
                with scratch_folder() as scratch:
                    result = compare_study(study, *plan, self._workers, scratch)
            else:
                result = compare(self.cohort, *plan, self._workers)
            results.append((plan.label, plan.context, result))
        tell((joined := join_results(results)).notes)
        return joined

    def find_dmrs(self, **options: Any) -> pl.DataFrame:
        """DMRs among these samples, best first. The options are those of `brimstone dmr`.

        A run's study starts from that run's options: paired=None, for one, drops its pairing.
        """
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
    sheet, run_options = _read_source(Path(source), options)
    return LoadedStudy(
        **{part.name: getattr(view, part.name) for part in fields(view)},
        _files=_Files(opened),
        _workers=workers,
        _sheet=sheet,
        _run_options=run_options,
    )


def _read_source(source: Path, reading: Mapping[str, Any]) -> tuple[Study, dict[str, Any]]:
    """The samples, and the options with which a run compared them."""
    if not source.is_dir():
        return read_sheet(source), {}
    record = RunRecord.read(folder := ResultsFolder(source.absolute()))
    samples = (Sample(it.name, it.group, columns=it.columns) for it in record.samples)
    study = Study(Path(record.sheet), tuple(samples)).stored_in(folder)
    if record.comparison is None:
        return study, {}
    options = record.comparison.settings | {"sites": None}
    if not (record.reference and Path(record.reference).exists()):
        options["reference"] = None
    # Groups are named outright, so that signs hold even if a release picks another control.
    is_of_groups = not (options.get("design") or options.get("variable"))
    pairs = (
        (it.case, it.control) if it.case and is_of_groups else it.settings["contrast"]
        for it in record.comparisons
    )
    options["contrast"] = list(dict.fromkeys(map(tuple, filter(None, pairs))))
    return study, options | dict(reading)


def _as_the_run_asked(
    run: Mapping[str, Any], given: Mapping[str, Any], groups: set[str | None]
) -> dict[str, Any]:
    """The run's options, but for those that the given ones, or the selection, overrule."""
    dropped: set[str] = set()
    if given.get("method", run.get("method")) != run.get("method"):
        common = {it.name for it in (*fields(DmrSettings), *fields(MethodSettings))}
        dropped |= run.keys() - common
    if given.keys() & _WHAT_IS_TESTED:
        dropped |= _WHAT_IS_TESTED - ({"design"} if "test" in given else set())
    if given.get("design"):
        dropped |= {"paired", "covariate"}
    kept = {name: value for name, value in run.items() if name not in dropped}
    kept["contrast"] = [it for it in kept.get("contrast") or () if groups.issuperset(it)]
    return {name: value for name, value in (kept | dict(given)).items() if value is not None}
