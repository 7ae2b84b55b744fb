"""Turns a sample sheet and the options of a run into steps, and describes them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import check_file, check_output
from brimstone.core.progress import say, tell
from brimstone.core.wording import byte_size
from brimstone.counts.importing import CountFile, list_count_files
from brimstone.dmr.comparisons import plan_comparisons
from brimstone.study.folder import ResultsFolder
from brimstone.study.samples import Study
from brimstone.workflow import needs
from brimstone.workflow.execution import places_written
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Step
from brimstone.workflow.steps.alignment import align_step
from brimstone.workflow.steps.comparing import ComparisonSteps
from brimstone.workflow.steps.counting import call_step, export_step, import_step
from brimstone.workflow.steps.genotypes import identity_steps, optional_steps
from brimstone.workflow.steps.profiling import profile_step, survey_step
from brimstone.workflow.steps.report import ReportStep
from brimstone.workflow.steps.tracks import TrackSteps


def plan_steps(study: Study, settings: RunSettings, folder: ResultsFolder) -> list[Step]:
    """Every step of the run, in order. Nothing is written, and only the sheet is read in full."""
    samples = study.samples
    compares = bool(settings.dmr.variable or settings.dmr.design) or any(it.group for it in samples)
    settings.refuse_unused(
        aligns=any(sample.fastqs for sample in samples),
        calls=not all(sample.counts for sample in samples),
        compares=compares,
    )
    plans = plan_comparisons(study, settings.dmr) if compares else []
    tell(dict.fromkeys(plan.design.describe() for plan in plans))
    if not plans:
        say("The sheet has no groups, so there will be no DMRs.")
    steps, calling = _calling_steps(study, settings, folder)
    counted = {}
    tables: dict[str, list[CountFile]] = defaultdict(list)
    for table in list_count_files({sample.name: sample.counts for sample in samples}):
        tables[table.sample].append(table)
    for sample in samples:
        if sample.counts:
            steps.append(import_step(tables[sample.name], settings, folder))
        else:
            steps += calling[sample.name]
        counted[sample.name] = steps[-1]
        steps += [export_step(counted[sample.name], it, folder) for it in settings.dmr.contexts]
    identified = identity_steps(study, counted, settings, folder)
    steps += [*identified, *optional_steps(study, counted, settings, folder)]
    read = lru_cache(maxsize=1)(settings.annotation.read)
    comparisons = [ComparisonSteps(plan, study, settings, folder, counted, read) for plan in plans]
    steps += [step for it in comparisons for step in (it.compare, it.describe)]
    steps += TrackSteps(study, settings, folder, counted).steps(plans)
    reported = [
        *counted.values(),
        *identified,
        *(step for it in comparisons for step in (it.compare, it.describe)),
    ]
    steps.append(ReportStep(study, comparisons, settings, folder).step(reported))
    _check_paths(study, steps, folder)
    return steps


def _calling_steps(
    study: Study, settings: RunSettings, folder: ResultsFolder
) -> tuple[list[Step], dict[str, list[Step]]]:
    """The steps that profile the study's libraries, and those that then count each sample."""
    samples, fasta = [it for it in study.samples if not it.counts], settings.reference
    if not samples:
        return [], {}
    if fasta is None:
        raise OptionError(
            f"{study.sheet}: the sample {samples[0].name} starts from reads or alignments, which "
            "need the genome. Give its FASTA file with --reference."
        )
    aligning = [
        (it, align_step(it, fasta, settings, folder) if it.fastqs else None) for it in samples
    ]
    surveys = [survey_step(*it, fasta, settings, folder) for it in aligning]
    profile = profile_step(surveys, folder)
    return [*surveys, profile], {
        it.name: [*filter(None, [align]), call_step(it, align, profile, fasta, settings, folder)]
        for it, align in aligning
    }


def _check_paths(study: Study, steps: Sequence[Step], folder: ResultsFolder) -> None:
    inputs = {check_file(path) for step in steps for path in step.inputs}
    read = {path.resolve() for path in (study.sheet, *inputs)}
    outputs = [folder.checksums, *(it for step in steps for it in places_written(step, folder))]
    for path, uses in Counter(check_output(path, ()).resolve() for path in outputs).items():
        if path in read:
            cause = "this result of the run is also an input, and would be lost"
            raise InputError(path, cause, "Give a copy of it, or choose another --output.")
        if uses > 1:
            raise OptionError(f"Two results would be written to {path}. Give one another name.")


def describe_steps(
    steps: Sequence[Step],
    waiting: Sequence[Step],
    certain: Sequence[Step],
    fasta: Path | None,
    disk_in_all: float,
) -> list[str]:
    """A table of the steps with what each needs, and the totals."""
    states = dict.fromkeys(waiting, "if needed") | dict.fromkeys(
        set(certain) & set(waiting), "to do"
    )
    width = max(len(step.name) for step in steps)
    lines = [f"{'Step':{width}}  {'State':9}  {'Memory':>8}  {'Disk':>8}"]
    for step in steps:
        state = states.get(step, "finished")
        memory, disk = map(byte_size, step.needs[:2])
        lines.append(f"{step.name:{width}}  {state:9}  {memory:>8}  {disk:>8}")
    peak = max((step.needs.memory for step in waiting), default=0)
    lines.append(
        f"{len(waiting)} of {len(steps)} steps to do, in about {byte_size(peak)} of memory and "
        f"{byte_size(disk_in_all)} of disk. These are estimates from the inputs' sizes."
    )
    if fasta and any(step.action == "align" for step in waiting):
        memory, disk = map(byte_size, needs.to_index(fasta)[:2])
        lines.append(f"The index, if not yet built, takes {memory} of memory and {disk} of disk.")
    return lines


def disk_needed(steps: Sequence[Step], samples_at_once: int) -> float:
    """What the steps leave, and what the samples under way hold until they are counted."""
    passing = sorted((step.needs.scratch for step in steps), reverse=True)
    return sum(step.needs.disk for step in steps) + sum(passing[:samples_at_once])
