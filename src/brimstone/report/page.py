"""Builds report.html, summary.json and the MultiQC files from the folder of a run.

The templates give the page's words, and script/ draws its figures from packed data.
"""

import re
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from brimstone.core.files import StrPath, atomic_output, check_output
from brimstone.core.progress import warn
from brimstone.core.wording import bases, counted, listed
from brimstone.core.workers import Workers
from brimstone.report.exports import write_multiqc, write_run_summary
from brimstone.report.listings import listings_of, pack_listings
from brimstone.report.methods import methods_paragraph
from brimstone.report.results import Results, open_results, total_length
from brimstone.report.samples import pack_samples, sample_tables
from brimstone.study.claim import rewriting
from brimstone.study.folder import ResultsFolder
from brimstone.study.results import RunResults

_IMPORTS_AND_EXPORTS = re.compile(r'^import [^;]* from "\./[\w-]+\.js";\n|^export ', re.MULTILINE)


def write_report(folder: StrPath, *, threads: int | None = None) -> Path:
    """Write the report of a finished run, and warn of any sample that looks wrong."""
    run = RunResults.read(ResultsFolder(Path(folder)))
    check_output(run.folder.report, ())
    with rewriting(run.folder) as staging:
        build_report(run, staging, Workers.local(threads))
    return run.folder.report


def build_report(run: RunResults, into: ResultsFolder, workers: Workers) -> None:
    """Write the page, the summary and the MultiQC files, in a folder that need not be the run's."""
    with open_results(run, workers) as results:
        page = _render(results, workers)
    write_run_summary(results, into.summary)
    write_multiqc(results.quality, into.multiqc)
    with atomic_output(into.report) as unfinished:
        unfinished.write_text(page, encoding="utf-8")
    for finding in results.quality.findings:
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
    templates.filters.update(
        bases=bases, counted=counted, listed=listed, total_length=total_length, setting=_setting
    )
    listings = listings_of(results)
    paragraph, references = methods_paragraph(results)
    content = {
        "results": results,
        "record": results.record,
        "quality": results.quality,
        "listings": listings,
        "tables": sample_tables(results),
        "paragraph": paragraph,
        "references": references,
        "script": _script(),
    }
    template, packed = templates.get_template("report.html"), {"study": pack_samples(results)}
    if listings:  # Their plots get whatever room the rest leaves.
        used = len(template.render(content, packed=packed).encode())
        packed |= pack_listings(results, listings, used, workers)
    return template.render(content, packed=packed)


def _setting(value: object) -> str:
    return " ".join(map(_setting, value)) if isinstance(value, list | tuple) else str(value)


def _script() -> str:
    """The modules as one, since a lone file can import nothing. Only main.js does anything."""
    modules = [it for it in files("brimstone.report").joinpath("script").iterdir() if it.is_file()]
    modules.sort(key=lambda module: (module.name == "main.js", module.name))
    return "\n".join(_IMPORTS_AND_EXPORTS.sub("", it.read_text("utf-8")) for it in modules)
