"""Builds report.html, summary.json and the MultiQC files from the folder of a run."""

from collections import Counter
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from brimstone.core.files import StrPath, atomic_output, check_output
from brimstone.core.progress import warn
from brimstone.core.wording import bases, counted, listed
from brimstone.core.workers import Workers
from brimstone.plots.style import legend_of
from brimstone.qc.similarity import FEWEST_SHARED_TILES
from brimstone.report.exports import write_multiqc, write_run_summary
from brimstone.report.methods import methods_paragraph
from brimstone.report.page_figures import draw_page_figures
from brimstone.report.page_tables import dmr_table, sample_table
from brimstone.report.results import Results, gather_results, total_length
from brimstone.study.claim import rewriting
from brimstone.study.folder import ResultsFolder
from brimstone.study.results import RunResults
from brimstone.study.view import genes_of_run, open_view


def write_report(folder: StrPath, *, threads: int | None = None) -> Path:
    """Write the report of a finished run, and warn of any sample that looks wrong."""
    run = RunResults.read(ResultsFolder(Path(folder)))
    check_output(run.folder.report, ())
    with rewriting(run.folder) as staging:
        build_report(run, staging, Workers.local(threads))
    return run.folder.report


def build_report(run: RunResults, into: ResultsFolder, workers: Workers) -> None:
    """Write the page, the summary and the MultiQC files, in a folder that need not be the run's."""
    with open_view(run, workers, genes=genes_of_run(run.record)) as view:
        results = gather_results(run, view, workers)
        page = _render(results, workers)
    write_run_summary(results, into.summary)
    write_multiqc(results, into.multiqc)
    with atomic_output(into.report) as unfinished:
        unfinished.write_text(page, encoding="utf-8")
    for finding in results.findings:
        if finding.is_warning:
            warn(f"{finding.headline}: {listed(finding.samples)}. {finding.detail}")


def _render(results: Results, workers: Workers) -> str:
    templates = Environment(
        loader=PackageLoader("brimstone.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(bases=bases, counted=counted, listed=listed, total_length=total_length)
    comparison, dmrs = results.record.comparison, results.view.dmrs
    sizes = results.compared_groups
    paragraph, references = methods_paragraph(results)
    return templates.get_template("report.html").render(
        results=results,
        record=results.record,
        comparison=comparison,
        title=_title(results),
        unreplicated=bool(comparison and not comparison.variable and max(sizes.values()) == 1),
        cut=results.cut,
        dmrs=None if dmrs is None else dmr_table(dmrs),
        samples=sample_table(results),
        figures=draw_page_figures(results, workers),
        from_non_cpg=any(it.call and not it.has_control for it in results.samples),
        checked=_checked(results),
        paragraph=paragraph,
        references=references,
    )


def _title(results: Results) -> str:
    comparison = results.record.comparison
    if comparison is None:
        return f"Methylation in {counted(len(results.samples), 'sample')}"
    if comparison.case:
        return f"{comparison.case} against {comparison.control}"
    if comparison.variable:
        return f"Methylation against {comparison.variable}"
    return f"Differences among {listed(list(legend_of(results.view)))}"


def _checked(results: Results) -> str:
    """What the data allowed to be checked, so that no warning is not taken for more than it is."""
    measures = {key for sample in results.samples for key in sample.measures}
    largest = max(Counter(sample.group for sample in results.samples).values())
    has_tiles = len(results.survey.tiles.level) >= FEWEST_SHARED_TILES
    checks = {
        "conversion": {"level_CHG", "level_CHH"} <= measures or (has_tiles and largest >= 2),
        "mapping": "mapping_rate" in measures,
        "duplicates": "duplicate_rate" in measures,
        "depth": True,
        "outliers": has_tiles and largest >= 3,
        "swapped labels": has_tiles and 2 <= largest <= len(results.samples) - 1,
    }
    return f"Checked: {listed([name for name, made in checks.items() if made])}."
