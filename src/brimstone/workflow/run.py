"""A whole study, from its sample sheet to DMRs and a report."""

import shutil
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from brimstone.core.errors import InputError, OptionError
from brimstone.core.files import StrPath, nearest_existing
from brimstone.core.progress import say, warn
from brimstone.core.version import VERSION
from brimstone.core.wording import byte_size, counted
from brimstone.dmr.regions import SIGNIFICANCE, significant
from brimstone.formats.regions import read_regions
from brimstone.study.folder import ResultsFolder
from brimstone.study.record import RunRecord
from brimstone.study.sheet import read_sheet
from brimstone.workflow.execution import SAMPLES_AT_ONCE_ON_A_CLUSTER, claim_folder, run_steps
from brimstone.workflow.ledger import Ledger
from brimstone.workflow.machines import open_machines
from brimstone.workflow.plan import describe_steps, disk_needed, plan_steps
from brimstone.workflow.settings import RunSettings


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
    settings = RunSettings.from_options(**options)
    study, folder = read_sheet(Path(sheet).absolute()), ResultsFolder(Path(output).absolute())
    if folder.root.exists() and not folder.root.is_dir():
        raise OptionError(f"{output} is a file. Name a folder for the results.")
    steps = plan_steps(study, settings, folder)
    at_once = SAMPLES_AT_ONCE_ON_A_CLUSTER if scheduler else 1
    with nullcontext() if dry_run else claim_folder(folder):
        ledger = Ledger(folder.state)
        waiting = ledger.unfinished(steps)
        for step in waiting:
            step.check()
        _say_if_upgraded(folder)
        _warn_if_short_of_disk(folder, disk := disk_needed(waiting, at_once))
        if dry_run:
            print("\n".join(describe_steps(steps, waiting, settings.reference, disk)))
            return folder
        if len(waiting) < len(steps):
            say(f"{len(steps) - len(waiting)} of {len(steps)} steps are already finished.")
        inputs = {path.absolute() for step in waiting for path in step.inputs}
        with open_machines(scheduler, threads, folder, inputs) as machines:
            run_steps(waiting, folder, machines, ledger)
    _say_where(ResultsFolder(Path(output)))
    return folder


def _say_if_upgraded(folder: ResultsFolder) -> None:
    with suppress(InputError):
        if (version := RunRecord.read(folder).version) != VERSION:
            say(f"These results are from brimstone {version}, so {VERSION} redoes every step.")


def _warn_if_short_of_disk(folder: ResultsFolder, needed: float) -> None:
    free = shutil.disk_usage(nearest_existing(folder.root)).free
    if needed > free:
        warn(
            f"The run may need {byte_size(needed)} in {folder.root}, which has {byte_size(free)} "
            "free. If the disk fills, make room and give the same command again."
        )


def _say_where(folder: ResultsFolder) -> None:
    places = {"Report": folder.report}
    if folder.dmrs.exists():
        regions = read_regions(folder.dmrs)
        found = counted(regions.height, "region")
        if "qvalue" in regions.columns:
            dmrs = counted(significant(regions).height, "DMR")
            found = f"{dmrs} with q <= {SIGNIFICANCE}, among {found} listed"
        say(f"Finished: {found}.")
        places["DMRs"] = folder.dmrs
    places |= {it.name.capitalize(): it for it in folder.sample_folders if it.exists()}
    for what, path in places.items():
        say(f"  {what + ':':12}{path}")
