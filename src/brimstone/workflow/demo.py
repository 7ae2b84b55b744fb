"""Simulates a small study, runs all of it, and counts the planted DMRs that came back."""

from pathlib import Path
from typing import Any, NamedTuple

from brimstone.core.files import StrPath
from brimstone.core.progress import say
from brimstone.evaluate.dmrs import evaluate_dmrs
from brimstone.simulate.study import simulate_study
from brimstone.study.folder import ResultsFolder
from brimstone.workflow.run import run_study


class DemoResult(NamedTuple):
    results: ResultsFolder
    planted: int
    found: int  # planted DMRs that a region with q <= 0.05 overlaps
    false: int  # regions with q <= 0.05 that overlap none


def run_demo(output: StrPath, *, threads: int | None = None) -> DemoResult:
    """Write the study in `output`/data, and its results in `output`/results."""
    data = Path(output, "data")
    sheet, truth, genome = data / "samples.csv", data / "truth.bed", data / "genome.fa"
    if not (sheet.exists() and truth.exists()):
        say(f"Simulating 3 cases and 3 controls in {data}")
        simulate_study(data, threads=threads)
    say("The first run after installing takes a minute longer, to compile brimstone's kernels.")
    options: dict[str, Any] = {"reference": genome, "contrast": ("case", "control")}
    results = run_study(sheet, output=Path(output, "results"), threads=threads, **options)
    scores = evaluate_dmrs(results.dmrs, truth).summary
    counts = (int(scores[name] or 0) for name in ("true_dmrs", "q05_found", "q05_false_calls"))
    return DemoResult(results, *counts)
