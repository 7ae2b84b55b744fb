"""The steps that take one sample from alignments or count tables to its store, and on to tracks."""

from functools import partial
from pathlib import Path

from brimstone.call.pipeline import call_sample, check_alignments, variants_path
from brimstone.call.summary import COUNTED, CallSummary
from brimstone.core.progress import tell
from brimstone.counts.exporters.tracks import export_store
from brimstone.counts.importers.readers import check_table
from brimstone.counts.importing import CountFile, import_counts
from brimstone.genome.reference import Reference, load_reference
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Sample
from brimstone.workflow import needs
from brimstone.workflow.machines import Machines
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Step, recipe


def call_step(
    sample: Sample, sort: Step | None, fasta: Path, settings: RunSettings, folder: ResultsFolder
) -> Step:
    """Count from the BAM that the step `sort` leaves, or else from the sample's own."""
    bams = sample.bams or (folder.alignments(sample.name),)
    store, summary = folder.store(sample.name), folder.call_summary(sample.name)

    def work(machines: Machines, _work: Path) -> None:
        reference = load_reference(fasta)
        called = machines.call(call_sample, reference, bams, store, settings.call, machines.threads)
        called.write(summary)
        tell([_in_brief(called)], called.warnings, sample.name)

    options, files = recipe(settings.call, "memory")
    return Step(
        "call",
        sample.name,
        work,
        outputs=(store, summary, variants_path(store)),
        needs=needs.to_call(fasta, settings.call),
        settings=options,
        inputs=(fasta, *sample.bams, *files),
        after=(sort,) if sort else (),
        check=lambda: check_alignments(load_reference(fasta), sample.bams, settings.call),
    )


def _in_brief(called: CallSummary) -> str:
    """The report has the rest of what the caller saw and decided."""
    parts = [f"{called.reads[COUNTED]:,} of {sum(called.reads.values()):,} reads were counted"]
    if (level := called.levels["CG"].level) is not None:
        parts.append(f"CpGs are {level:.1%} methylated")
    if called.conversion is not None:
        parts.append(f"conversion is {called.conversion:.1%}")
    if called.masks:
        parts.append("read ends were masked")
    return f"{'; '.join(parts)}."


def import_step(files: list[CountFile], settings: RunSettings, folder: ResultsFolder) -> Step:
    name, paths = files[0].sample, [file.path for file in files]
    store, context, layout = folder.store(name), settings.dmr.contexts[0], settings.dmr.layout

    def work(machines: Machines, _work: Path) -> None:
        reference = _reference(settings)
        notes, warnings = machines.call(
            partial(
                import_counts, files, store, reference=reference, contexts=[context], layout=layout
            )
        )
        tell(notes, warnings)

    def check() -> None:
        for file in files:
            check_table(file.path, _reference(settings), layout, file.listing)

    return Step(
        "import",
        name,
        work,
        outputs=(store,),
        needs=needs.to_import(paths),
        settings=(context, layout, [file.listing for file in files]),
        inputs=(*paths, *filter(None, [settings.reference])),
        check=check,
    )


def export_step(name: str, counted: Step, settings: RunSettings, folder: ResultsFolder) -> Step:
    context = settings.dmr.contexts[0]
    outputs = (folder.coverage(name, context), folder.level_track(name), folder.depth_track(name))
    return Step(
        "export",
        name,
        lambda machines, _: machines.call(export_store, folder.store(name), context, *outputs),
        outputs=outputs,
        needs=needs.to_export(counted.needs),
        settings=context,
        after=(counted,),
    )


def _reference(settings: RunSettings) -> Reference | None:
    return load_reference(settings.reference) if settings.reference else None
