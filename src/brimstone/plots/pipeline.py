"""The public plots. Each returns a Matplotlib figure, and saves it if `output` is given.

`numbers` names a table for the values drawn. A `source` is the folder of a run or a sheet of
counts. The further options of the plots of counts are `samples` (names of samples or groups),
`dmrs` and `genes` (in place of a run's own), `comparison` (one of a table's several), and
`context`, `reference` and `layout` as in `find_dmrs`.
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from brimstone.call.summary import CallSummary
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath
from brimstone.core.summaries import read_summary
from brimstone.core.wording import bases, listed
from brimstone.core.workers import Workers
from brimstone.counts.region_levels import sum_regions
from brimstone.formats.gtf import read_genes
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.plots.columns import sheet_column
from brimstone.plots.flank import default_flank
from brimstone.plots.heatmap import ORDERS, arrange, draw_heatmap, strips_of
from brimstone.plots.mbias import draw_mbias, mbias_table
from brimstone.plots.outputs import Outputs
from brimstone.plots.pca import component_table, draw_components
from brimstone.plots.profiles import ANCHORS, Profile, draw_profiles, mean_profiles, profile_table
from brimstone.plots.region import Panel, draw_region
from brimstone.plots.sources import (
    Names,
    as_names,
    comparisons_in,
    contexts_meant,
    features_meant,
    of_comparison,
    open_views,
    record_of,
    significant_dmrs,
)
from brimstone.plots.volcano import draw_volcano, volcano_table
from brimstone.qc.mbias import SPLITS
from brimstone.qc.similarity import principal_components
from brimstone.qc.survey import survey_study
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.view import Place, Source, StudyView, locate

WIDEST_REGION = 20_000_000
MOST_HEATMAP_ROWS, MOST_MBIAS_ROWS, MOST_GENE_NAMES = 5000, 24, 25


def plot_region(
    source: Source,
    region: Place = 1,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    flank: int | None = None,
    bsmooth: bool | None = None,
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """Each sample's curve and raw levels around a region, above its sites and genes.

    `region` is a DMR's rank, a gene, a contig, a place as a browser writes it ("chr1:1,001-2,000"),
    or (chrom, start, end) counted from 0. `flank` is the number of bases to add on each side.
    `bsmooth` draws BSmooth's curves, not running means; by default, for a run of that method.
    Each context gets a panel, and ranks count the DMRs of the first.
    """
    outputs = Outputs(output, numbers, source, *options.values())
    if flank is not None and flank < 0:
        raise OptionError("--flank can't be negative.")
    workers = Workers.local(threads)
    with open_views(source, workers, every_context=True, run_genes=True, **options) as views:
        if bsmooth is not None:
            views = [replace(it, bsmooth=(it.bsmooth or {}) if bsmooth else None) for it in views]
        place = locate(views[0], region)
        if place.end - place.start + 2 * (flank or 0) > WIDEST_REGION:
            raise OptionError(
                f"A plot spans {bases(WIDEST_REGION)} at most. "
                "For more, open the bigWig tracks in a genome browser."
            )
        window = place.widened(
            int(default_flank(place.end - place.start)) if flank is None else flank
        )
        panels = [Panel.of(view, window) for view in views]
        figure = draw_region(panels, place, window)
        return outputs.write(figure, lambda: pl.concat(panel.table() for panel in panels))


def plot_heatmap(
    source: Source,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    top: int = 100,
    order: str = ORDERS[0],
    columns: Names = (),
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """Each sample's level in the `top` best DMRs with q at most 0.05.

    `order` is "clustered" or "groups". `columns` are those of the sheet to show above the samples.
    """
    outputs = Outputs(output, numbers, source, *options.values())
    if not 1 <= top <= MOST_HEATMAP_ROWS:
        raise OptionError(f"--top must be from 1 to {MOST_HEATMAP_ROWS:,}.")
    if order not in ORDERS:
        raise OptionError(f"--order must be one of: {', '.join(ORDERS)}.")
    workers = Workers.local(threads)
    with open_views(source, workers, **options) as [view]:
        strips, dmrs = strips_of(view, as_names(columns)), significant_dmrs(view).head(top)
        _, methylated, coverage = sum_regions(view.cohort, dmrs, workers)
        heat = arrange(view, dmrs, methylated / np.where(coverage, coverage, np.nan), order)
        return outputs.write(draw_heatmap(view, heat, strips), lambda: heat.table(view))


def plot_profile(
    source: Source,
    features: Regions | None = None,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    types: Names = (),
    anchor: str = "body",
    flank: int = 2000,
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """Mean methylation along features and `flank` bases either side, following their strands.

    The features are those of a BED or GFF file or a frame, or else the genes, or else the DMRs.
    Each of `types`, such as "transposon", gets a column of panels, and each context a row.
    `anchor` is "body", which scales them to one length, or "start", "centre" or "end".
    """
    outputs = Outputs(output, numbers, source, features, *options.values())
    anchor, types = anchor.replace("center", "centre"), as_names(types)
    if anchor not in ANCHORS:
        raise OptionError(f"--anchor must be one of: {', '.join(ANCHORS)}.")
    if flank < 1:
        raise OptionError("--flank must be 1 base or more.")
    if types and features is None:
        features = options.pop("genes", None) or getattr(record_of(source), "genes", None)
    if types and not isinstance(features, str | PathLike):
        raise OptionError("--type chooses among the features of a file. Name a GFF or BED file.")
    workers, run_genes = Workers.local(threads), features is None and options.get("dmrs") is None
    with open_views(source, workers, every_context=True, run_genes=run_genes, **options) as views:
        kinds = features_meant(views[0], features, types)
        grid = [
            [
                Profile(view, kind, *mean_profiles(view, table, anchor, flank, workers))
                for kind, table in kinds.items()
            ]
            for view in views
        ]
        profiles = [profile for row in grid for profile in row]
        if not any(profile.features for profile in profiles):
            near = " or ".join(kinds)
            raise OptionError(f"No reads lie near any {near}. Check that the assembly is the same.")
        return outputs.write(
            draw_profiles(grid, anchor, flank), lambda: profile_table(profiles, anchor)
        )


def plot_pca(
    source: Source,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    colour: str = "group",
    threads: int | None = None,
    **options: Any,
) -> Figure:
    """The samples' first two principal components, coloured by a column of the sheet."""
    outputs = Outputs(output, numbers, source, *options.values())
    workers = Workers.local(threads)
    with open_views(source, workers, **options) as [view]:
        column = sheet_column(view, colour)
        if (components := principal_components(survey_study(view, workers).tiles)) is None:
            raise OptionError(
                "Principal components take three samples or more that differ, and a few hundred "
                "sites that most of them cover."
            )
        figure = draw_components(view, components, column)
        return outputs.write(figure, lambda: component_table(view, components, column))


