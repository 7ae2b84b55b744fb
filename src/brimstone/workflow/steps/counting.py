"""The steps that take one sample from alignments or count tables to its store, and on to tracks."""

import hashlib
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from brimstone.call.pipeline import call_sample, check_alignments, variants_path
from brimstone.call.sinks.haplotypes import haplotypes_path
from brimstone.call.summary import COUNTED, CallSummary
from brimstone.core.progress import tell
from brimstone.counts.exporters.tracks import export_store
from brimstone.counts.importers.readers import check_table
from brimstone.counts.importing import CountFile, import_counts
from brimstone.counts.store import open_store
from brimstone.genome.contexts import EVERY_CONTEXT
from brimstone.genome.reference import Reference, load_reference
from brimstone.genotypes.fingerprint import fingerprint_beside
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Sample
from brimstone.workflow import needs
from brimstone.workflow.ledger import short_hash
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Fingerprints, Job, Step, in_context, recipe
from brimstone.workflow.steps.alignment import SORTED_RECORDS, spill_folder
from brimstone.workflow.steps.profiling import answers_for

CALL_VERSION = 1
IMPORT_VERSION = 1
EXPORT_VERSION = 1


def call_step(
    sample: Sample,
    align: Step | None,
    profile: Step,
    fasta: Path,
    settings: RunSettings,
    folder: ResultsFolder,
) -> Step:
    """Count what the step `align` hands on, or else has left; or the sample's own alignments."""
    bams = sample.bams or (folder.alignments(sample.name, settings.alignments),)
    store, summary = folder.store(sample.name), folder.call_summary(sample.name)
    genotypes = folder.genotypes(sample.name)

    def work(job: Job) -> Fingerprints:
        machines, reference, staged = job.machines, load_reference(fasta), job.staged(store)
        own = replace(settings.call, contexts=job.parts, memory=machines.memory)
        own = replace(own, genotypes=job.staged(genotypes))
        inputs = [job.handed.pop(SORTED_RECORDS)] if SORTED_RECORDS in job.handed else bams
        count = partial(call_sample, study=answers_for(sample.name, folder))
        called = machines.call(count, reference, inputs, staged, own, machines.threads)
        shutil.rmtree(spill_folder(sample.name, folder), ignore_errors=True)
        called.write(job.staged(summary))
        tell([_in_brief(called)], called.warnings, sample.name)
        return machines.call(fingerprint_contexts, staged)

    options, files = recipe(settings.call, "memory", "contexts")
    phased = [haplotypes_path(variants_path(store))] * settings.call.haplotypes
    return Step(
        "call",
        sample.name,
        work,
        version=CALL_VERSION,
        parts=settings.call.contexts,
        outputs=(
            store,
            summary,
            variants_path(store),
            genotypes,
            fingerprint_beside(genotypes),
            *phased,
        ),
        needs=needs.to_call(fasta, settings.call),
        settings=options,
        inputs=(fasta, *sample.bams, *files),
        after=(align, profile) if align else (profile,),
        reads=sample.name,
        check=lambda: check_alignments(load_reference(fasta), sample.bams, settings.call),
    )


def _in_brief(called: CallSummary) -> str:
    """The report has the rest of what the caller saw and decided."""
    parts = [
        called.library["library"],
        f"{called.reads[COUNTED]:,} of {sum(called.reads.values()):,} reads were counted",
    ]
    if (level := called.global_levels.get("CG")) is not None:
        parts.append(f"CpGs are {level:.1%} methylated")
    if called.conversion is not None:
        parts.append(f"conversion is {called.conversion:.1%}")
    if called.masks:
        parts.append("read ends were masked")
    return f"{'; '.join(parts)}."


def import_step(files: list[CountFile], settings: RunSettings, folder: ResultsFolder) -> Step:
    name, paths = files[0].sample, [file.path for file in files]
    store, layout = folder.store(name), settings.dmr.layout

    def work(job: Job) -> Fingerprints:
        reference, staged = _reference(settings), job.staged(store)
        notes, warnings = job.machines.call(
            partial(
                import_counts, files, staged, reference=reference, contexts=job.parts, layout=layout
            )
        )
        tell(notes, warnings)
        return job.machines.call(fingerprint_contexts, staged)

    def check() -> None:
        for file in files:
            check_table(file.path, _reference(settings), layout, file.listing)

    return Step(
        "import",
        name,
        work,
        version=IMPORT_VERSION,
        parts=settings.dmr.contexts,
        outputs=(store,),
        needs=needs.to_import(paths),
        settings=(layout, [file.listing for file in files]),
        inputs=(*paths, *filter(None, [settings.reference])),
        check=check,
    )


def fingerprint_contexts(path: Path) -> Fingerprints:
    """A hash of each context's counts, whatever other contexts the store holds."""
    store = open_store(path)
    codes = {name: EVERY_CONTEXT.index(name) for name in store.contexts}
    # One for each column, so that it does not matter where the batches end.
    hashes = {name: [hashlib.sha256() for _ in range(4)] for name in codes}
    for batch in store.batches():
        sites = batch.sites
        position = batch.position.astype(np.uint32)
        columns: list[np.ndarray] = [position, sites.strand, sites.methylated, sites.unmethylated]
        for name, code in codes.items():
            rows = sites.context == code
            for hashed, column in zip(hashes[name], columns, strict=True):
                hashed.update(column[rows].data)
    fingerprints = {}
    for name, code in codes.items():
        sizes = np.column_stack([store.lengths, store.totals[:, code, 0]]).tolist()
        held = [
            (contig, size) for contig, size in zip(store.contigs, sizes, strict=True) if size[1]
        ]
        fingerprints[name] = short_hash((held, [it.hexdigest() for it in hashes[name]]))
    return fingerprints


def export_step(counted: Step, context: str, folder: ResultsFolder) -> Step:
    name = str(counted.sample)
    places = folder.coverage, folder.level_track, folder.depth_track
    outputs = tuple(place(name, context) for place in places)

    def work(job: Job) -> None:
        job.machines.call(export_store, folder.store(name), context, *map(job.staged, outputs))

    return Step(
        "export",
        name,
        work,
        version=EXPORT_VERSION,
        subject=in_context("", context),
        outputs=outputs,
        needs=needs.to_export(counted.needs),
        after=(counted,),
        reads=context,
    )


def _reference(settings: RunSettings) -> Reference | None:
    return load_reference(settings.reference) if settings.reference else None
