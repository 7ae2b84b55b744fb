"""One figure of the experiments that vary a threshold or the depth."""

import polars as pl

from brimstone.plots.style import new_figure, styled

NEEDED = ("roc-points", "mc-calling", "dmrs-from-counts")


@styled
def draw(folder):
    """Draws nothing until the folder has all of its tables."""
    paths = [folder / f"{name}.tsv" for name in NEEDED]
    if not all(path.exists() for path in paths):
        return
    roc, calls, dmrs = (
        pl.read_csv(it, separator="\t", null_values="NA", infer_schema_length=None) for it in paths
    )
    figure = new_figure(10, 8.4)
    panels = iter(figure.subplots(3, 3).flat)
    for (definition,), own in roc.group_by("definition", maintain_order=True):
        curve = own.with_columns(false=1 - pl.col("specificity"))
        axes = _lines(next(panels), curve, "method", "false", "sensitivity", marker="")
        title = f"ROC, by {definition.replace('_', ' ').replace('welch', 'Welch test')}"
        axes.set(
            title=title,
            xlabel="1 - specificity",
            ylabel="Sensitivity",
            xlim=(-0.005, 0.3),
            ylim=(0, 1),
        )
        axes.legend()
    calls = calls.with_columns(tool=pl.format("{}, {} call", "aligner", "call"))
    axes = _lines(
        next(panels), calls.filter(qualities="poor", context="CG"), "tool", "false_positives", "tpr"
    )
    axes.set(
        title="mC calls at CpGs, poor reads", xlabel="False positives", ylabel="True-positive rate"
    )
    axes.legend()
    for (kind,), own in dmrs.group_by("kind", maintain_order=True):
        axes = _lines(next(panels), own, "method", "millions", "top_50")
        axes.set(
            title=f"DMRs: {kind}",
            xlabel="Million reads on chrX",
            ylabel="True of the top 100",
            ylim=(-3, 103),
        )
    key = next(panels)
    key.axis("off")
    key.legend(*axes.get_legend_handles_labels(), loc="center", title="At 50% reciprocal overlap")
    figure.savefig(folder / "papers.png", dpi=100)


def _lines(axes, table, by, x, y, marker="o"):
    for (name,), own in table.group_by(by, maintain_order=True):
        axes.plot(own[x], own[y], marker=marker, markersize=3, label=name)
    return axes
