"""A run's results for other programs: summary.json, and custom content for MultiQC."""

import html
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from brimstone.core.arrays import Floats, Int64s
from brimstone.core.files import atomic_output
from brimstone.core.summaries import write_summary
from brimstone.plots.mbias import bias_levels
from brimstone.qc.measures import MEASURES
from brimstone.qc.survey import DEPTHS
from brimstone.report.results import Results, total_length

_GENERAL = ("mapping_rate", "duplicate_rate", "conversion", "depth", "level_CG")


def write_run_summary(results: Results, path: Path) -> None:
    record, dmrs, blocks = results.record, results.view.dmrs, results.blocks
    counts = None
    if dmrs is not None:
        higher, lower = results.directions()
        counts = {
            "listed": dmrs.height,
            "max_qvalue": results.cut,
            "found": results.found.height,
            "higher": higher,
            "lower": lower,
            "bases": total_length(results.found),
            "blocks": None if blocks is None else blocks.height,
        }
    content = {
        "context": record.context,
        "reference": record.reference,
        "comparison": record.comparison and asdict(record.comparison),
        "dmrs": counts,
        "findings": [finding._asdict() for finding in results.findings],
        "samples": {
            sample.name: {"group": sample.group, **sample.measures, "read_fates": sample.fates}
            for sample in results.samples
        },
    }
    write_summary(content, path)


def write_multiqc(results: Results, folder: Path) -> None:
    """A file for each section. Those of an earlier report go, as they may no longer apply."""
    written = set()
    for name, title, plot_type, data, more in _sections(results):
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
        written.add(path := folder / f"brimstone_{name}_mqc.json")
        with atomic_output(path) as unfinished:
            unfinished.write_text(json.dumps(section, allow_nan=False))
    for stale in set(folder.glob("brimstone_*_mqc.json")) - written:
        stale.unlink()


def _sections(results: Results) -> Iterator[tuple[str, str, str, dict[str, Any], dict[str, Any]]]:
    samples = results.samples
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
    depths = {
        sample.name: _line(DEPTHS, reached)
        for sample, reached in zip(samples, results.survey.share_at_depth().T, strict=True)
    }
    axes = {"xlab": "Depth, at least", "ylab": "Sites (%)", "xlog": True}
    yield "depth", "Depth", "linegraph", depths, {"pconfig": axes}
    for mate in 1, 2:
        curves = {}
        for sample in samples:
            levels = bias_levels(sample.call, f"read {mate} start") if sample.call else {}
            if "CG" in levels:
                curves[sample.name] = _line(np.arange(len(levels["CG"])) + 1, levels["CG"])
        axes = {"xlab": "Cycle", "ylab": "CpG methylation (%)", "ymin": 0, "ymax": 100}
        yield f"mbias_{mate}", f"M-bias of read {mate}", "linegraph", curves, {"pconfig": axes}


def _header(key: str) -> dict[str, Any]:
    measure = MEASURES[key]
    header = {"title": measure.title, "description": measure.meaning, "hidden": key not in _GENERAL}
    if measure.is_share:
        return header | {"suffix": "%", "min": 0, "max": 100}
    return header | {"format": "{:,.0f}" if measure.format == ",d" else "{:,.1f}"}


def _line(x: Int64s, share: Floats) -> list[tuple[int, float]]:
    """Pairs of x and a percentage, without the gaps and the empty tail."""
    shown = share > 0
    return list(zip(x[shown].tolist(), (100 * share[shown]).round(2).tolist(), strict=True))
