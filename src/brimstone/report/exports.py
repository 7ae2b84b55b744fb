"""A run's results for other programs: summary.json, and custom content for MultiQC."""

import html
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from brimstone.core.files import atomic_output
from brimstone.core.summaries import write_summary
from brimstone.qc.measures import MEASURES
from brimstone.qc.study import StudyQuality
from brimstone.report.results import Outcome, Results

_DIAGNOSTICS = ("global_difference", "hidden_factors", "power")
_GENERAL = ("mapping_rate", "duplicate_rate", "conversion", "depth", "breadth_5x", "level_CG")


def write_run_summary(results: Results, path: Path) -> None:
    record, quality = results.record, results.quality
    comparisons = list(map(_comparison, results.outcomes))
    samples = {
        sample.name: {
            "group": sample.group,
            **sample.measures,
            "read_fates": sample.fates,
            "profile": sample.profile,
            "masked_bases": sample.masked_bases,
            "identity": quality.identities.get(sample.name),
            "controls": [
                {"contig": contig, "context": context, "level": it.level, "calls": it.total}
                for (contig, context), it in sample.controls.items()
            ],
            "curves": {
                key: dict(zip("xy", line, strict=True))
                for key, curve in quality.curves.items()
                if (line := curve.lines[at])
            },
        }
        for at, sample in enumerate(quality.samples)
    }
    content = {
        "context": record.context,
        "reference": record.reference,
        "comparison": comparisons[0] if comparisons else None,
        "dmrs": results.outcomes[0].counts if comparisons else None,
        "findings": [finding._asdict() for finding in quality.findings],
        "samples": samples,
        "comparisons": comparisons,
        "checked": [check.subject for check in quality.checks if check.is_made],
    }
    write_summary(content, path)


def _comparison(outcome: Outcome) -> dict[str, Any]:
    told = asdict(outcome.comparison)
    fitted = told.pop("fitted")  # The rest of it is the method's own business.
    return told | {name: fitted.get(name) for name in _DIAGNOSTICS} | {"dmrs": outcome.counts}


def write_multiqc(quality: StudyQuality, folder: Path) -> None:
    """A file for each section that any sample has."""
    for name, title, plot_type, data, more in _sections(quality):
        if not (data := {html.escape(sample): values for sample, values in data.items() if values}):
            continue
        section = {
            "id": f"brimstone_{name}",
            "parent_id": "brimstone",
            "parent_name": "brimstone",
            "section_name": title,
            "plot_type": plot_type,
            "data": data,
            **more,
        }
        if plot_type != "generalstats":
            identity = {"id": f"brimstone_{name}_plot", "title": f"brimstone: {title}"}
            section["pconfig"] = identity | more.get("pconfig", {})
        with atomic_output(folder / f"brimstone_{name}_mqc.json") as unfinished:
            unfinished.write_text(json.dumps(section, allow_nan=False))


def _sections(
    quality: StudyQuality,
) -> Iterator[tuple[str, str, str, dict[str, Any], dict[str, Any]]]:
    samples = quality.samples
    values = {
        sample.name: {
            key: value * 100 if MEASURES[key].is_share else value
            for key, value in sample.measures.items()
        }
        for sample in samples
    }
    present = [key for key in MEASURES if any(key in own for own in values.values())]
    columns = [{key: _header(key)} for key in present]
    yield "general", "General statistics", "generalstats", values, {"pconfig": columns}
    fates = {sample.name: sample.fates for sample in samples}
    yield "reads", "Where the reads went", "bargraph", fates, {"pconfig": {"ylab": "Reads"}}
    profiles = {
        sample.name: {fact: html.escape(value) for fact, value in sample.profile.items()}
        | {f"bases masked at {origin}": count for origin, count in sample.masked_bases.items()}
        for sample in samples
    }
    yield "libraries", "Libraries", "table", profiles, {}
    controls = {
        sample.name: {
            html.escape(f"{contig} m{context} (%)"): round(100 * (calls.level or 0), 2)
            for (contig, context), calls in sample.controls.items()
        }
        for sample in samples
    }
    yield "controls", "Spike-ins and other controls", "table", controls, {}
    for key, curve in quality.curves.items():
        scale, unit = (100, " (%)") if curve.is_share else (1, "")
        lines = {
            sample.name: [(x, round(scale * y, 2)) for x, y in zip(*line, strict=True)]
            for sample, line in zip(samples, curve.lines, strict=True)
            if line
        }
        axes = {
            "xlab": curve.x_label,
            "ylab": curve.y_label + unit,
            "xlog": curve.is_log,
            "ymin": 0,
        }
        top = {"ymax": scale * curve.top} if curve.top else {}
        yield (
            key,
            curve.title,
            "linegraph",
            lines,
            {"pconfig": axes | top, "description": curve.meaning},
        )


def _header(key: str) -> dict[str, Any]:
    measure = MEASURES[key]
    header = {"title": measure.title, "description": measure.meaning, "hidden": key not in _GENERAL}
    if measure.is_share:
        return header | {"suffix": "%", "min": 0, "max": 100}
    return header | {"format": "{:,.0f}" if measure.format == ",d" else "{:,.1f}"}
