"""From bisulfite sequencing reads to differentially methylated regions.

Each public name is imported when first used, so that the command line starts quickly.
`__init__.pyi` lists them for type checkers and editors.
"""

import importlib
from typing import Any

from brimstone.core.version import VERSION

_MODULES = {
    "align_reads": "align.pipeline",
    "build_index": "align.pipeline",
    "annotate_dmrs": "annotate.pipeline",
    "call_methylation": "call.pipeline",
    "BrimstoneError": "core.errors",
    "InputError": "core.errors",
    "OptionError": "core.errors",
    "analyse_study": "dmr.find",
    "find_dmrs": "dmr.find",
    "evaluate_dmrs": "evaluate.dmrs",
    "evaluate_levels": "evaluate.levels",
    "evaluate_placements": "evaluate.placements",
    "evaluate_roc": "evaluate.roc",
    "gold_standard": "evaluate.roc",
    "write_report": "report.page",
    "plot_heatmap": "plots.pipeline",
    "plot_mbias": "plots.pipeline",
    "plot_profile": "plots.pipeline",
    "plot_region": "plots.pipeline",
    "simulate_counts": "simulate.counts",
    "simulate_genome": "simulate.genome",
    "simulate_reads": "simulate.reads",
    "simulate_study": "simulate.study",
    "smooth_counts": "smooth.profile",
    "convert_counts": "workflow.convert",
    "run_demo": "workflow.demo",
    "LoadedStudy": "workflow.notebook",
    "load_study": "workflow.notebook",
    "run_study": "workflow.run",
}

__all__ = list(_MODULES)
__version__ = VERSION


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"brimstone has no {name!r}")
    return getattr(importlib.import_module(f"brimstone.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
