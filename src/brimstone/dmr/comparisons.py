"""Several contrasts and contexts: the single comparisons that they come to, and their one table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import polars as pl

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.dmr.regions import DmrResult, beside, newer_columns_last
from brimstone.dmr.settings import DmrSettings
from brimstone.study.design import Design, make_design
from brimstone.study.samples import Study


class PlannedComparison(NamedTuple):
    design: Design
    settings: DmrSettings  # with one context, and at most one contrast

    @property
    def label(self) -> str:
        return self.design.label

    @property
    def context(self) -> str:
        return self.settings.contexts[0]

    @property
    def stem(self) -> str:
        """For the names of files, as in tumour_vs_normal.CG."""
        return re.sub(r"[^\w.+-]+", "_", self.label) + "." + self.context


def plan_comparisons(study: Study, settings: DmrSettings) -> list[PlannedComparison]:
    """Each contrast in each context, if the study and the method can serve them all.

    Where there are several, each writes its single sites to a file of its own.
    """
    plans = []
    for contrast, context in product(settings.contrasts or [None], settings.contexts):
        single = replace(settings, contrast=contrast, context=context)
        plans.append(PlannedComparison(plan_comparison(study, single), single))
    for stem, uses in Counter(plan.stem.casefold() for plan in plans).items():
        if uses > 1:
            raise OptionError(f"Two comparisons would be called {stem}. Rename a group.")
    if len(plans) > 1 and (sites := settings.of_method.sites):
        return [_with_sites(plan, beside(sites, plan.stem)) for plan in plans]
    return plans


def plan_comparison(study: Study, settings: DmrSettings) -> Design:
    """The design of a single comparison, if the study and the method can serve it."""
    if len(settings.contrasts) > 1 or len(settings.contexts) > 1:
        raise OptionError("This takes one --contrast and one --context at a time.")
    design = make_design(
        study,
        contrast=next(iter(settings.contrasts), None),
        paired=settings.paired,
        covariate=settings.covariate,
        variable=settings.variable,
        design=settings.design,
        test=settings.test,
        cluster=settings.cluster,
    )
    settings.of_method.check(design, settings.contexts[0])
    return design


def _with_sites(plan: PlannedComparison, sites: StrPath) -> PlannedComparison:
    of_method = replace(plan.settings.of_method, sites=Path(sites))
    return plan._replace(settings=replace(plan.settings, of_method=of_method))


def join_results(results: Sequence[tuple[str, str, DmrResult]]) -> DmrResult:
    """One result from each comparison's label, context and own result. A lone one is unchanged.

    The tables follow each other, each best first, with the columns `comparison` and `context`.
    """
    if len(results) == 1:
        return results[0][2]

    regions = join_tables([(label, context, it.regions) for label, context, it in results])
    assert regions is not None
    return DmrResult(
        regions,
        join_tables([(label, context, it.blocks) for label, context, it in results]),
        [f"{label}, {context}: {note}" for label, context, it in results for note in it.notes],
        parts={(label, context): result for label, context, result in results},
    )


def join_tables(tables: Sequence[tuple[str, str, pl.DataFrame | None]]) -> pl.DataFrame | None:
    """The tables of those comparisons that have one, each given with its label and its context."""
    parts = [
        table.with_columns(comparison=pl.lit(label), context=pl.lit(context))
        for label, context, table in tables
        if table is not None
    ]
    if not parts:
        return None
    return newer_columns_last(pl.concat(parts, how="diagonal_relaxed"))
