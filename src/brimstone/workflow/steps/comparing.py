"""The steps of one comparison in one context: its search for DMRs, and their description.

Each keeps its tables in the folder's hidden state, so that another comparison, or other genes,
need no new search.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from brimstone.annotate.pipeline import summarise
from brimstone.annotate.settings import Annotations
from brimstone.core.files import atomic_output, scratch_folder
from brimstone.core.progress import tell
from brimstone.core.summaries import read_summary, write_summary
from brimstone.counts.cohort import Cohort
from brimstone.counts.exclusions import read_exclusions
from brimstone.counts.opening import open_cohort
from brimstone.counts.region_levels import region_levels
from brimstone.dmr.comparisons import PlannedComparison
from brimstone.dmr.find import compare_study
from brimstone.dmr.platforms import ADDED_COVARIATES
from brimstone.dmr.regions import significant
from brimstone.genome.reference import load_reference
from brimstone.genotypes.near_regions import mark_variants
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import Comparison
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.ledger import short_hash
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Job, Step, in_context, recipe

COMPARE_VERSION = 1
DESCRIBE_VERSION = 1
# The counting steps answer for the layout, and the design for the contrast.
_ANSWERED_FOR = ("layout", "contrast")
_OTHER_COLUMNS = ("chrom", "start", "end", "comparison", "context")  # of the matrix of levels


class Tables(NamedTuple):
    regions: pl.DataFrame | None
    blocks: pl.DataFrame | None
    levels: pl.DataFrame | None
    features: pl.DataFrame | None
    gene_sets: pl.DataFrame | None


_DESCRIBED = [name for name in Tables._fields if name != "blocks"]


@dataclass(frozen=True)
class ComparisonSteps:
    plan: PlannedComparison
    study: Study
    settings: RunSettings
    folder: ResultsFolder
    counted: Mapping[str, Step]  # the step that fills each sample's store
    read_annotations: Callable[[tuple[str, ...]], Annotations]  # given the contigs

    @cached_property
    def compare(self) -> Step:
        design, dmr = self.plan
        files = [*filter(Path.is_file, map(Path, dmr.exclude)), *dmr.of_method.input_files()]
        options = {name: it for name, it in dmr.in_force().items() if name not in _ANSWERED_FOR}
        after = tuple(self.counted[name] for name in design.samples)
        saved = [self._table("found"), self._table("blocks"), self._notes]
        return Step(
            "compare",
            None,
            self._compare,
            version=COMPARE_VERSION,
            subject=in_context(self.plan.label, self.plan.context),
            outputs=(*saved, *map(Path, filter(None, [dmr.of_method.sites]))),
            needs=needs.to_compare([step.needs for step in after]),
            settings=(_without_paths(options), design.fingerprint | {"words": None}),
            inputs=tuple(map(Path, filter(None, [*files, dmr.reference]))),
            after=after,
            reads=self.plan.context,
            check=self._check_exclusions,
            may_fail=True,
        )

    @cached_property
    def describe(self) -> Step:
        annotation = self.settings.annotation
        return Step(
            "describe",
            None,
            self._describe,
            version=DESCRIBE_VERSION,
            subject=self.compare.subject,
            outputs=tuple(map(self._table, _DESCRIBED)),
            needs=needs.to_report(),
            inputs=tuple(map(Path, annotation.input_files())),
            check=lambda: self.read_annotations(self._reference_contigs()),
            settings=(list(self.counted), recipe(annotation)[0]),
            after=(self.compare, *self.counted.values()),
            reads=self.plan.context,
            may_fail=True,
        )

    def tables(self) -> Tables:
        return Tables(*map(self._read, Tables._fields))

    def finished_record(self) -> Comparison:
        found = replace(self.record(), **read_summary(self._notes))
        return replace(found, covariates=found.covariates + found.fitted.get(ADDED_COVARIATES, []))

    def record(self) -> Comparison:
        """What was asked, before anything is found."""
        design, dmr = self.plan
        return Comparison(
            design=design.describe(),
            method=dmr.method,
            samples=list(design.samples),
            control=design.control if design.case else None,
            case=design.case,
            paired=dmr.paired,
            covariates=list(design.covariates),
            settings=dmr.in_force(),
            label=self.plan.label,
            context=self.plan.context,
        )

    def _check_exclusions(self) -> None:
        if contigs := self._reference_contigs():
            read_exclusions(self.plan.settings.exclude, contigs)

    def _reference_contigs(self) -> tuple[str, ...]:
        reference = self.settings.reference
        return tuple(load_reference(reference).names) if reference else ()

    def _compare(self, job: Job) -> None:
        design, dmr = self.plan
        if sites := dmr.of_method.sites:
            dmr = replace(dmr, of_method=replace(dmr.of_method, sites=job.staged(Path(sites))))
        study = self.study.stored_in(self.folder)
        with scratch_folder(job.work) as scratch:
            result = compare_study(study, design, dmr, job.machines.workers, scratch)
        tell(result.notes)
        self._write({"found": result.regions, "blocks": result.blocks})
        write_summary({"notes": result.notes, "fitted": result.fitted}, self._notes)

    def _describe(self, job: Job) -> None:
        regions, workers = self._read("found"), job.machines.workers
        assert regions is not None
        opened = partial(open_stores, context=self.plan.context, settings=self.settings, job=job)
        columns = {f"{it}.level" if it in _OTHER_COLUMNS else it: it for it in self.counted}
        with opened(columns, excluding=True) as cohort:
            tables = {"levels": region_levels(cohort, significant(regions), workers)}
        if self.settings.annotation.input_files():
            options = self.plan.settings.in_force()
            were_given = bool(options.get("regions") or options.get("tiles"))
            with opened({it: it for it in self.plan.design.samples}, excluding=True) as cohort:
                annotations = self.read_annotations(self._reference_contigs() or cohort.contigs)
                tables |= summarise(regions, annotations, cohort, workers, were_given)
            regions = annotations.label(regions)
        regions = self._with_variants(regions, tables["levels"][:, 3:].rename(columns))
        self._write(dict.fromkeys(_DESCRIBED) | tables | {"regions": regions})

    def _with_variants(self, regions: pl.DataFrame, levels: pl.DataFrame) -> pl.DataFrame:
        """Where all compared samples have genotypes, mark the DMRs that a variant explains."""
        design, fasta = self.plan.design, self.settings.reference
        if not fasta or any(it.counts for it in self.study.samples if it.name in design.samples):
            return regions
        files = [self.folder.genotypes(name) for name in design.samples]
        return mark_variants(
            regions, significant(regions), levels, design, files, load_reference(fasta)
        )

    @property
    def _notes(self) -> Path:
        home = short_hash((self.plan.label, self.plan.context))
        return self.folder.state / "comparisons" / home / "notes.json"

    def _table(self, name: str) -> Path:
        return self._notes.with_name(f"{name}.parquet")

    def _write(self, tables: Mapping[str, pl.DataFrame | None]) -> None:
        for name, table in tables.items():
            self._table(name).unlink(missing_ok=True)
            if table is not None:
                with atomic_output(self._table(name)) as unfinished:
                    table.write_parquet(unfinished)

    def _read(self, name: str) -> pl.DataFrame | None:
        path = self._table(name)
        return pl.read_parquet(path, glob=False) if path.exists() else None


@contextmanager
def open_stores(
    samples: Mapping[str, str],
    context: str,
    settings: RunSettings,
    job: Job,
    excluding: bool = False,
) -> Iterator[Cohort]:
    """Some of the run's samples side by side, each under the name that maps to it."""
    stores = {name: [job.machines.folder.store(sample)] for name, sample in samples.items()}
    reference = load_reference(settings.reference) if settings.reference else None
    with scratch_folder(job.work) as scratch:
        yield open_cohort(
            stores,
            context=context,
            reference=reference,
            exclude=settings.dmr.exclude if excluding else (),
            scratch=scratch,
            workers=job.machines.workers,
        )


def _without_paths(value: Any) -> Any:
    """Files count by their content, so that a study can be moved."""
    if isinstance(value, dict):
        return {name: _without_paths(it) for name, it in value.items()}
    if isinstance(value, tuple | list):
        return [_without_paths(it) for it in value]
    return "a file" if isinstance(value, os.PathLike) else value
