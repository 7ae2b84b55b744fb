"""Everything that the page, the JSON summary and the MultiQC files tell of a run."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from brimstone.core.workers import Workers
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.qc.findings import Finding, check_samples
from brimstone.qc.measures import SampleQuality, read_quality
from brimstone.qc.survey import Survey, survey_study
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.view import StudyView


@dataclass(frozen=True)
class Results:
    record: RunRecord
    view: StudyView
    samples: list[SampleQuality]
    survey: Survey
    findings: list[Finding]
    blocks: pl.DataFrame | None  # the significant ones

    @cached_property
    def found(self) -> pl.DataFrame:
        """The significant DMRs, best first."""
        return pl.DataFrame() if self.view.dmrs is None else significant(self.view.dmrs)

    @property
    def cut(self) -> float | None:
        """The highest q-value of a DMR, if the method gives q-values."""
        return SIGNIFICANCE if "qvalue" in self.found.columns else None

    @cached_property
    def flagged(self) -> set[str]:
        return {name for finding in self.findings if finding.is_warning for name in finding.samples}

    @property
    def compared_groups(self) -> Counter[str | None]:
        """The size of each group in the comparison."""
        compared = self.record.comparison.samples if self.record.comparison else []
        return Counter(sample.group for sample in self.samples if sample.name in compared)

    def directions(self) -> tuple[int, int]:
        """How many of the DMRs are higher in the case, and how many lower."""
        higher = int((self.found["difference"] > 0).sum())
        return higher, self.found.height - higher


def gather_results(run: RunResults, view: StudyView, workers: Workers) -> Results:
    folder, record = run.folder, run.record
    samples = [read_quality(folder, sample, record.context) for sample in record.samples]
    survey = survey_study(view, workers)
    return Results(
        record,
        view,
        samples,
        survey,
        check_samples(record, samples, survey.tiles),
        None if run.blocks is None else significant(run.blocks),
    )


def total_length(regions: pl.DataFrame) -> int:
    return int((regions["end"] - regions["start"]).sum())
