"""What every method shares: its common settings, its result, and the table of regions.

A table of regions is sorted best first. It starts with `chrom`, `start` and `end` (0-based,
half-open), and has `sites` and `difference` (case minus control, on 0..1).
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.core.tables import write_table


@dataclass(frozen=True)
class MethodSettings:
    """Options of every method. Each applies them itself, so that error rates follow the filter."""

    min_difference: float = 0.0
    sites: StrPath | None = None  # where to write the results for single sites

    def __post_init__(self) -> None:
        if not 0 <= self.min_difference < 1:
            raise OptionError(
                f"--min-difference is {self.min_difference}, but levels run from 0 to 1. "
                "For ten percentage points, write 0.1."
            )


@dataclass(frozen=True)
class DmrResult:
    regions: pl.DataFrame
    blocks: pl.DataFrame | None = None  # None where the method did not look for any
    notes: list[str] = field(default_factory=list)  # plain sentences for the user and the report
    fitted: dict[str, Any] = field(default_factory=dict)  # what was learnt from the data, as JSON


def site_width(context: str) -> int:
    """Bases from a site's position to the end of a region that it closes: a CpG keeps its G."""
    return 2 if context == "CG" else 1


def blocks_path(output: StrPath) -> Path:
    """Where the blocks go: dmrs.tsv has dmrs.blocks.tsv, and dmrs.tsv.gz dmrs.blocks.tsv.gz."""
    output = Path(output)
    compression = output.suffix if output.suffix in (".gz", ".bz2", ".xz") else ""
    table = Path(output.name.removesuffix(compression))
    return output.with_name(f"{table.stem}.blocks.tsv{compression}")


def write_result(result: DmrResult, output: StrPath) -> None:
    """Write the regions, and the blocks beside them."""
    if result.blocks is None:
        blocks_path(output).unlink(missing_ok=True)  # It would pass for a part of this result.
    else:
        write_table(result.blocks, blocks_path(output))
    write_table(result.regions, output)
