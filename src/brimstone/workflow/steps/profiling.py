"""The steps that judge a study's libraries together, before any is aligned or counted in full."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from brimstone.align.sorting import align_first_reads
from brimstone.call.profiling.survey import survey_sample
from brimstone.core.summaries import read_summary, write_summary
from brimstone.genome.reference import load_reference
from brimstone.library.study import SampleSurvey, decide_together
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Sample
from brimstone.workflow import needs
from brimstone.workflow.ledger import short_hash
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Fingerprints, Job, Step, recipe

SURVEY_VERSION = 1
PROFILE_VERSION = 1


def survey_step(
    sample: Sample, align: Step | None, fasta: Path, settings: RunSettings, folder: ResultsFolder
) -> Step:
    """It reads what the sample's step `align` does, or else its alignments."""
    output = folder.state / "surveys" / f"{short_hash(sample.name)}.json"

    def work(job: Job) -> None:
        machines = job.machines
        survey = machines.call(_survey, sample, fasta, settings, machines.threads, job.work)
        write_summary(asdict(survey), output)

    options, files = recipe(settings.call, "memory", "contexts", "known_variants")
    return Step(
        "survey",
        sample.name,
        work,
        version=SURVEY_VERSION,
        outputs=(output,),
        needs=needs.to_survey(fasta, aligns=bool(align)),
        settings=(options, align and align.settings),
        inputs=(*(align.inputs if align else (fasta, *sample.bams)), *files),
    )


def _survey(
    sample: Sample, fasta: Path, settings: RunSettings, threads: int, work: Path
) -> SampleSurvey:
    first_reads = partial(align_first_reads, fasta, sample.fastqs, settings.align, threads, work)
    return survey_sample(load_reference(fasta), sample.bams or [first_reads()], settings.call, work)


def profile_step(surveys: Sequence[Step], folder: ResultsFolder) -> Step:
    """Its parts are the samples, so one is counted again only if its own answers change."""

    def work(_: Job) -> Fingerprints:
        answers = decide_together(
            {str(it.sample): SampleSurvey(**read_summary(it.outputs[0])) for it in surveys}
        )
        write_summary({"samples": answers}, _answers_path(folder))
        return {name: short_hash(answer) for name, answer in answers.items()}

    return Step(
        "profile",
        None,
        work,
        version=PROFILE_VERSION,
        outputs=(_answers_path(folder),),
        needs=needs.Needs(needs.PROCESS, 0),
        after=tuple(surveys),
        parts=tuple(str(it.sample) for it in surveys),
    )


def answers_for(sample: str, folder: ResultsFolder) -> dict[str, Any]:
    return read_summary(_answers_path(folder))["samples"][sample]


def _answers_path(folder: ResultsFolder) -> Path:
    return folder.state / "profiles.json"
