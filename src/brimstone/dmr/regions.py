"""What every method shares: its common settings, its result, and the table of regions.

A table of regions is sorted best first. It starts with `chrom`, `start` and `end` (0-based,
half-open), and has `sites` and `difference` (case minus control, on 0..1).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from brimstone.core.arrays import Floats
from brimstone.core.errors import OptionError
from brimstone.core.files import StrPath
from brimstone.dmr.diagnostics import GlobalDifference, HiddenFactor, Power
from brimstone.formats.tables import write_table
from brimstone.study.design import Design

Result = TypeVar("Result")

SIGNIFICANCE = 0.05  # the q-value up to which summaries count a region as a DMR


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

    def check(self, design: Design, context: str) -> None:
        """Refuse a design or a context that the method can't serve, and name one that can."""

    def input_files(self) -> list[StrPath]:
        """The files that the options name for reading."""
        return []


@dataclass(frozen=True)
class DmrResult:
    regions: pl.DataFrame
    blocks: pl.DataFrame | None = None  # None where the method did not look for any
    notes: list[str] = field(default_factory=list)  # plain sentences for the user and the report
    fitted: dict[str, Any] = field(default_factory=dict)  # what was learnt from the data, as JSON
    # Of several comparisons, each one's own result, by its label and its context.
    parts: dict[tuple[str, str], "DmrResult"] = field(default_factory=dict)

    @property
    def global_difference(self) -> GlobalDifference | None:
        found = self.fitted.get("global_difference")
        return found and GlobalDifference(**found)

    @property
    def hidden_factors(self) -> list[HiddenFactor]:
        return [HiddenFactor(**found) for found in self.fitted.get("hidden_factors", [])]

    @property
    def power(self) -> Power | None:
        found = self.fitted.get("power")
        return found and Power(**found)


def by_group(prefix: str, design: Design, rows: Iterable[Any]) -> dict[str, Any]:
    """A column for each group, such as level_tumour and level_normal. A variable has just one."""
    names = [f"{prefix}_{group}" for group in design.levels] or [prefix]
    return dict(zip(names, rows, strict=True))


def newer_columns_last(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the places of the columns that scripts have long read by number."""
    newer = "^(samples(_.*)?|comparison|context)$"
    return table.select(
        pl.exclude(newer), pl.col("^samples(_.*)?$"), pl.col("^(comparison|context)$")
    )


def directions(sign: Floats) -> pl.Series:
    """Hyper where the case is the more methylated, and otherwise hypo."""
    return pl.Series(["hypo", "hyper"]).gather((sign > 0).astype(np.uint32))


def best_first(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join the shards' regions, by falling score. Ties stay in the genome's order."""
    return pl.concat(parts).sort("score", descending=True, maintain_order=True)


def write_site_tables(
    outcomes: Iterable[tuple[Result, pl.DataFrame | None]], path: StrPath | None
) -> list[Result]:
    """Keep each shard's result, while its table of single sites, if any, goes to `path`."""
    if path is None:
        return [result for result, _ in outcomes]
    results = []

    def site_tables() -> Iterator[pl.DataFrame]:
        for result, table in outcomes:
            results.append(result)
            if table is not None:
                yield table

    write_table(site_tables(), path)
    return results


def significant(regions: pl.DataFrame) -> pl.DataFrame:
    """The regions with q at most SIGNIFICANCE, or all of them where the method gives no q-value."""
    if "qvalue" not in regions.columns:
        return regions
    return regions.filter(pl.col("qvalue") <= SIGNIFICANCE)


def blocks_path(output: StrPath) -> Path:
    """Where the blocks go: dmrs.tsv has dmrs.blocks.tsv, and dmrs.tsv.gz dmrs.blocks.tsv.gz."""
    return beside(output, "blocks")


def beside(output: StrPath, word: str) -> Path:
    """A table's name with a word before its .tsv."""
    output = Path(output)
    compression = output.suffix if output.suffix in (".gz", ".bz2", ".xz") else ""
    stem = output.name.removesuffix(compression).removesuffix(".tsv")
    return output.with_name(f"{stem}.{word}.tsv{compression}")


def write_result(result: DmrResult, output: StrPath) -> None:
    """Write the regions, and the blocks beside them."""
    if result.blocks is None:
        blocks_path(output).unlink(missing_ok=True)  # It would pass for a part of this result.
    else:
        write_table(result.blocks, blocks_path(output))
    write_table(newer_columns_last(result.regions), output)
