"""Reads what earlier releases stored. No other module knows of an older format.

Each function takes what was stored, by any release, and gives it in today's form.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from brimstone.core.errors import InputError
from brimstone.core.summaries import read_summary

if TYPE_CHECKING:
    import polars as pl

Content = dict[str, Any]


def alignment_summary(content: Content) -> Content:
    """0.1.0 did not name the aligners, and up to 0.2.0 qualities were not counted."""
    return {"aligners": [], "cycles": {}, **content}


def run_record(content: Content) -> Content:
    """Up to 0.2.0, a run had one context and at most one comparison."""
    if "comparisons" in content:
        return content
    content.pop("notes", None)  # 0.1.0 wrote an empty list.
    context, comparisons = content["context"], []
    if only := content["comparison"]:
        label = f"{only['case']} vs {only['control']}" if only["case"] else ""
        comparisons.append(only | {"label": label, "context": context})
    return content | {"contexts": [context], "comparisons": comparisons}


def tables_from_text(dmrs: Path, blocks: Path) -> "list[pl.DataFrame]":
    """Up to 0.2.0, a run kept its DMRs and its blocks only as text."""
    return [_regions_from_text(it) for it in (dmrs, blocks) if it == dmrs or it.exists()]


def _regions_from_text(path: Path) -> "pl.DataFrame":
    import polars as pl

    try:
        cells = pl.read_csv(path, separator="\t", null_values="NA", infer_schema=False, glob=False)
        for name in cells.drop("chrom", "gene", "name", strict=False).columns:
            kinds = [pl.Float64] if name in ("difference", "qvalue") else [pl.Int64, pl.Float64]
            for typed in (cells[name].cast(kind, strict=False) for kind in kinds):
                if typed.null_count() == cells[name].null_count():
                    cells = cells.with_columns(typed)
                    break
        return cells.cast({"chrom": pl.String, "start": pl.Int64, "end": pl.Int64})
    except (pl.exceptions.PolarsError, FileNotFoundError) as error:
        cause = "the run's table is missing or was changed"
        raise InputError(path, cause, "Put it back, or run the study again.") from error


# Up to 0.2.0, `.brimstone/ACTION SAMPLE.json` held the sizes of a step's outputs, in this order.
_TOP = ["dmrs.tsv", "dmrs.blocks.tsv", "dmrs.bed", "run.json", "summary.json", "report.html"]
_INDEXES = ["alignments/{}.bam.bai", "alignments/{}.bam.csi"]
_OUTPUTS = {
    "sort": ["alignments/{}.bam", "alignments/{}.json"],
    "call": ["counts/{}.parquet", "counts/{}.json", "counts/{}.variants.tsv"],
    "import": ["counts/{}.parquet"],
    "export": ["counts/{}.cov.gz", "tracks/{}.level.bw", "tracks/{}.depth.bw"],
    "report": _TOP,
}
_OTHER_CONTEXTS = ["counts/{}.CHG.cov.gz", "counts/{}.CHH.cov.gz"]


def files_of_older_run(root: Path) -> dict[str, int | None]:
    """What 0.1.0 or 0.2.0 wrote in a results folder, with each file's size.

    The size is None where they recorded none, or where the name may hide another context.
    """
    files: dict[str, int | None] = {}
    records = sorted((root / ".brimstone").glob("*.json"), key=lambda path: path.stat().st_mtime)
    # A later release keeps other files there, and may be killed before it has a manifest.
    for record in (it for it in map(_read_if_whole, records) if "step" in it):
        action, _, sample = record["step"].partition(" ")
        files |= {name.format(sample): size for name, size in _outputs(root, action, record)}
    if files:
        files |= {f"previous/{name}": None for name in _TOP}
        files |= {
            f"multiqc/{it.name}": it.stat().st_size for it in root.glob("multiqc/brimstone_*")
        }
        comparison = _read_if_whole(root / "run.json").get("comparison")
        if comparison and (sites := comparison["settings"].get("sites")):
            files[sites] = None
    return {name: size for name, size in files.items() if (root / name).is_file()}


def _outputs(root: Path, action: str, record: Content) -> list[tuple[str, int | None]]:
    names = _OUTPUTS.get(action, [])
    sizes = record["sizes"] or [None] * len(names)  # A step that was stopped has none.
    outputs = list(zip(names, sizes, strict=False))
    sample = record["step"].partition(" ")[2]
    if action == "sort":
        indexes = {name: root / name.format(sample) for name in _INDEXES}
        outputs[1] = names[1], sizes[-1]  # 0.1.0 listed the indexes before the summary.
        outputs += [(name, path.stat().st_size) for name, path in indexes.items() if path.exists()]
    if action == "export":
        if _read_if_whole(root / "run.json").get("context") != "CG":
            outputs = [(name, None) for name in names]
        outputs += [(name, None) for name in _OTHER_CONTEXTS]
    return outputs


def _read_if_whole(path: Path) -> Content:
    try:
        return read_summary(path)
    except InputError:
        return {}
