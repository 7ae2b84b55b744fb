"""Sets DMRs of a run or of any tool against genes, features, gene sets, expression and peaks."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from brimstone.annotate.background import among_regions, among_sites
from brimstone.annotate.enrichment import feature_shares, gene_set_enrichment
from brimstone.annotate.expression import (
    CHANGED_FDR,
    UNCHANGED_FDR,
    expression_agreement,
    tss_log_odds,
)
from brimstone.annotate.peaks import peak_agreement
from brimstone.annotate.settings import Annotations, AnnotationSettings
from brimstone.core.arrays import Int64s
from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, check_output
from brimstone.core.progress import say, warn
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.study.folder import ResultsFolder
from brimstone.study.manifest import with_results
from brimstone.study.results import RunResults
from brimstone.study.view import genes_of_run, open_view

_LABELS = ("comparison", "context")
_PLACE = ("chrom", "start", "end")


class Annotation(NamedTuple):
    dmrs: pl.DataFrame  # the table as it came, with the new columns
    # Of features, gene_sets, tss_odds, expression and peaks, those that the inputs allow.
    tables: dict[str, pl.DataFrame]


def annotate_dmrs(
    dmrs: Regions,
    *,
    output: StrPath | None = None,
    counts: StrPath | None = None,
    threads: int | None = None,
    **options: Any,
) -> Annotation:
    """Annotate a run's folder, or a table of DMRs. Enrichment in a table needs its `counts`."""
    run, inputs = None, [] if isinstance(dmrs, pl.DataFrame) else [dmrs]
    if inputs and Path(inputs[0]).is_dir():
        if counts:
            raise OptionError("A run's folder has its own counts. Leave out --counts.")
        run = RunResults.read(ResultsFolder(Path(inputs[0])))
        if run.regions is None:
            raise InputError(inputs[0], "this run has no DMRs", "Give a run that compared groups.")
        dmrs, inputs = run.regions, [*with_results(inputs), run.folder.gene_sets]
        options["genes"] = options.get("genes") or genes_of_run(run.record)
    settings = AnnotationSettings(**options)
    if not settings.input_files():
        raise OptionError(
            "There is nothing to annotate with. Give --genes, --islands, --features or --peaks."
        )
    inputs += [*settings.input_files(), *filter(None, [counts])]
    if output:
        check_output(output, inputs)
    regions = read_regions(dmrs)
    annotations = settings.read(regions["chrom"].unique().to_list())
    tables: dict[str, list[pl.DataFrame]] = {}
    for labels, own in _each_comparison(regions, annotations, run, counts, Workers.local(threads)):
        for name, table in own.items():
            tables.setdefault(name, []).append(table.with_columns(labels))
    found = Annotation(annotations.label(regions), {it: pl.concat(tables[it]) for it in tables})
    if output:
        from brimstone.plots.evaluation import plot_annotation, write_with_figure

        figure = plot_annotation(found.tables) if found.tables else None
        write_with_figure(*found, figure, Path(output), inputs)
    return found


def _each_comparison(
    regions: pl.DataFrame,
    annotations: Annotations,
    run: RunResults | None,
    counts: StrPath | None,
    workers: Workers,
) -> Iterator[tuple[list[pl.Expr], dict[str, pl.DataFrame]]]:
    """The columns that name each comparison of a table, and its summaries."""
    has_several = set(_LABELS) <= set(regions.columns)
    for own in regions.partition_by(_LABELS) if has_several else [regions]:
        named = own.select(_LABELS).row(0) if has_several else None
        with ExitStack() as opened:
            cohort, were_given = None, False
            if run:
                asked = next(
                    it for it in run.record.comparisons if named in (None, (it.label, it.context))
                )
                exclude = asked.settings.get("exclude")
                cohort = opened.enter_context(
                    open_view(run.of(asked), workers, exclude=exclude)
                ).cohort
                cohort, were_given = (
                    cohort.select(asked.samples),
                    bool(asked.settings.get("regions")),
                )
            elif counts:
                context = {"context": named[1]} if named else {}
                cohort = opened.enter_context(open_view(counts, workers, **context)).cohort
            labels = [pl.lit(own[name][0]).alias(name) for name in _LABELS if has_several]
            yield labels, summarise(own, annotations, cohort, workers, were_given)


