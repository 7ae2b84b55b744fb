"""From a sample sheet of counts to a table of DMRs, by any method."""

import importlib
from dataclasses import replace
from pathlib import Path

import polars as pl

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath, check_output, scratch_folder
from brimstone.core.progress import say
from brimstone.core.wording import counted
from brimstone.core.workers import Workers
from brimstone.counts.cohort import Cohort
from brimstone.counts.opening import open_cohorts
from brimstone.dmr.comparisons import PlannedComparison, join_results, plan_comparisons
from brimstone.dmr.platforms import ADDED_COVARIATES, PLATFORM, adjust_for_platform
from brimstone.dmr.regions import SIGNIFICANCE, DmrResult, blocks_path, significant, write_result
from brimstone.dmr.settings import METHODS, DmrSettings
from brimstone.dmr.sex import unbalanced_sex_contigs
from brimstone.genome.reference import load_reference
from brimstone.study.design import Design
from brimstone.study.samples import Study
from brimstone.study.sheet import read_sheet


def find_dmrs(
    sheet: StrPath | Study,
    *,
    output: StrPath | None = None,
    threads: int | None = None,
    **options: object,
) -> pl.DataFrame:
    """Find differentially methylated regions among the samples of a sheet, best first.

    The options are those of `brimstone dmr`, such as method="bsmooth", contrast=("tumour",
    "normal") or min_difference=0.1. With `output`, the table is also written, and blocks beside it.
    """
    return analyse_study(sheet, output=output, threads=threads, **options).regions


def analyse_study(
    sheet: StrPath | Study,
    *,
    output: StrPath | None = None,
    threads: int | None = None,
    **options: object,
) -> DmrResult:
    """As `find_dmrs`, but returns the blocks, the notes and the fitted parameters too."""
    settings = DmrSettings.from_options(**options)
    study = sheet if isinstance(sheet, Study) else read_sheet(sheet)
    plans = plan_comparisons(study, settings)
    _check_outputs(study, plans, output)
    for words in dict.fromkeys(plan.design.describe() for plan in plans):
        say(words)
    workers, results = Workers.local(threads), {}
    samples = {sample for plan in plans for sample in plan.design.samples}
    with scratch_folder(Path(output).parent if output else None) as scratch:
        cohorts = _open(study.select(samples), settings, workers, scratch)
        for plan in plans:
            results[plan.stem] = compare(cohorts[plan.context], plan.design, plan.settings, workers)
    result = join_results([(plan.label, plan.context, results[plan.stem]) for plan in plans])
    for note in result.notes:
        say(note)
    if output:
        write_result(result, output)
        say(f"Wrote {_tally(result.regions, 'region')} to {output}.")
        if result.blocks is not None:
            say(f"Wrote {_tally(result.blocks, 'block')} to {blocks_path(output)}.")
    return result


def _check_outputs(study: Study, plans: list[PlannedComparison], output: StrPath | None) -> None:
    """Refuse tables that can't be written, or that would replace an input or each other."""
    settings = plans[0].settings
    inputs: list[StrPath] = [study.sheet, *settings.exclude, *settings.of_method.input_files()]
    inputs += [path for sample in study.samples for path in sample.counts]
    inputs += [settings.reference] if settings.reference else []
    outputs = [output, output and blocks_path(output)]
    outputs += [plan.settings.of_method.sites for plan in plans]
    paths = [check_output(path, inputs).resolve() for path in outputs if path]
    if len(set(paths)) < len(paths):
        raise OptionError("--sites names the table of regions or of blocks. Choose another file.")


def compare_study(
    study: Study, design: Design, settings: DmrSettings, workers: Workers, scratch: Path
) -> DmrResult:
    """Open the counts of a single comparison, and compare them. Workers share `scratch`."""
    (cohort,) = _open(study.select(design.samples), settings, workers, scratch).values()
    return compare(cohort, design, settings, workers)


def _open(
    study: Study, settings: DmrSettings, workers: Workers, scratch: Path
) -> dict[str, Cohort]:
    return open_cohorts(
        study.counts(),
        contexts=settings.contexts,
        reference=load_reference(settings.reference) if settings.reference else None,
        exclude=settings.exclude,
        layout=settings.layout,
        scratch=scratch,
        workers=workers,
    )


def compare(cohort: Cohort, design: Design, settings: DmrSettings, workers: Workers) -> DmrResult:
    """Run the chosen method on an open cohort, with a design from `plan_comparison`."""
    cohort, notes = cohort.select(design.samples), []
    if not settings.keep_sex_chromosomes:
        unbalanced, note = unbalanced_sex_contigs(cohort, design)
        cohort, notes = cohort.without(unbalanced), [note] if note else []
    if not cohort.has_sites():
        raise OptionError(
            f"No {cohort.context} sites are left to compare. Check --context and --exclude."
        )
    adjusted, note = adjust_for_platform(cohort, design, settings.method == DmrSettings.method)
    notes += [note] if note else []
    method = importlib.import_module(METHODS[settings.method].module)
    result = method.call_regions(cohort, adjusted, settings.of_method, workers)
    added = {} if adjusted is design else {ADDED_COVARIATES: [PLATFORM]}
    return replace(result, notes=notes + result.notes, fitted=result.fitted | added)


def _tally(table: pl.DataFrame, noun: str) -> str:
    words = counted(table.height, noun)
    if table.height and "qvalue" in table.columns:
        words += f", {significant(table).height:,} with q <= {SIGNIFICANCE},"
    return words
