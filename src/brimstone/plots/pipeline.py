"""The public plots. Each returns a Matplotlib figure, and saves it if `output` is given.

A `source` is the folder of a run or a sheet of counts. The further options of the plots of counts
are `samples` (names of samples or groups), `dmrs` and `genes` (in place of a run's own), and
`context`, `reference` and `layout` as in `find_dmrs`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from brimstone.call.summary import CallSummary
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, check_output
from brimstone.core.summaries import read_summary
from brimstone.core.wording import bases, counted, listed
from brimstone.core.workers import Workers
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.plots.features import (
    ANCHORS,
    draw_heatmap,
    draw_profiles,
    mean_profiles,
    region_levels,
)
from brimstone.plots.mbias import SPLITS, draw_mbias
from brimstone.plots.region import draw_region
from brimstone.plots.style import check_figure_path, save_figure
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.view import (
    Place,
    Source,
    StudyView,
    genes_of_run,
    locate,
    longest_transcripts,
    open_view,
    regions_of,
)

WIDEST_REGION = 20_000_000
MOST_HEATMAP_ROWS, MOST_MBIAS_ROWS = 5000, 24


def plot_region(
    source: Source,
    region: Place = 1,
    *,
    output: StrPath | None = None,
    flank: int | None = None,
    bsmooth: bool | None = None,
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """Each sample's curve and raw levels around a region, above its sites and genes.

    `region` is a DMR's rank, a gene, a contig, a place as a browser writes it ("chr1:1,001-2,000"),
    or (chrom, start, end) counted from 0. `flank` is the number of bases to add on each side.
    `bsmooth` draws BSmooth's curves, not running means; by default, for a run of that method.
    """
    _check_output(output)
    if flank is not None and flank < 0:
        raise OptionError("--flank can't be negative.")
    with open_view(source, Workers.local(threads), **_with_genes(source, options)) as view:
        if bsmooth is not None:
            view = replace(view, bsmooth=(view.bsmooth or {}) if bsmooth else None)
        place = locate(view, region)
        if place.end - place.start + 2 * (flank or 0) > WIDEST_REGION:
            raise OptionError(
                f"A plot spans {bases(WIDEST_REGION)} at most. "
                "For more, open the bigWig tracks in a genome browser."
            )
        return _saved(draw_region(view, place, flank), output)


def plot_heatmap(
    source: Source,
    *,
    output: StrPath | None = None,
    top: int = 100,
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """Each sample's level in the `top` best DMRs with q at most 0.05."""
    _check_output(output)
    if not 1 <= top <= MOST_HEATMAP_ROWS:
        raise OptionError(f"--top must be from 1 to {MOST_HEATMAP_ROWS:,}.")
    workers = Workers.local(threads)
    with open_view(source, workers, **options) as view:
        regions = regions_of(_significant_dmrs(view).head(top))
        return _saved(draw_heatmap(view, regions, region_levels(view, regions, workers)), output)


def plot_profile(
    source: Source,
    features: Regions | None = None,
    *,
    output: StrPath | None = None,
    anchor: str = "body",
    flank: int = 2000,
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """Mean methylation along features and `flank` bases either side, following their strands.

    The features are those of a BED file or a frame, or else the genes, or else the DMRs.
    `anchor` is "body", which scales them to one length, or "start", "centre" or "end".
    """
    _check_output(output)
    anchor = anchor.replace("center", "centre")
    if anchor not in ANCHORS:
        raise OptionError(f"--anchor must be one of: {', '.join(ANCHORS)}.")
    if flank < 1:
        raise OptionError("--flank must be 1 base or more.")
    if features is None and options.get("dmrs") is None:
        options = _with_genes(source, options)
    workers = Workers.local(threads)
    with open_view(source, workers, **options) as view:
        table, noun = _features(view, features)
        profiles, count = mean_profiles(view, table, anchor, flank, workers)
        if not count:
            raise OptionError(f"No reads lie near any {noun}. Check that the assembly is the same.")
        figure = draw_profiles(view, profiles, anchor, flank, counted(count, noun))
        return _saved(figure, output)


def plot_mbias(
    source: StrPath,
    *,
    output: StrPath | None = None,
    samples: Sequence[str] = (),
    by: str = "context",
) -> Figure:
    """Methylation by distance from the ends of reads and fragments, with the masks in force.

    `source` is the folder of a run, or the JSON summary that `call` wrote. There is a curve for
    each "context", or for CpGs in each "lane" or each "length" of read.
    """
    _check_output(output)
    if by not in SPLITS:
        raise OptionError(f"--by must be one of: {', '.join(SPLITS)}.")
    paths, groups = {Path(source).stem: Path(source)}, {}
    if Path(source).is_dir():
        folder = ResultsFolder(Path(source))
        called = [it for it in RunRecord.read(folder).samples if it.began_as != "counts"]
        paths = {it.name: folder.call_summary(it.name) for it in called}
        groups = {it.name: it.group for it in called}
    if not paths:
        raise OptionError("M-bias needs reads, and every sample of this run began as counts.")
    wanted = {samples} if isinstance(samples, str) else set(samples or paths)
    if unknown := sorted(wanted - {*paths, *groups.values()}):
        raise OptionError(f"There is no M-bias for {listed(unknown)}, only {listed(list(paths))}.")
    names = [name for name in paths if name in wanted or groups.get(name) in wanted]
    if len(names) > MOST_MBIAS_ROWS:
        raise OptionError(f"One figure holds {MOST_MBIAS_ROWS} samples. Choose with --sample.")
    return _saved(draw_mbias({name: _read_bias(paths[name]) for name in names}, by), output)


def _read_bias(path: Path) -> CallSummary:
    if "bias" not in read_summary(path):
        raise InputError(
            path, "it holds no M-bias", "Give the summary that `brimstone call` wrote."
        )
    return CallSummary.read(path)


def _check_output(output: StrPath | None) -> None:
    if output is not None:
        check_output(check_figure_path(output), ())


def _saved(figure: Figure, output: StrPath | None) -> Figure:
    if output is not None:
        save_figure(figure, output)
    return figure


def _with_genes(source: Source, options: dict[str, Any]) -> dict[str, Any]:
    """A run's own genes, unless the user names others. Only some plots pay to read them."""
    if options.get("genes") or isinstance(source, StudyView) or not Path(source).is_dir():
        return options
    return options | {"genes": genes_of_run(RunRecord.read(ResultsFolder(Path(source))))}


def _significant_dmrs(view: StudyView) -> pl.DataFrame:
    if (dmrs := significant(view.required_dmrs())).is_empty():
        raise OptionError(
            f"There is no DMR with q at most {SIGNIFICANCE}. "
            "To draw other regions, give a BED file with --dmrs."
        )
    return dmrs


def _features(view: StudyView, features: Regions | None) -> tuple[pl.DataFrame, str]:
    if features is not None:
        table = on_contigs_of(read_regions(features), view.cohort.contigs, features)
        noun = "feature"
    elif view.genes is not None:
        table, noun = longest_transcripts(view.genes), "gene"
    else:
        table, noun = _significant_dmrs(view), "DMR"
    return (table if "strand" in table.columns else table.with_columns(strand=pl.lit("+"))), noun
