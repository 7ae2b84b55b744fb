"""The formats in which counts are written, and the file names that choose them.

The command line lists them, so this module imports nothing heavy.
"""

from pathlib import Path

from brimstone.core.errors import OptionError

# In the order in which they are tried, without a final .gz.
SUFFIXES = {
    "cov": (".cov",),
    "cytosine-report": ("cpg_report.txt", "cpg_report", "cytosine_report.txt"),
    "cx-report": ("cx_report.txt", "cx_report"),
    "bedmethyl": (".bedmethyl", ".bed"),
    "bedgraph": (".bedgraph", ".bdg", ".bg"),
    "methylkit": (".methylkit", ".methylkit.txt", ".methylkit.tsv"),
    "dss": (".dss", ".dss.txt", ".dss.tsv"),
    "bigwig": (".bw", ".bigwig"),
    "store": (".parquet",),
}
OUTPUT_FORMATS = tuple(SUFFIXES)


def choose_format(output: Path, format: str | None = None) -> str:
    """The format that is named, or else the one that the output's name ends in."""
    name = output.name.lower().removesuffix(".gz").removesuffix(".bgz")
    choices = ", ".join(OUTPUT_FORMATS)
    if format is None:
        format = next((it for it, ends in SUFFIXES.items() if name.endswith(ends)), None)
    if format is None:
        raise OptionError(
            f"The name {output.name} doesn't say which format to write. "
            f"End it in .cov.gz or .parquet, or give --format: {choices}."
        )
    if (format := format.lower()) not in SUFFIXES:
        raise OptionError(f"{format!r} is no format. Choose from {choices}.")
    if format in ("bigwig", "store") and name != output.name.lower():
        raise OptionError(f"A {format} is compressed already. Leave out {output.suffix}.")
    return format


def default_contexts(format: str) -> tuple[str, ...] | None:
    """CpGs alone, as other tools assume, or None for a format that is meant for all contexts."""
    return None if format in ("store", "cx-report") else ("CG",)
