"""The steps that join all samples: the search for DMRs, and the tables and report made from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

from brimstone.annotate.features import annotate_regions
from brimstone.core.files import atomic_output, scratch_folder
from brimstone.core.progress import tell
from brimstone.core.summaries import read_summary, write_summary
from brimstone.counts.exclusions import read_exclusions
from brimstone.counts.store import open_store
from brimstone.dmr.bed import write_bed
from brimstone.dmr.find import compare_study
from brimstone.dmr.regions import DmrResult, blocks_path, write_result
from brimstone.formats.gtf import read_genes
from brimstone.formats.regions import on_contigs_of
from brimstone.genome.reference import load_reference
from brimstone.report.page import write_report
from brimstone.study.design import Design
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import Comparison, RunRecord, SampleRecord
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.machines import Machines
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Step


@dataclass(frozen=True)
class FinalSteps:
    """Makes the last two steps of a run. A study with no groups has no design."""

    study: Study
    design: Design | None
    settings: RunSettings
    folder: ResultsFolder

    def steps(self, counted: Sequence[Step]) -> list[Step]:
        """`counted` has the step that fills each sample's store."""
        compared = [self._compare_step(self.design, counted)] if self.design else []
        folder, genes = self.folder, self.settings.genes
        report = Step(
            "report",
            None,
            self._report,
            outputs=(
                folder.dmrs,
                blocks_path(folder.dmrs),
                folder.dmr_bed,
                folder.record,
                folder.summary,
                folder.report,
            ),
            needs=needs.to_report(),
            settings=self._record(notes=[]),
            inputs=(genes,) if genes else (),
            after=(*counted, *compared),
            check=lambda: genes and self._genes(genes, self._reference_contigs()),
        )
        return [*compared, report]

    def _compare_step(self, design: Design, counted: Sequence[Step]) -> Step:
        dmr = self.settings.dmr
        files = [*filter(Path.is_file, map(Path, dmr.exclude)), *dmr.of_method.input_files()]
        sites = [Path(dmr.of_method.sites)] if dmr.of_method.sites else []
        compared = set(design.samples)
        after = tuple(step for step in counted if step.sample in compared)
        return Step(
            "compare",
            None,
            lambda machines, work: self._compare(design, machines, work),
            outputs=(*self._saved, *sites),
            needs=needs.to_compare([step.needs for step in after]),
            settings=(
                dmr.in_force() | {"reference": None},  # The counting steps answer for it.
                design.describe(),
                design.groups,
                design.matrix.tolist(),
            ),
            inputs=tuple(map(Path, files)),
            after=after,
            check=self._check_exclusions,
        )

    def _check_exclusions(self) -> None:
        if contigs := self._reference_contigs():
            read_exclusions(self.settings.dmr.exclude, contigs)

    @property
    def _saved(self) -> tuple[Path, Path, Path]:
        """The regions, blocks and notes as found, so that other genes need no new search."""
        home = self.folder.state / "comparison"
        return home / "regions.parquet", home / "blocks.parquet", home / "notes.json"

    def _compare(self, design: Design, machines: Machines, work: Path) -> None:
        stored = tuple(
            replace(sample, counts=(self.folder.store(sample.name),))
            for sample in self.study.samples
        )
        study = replace(self.study, samples=stored)
        with scratch_folder(work) as scratch:
            result = compare_study(study, design, self.settings.dmr, machines.workers, scratch)
        tell(result.notes)
        regions, blocks, notes = self._saved
        for table, path in ((result.regions, regions), (result.blocks, blocks)):
            path.unlink(missing_ok=True)
            if table is not None:
                with atomic_output(path) as unfinished:
                    table.write_parquet(unfinished)
        write_summary({"notes": result.notes}, notes)

    def _report(self, machines: Machines, _work: Path) -> None:
        notes = []
        if self.design:
            regions, blocks, saved_notes = self._saved
            notes = read_summary(saved_notes)["notes"]
            table = pl.read_parquet(regions)
            if self.settings.genes:
                contigs = self._reference_contigs() or self._counted_contigs()
                table = annotate_regions(table, self._genes(self.settings.genes, contigs))
            result = DmrResult(table, pl.read_parquet(blocks) if blocks.exists() else None)
            write_result(result, self.folder.dmrs)
            write_bed(table, self.folder.dmr_bed)
        self._record(notes).write(self.folder)
        write_report(self.folder.root, threads=machines.threads)

    @staticmethod
    def _genes(path: Path, contigs: Sequence[str]) -> pl.DataFrame:
        return on_contigs_of(read_genes(path), contigs, path)

    def _reference_contigs(self) -> Sequence[str]:
        return load_reference(self.settings.reference).names if self.settings.reference else ()

    def _counted_contigs(self) -> Sequence[str]:
        stores = (open_store(self.folder.store(sample.name)) for sample in self.study.samples)
        return list({contig for store in stores for contig in store.contigs})

    def _comparison(self, design: Design, notes: list[str]) -> Comparison:
        settings = self.settings
        return Comparison(
            design=design.describe(),
            method=settings.dmr.method,
            samples=list(design.samples),
            control=design.control if design.case else None,
            case=design.case,
            paired=settings.dmr.paired,
            covariates=list(settings.dmr.covariate),
            settings=settings.dmr.in_force(),
            notes=notes,
            label=design.label,
            context=settings.dmr.contexts[0],
        )

    def _record(self, notes: list[str]) -> RunRecord:
        settings, samples = self.settings, self.study.samples
        return RunRecord(
            sheet=str(self.study.sheet),
            samples=[SampleRecord.of(sample) for sample in samples],
            comparisons=[self._comparison(self.design, notes)] if self.design else [],
            contexts=list(settings.dmr.contexts),
            reference=str(settings.reference) if settings.reference else None,
            genes=str(settings.genes) if settings.genes else None,
            align_settings=asdict(settings.align) if any(it.fastqs for it in samples) else {},
            call_settings={} if all(it.counts for it in samples) else settings.call.in_force(),
        )
