"""The last step of a run: one table for all its comparisons, its record, and its report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from brimstone.core.errors import BrimstoneError
from brimstone.core.files import atomic_output
from brimstone.core.workers import Workers
from brimstone.dmr.bed import write_bed
from brimstone.dmr.comparisons import join_tables
from brimstone.formats.tables import write_table
from brimstone.report.page import build_report
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import Comparison, RunRecord, SampleRecord
from brimstone.study.results import RunResults, typed_twin
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Job, Step
from brimstone.workflow.steps.comparing import ComparisonSteps, Tables
from brimstone.workflow.steps.tracks import write_igv_session


@dataclass(frozen=True)
class ReportStep:
    study: Study
    comparisons: Sequence[ComparisonSteps]  # none if the sheet has no groups
    settings: RunSettings
    folder: ResultsFolder

    def step(self, after: Sequence[Step]) -> Step:
        folder, annotation = self.folder, self.settings.annotation
        tables = [folder.dmrs, folder.blocks]
        tables += [folder.enrichment] if annotation.input_files() else []
        tables += [folder.gene_sets] if annotation.gene_sets else []
        return Step(
            "report",
            None,
            self._report,
            version=1,  # The record names the release, so each release draws its own report.
            outputs=(
                *tables,
                *map(typed_twin, tables),
                folder.dmr_bed,
                folder.levels,
                folder.igv_session,
                folder.record,
                folder.summary,
                folder.report,
            ),
            extras=(folder.failed_report, *folder.multiqc_files()),
            needs=needs.to_report(),
            settings=self._record([it.record() for it in self.comparisons]),
            inputs=tuple(map(Path, annotation.input_files())),
            after=tuple(after),
            check=lambda: self.comparisons or annotation.read(()),  # Else they have checked it.
        )

    def _report(self, job: Job) -> None:
        records, into = [], job.into
        for it in self.comparisons:
            error = job.failures.get(it.describe)
            cause = str(error) if isinstance(error, BrimstoneError) else repr(error)
            records.append(replace(it.record(), error=cause) if error else it.finished_record())
        tables = self._joined([it for it in self.comparisons if it.describe not in job.failures])
        typed = (tables.regions, tables.blocks, tables.gene_sets, tables.features)
        run = RunResults(self.folder, self._record(records), *typed)
        places = (into.dmrs, into.blocks, into.gene_sets, into.enrichment)
        for table, path in zip(typed, places, strict=True):
            if table is not None:
                write_table(table, path)
                with atomic_output(typed_twin(path)) as unfinished:  # It names a full disk.
                    table.write_parquet(unfinished)
        if tables.regions is not None and tables.levels is not None:
            write_bed(tables.regions, into.dmr_bed)
            write_table(tables.levels, into.levels)
        run.record.write(into)
        write_igv_session(run, into.igv_session)
        build_report(run, into, Workers(job.machines.threads))

    def _joined(self, finished: Sequence[ComparisonSteps]) -> Tables:
        each = [(it.plan.label, it.plan.context, it.tables()) for it in finished]
        if len(self.comparisons) == len(each) == 1:
            return each[0][2]
        return Tables._make(
            join_tables([(label, context, getattr(own, kind)) for label, context, own in each])
            for kind in Tables._fields
        )

    def _record(self, comparisons: list[Comparison]) -> RunRecord:
        settings, samples = self.settings, self.study.samples
        return RunRecord(
            sheet=str(self.study.sheet),
            samples=[SampleRecord.of(sample) for sample in samples],
            comparisons=comparisons,
            contexts=list(settings.dmr.contexts),
            reference=str(settings.reference) if settings.reference else None,
            genes=str(settings.annotation.genes) if settings.annotation.genes else None,
            alignments=settings.alignments,
            annotation_settings=asdict(settings.annotation),
            align_settings=asdict(settings.align) if any(it.fastqs for it in samples) else {},
            call_settings={} if all(it.counts for it in samples) else settings.call.in_force(),
        )
