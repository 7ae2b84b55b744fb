"""The page of a large study: its size, its rows and plots, and the time to build and to open it.

python -m benchmarks.report_size FOLDER [DMRS SAMPLES DEPTH]

It needs chromium on PATH. The simulated study stays in FOLDER, and serves again.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.timing import BRIMSTONE, measure, peer
from brimstone.simulate.counts import simulate_counts
from brimstone.study.folder import ResultsFolder
from brimstone.workflow.run import run_study
from tests.report.browser import Browser

STUDIES = ((5000, 6, 30), (50_000, 12, 10))
BASES_PER_DMR = 6000


def make_run(folder: Path, dmrs: int, samples: int, depth: int) -> ResultsFolder:
    """The planted regions are tested, so that the table has just so many rows."""
    if (run := ResultsFolder(folder / "results")).record.exists():
        return run
    made = simulate_counts(
        folder / "in",
        length=dmrs * BASES_PER_DMR,
        contigs=20,
        dmrs=dmrs,
        difference=(0.4, 0.6),
        samples=(samples // 2, samples // 2),
        depth=depth,
        format="store",
    )
    return run_study(made.sheet, regions=made.truth, output=run.root)


def main(folder: Path, studies: list[tuple[int, ...]]) -> None:
    for dmrs, samples, depth in studies:
        run = make_run(folder / f"{dmrs}-{samples}-{depth}", dmrs, samples, depth)
        cost = measure(*BRIMSTONE, "report", run.root)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            browser = Browser(peer("chromium"), Path(profile))
            browser.send("Performance.enable", timeDomain="threadTicks")
            browser.open(run.report.absolute())
            seconds = browser.evaluate("performance.now()") / 1000
            metrics = {
                it["name"]: it["value"] for it in browser.send("Performance.getMetrics")["metrics"]
            }
            said = browser.visible("#dmr-status, #listing-note")
            browser.close()
        print(
            f"{dmrs:,} DMRs, {samples} samples, depth {depth}",
            f"{run.report.stat().st_size / 1e6:.1f} MB, built in {cost.seconds:.1f} s",
            f"({cost.cpu_seconds:.1f} s of CPU, {cost.peak_gb:.2f} GB)",
            f"opened in {seconds:.2f} s ({metrics['ProcessTime']:.2f} s of CPU)",
            *said,
            sep="\n  ",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), [tuple(map(int, sys.argv[2:]))] if sys.argv[2:] else list(STUDIES))
