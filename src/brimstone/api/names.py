"""What the package exports. After a change here or to an option, run `python -m brimstone.api`."""

# Each function's module, and the command whose options it takes.
FUNCTIONS: dict[str, tuple[str, str | None]] = {
    "align_reads": ("align.pipeline", "align"),
    "analyse_study": ("dmr.find", "dmr"),
    "annotate_dmrs": ("annotate.pipeline", "annotate"),
    "build_index": ("align.pipeline", "index"),
    "call_methylation": ("call.pipeline", "call"),
    "convert_counts": ("workflow.convert", "convert"),
    "evaluate_dmrs": ("evaluate.dmrs", "evaluate dmrs"),
    "evaluate_levels": ("evaluate.levels", "evaluate levels"),
    "evaluate_placements": ("evaluate.placements", "evaluate placements"),
    "evaluate_roc": ("evaluate.roc", "evaluate roc"),
    "find_allelic_regions": ("alleles.pipeline", "alleles"),
    "find_dmrs": ("dmr.find", "dmr"),
    "gold_standard": ("evaluate.roc", "evaluate roc"),
    "load_study": ("workflow.notebook", None),
    "measure_regions": ("workflow.levels", "levels"),
    "plot_heatmap": ("plots.pipeline", "plot heatmap"),
    "plot_mbias": ("plots.pipeline", "plot mbias"),
    "plot_pca": ("plots.pipeline", "plot pca"),
    "plot_profile": ("plots.pipeline", "plot profile"),
    "plot_reads": ("plots.reads", "plot reads"),
    "plot_region": ("plots.pipeline", "plot region"),
    "plot_volcano": ("plots.pipeline", "plot volcano"),
    "run_demo": ("workflow.demo", "demo"),
    "run_study": ("workflow.run", "run"),
    "simulate_counts": ("simulate.counts", "simulate counts"),
    "simulate_genome": ("simulate.genome", "simulate genome"),
    "simulate_reads": ("simulate.reads", "simulate reads"),
    "simulate_study": ("simulate.study", "simulate study"),
    "smooth_counts": ("smooth.profile", "smooth"),
    "write_report": ("report.page", "report"),
}

# Each class's module.
TYPES = {
    "Annotation": "annotate.pipeline",
    "BrimstoneError": "core.errors",
    "CallSummary": "call.summary",
    "DemoResult": "workflow.demo",
    "DmrResult": "dmr.regions",
    "Evaluation": "evaluate.scores",
    "GlobalDifference": "dmr.diagnostics",
    "HiddenFactor": "dmr.diagnostics",
    "InputError": "core.errors",
    "LoadedStudy": "workflow.notebook",
    "OptionError": "core.errors",
    "Power": "dmr.diagnostics",
    "ResultsFolder": "study.folder",
    "SimulatedReads": "simulate.reads",
    "SimulatedStudy": "simulate.population",
    "SiteCounts": "counts.sites",
}

# The methods of `LoadedStudy` that take a command's options, and those that they don't take.
_READING = {"context", "contexts", "reference", "layout", "exclude", "threads"}
METHODS = {
    "compare": ("dmr", {*_READING, "output"}),
    "find_dmrs": ("dmr", {*_READING, "output"}),
    "plot": ("plot region", _READING),
}
