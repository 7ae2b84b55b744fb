"""A whole study, from its sample sheet to DMRs and a report."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, nearest_existing
from brimstone.core.progress import say, warn, without_repeats
from brimstone.core.version import VERSION
from brimstone.core.wording import byte_size, counted
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.study.claim import claim_folder
from brimstone.study.folder import ResultsFolder
from brimstone.study.manifest import Manifest
from brimstone.study.record import RunRecord
from brimstone.study.results import RunResults
from brimstone.study.sheet import read_sheet
from brimstone.workflow.execution import SAMPLES_AT_ONCE_ON_A_CLUSTER, Execution, places_written
from brimstone.workflow.ledger import Ledger
from brimstone.workflow.machines import open_machines
from brimstone.workflow.plan import describe_steps, disk_needed, plan_steps
from brimstone.workflow.settings import RunSettings
from brimstone.workflow.step import Step


def run_study(
    sheet: StrPath,
    *,
    output: StrPath,
    threads: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    **options: Any,
) -> ResultsFolder:
    """Take every sample of a sheet to counts, find DMRs, and write the report, in `output`.

    The options are those of `brimstone run`, such as reference="genome.fa" or contrast=("tumour",
    "normal"). Steps that an earlier call finished in that folder are not repeated.
    """
    folder = _results_folder(output)
    settings = RunSettings.from_options(folder, **options)
    study = read_sheet(Path(sheet).absolute())
    steps = plan_steps(study, settings, folder)
    with ExitStack() as claim:
        # A run that is refused must leave no trace in a folder that is not ours.
        if is_claimed := folder.state.exists() and not dry_run:
            claim.enter_context(claim_folder(folder))
        ledger, manifest = Ledger(folder), Manifest(folder)
        waiting, certain = ledger.unfinished(steps), ledger.unfinished(steps, hopeful=True)
        _check(waiting, manifest)
        _say_if_upgraded(ledger)
        at_once = SAMPLES_AT_ONCE_ON_A_CLUSTER if scheduler else 1
        _warn_if_short_of_disk(folder, disk := disk_needed(certain, at_once))
        if dry_run:
            print("\n".join(describe_steps(steps, waiting, certain, settings.reference, disk)))
            return folder
        if not is_claimed:
            claim.enter_context(claim_folder(folder))
        if len(waiting) < len(steps):
            say(f"{len(steps) - len(waiting)} of {len(steps)} steps are already finished.")
        inputs = {path.absolute() for step in waiting for path in step.inputs}
        claim.enter_context(without_repeats())
        with open_machines(scheduler, threads, settings.call.memory, folder, inputs) as machines:
            Execution(study, machines, ledger, manifest).run(steps)
    _say_where(RunResults.read(ResultsFolder(Path(output))))
    return folder


def _results_folder(output: StrPath) -> ResultsFolder:
    if str(output) == "-":
        raise OptionError("A run's results can't go to standard output. Name a folder for them.")
    if Path(output).exists() and not Path(output).is_dir():
        raise OptionError(f"{output} is a file. Name a folder for the results.")
    return ResultsFolder(Path(output).absolute())


def _check(waiting: Sequence[Step], manifest: Manifest) -> None:
    folder = manifest.folder
    places = (place for step in waiting for place in places_written(step, folder))
    manifest.refuse_others([*places, folder.checksums])
    for step in waiting:
        step.check()


def _say_if_upgraded(ledger: Ledger) -> None:
    with suppress(InputError):
        if ledger.is_empty and (version := RunRecord.read(ledger.folder).version) != VERSION:
            say(f"These results are from brimstone {version}, whose every step has since changed.")


def _warn_if_short_of_disk(folder: ResultsFolder, needed: float) -> None:
    free = shutil.disk_usage(nearest_existing(folder.root)).free
    if needed > free:
        warn(
            f"The run may need {byte_size(needed)} in {folder.root}, which has {byte_size(free)} "
            "free. If the disk fills, make room and give the same command again."
        )


def _say_where(run: RunResults) -> None:
    folder, comparisons = run.folder, run.record.comparisons
    places = {"Report": folder.report}
    for comparison in comparisons:
        regions = run.of(comparison).regions
        assert regions is not None
        found = counted(regions.height, "region")
        if "qvalue" in regions.columns:
            dmrs = counted(significant(regions).height, "DMR")
            found = f"{dmrs} with q <= {SIGNIFICANCE}, among {found} listed"
        which = f" {comparison.label}, {comparison.context}" if len(comparisons) > 1 else ""
        say(f"Finished{which}: {found}.")
        places["DMRs"] = folder.dmrs
    places |= {it.name.capitalize(): it for it in folder.sample_folders if it.exists()}
    for what, path in places.items():
        say(f"  {what + ':':12}{path}")
