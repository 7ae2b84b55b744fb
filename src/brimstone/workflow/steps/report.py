"""The last step of a run: one table for all its comparisons, its record, and its report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

from brimstone.core.errors import BrimstoneError
from brimstone.core.workers import Workers
from brimstone.dmr.bed import write_bed
from brimstone.dmr.comparisons import join_results
from brimstone.formats.gtf import read_genes
from brimstone.formats.regions import on_contigs_of
from brimstone.formats.tables import write_table
from brimstone.genome.reference import load_reference
from brimstone.report.page import build_report
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import Comparison, RunRecord, SampleRecord
from brimstone.study.results import RunResults, typed_twin
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Job, Step
from brimstone.workflow.steps.comparing import ComparisonSteps


@dataclass(frozen=True)
class ReportStep:
    study: Study
    comparisons: Sequence[ComparisonSteps]  # none if the sheet has no groups
    settings: RunSettings
    folder: ResultsFolder

    def step(self, after: Sequence[Step]) -> Step:
        folder, genes = self.folder, self.settings.genes
        tables = (folder.dmrs, folder.blocks)
        return Step(
            "report",
            None,
            self._report,
            version=1,  # The record names the release, so each release draws its own report.
            outputs=(
                *tables,
                *map(typed_twin, tables),
                folder.dmr_bed,
                folder.record,
                folder.summary,
                folder.report,
            ),
            extras=(folder.failed_report, *folder.multiqc_files()),
            needs=needs.to_report(),
            settings=self._record([it.record() for it in self.comparisons]),
            inputs=(genes,) if genes else (),
            after=tuple(after),
            check=self._check_genes,
        )

    def _check_genes(self) -> None:
        genes, reference = self.settings.genes, self.settings.reference
        if genes:
            contigs = load_reference(reference).names if reference else ()
            on_contigs_of(read_genes(genes), contigs, genes)

    def _report(self, job: Job) -> None:
        records, found, into = [], [], job.into
        for steps in self.comparisons:
            if error := job.failures.get(steps.describe):
                cause = str(error) if isinstance(error, BrimstoneError) else repr(error)
                records.append(replace(steps.record(), error=cause))
            else:
                result = steps.result()
                records.append(replace(steps.record(), notes=result.notes, fitted=result.fitted))
                found.append((steps.plan.label, steps.plan.context, result))
        run = RunResults(self.folder, self._record(records))
        if found:
            joined = join_results(found)
            run = replace(run, regions=joined.regions, blocks=joined.blocks)
            if len(found) == 1 < len(records):
                label, context, _ = found[0]
                named = {"comparison": pl.lit(label), "context": pl.lit(context)}
                run = replace(run, regions=joined.regions.with_columns(**named))
            assert run.regions is not None
            write_bed(run.regions, into.dmr_bed)
        _write_typed(run.regions, into.dmrs)
        _write_typed(run.blocks, into.blocks)
        run.record.write(into)
        build_report(run, into, Workers(job.machines.threads))

    def _record(self, comparisons: list[Comparison]) -> RunRecord:
        settings, samples = self.settings, self.study.samples
        return RunRecord(
            sheet=str(self.study.sheet),
            samples=[SampleRecord.of(sample) for sample in samples],
            comparisons=comparisons,
            contexts=list(settings.dmr.contexts),
            reference=str(settings.reference) if settings.reference else None,
            genes=str(settings.genes) if settings.genes else None,
            align_settings=asdict(settings.align) if any(it.fastqs for it in samples) else {},
            call_settings={} if all(it.counts for it in samples) else settings.call.in_force(),
        )


def _write_typed(table: pl.DataFrame | None, path: Path) -> None:
    if table is not None:
        write_table(table, path)
        table.write_parquet(typed_twin(path))
