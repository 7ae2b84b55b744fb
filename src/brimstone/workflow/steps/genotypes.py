"""The steps that use the genotypes which calling keeps: donors, VCF files and alleles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from brimstone.alleles.pipeline import write_allelic_regions
from brimstone.core.workers import Workers
from brimstone.counts.parquet import scan_file
from brimstone.genome.reference import load_reference
from brimstone.genotypes.donors import compare_fingerprints
from brimstone.genotypes.fingerprint import fingerprint_beside
from brimstone.genotypes.variants import write_vcf
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Study
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Job, Needs, Step

IDENTITY_VERSION = 1
VCF_VERSION = 1
ALLELES_VERSION = 1
_NEEDS = Needs(memory=1e9, disk=1e6)


def identity_steps(
    study: Study, counted: Mapping[str, Step], settings: RunSettings, folder: ResultsFolder
) -> list[Step]:
    """One step, or none if every sample begins as counts."""
    called = {it.name: counted[it.name] for it in study.samples if not it.counts}
    return (
        [_identity_step(called, settings.reference, folder)]
        if settings.reference and called
        else []
    )


def optional_steps(
    study: Study, counted: Mapping[str, Step], settings: RunSettings, folder: ResultsFolder
) -> Iterator[Step]:
    for sample in study.samples:
        if (fasta := settings.reference) and not sample.counts:
            if settings.vcf:
                yield _vcf_step(counted[sample.name], fasta, folder)
            if settings.alleles:
                files = sample.bams or (folder.alignments(sample.name, settings.alignments),)
                yield _alleles_step(counted[sample.name], files, fasta, settings, folder)


def _identity_step(called: Mapping[str, Step], fasta: Path, folder: ResultsFolder) -> Step:
    files = {name: fingerprint_beside(folder.genotypes(name)) for name in called}

    def work(job: Job) -> None:
        workers = Workers(job.machines.threads)
        compare_fingerprints(files, load_reference(fasta), workers).write(job.into.donors)

    return Step(
        "identify",
        None,
        work,
        version=IDENTITY_VERSION,
        outputs=(folder.donors,),
        needs=_NEEDS,
        settings=list(called),
        after=tuple(called.values()),
        reads="CG",
    )


def _vcf_step(called: Step, fasta: Path, folder: ResultsFolder) -> Step:
    name = str(called.sample)

    def work(job: Job) -> None:
        variants = scan_file(folder.genotypes(name)).collect_batches()
        write_vcf(variants, load_reference(fasta), name, job.into.vcf(name))

    outputs = (folder.vcf(name),)
    return Step(
        "vcf",
        name,
        work,
        version=VCF_VERSION,
        outputs=outputs,
        needs=_NEEDS,
        after=(called,),
        reads="CG",
    )


def _alleles_step(
    called: Step,
    alignments: Sequence[Path],
    fasta: Path,
    settings: RunSettings,
    folder: ResultsFolder,
) -> Step:
    name, output = str(called.sample), folder.alleles(str(called.sample))

    def work(job: Job) -> None:
        machines = job.machines
        own = replace(settings.call, contexts=("CG",), memory=machines.memory)
        arguments = (
            load_reference(fasta),
            alignments,
            own,
            None,
            job.staged(output),
            machines.threads,
        )
        machines.call(write_allelic_regions, *arguments)

    return Step(
        "alleles",
        name,
        work,
        version=ALLELES_VERSION,
        outputs=(output,),
        needs=called.needs,
        settings=called.settings,
        inputs=called.inputs,
        after=called.after,
        reads=called.reads,
    )