def summarise(
    regions: pl.DataFrame,
    annotations: Annotations,
    cohort: Cohort | None,
    workers: Workers,
    were_given: bool = False,
) -> dict[str, pl.DataFrame]:
    """The tables of one comparison. `were_given` says that no other regions were tested."""
    settings, tables, dmrs = annotations.settings, {}, regions
    if "qvalue" in regions.columns and regions["qvalue"].is_not_null().any():
        dmrs = regions.filter(pl.col("qvalue") <= settings.fdr)
        regions = regions.sort("qvalue", nulls_last=True, maintain_order=True)
    if settings.genes or settings.islands or settings.features:
        background = None
        if cohort:
            background = annotations.label(_stand_ins(dmrs, regions, cohort, workers, were_given))
        else:
            say("A table doesn't show where DMRs could be found. For enrichment, give --counts.")
        dmrs = annotations.label(dmrs.select(_PLACE))
        if dmrs.height:
            tables["features"] = feature_shares(dmrs, background)
        if annotations.gene_sets is not None:
            tables["gene_sets"] = gene_set_enrichment(dmrs, background, annotations.gene_sets)
    if regions.is_empty():
        return tables
    if annotations.expression is not None:
        tables |= _against_expression(regions, annotations.expression, settings)
    if annotations.peaks is not None:
        tops = _list_lengths(regions.height)
        tables["peaks"] = peak_agreement(regions, annotations.peaks, tops, settings.window)
    return tables


def _stand_ins(
    dmrs: pl.DataFrame, tested: pl.DataFrame, cohort: Cohort, workers: Workers, were_given: bool
) -> pl.DataFrame:
    if dmrs.is_empty():
        return dmrs.select(_PLACE)
    dmrs, tested = (on_contigs_of(it, cohort.contigs, it) for it in (dmrs, tested))
    if were_given:
        return among_regions(dmrs, tested, cohort, workers)
    return among_sites(dmrs, cohort, workers)


def _list_lengths(dmrs: int) -> Int64s:
    """Round numbers of top DMRs, among them the papers' 1,000 and 3,000, and then all."""
    rounded = np.outer(10 ** np.arange(1, 9), [1, 2, 3, 5, 7]).ravel()
    return np.append(rounded[rounded < dmrs], dmrs)


def _against_expression(
    regions: pl.DataFrame, starts: pl.DataFrame, settings: AnnotationSettings
) -> dict[str, pl.DataFrame]:
    path = str(settings.expression)
    tables, tops = {}, _list_lengths(regions.height)
    if "fdr" not in starts.columns:
        warn(f"{path} has no `fdr` column, so there is no curve of odds at TSSs.")
    elif not (starts["fdr"] <= CHANGED_FDR).any() or not (starts["fdr"] >= UNCHANGED_FDR).any():
        warn(
            f"The curve of odds at TSSs needs genes with an FDR up to {CHANGED_FDR}, and others "
            f"with one from {UNCHANGED_FDR}. {path} lacks one of the two, so there is none."
        )
    else:
        tables["tss_odds"] = tss_log_odds(regions, starts, tops, settings.window)
    if "log2_fold_change" in starts.columns:
        tables["expression"] = expression_agreement(
            regions, starts, tops, settings.window, settings.fold
        )
    else:
        warn(
            f"{path} has no `log2_fold_change` column, so changed genes with DMRs are not counted."
        )
    if not tables:
        raise InputError(path, "it allows neither measure", "Give the table of all genes tested.")
    return tables