def plot_volcano(
    source: Source | pl.DataFrame,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    by: str | None = None,
    label: int = 10,
    dmrs: Regions | None = None,
    genes: StrPath | None = None,
    comparison: str | None = None,
    context: Names | None = None,
) -> Figure:
    """Each region's difference against its q-value, with the genes of the `label` best named.

    `source` is the folder of a run, or a table of DMRs. `by` is "qvalue", "pvalue" or "score".
    """
    outputs = Outputs(output, numbers, source, dmrs, genes)
    if not 0 <= label <= MOST_GENE_NAMES:
        raise OptionError(f"--label must be from 0 to {MOST_GENE_NAMES}.")
    regions, record = _table_of(source if dmrs is None else dmrs)
    regions = of_comparison(regions, comparison, comparisons_in(regions, record))
    if contexts := contexts_meant(context):
        if "context" in regions:
            regions = regions.filter(pl.col("context").is_in(contexts))
        elif not record or record.context not in contexts:
            raise OptionError(
                f"The table has no rows marked as {listed(contexts)}. Leave --context out."
            )
    models = on_contigs_of(read_genes(genes), regions["chrom"], genes) if genes else None
    table, by = volcano_table(regions, by, models)
    return outputs.write(draw_volcano(table, by, label), lambda: table)


def _table_of(source: Source | pl.DataFrame) -> tuple[pl.DataFrame, RunRecord | None]:
    if isinstance(source, StudyView):
        return source.required_dmrs(), None
    if isinstance(source, pl.DataFrame) or not Path(source).is_dir():
        return read_regions(source), None
    if (run := RunResults.read(ResultsFolder(Path(source)))).regions is None:
        raise OptionError("This needs DMRs, and the run has none. Give a table with --dmrs.")
    return run.regions, run.record


def plot_mbias(
    source: StrPath,
    *,
    output: StrPath | None = None,
    numbers: StrPath | None = None,
    samples: Sequence[str] = (),
    by: str = "context",
) -> Figure:
    """Methylation by distance from the ends of reads and fragments, with the masks in force.

    `source` is the folder of a run, or the JSON summary that `call` wrote. There is a curve for
    each "context", or for CpGs in each "lane" or each "length" of read.
    """
    outputs = Outputs(output, numbers, source)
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
    summaries = {name: _read_bias(paths[name]) for name in names}
    return outputs.write(draw_mbias(summaries, by), lambda: mbias_table(summaries, by))


def _read_bias(path: Path) -> CallSummary:
    if "bias" not in read_summary(path):
        raise InputError(
            path, "it holds no M-bias", "Give the summary that `brimstone call` wrote."
        )
    return CallSummary.read(path)
