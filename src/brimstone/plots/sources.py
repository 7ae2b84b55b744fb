"""What a plot draws from: a view of the study for each context, and the DMRs or features meant."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.wording import listed
from brimstone.core.workers import Workers
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.formats.gtf import IS_TRANSPOSON, read_features
from brimstone.formats.regions import Regions, on_contigs_of, read_regions
from brimstone.genome.contexts import CONTEXT_NAMES
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.view import Source, StudyView, genes_of_run, longest_transcripts, open_view

MOST_TYPES = 4
Names = str | Sequence[str]


def as_names(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def record_of(source: Source) -> RunRecord | None:
    is_run = not isinstance(source, StudyView) and Path(source).is_dir()
    return RunRecord.read(ResultsFolder(Path(str(source)))) if is_run else None


def contexts_meant(given: Names | None) -> list[str]:
    names = [name.upper() for name in as_names(given)]
    return list(CONTEXT_NAMES if "ALL" in names else dict.fromkeys(names))


@contextmanager
def open_views(
    source: Source,
    workers: Workers,
    *,
    context: Names | None = None,
    comparison: str | None = None,
    every_context: bool = False,
    run_genes: bool = False,
    **options: Any,
) -> Iterator[list[StudyView]]:
    """A view for each context, with the DMRs of one comparison: by default the table's first.

    With `every_context`, a run's own contexts are the default. With `run_genes`, its own genes are;
    only some plots pay to read them.
    """
    record, contexts = record_of(source), contexts_meant(context)
    if record and every_context and not contexts:
        contexts = record.contexts
    if len(contexts) > 1 and not every_context:
        raise OptionError("This plot takes one --context at a time.")
    if record and run_genes and not options.get("genes"):
        options["genes"] = genes_of_run(record)
    with ExitStack() as opened:
        views = []
        for reading in [{"context": it} for it in contexts] or [{}]:
            view = opened.enter_context(open_view(source, workers, **options, **reading))
            options["genes"] = None  # The first view's serve all.
            views.append(replace(view, dmrs=_own_dmrs(view, record, comparison, options)))
        yield views


def _own_dmrs(
    view: StudyView, record: RunRecord | None, comparison: str | None, options: dict[str, Any]
) -> pl.DataFrame | None:
    if (dmrs := view.dmrs) is None:
        return None
    of_run = record if options.get("dmrs") is None else None
    labels = comparisons_in(dmrs, of_run)
    dmrs = of_comparison(dmrs, comparison or next(iter(labels), None), labels)
    if "context" in dmrs.columns and view.cohort.context in (
        of_run.contexts if of_run else dmrs["context"]
    ):
        return dmrs.filter(context=view.cohort.context)
    return dmrs


def comparisons_in(dmrs: pl.DataFrame, record: RunRecord | None) -> list[str]:
    if record:
        return list(dict.fromkeys(it.label for it in record.comparisons))
    return dmrs["comparison"].unique(maintain_order=True).to_list() if "comparison" in dmrs else []


def of_comparison(dmrs: pl.DataFrame, label: str | None, labels: Sequence[str]) -> pl.DataFrame:
    if label is not None and label not in labels:
        known = f"Give one of: {'; '.join(labels)}." if labels else "The table names none."
        raise OptionError(f"There is no comparison {label!r}. {known}")
    return dmrs.filter(comparison=label) if label and "comparison" in dmrs else dmrs


def significant_dmrs(view: StudyView) -> pl.DataFrame:
    if (dmrs := significant(view.required_dmrs())).is_empty():
        raise OptionError(
            f"There is no DMR with q at most {SIGNIFICANCE}. "
            "To draw other regions, give a BED file with --dmrs."
        )
    return dmrs


def features_meant(
    view: StudyView, features: Regions | None, types: Sequence[str]
) -> dict[str, pl.DataFrame]:
    """Tables with strands, each under what one of its rows is called."""
    if isinstance(features, pl.DataFrame) or (features and not types and not _is_gff(features)):
        found = {"feature": read_regions(features)}
    elif features:
        found = _by_type(read_features(features), types, features)
    elif view.genes is not None:
        found = {"gene": longest_transcripts(view.genes)}
    else:
        found = {"DMR": significant_dmrs(view)}
    return {
        kind: on_contigs_of(table, view.cohort.contigs, features).with_columns(
            strand=table.get_column("strand", default=pl.repeat("+", table.height, eager=True))
        )
        for kind, table in found.items()
    }


def _is_gff(path: StrPath) -> bool:
    return not {".gff", ".gff3", ".gtf"}.isdisjoint(Path(str(path).lower()).suffixes)


def _by_type(table: pl.DataFrame, types: Sequence[str], path: StrPath) -> dict[str, pl.DataFrame]:
    """By default the genes and the transposons, or else the commonest types."""
    known = table.group_by("type").len().sort("len", "type", descending=True)["type"].to_list()

    def rows(kind: str) -> pl.DataFrame:
        if kind.lower().removesuffix("s") == "transposon":
            return table.filter(IS_TRANSPOSON)
        return table.filter(pl.col("type").str.to_lowercase() == kind.lower())

    usual = [kind for kind in ("gene", "transposon") if rows(kind).height] or known[:MOST_TYPES]
    if len(types) > MOST_TYPES:
        raise OptionError(f"One figure holds {MOST_TYPES} types of feature. Give fewer.")
    for kind in types or usual or ["features"]:
        if rows(kind).is_empty():
            raise OptionError(
                f"{path} has no {kind}. Its types are: {listed(known, 12) or 'none'}."
            )
    return {kind.replace("transposons", "transposon"): rows(kind) for kind in types or usual}
